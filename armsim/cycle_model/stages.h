// The parts that the in-order and out-of-order pipelines share.
#pragma once

#include "cycle_model/pipeline.h"

typedef struct {
    uint64_t pc;
    const Instruction *instruction;
    const Cost *cost;
    Charges *charges;
    const Access *accesses;
    unsigned access_count;
    bool crosses;
} Step;

// A time, with the reason that it is no earlier.
typedef struct {
    uint64_t cycle;
    uint8_t cause;
} Bound;

typedef struct {
    uint64_t accepted; // when the memory system took the accesses
    uint64_t delay;    // added to the latency
    bool missed;
} MemoryTiming;

void bound_raise(Bound *bound, uint64_t cycle, unsigned cause);

Bound front_end_fetch(Pipeline *pipeline, const Step *step);
void front_end_redirect(Pipeline *pipeline, const SegmentEntry *branch);

Reply load_store_reply(Pipeline *pipeline, const Query *query);
// A shortcut for one load that simply hits. Otherwise it does nothing, and returns false.
bool load_store_hit(Pipeline *pipeline, const Access *access, uint64_t cycle, Reply *reply);
MemoryTiming load_store_access(Pipeline *pipeline, const Step *step, uint64_t start, uint64_t data_ready);
bool step_stores(const Step *step);

Value value_of(uint64_t cycle, unsigned result, bool missed);
Bound value_bound(Value value);
Value operand_value(const Pipeline *pipeline, const Step *step, unsigned index);
void write_results(Pipeline *pipeline, const Step *step, uint64_t finish, bool missed);

void in_order_drain(Pipeline *pipeline);
void in_order_step(Pipeline *pipeline, const Step *step);
// Lets everything in flight finish, so that none of a call hides behind the one before it.
void out_of_order_drain(Pipeline *pipeline);
void out_of_order_step(Pipeline *pipeline, const Step *step);

void pipeline_step(Pipeline *pipeline, const SegmentEntry *entry, const Access *accesses);
Reply pipeline_ask(Pipeline *pipeline, Query query);

// The number of words, or 0 if the state does not fit them.
uint32_t snapshot_save(Pipeline *pipeline, uint16_t *words);
void snapshot_restore(Pipeline *pipeline, uint16_t *words); // at the pipeline's present cycle

// False if it has left the segment to be timed plainly, after a `memo_wake`.
bool memo_time(Pipeline *pipeline, const Segment *segment);
Reply memo_record_query(Pipeline *pipeline, Query query);
void memo_wake(Pipeline *pipeline);
void memo_settle(Memo *memo);
