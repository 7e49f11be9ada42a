// Branch prediction: direction from global history, targets of indirect jumps, and a return stack.
#pragma once

#include "isa/instruction.h"

enum { DIRECTION_ENTRIES = 4096, TARGET_ENTRIES = 512, RETURN_ENTRIES = 64 };

// What a conditional branch did after one particular history.
typedef struct {
    uint16_t tag;
    int8_t bias; // from -2 to 2: positive predicts taken, and 0 means never seen
} Direction;

// Where an indirect branch went after one particular history. `key` is the hash of its address and that
// history.
typedef struct {
    uint64_t key, target;
} IndirectTarget;

// A generic predictor, which stands in for each core's undocumented one. A branch is looked up by its address
// and the recent history, and failing that by its address alone. A core sets only how much history counts and
// how deep the return stack is. It learns at once, and knows nothing of time.
typedef struct {
    uint64_t history_mask;
    uint32_t return_depth;
    uint64_t history; // the outcomes of recent branches, with the latest in the low bits
    int8_t by_address[DIRECTION_ENTRIES];
    Direction by_history[DIRECTION_ENTRIES];
    uint64_t last_targets[TARGET_ENTRIES]; // by address alone
    IndirectTarget targets[TARGET_ENTRIES];
    uint64_t returns[RETURN_ENTRIES];
    uint32_t return_top, return_count; // `returns` is circular, so deep calls overwrite the oldest
} Predictor;

// Learns that the branch at `pc` went to `next`, and says whether that was predicted.
bool predictor_update(Predictor *predictor, const Instruction *branch, uint64_t pc, uint64_t next);
void predictor_push_return(Predictor *predictor, uint64_t address);
