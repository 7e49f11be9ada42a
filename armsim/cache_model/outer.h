// The levels behind L1, as L1 and the prefetcher see them.
#pragma once

#include "cache_model/hierarchy.h"

// One line on its way through the hierarchy.
typedef struct {
    uint64_t address, cycle, horizon;
    Misses *misses; // null for a prefetch, a write-back or a page walk, which are not demand accesses
    uint8_t owner;
    bool shared; // code or a page table: it stays in an exclusive cache, as L1D will not hold it
} LineRequest;

typedef struct {
    uint64_t ready;
    uint32_t tail;  // that of the level that had the line
    uint32_t dirty; // a whole word, so that the struct comes back in two registers with no stall
} LineResponse;

// Fetches a line for the level at `depth` from those outside it.
LineResponse outer_get(Hierarchy *hierarchy, unsigned depth, const LineRequest *line_request);
// Offers a line to the level at `depth`, or to memory past the last. Returns when it was taken.
uint64_t outer_put(Hierarchy *hierarchy, unsigned depth, const LineRequest *line_request, bool dirty);
// Places a line in the level at `depth`, sends its victim outwards, and returns the slot.
int32_t outer_install(Hierarchy *hierarchy, unsigned depth, const LineRequest *line_request,
                      Resident resident);
// The cycles that memory takes, beyond an L1 hit.
uint32_t outer_latency(const Hierarchy *hierarchy, unsigned owner);
