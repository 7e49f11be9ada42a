// Instruction fetch. It runs ahead of the rest by a short queue, which hides the gap after a taken branch.
#include <stddef.h>

#include "cycle_model/stages.h"

static OUT_OF_LINE uint64_t fetch_line(Pipeline *pipeline, uint64_t pc, uint64_t time, Charges *charges) {
    uint64_t cycle = time >> 8;
    Reply reply =
        pipeline_ask(pipeline, (Query){pc, &charges->misses, NULL, 0, cycle, pipeline->cycle, cycle});
    return reply.ready ? (cycle + reply.ready) << 8 : time;
}

Bound front_end_fetch(Pipeline *pipeline, const Step *step) {
    FrontEnd *front_end = &pipeline->front_end;
    uint64_t earliest = (pipeline->cycle << 8) - front_end->lead;
    uint64_t time = front_end->time > earliest ? front_end->time : earliest;
    uint64_t line = step->pc >> pipeline->memory->levels[LEVEL_L1I].cache.line_shift;
    if (line != front_end->line) {
        front_end->line = line;
        time = fetch_line(pipeline, step->pc, time, step->charges);
    }
    front_end->time = time + front_end->step;
    return (Bound){time >> 8, time >> 8 == front_end->recovered ? STALL_BRANCH : STALL_FRONTEND};
}

// After a branch that was taken or mispredicted.
void front_end_redirect(Pipeline *pipeline, const SegmentEntry *branch) {
    FrontEnd *front_end = &pipeline->front_end;
    uint64_t pc = branch->operation->pc;
    if (!front_end->predicts) {
        uint64_t done = pipeline->last.finished - 1; // a pop has its target only at the end
        front_end->time = (done + front_end->taken_cycles) << 8;
    } else if (branch->mispredicted) {
        front_end->recovered = pipeline->last.started + front_end->mispredict_cycles;
        front_end->time = front_end->recovered << 8;
    } else {
        unsigned gap = pc == front_end->last_taken ? front_end->loop_cycles : front_end->taken_cycles;
        front_end->time = (pipeline->last.fetched + gap) << 8;
        front_end->last_taken = pc;
        if (pipeline->in_order)
            pipeline->slots = pipeline->width; // a branch does not pair with its target
    }
}
