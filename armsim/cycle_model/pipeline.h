// The cycle model. It is fed executed instructions in program order, and works out when each one passes.
#pragma once

#include "cycle_model/memo.h"
#include "cycle_model/predictor.h"
#include "cycle_model/scheduler.h"

enum { STORE_GRANULES = 256 };

// When a register is ready, packed so that the latest of several also says why: the cycle, a bit for
// whether its producer waited for memory, and that producer's kind of result.
typedef uint64_t Value;
enum { VALUE_MISSED = 16, VALUE_SHIFT = 5 };

// Its times are in 256ths of a cycle.
typedef struct {
    uint64_t time; // at which the next instruction is fetched
    uint32_t step; // between instructions
    uint32_t lead; // how far it may run ahead
    uint32_t taken_cycles, loop_cycles, mispredict_cycles;
    bool predicts;
    uint64_t last_taken; // the address of the latest taken branch
    uint64_t line;
    uint64_t recovered; // the cycle in which it last resumed after a misprediction
    Predictor predictor;
} FrontEnd;

typedef struct {
    uint64_t first, end, data_ready;
} PendingStore;

typedef struct {
    uint32_t load_boundary, store_boundary; // a misaligned access that crosses one takes two passes
    uint32_t crossing_cycles;               // and, if it is a load, this much longer
    uint32_t forward_cycles, partial_forward_cycles;
    Cost writeback;          // the micro-op that updates a base register
    Cost register_writeback; // in order: the same, when it adds a register
    Ring store_buffer;
    uint64_t last_commit;
    uint64_t settled; // from this cycle on, no load waits for any of `stores`
    PendingStore stores[STORE_GRANULES];
} LoadStoreUnit;

typedef struct {
    uint64_t fetched, dispatched, started, finished;
} StageTimes;

typedef struct {
    uint64_t address;
    StageTimes times;
} TimelineEntry;

// The stage times of the instructions that are numbered from `start`.
typedef struct {
    TimelineEntry *entries;
    uint64_t start, length, passed;
} Timeline;

typedef struct {
    bool in_order;
    uint32_t width;
    uint32_t earliest_use; // the most cycles before its start that any instruction needs an operand
    uint64_t cycle;        // of issue in order; of dispatch out of order
    uint32_t slots;        // taken in that cycle
    uint64_t blocked_until, overrun_until;
    uint16_t overrun_pipes;
    Reservation reserved; // from `cycle` on
    StageTimes last;      // of the latest instruction
    uint64_t memory_stalls;
    Timeline timeline;
    Hierarchy *memory;
    Value values[REGISTER_COUNT];
    FrontEnd front_end;
    LoadStoreUnit load_store;
    Scheduler scheduler;
    Memo memo;
} Pipeline;

// These two complete a segment's latest entry: with its first access, and with where it went if it branches.
void pipeline_note_access(const Pipeline *pipeline, Segment *segment, const Access *access);
void pipeline_note_branch(Pipeline *pipeline, Segment *segment, const Instruction *branch, uint64_t next);
void pipeline_time(Pipeline *pipeline, const Segment *segment);
// Brings every instruction's stalls up to date.
void pipeline_settle(Pipeline *pipeline);
// Starts a call, straight after the last one.
void pipeline_enter(Pipeline *pipeline, uint64_t return_address);
uint64_t pipeline_now(const Pipeline *pipeline);
