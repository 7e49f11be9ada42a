#pragma once

#include <stdint.h>

#include "invariant.h"

enum { MAX_RING_ENTRIES = 512 };

// A hardware buffer of `size` entries, such as the reorder buffer, that are freed in the order in which they
// were taken. It keeps only the cycle at which each becomes free. `next` is the oldest, and is taken next.
typedef struct {
    uint32_t size, next;
    uint64_t free_at[MAX_RING_ENTRIES];
} Ring;

// The first cycle in which an entry can be taken.
uint64_t ring_next_free(const Ring *ring);
// Takes an entry until the cycle `free_at`.
void ring_take(Ring *ring, uint64_t free_at);
