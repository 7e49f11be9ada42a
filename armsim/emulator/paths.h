// Whole programs only: costs by call path, and the region that is timed.
#pragma once

#include "emulator/site.h"

enum { MAX_PATHS = 262144 };

// A function, as reached through one chain of calls. Its costs leave out its callees'.
typedef struct {
    uint64_t entry, call; // where it starts, and where it was first called from
    uint32_t parent, first_child, next_sibling;
    uint64_t calls, instructions, vector_instructions, cycles, memory_cycles, misses;
} Path;

typedef struct {
    Pipeline *pipeline;
    uint64_t cycles, timed_instructions;
    uint32_t red_zone; // while a checked function runs

    uint32_t region_frame; // the depth of the call that is being timed; 0 if none is
    uint64_t region_start, region_calls, first_cycles, least_later_cycles;

    uint32_t count;
    Path *paths; // MAX_PATHS of them; the first is the root
} Profiler;

// Counts a call to `entry` made on the path `parent`, and returns the callee's path.
uint32_t paths_call(Profiler *profiler, uint32_t parent, uint64_t call, uint64_t entry);
// Times a segment, and charges it to a path.
void paths_time(Profiler *profiler, uint32_t path_index, const Segment *segment);
void paths_start_region(Profiler *profiler, uint32_t frame, uint64_t return_address);
void paths_end_region(Profiler *profiler);
