// The bytes that an SVE load, store or prefetch touches: those of its active lanes.
#pragma once

#include "isa/register_file.h"

// A run is a stretch of active lanes that are adjacent in memory. There are most when every other byte of the
// longest vector is active, and a first-fault load can add one, since its first lane stands alone.
enum { MAX_RUNS = MAX_VECTOR_BYTES / 2 + 1 };

bool lane_is_active(const Lanes *lanes, const RegisterFile *file, unsigned lane);
// Returns the address of lane 0. For a gather or scatter, it is the base to which each lane's index is added.
uint64_t lanes_start(const MemoryOperand *operand, const Lanes *lanes, const RegisterFile *file);
// Fills `runs`, which has room for MAX_RUNS, and returns their number. That is zero if no lane is active.
// The first active lane of a first-fault load is a run of its own.
unsigned active_runs(const MemoryOperand *operand, const Lanes *lanes, const RegisterFile *file,
                     Access *runs);
