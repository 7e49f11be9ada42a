// Executed instructions that have not been timed yet, in program order: typically one iteration of a loop.
#pragma once

#include "cache_model/hierarchy.h"
#include "cycle_model/cost.h"

typedef enum {
    STALL_ISSUE,
    STALL_DEPENDENCY,
    STALL_PIPE,
    STALL_FRONTEND,
    STALL_BRANCH,
    STALL_MEMORY,
    STALLS
} Stall;
// Facts for the key. A branch's comes with its target, and that of an SVE access with its number of runs.
enum { MARK_CROSSES = 1, MARK_SKIPPED, MARK_RUNS, MARK_TAKEN, MARK_MISPREDICTED = 8, MARK_BITS = 4 };
enum { MAX_STEPS = 512, SEGMENT_ACCESSES = 1280 };

// What is charged to one instruction.
typedef struct {
    uint64_t stalls[STALLS];
    uint64_t taken, mispredicts, crossings;
    Misses misses;
} Charges;

// What stays the same each time that an instruction runs.
typedef struct {
    uint64_t pc;
    const Instruction *instruction;
    const Cost *cost;
    Charges *charges;
    bool is_vector;
} Operation;

typedef struct {
    const Operation *operation;
    uint32_t access_count;
    bool crosses, taken, mispredicted, unused; // no padding, so that it is written in two words
} SegmentEntry;

typedef struct {
    uint64_t count, access_count;
    uint64_t key; // a hash of all that sets its entries apart from straight-line code with plain accesses
    SegmentEntry entries[MAX_STEPS];
    Access accesses[SEGMENT_ACCESSES];
} Segment;

// Its accesses are the next ones in `accesses`.
void segment_add(Segment *segment, const Operation *operation, unsigned access_count);
// Adds a fact about the latest entry to the key.
void segment_mark(Segment *segment, uint64_t fact);
void segment_clear(Segment *segment);
