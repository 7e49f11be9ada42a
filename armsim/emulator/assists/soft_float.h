// The few single-precision operations that bfloat16 instructions need, by Arm's rules whatever the host's.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The first four are in FPCR's order.
typedef enum { ROUND_NEAREST, ROUND_UP, ROUND_DOWN, ROUND_TO_ZERO, ROUND_TO_ODD } Rounding;

// The controls of FPCR that affect a result: how it is rounded, whether subnormal numbers are flushed to
// zero, and whether every NaN becomes the default one.
typedef struct {
    uint8_t rounding;
    bool flushes, default_nan;
} FloatMode;

// A bfloat16 value is the upper half of a float.
enum { BFLOAT_SHIFT = 16 };

FloatMode float_mode(uint64_t fpcr);

// Values are the bits of a float. `a` and `b` must be widened bfloat16 values, whose product is exact.
uint32_t soft_multiply_add(uint32_t addend, uint32_t a, uint32_t b, FloatMode mode);
// sum + (a0 b0 + a1 b1) for pairs of bfloat16, as bfdot does it: it ignores FPCR, and rounds each step to
// odd.
uint32_t soft_dot(uint32_t sum, uint32_t a, uint32_t b);
uint16_t soft_to_bfloat(uint32_t value, FloatMode mode);
