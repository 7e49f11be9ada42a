// The coding of one chunk of a trace; docs/traces.md describes it.
//
// Both sides keep a table of instructions, each with its last address, its stride and what came after it.
// Records that the table predicts are only counted, so a steady loop takes almost no space.
#pragma once

#include <stddef.h>

#include "cache_model/hierarchy.h"

enum { TRACE_SLOTS = 4096, CHUNK_BYTES = 262144, CHUNK_RECORDS = 4194304, MAX_TRACED_BYTES = 4096 };

// The latest record of one instruction, from which its next is predicted. A record is one data access, or one
// instruction fetch, which has TRANSFER_NONE.
typedef struct {
    Access access;
    uint64_t pc, stride;
    uint32_t successor; // the slot of the record that came next
} TraceSlot;

// Encodes one chunk at a time. Each chunk starts from an empty table, so it can be decoded alone. When
// `trace_write` says that it is full, the caller must end it, store it and start the next.
typedef struct {
    TraceSlot slots[TRACE_SLOTS];
    uint32_t current;         // the slot of the latest record
    uint32_t predicted;       // the records since the last that had to be written out
    uint32_t records, length; // those of the chunk so far; `length` is in bytes
    uint64_t code_line;       // the line of the latest fetch
    uint8_t bytes[CHUNK_BYTES];
} TraceWriter;

// Drives a cache model from a trace. It starts zeroed, but for `memory`.
typedef struct {
    Hierarchy *memory;
    Misses misses;
    uint64_t records; // the number replayed so far, which also serves as the clock
    uint64_t pc;      // the latest fetch of a text trace, whose data records name no instruction
    TraceSlot slots[TRACE_SLOTS];
} Replay;

// Adds one instruction's fetch and accesses. True means that the chunk is full.
bool trace_write(TraceWriter *writer, uint64_t pc, const Access *accesses, unsigned count);
// Completes the chunk, which is then the first `length` of `bytes`.
void trace_end_chunk(TraceWriter *writer);
void trace_start_chunk(TraceWriter *writer);

void replay_record(Replay *replay, const Access *access, uint64_t pc);
// Replays one chunk that should hold `records` records. Returns false if it is damaged.
bool replay_chunk(Replay *replay, const uint8_t *bytes, size_t length, uint32_t records);
