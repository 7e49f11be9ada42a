// INVARIANT(condition) states something that armsim's own code guarantees. It is never a check of input.
//
// The sanitizer build (devtools/fuzz/sanitizers.py) defines ARMSIM_INVARIANTS, and aborts if the condition is
// false. Other builds check its types but do not evaluate it, so it must have no side effects.
//
// Each definition stays on one line, because cffi reads this header with the lines that start with # removed.
#pragma once

#ifdef ARMSIM_INVARIANTS
#undef NDEBUG
#include <assert.h>
#define INVARIANT(condition) assert(condition)
#else
#define INVARIANT(condition) ((void)sizeof(!(condition)))
#endif
