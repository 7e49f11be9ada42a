// The bytes that an SVE load, store or prefetch touches: those of its active lanes.
#pragma once

#include "isa/register_file.h"

enum {
    MAX_RUNS = MAX_VECTOR_BYTES / 2 + 1
}; // every other byte of the longest vector, and a first-fault load's first lane

bool lane_is_active(const Lanes *lanes, const RegisterFile *file, unsigned lane);
// The address of lane 0; of a gather or scatter, what each lane's index is added to.
uint64_t lanes_start(const MemoryOperand *operand, const Lanes *lanes, const RegisterFile *file);
// Fills `runs` with the accesses of adjacent active lanes, and returns their number, which may be zero.
// The first active lane of a first-fault load is a run of its own.
unsigned active_runs(const MemoryOperand *operand, const Lanes *lanes, const RegisterFile *file,
                     Access *runs);
