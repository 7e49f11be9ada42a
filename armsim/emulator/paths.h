// Charges the costs of a whole program to its call paths, and keeps count of the calls of the timed region.
#pragma once

#include "emulator/site.h"

enum { MAX_PATHS = 262144 };

// A node of the call tree: one function, as reached through one chain of calls. Its costs leave out those of
// its callees. The links are indices in `Profiler.paths`, and a child or sibling of 0 means none.
typedef struct {
    uint64_t entry, call; // where it starts, and where it was first called from
    uint32_t parent, first_child, next_sibling;
    uint64_t calls, instructions, vector_instructions, cycles, memory_cycles, misses;
} Path;

// The call tree of a whole program, and the totals of what has been timed. If the user named a region, only
// calls of its functions are timed, and other code runs without the models. Python allocates this and its
// paths, and reads them after the run.
typedef struct {
    Pipeline *pipeline;
    uint64_t cycles, timed_instructions;
    uint32_t red_zone; // the platform's, in bytes; it is enforced only while a checked function runs

    uint32_t region_frame;                     // the depth of the call that is being timed; 0 if none is
    uint64_t region_start;                     // the value of `cycles` when that call began
    uint64_t region_calls;                     // how many have ended
    uint64_t first_cycles, least_later_cycles; // of the first call, and of the quickest of the others

    uint32_t count; // the paths in use
    Path *paths;    // MAX_PATHS of them; the first is the root
} Profiler;

// Counts a call to `entry` made on the path `parent`, and returns the callee's path.
uint32_t paths_call(Profiler *profiler, uint32_t parent, uint64_t call, uint64_t entry);
// Times a segment, and charges it to a path.
void paths_time(Profiler *profiler, uint32_t path_index, const Segment *segment);
// These bracket one call of the region. `frame` is its depth in the shadow call stack.
void paths_start_region(Profiler *profiler, uint32_t frame, uint64_t return_address);
void paths_end_region(Profiler *profiler);
