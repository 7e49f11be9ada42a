// The state that only an out-of-order pipeline has.
#pragma once

#include "cycle_model/cost.h"
#include "cycle_model/ring.h"

enum { CALENDAR_CYCLES = 2048, CALENDAR_WORDS = 32, MAX_QUEUES = 16, NO_QUEUE = 16 };

typedef struct {
    uint8_t entries[MAX_QUEUES];
} QueueCounts;

typedef struct {
    uint32_t retire_width, pipe_count;
    // Slots that renaming can still fill in this cycle. It works ahead while dispatch waits, up to a limit,
    // and an instruction that overfills a cycle spills into the next.
    int32_t free_slots, most_slots;
    bool fuses_branches;
    Ring window, loads, vector_registers;
    uint32_t pipes_of[MAX_QUEUES];
    QueueCounts room;
    QueueCounts intake_width, intake; // the micro-ops that each takes in a cycle, and still can in this one
    uint32_t release_cycles;          // for which a micro-op keeps its entry after it issues
    QueueCounts leaving[CALENDAR_CYCLES];
    uint64_t busy[CALENDAR_WORDS][MAX_PIPES]; // a bit for each cycle
    uint64_t last_reserved, retire_cycle;
    uint32_t retired; // in that cycle
    uint32_t turn;    // breaks ties between queues
    bool after_compare;
    uint64_t saved_at; // the cycle of the latest snapshot
} Scheduler;
