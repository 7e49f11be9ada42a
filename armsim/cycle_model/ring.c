#include "cycle_model/ring.h"

uint64_t ring_next_free(const Ring *ring) {
    return ring->free_at[ring->next];
}

void ring_take(Ring *ring, uint64_t free_at) {
    INVARIANT(ring->next < ring->size && ring->size <= MAX_RING_ENTRIES);
    ring->free_at[ring->next] = free_at;
    ring->next = ring->next + 1 == ring->size ? 0 : ring->next + 1;
}
