// The state of the pipeline between segments, in a form that is the same wherever the future would be. Times
// are counted from the present cycle, and those too early to hold anything up are all alike.
//
// One walk serves to save and to restore. Every field that timing changes must be in it.
#include <string.h>

#include "cycle_model/stages.h"

enum { EARLIEST_SNAPSHOT = 2048 }; // so that no time before the present is negative

typedef struct {
    uint16_t *next;
    bool saving;
    uint64_t overflow;
} Tape;

static uint64_t carry(Tape *tape, uint64_t number) {
    if (!tape->saving)
        return *tape->next++;
    tape->overflow |= number >> 16;
    *tape->next++ = number;
    return number;
}

static void carry_time(Tape *tape, uint64_t *time, uint64_t floor) {
    *time = floor + carry(tape, *time > floor ? *time - floor : 0);
}

static void carry_bytes(Tape *tape, void *bytes, size_t size) {
    memcpy(tape->saving ? (void *)tape->next : bytes, tape->saving ? bytes : (void *)tape->next, size);
    tape->next += size / 2;
}

// The entries that are still taken, newest first.
static void carry_ring(Tape *tape, Ring *ring, uint64_t now) {
    if (!tape->saving)
        memset(ring->free_at, 0, ring->size * sizeof *ring->free_at);
    for (uint32_t left = ring->size, index = ring->next; left--;) {
        index = (index ? index : ring->size) - 1;
        carry_time(tape, &ring->free_at[index], now);
        if (ring->free_at[index] == now)
            break;
    }
}

// From the cycle before the present, which says whether a pipe was crowded.
static void carry_calendar(Tape *tape, Scheduler *scheduler, uint64_t now) {
    if (!tape->saving)
        memset(scheduler->busy, 0, sizeof scheduler->busy);
    for (uint64_t cycle = now - 1; cycle <= scheduler->last_reserved; cycle += 64) {
        uint64_t *low = scheduler->busy[cycle / 64 % CALENDAR_WORDS];
        uint64_t *high = scheduler->busy[(cycle / 64 + 1) % CALENDAR_WORDS];
        for (unsigned pipe = 0, shift = cycle % 64; pipe < scheduler->pipe_count; pipe++) {
            uint64_t bits = low[pipe] >> shift | high[pipe] << (63 - shift) << 1;
            carry_bytes(tape, &bits, sizeof bits);
            low[pipe] |= bits << shift;
            high[pipe] |= bits >> (63 - shift) >> 1;
        }
    }
}

static void carry_scheduler(Tape *tape, Scheduler *scheduler, uint64_t now) {
    uint64_t last_leaving = scheduler->last_reserved + scheduler->release_cycles;
    for (uint64_t cycle = scheduler->saved_at; !tape->saving && cycle <= last_leaving; cycle++)
        scheduler->leaving[cycle % CALENDAR_CYCLES] = (QueueCounts){{0}};
    scheduler->saved_at = now;
    scheduler->retire_cycle = now - INT8_MAX + carry(tape, scheduler->retire_cycle - now + INT8_MAX);
    scheduler->free_slots = (int32_t)carry(tape, scheduler->free_slots + INT16_MAX) - INT16_MAX;
    scheduler->retired = carry(tape, scheduler->retired);
    scheduler->turn = carry(tape, scheduler->turn % 2);
    scheduler->after_compare = carry(tape, scheduler->after_compare);
    carry_bytes(tape, &scheduler->room, sizeof(QueueCounts));
    carry_bytes(tape, &scheduler->intake, sizeof(QueueCounts));
    carry_ring(tape, &scheduler->window, now);
    carry_ring(tape, &scheduler->loads, now);
    carry_ring(tape, &scheduler->vector_registers, now);
    carry_time(tape, &scheduler->last_reserved, now - 1);
    carry_calendar(tape, scheduler, now);
    for (uint64_t cycle = now; cycle <= scheduler->last_reserved + scheduler->release_cycles; cycle++)
        carry_bytes(tape, &scheduler->leaving[cycle % CALENDAR_CYCLES], sizeof(QueueCounts));
}

static void carry_pipeline(Tape *tape, Pipeline *pipeline) {
    uint64_t now = pipeline->cycle;
    FrontEnd *front_end = &pipeline->front_end;
    carry_time(tape, &front_end->time, (now << 8) - front_end->lead);
    carry_time(tape, &front_end->recovered, (front_end->time >> 8) - 1);
    carry_bytes(tape, &front_end->line, sizeof front_end->line);
    carry_bytes(tape, &front_end->last_taken, sizeof front_end->last_taken);
    for (unsigned id = 0; id <= REGISTER_FFR; id++)
        carry_time(tape, &pipeline->values[id], value_of(now - pipeline->earliest_use + 1, 0, false) - 1);
    if (pipeline->in_order) {
        pipeline->slots = carry(tape, pipeline->slots);
        carry_time(tape, &pipeline->blocked_until, now);
        carry_time(tape, &pipeline->overrun_until, now);
        pipeline->overrun_pipes = carry(tape, pipeline->overrun_until > now ? pipeline->overrun_pipes : 0);
        carry_bytes(tape, &pipeline->reserved, sizeof pipeline->reserved);
    } else {
        carry_scheduler(tape, &pipeline->scheduler, now);
    }
    uint64_t retired = pipeline_now(pipeline);
    carry_time(tape, &pipeline->load_store.last_commit, retired < now ? retired : now);
    carry_ring(tape, &pipeline->load_store.store_buffer, now);
}

__attribute__((flatten)) uint32_t snapshot_save(Pipeline *pipeline, uint16_t *words) {
    if (pipeline->cycle < EARLIEST_SNAPSHOT)
        return 0;
    Tape tape = {words, .saving = true};
    carry_pipeline(&tape, pipeline);
    return tape.overflow ? 0 : tape.next - words;
}

__attribute__((flatten)) void snapshot_restore(Pipeline *pipeline, uint16_t *words) {
    carry_pipeline(&(Tape){words, .saving = false}, pipeline);
}
