// Branch prediction: direction from global history, targets of indirect jumps, and a return stack.
#pragma once

#include "isa/instruction.h"

enum { DIRECTION_ENTRIES = 4096, TARGET_ENTRIES = 512, RETURN_ENTRIES = 64 };

typedef struct {
    uint16_t tag;
    int8_t bias; // positive: taken. Zero: never seen
} Direction;

typedef struct {
    uint64_t key, target;
} IndirectTarget;

typedef struct {
    uint64_t history_mask;
    uint32_t return_depth;
    uint64_t history;
    int8_t by_address[DIRECTION_ENTRIES];
    Direction by_history[DIRECTION_ENTRIES];
    uint64_t last_targets[TARGET_ENTRIES];
    IndirectTarget targets[TARGET_ENTRIES];
    uint64_t returns[RETURN_ENTRIES];
    uint32_t return_top, return_count;
} Predictor;

// Learns that the branch at `pc` went to `next`, and says whether that was predicted.
bool predictor_update(Predictor *predictor, const Instruction *branch, uint64_t pc, uint64_t next);
void predictor_push_return(Predictor *predictor, uint64_t address);
