#include "cycle_model/pipeline.h"

#include "cycle_model/stages.h"

void bound_raise(Bound *bound, uint64_t cycle, unsigned cause) {
    bound->cause = cycle > bound->cycle ? cause : bound->cause;
    bound->cycle = cycle > bound->cycle ? cycle : bound->cycle;
}

Value value_of(uint64_t cycle, unsigned result, bool missed) {
    return cycle << VALUE_SHIFT | (missed ? VALUE_MISSED : 0) | result;
}

Bound value_bound(Value value) {
    return (Bound){value >> VALUE_SHIFT, value & VALUE_MISSED ? STALL_MEMORY : STALL_DEPENDENCY};
}

// The earliest start that one operand allows.
Value operand_value(const Pipeline *pipeline, const Step *step, unsigned index) {
    Value value = pipeline->values[step->instruction->reads[index]];
    int late = step->cost->forward[step->instruction->roles[index]][value % RESULT_KINDS];
    return value - late * (1 << VALUE_SHIFT);
}

void write_results(Pipeline *pipeline, const Step *step, uint64_t finish, bool missed) {
    Value value = value_of(finish, step->cost->result, missed);
    for (unsigned index = step->instruction->write_count; index--;
         value -= step->cost->stagger << VALUE_SHIFT)
        pipeline->values[step->instruction->writes[index]] = value;
}

Reply pipeline_ask(Pipeline *pipeline, Query query) {
    if (pipeline->memo.draft)
        return memo_record_query(pipeline, query);
    Reply reply;
    bool hit = query.access_count == 1 && load_store_hit(pipeline, query.accesses, query.cycle, &reply);
    return hit ? reply : load_store_reply(pipeline, &query);
}

static Step step_of(const SegmentEntry *entry) {
    const Operation *operation = entry->operation;
    return (Step){operation->pc, operation->instruction, operation->cost, .charges = operation->charges};
}

// Each pipeline is compiled twice. Most instructions touch no memory, and their copy has none of that code.
static __attribute__((flatten)) OUT_OF_LINE void
step_with_access(Pipeline *pipeline, const SegmentEntry *entry, const Access *accesses) {
    Step step = step_of(entry);
    step.accesses = accesses, step.access_count = entry->access_count, step.crosses = entry->crosses;
    if (pipeline->in_order)
        in_order_step(pipeline, &step);
    else
        out_of_order_step(pipeline, &step);
}

__attribute__((flatten)) void pipeline_step(Pipeline *pipeline, const SegmentEntry *entry,
                                            const Access *accesses) {
    Step step = step_of(entry);
    pipeline->memory_stalls -= step.charges->stalls[STALL_MEMORY];
    if (entry->access_count)
        step_with_access(pipeline, entry, accesses);
    else if (pipeline->in_order)
        in_order_step(pipeline, &step);
    else
        out_of_order_step(pipeline, &step);
    pipeline->memory_stalls += step.charges->stalls[STALL_MEMORY];
    if (entry->taken || entry->mispredicted)
        front_end_redirect(pipeline, entry);
}

static __attribute__((flatten)) OUT_OF_LINE void time_plainly(Pipeline *pipeline, const Segment *segment) {
    Timeline *timeline = &pipeline->timeline;
    const Access *accesses = segment->accesses;
    uint64_t number = timeline->passed - timeline->start;
    timeline->passed += segment->count;
    for (const SegmentEntry *entry = segment->entries; entry < segment->entries + segment->count;
         entry++, number++) {
        pipeline_step(pipeline, entry, accesses);
        accesses += entry->access_count;
        if (number < timeline->length)
            timeline->entries[number] = (TimelineEntry){entry->operation->pc, pipeline->last};
    }
}

OUT_OF_LINE void pipeline_time(Pipeline *pipeline, const Segment *segment) {
    if (pipeline->timeline.length || !memo_time(pipeline, segment)) {
        memo_wake(pipeline);
        time_plainly(pipeline, segment);
    }
}

void pipeline_settle(Pipeline *pipeline) {
    memo_settle(&pipeline->memo);
}

// Prediction does not depend on timing, so it need not wait for it.
void pipeline_note_branch(Pipeline *pipeline, Segment *segment, const Instruction *branch, uint64_t next) {
    FrontEnd *front_end = &pipeline->front_end;
    SegmentEntry *entry = &segment->entries[segment->count - 1];
    uint64_t pc = entry->operation->pc;
    entry->taken = next != pc + branch->size || branch->branch != BRANCH_CONDITIONAL;
    entry->mispredicted = front_end->predicts && !predictor_update(&front_end->predictor, branch, pc, next);
    entry->operation->charges->mispredicts += entry->mispredicted;
    segment_mark(segment,
                 next << MARK_BITS | entry->taken * MARK_TAKEN | entry->mispredicted * MARK_MISPREDICTED);
}

void pipeline_enter(Pipeline *pipeline, uint64_t return_address) {
    memo_wake(pipeline);
    pipeline->timeline.passed = 0;
    // The clock starts above any forwarding time, so that subtracting one never wraps.
    if (!pipeline->cycle) {
        pipeline->cycle = pipeline->scheduler.retire_cycle = INT8_MAX + 1;
        pipeline->front_end.time = (pipeline->cycle + 1) << 8;
    }
    for (unsigned id = 0; id < REGISTER_COUNT; id++)
        pipeline->values[id] = value_of(INT8_MAX, 0, false);
    // A caller's loop leaves the same history before each call.
    pipeline->front_end.predictor.history = 0;
    predictor_push_return(&pipeline->front_end.predictor, return_address);
    pipeline->slots = pipeline->width;
    if (pipeline->in_order)
        in_order_drain(pipeline);
    else
        out_of_order_drain(pipeline);
}

uint64_t pipeline_now(const Pipeline *pipeline) {
    return pipeline->in_order ? pipeline->cycle : pipeline->scheduler.retire_cycle;
}
