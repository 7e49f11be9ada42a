// Data-side address translation: two TLB levels and the page walk.
#pragma once

#include "cache_model/outer.h"

// The cycle in which the translation of `address` is known.
uint64_t tlb_translate(Hierarchy *hierarchy, uint64_t address, const MemoryRequest *request);
// The fast path. If the page's hint finds it in the first level, this counts a use and returns true. False
// does not mean a miss, only that `tlb_translate` must decide.
bool tlb_hit(Tlb *tlb, uint64_t address);
