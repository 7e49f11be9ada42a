// What one class of instruction costs on one core.
#pragma once

#include "isa/instruction.h"

enum {
    MAX_USES = 12,
    MAX_PIPES = 32,
    MAX_RESERVATIONS = 4,
    RESERVATION_PIPES = 12,
    RESERVATION_CYCLES = 10,
    RESULT_KINDS = 16
};

// Out of order. A micro-op holds any one of `pipes` for `cycles`, from `delay` after the instruction starts.
typedef struct {
    uint32_t pipes;
    uint16_t queues; // a bit for each that feeds those pipes
    uint8_t cycles, delay;
} Use;

// In order. A bit for each pipe in each of the next RESERVATION_CYCLES cycles, half of them in each word.
typedef struct {
    uint64_t soon, later;
} Reservation;

typedef struct {
    uint8_t latency; // from the start until the last result
    uint8_t stagger; // each earlier result of a multi-register load comes this much sooner
    uint8_t result;  // the kind of result, which decides how it is forwarded
    uint8_t slots;   // issue or dispatch slots that it takes
    // How many cycles after the start an operand may arrive, by its role and its producer's kind of result.
    int8_t forward[ROLE_COUNT][RESULT_KINDS];

    uint8_t last_slot;  // in order: it issues only if no more slots than this are taken
    uint8_t blocks;     // cycles until anything else may issue
    uint8_t misaligned; // further cycles that it takes if its access crosses a boundary
    uint8_t overrun;    // cycles for which `overrun_pipes` are held, if that is longer than a Reservation
    uint8_t reservation_count;
    uint16_t overrun_pipes;
    uint16_t needs;                             // pipes that it does not take, of which one must be free
    Reservation reservations[MAX_RESERVATIONS]; // the ways in which it can take its pipes

    uint8_t renames; // out of order: vector rename registers for each result
    uint8_t spread;  // how long after the start its last micro-op issues, on an idle core
    uint8_t use_count;
    Use uses[MAX_USES];
} Cost;
