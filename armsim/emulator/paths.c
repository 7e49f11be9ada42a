#include "emulator/paths.h"

#include "invariant.h"

uint32_t paths_call(Profiler *profiler, uint32_t parent, uint64_t call, uint64_t entry) {
    INVARIANT(parent < profiler->count);
    Path *paths = profiler->paths;
    uint32_t index = paths[parent].first_child;
    while (index && paths[index].entry != entry)
        index = paths[index].next_sibling;
    if (!index && profiler->count < MAX_PATHS) {
        index = profiler->count++;
        paths[index] = (Path){entry, call, parent, .next_sibling = paths[parent].first_child};
        paths[parent].first_child = index;
    }
    // An index of 0 means that the table is full. The callee's costs then stay with its caller.
    paths[index].calls += index > 0;
    return index ? index : parent;
}

OUT_OF_LINE void paths_time(Profiler *profiler, uint32_t path_index, const Segment *segment) {
    INVARIANT(path_index < profiler->count);
    Pipeline *pipeline = profiler->pipeline;
    const Level *l1 = &pipeline->memory->levels[LEVEL_L1D];
    uint64_t start = pipeline_now(pipeline), stalls = pipeline->memory_stalls, misses = l1->counts.misses;
    pipeline_time(pipeline, segment);
    Path *path = &profiler->paths[path_index];
    for (unsigned index = 0; index < segment->count; index++)
        path->vector_instructions += segment->entries[index].operation->is_vector;
    path->instructions += segment->count;
    path->cycles += pipeline_now(pipeline) - start;
    path->memory_cycles += pipeline->memory_stalls - stalls;
    path->misses += l1->counts.misses - misses;
    profiler->cycles += pipeline_now(pipeline) - start;
    profiler->timed_instructions += segment->count;
}

void paths_start_region(Profiler *profiler, uint32_t frame, uint64_t return_address) {
    pipeline_enter(profiler->pipeline, return_address);
    profiler->region_frame = frame;
    profiler->region_start = profiler->cycles;
}

void paths_end_region(Profiler *profiler) {
    uint64_t cycles = profiler->cycles - profiler->region_start;
    if (!profiler->region_calls++)
        profiler->first_cycles = cycles;
    else if (profiler->region_calls == 2 || cycles < profiler->least_later_cycles)
        profiler->least_later_cycles = cycles;
    profiler->region_frame = 0;
}
