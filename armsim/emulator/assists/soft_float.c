// Doubles hold every intermediate value, either exactly or with a sticky last bit, and are then rounded once.
#include "emulator/assists/soft_float.h"

#include <math.h>
#include <string.h>

static const uint32_t SIGN = 0x80000000, INFINITE = 0x7f800000, QUIET = 0x00400000, DEFAULT_NAN = 0x7fc00000;

enum { FLOAT_FRACTION_BITS = 23, FLOAT_MIN_EXPONENT = -126 };
enum { DOUBLE_FRACTION_BITS = 52, DOUBLE_EXPONENT_MASK = 0x7ff, DOUBLE_EXPONENT_BIAS = 1023 };
// A shift this long already discards all 53 digits of a double, and one of 64 would be undefined.
enum { LONGEST_ROUNDING_SHIFT = 60 };
enum { FPCR_ROUNDING_SHIFT = 22, FPCR_FLUSH_SHIFT = 24, FPCR_DEFAULT_NAN_SHIFT = 25 };

FloatMode float_mode(uint64_t fpcr) {
    return (FloatMode){fpcr >> FPCR_ROUNDING_SHIFT & 3, fpcr >> FPCR_FLUSH_SHIFT & 1,
                       fpcr >> FPCR_DEFAULT_NAN_SHIFT & 1};
}

static bool is_nan(uint32_t value) {
    return (value & ~SIGN) > INFINITE;
}

// Converts the bits of a float to a double, which is exact unless the mode flushes a subnormal input.
static double widened(uint32_t value, FloatMode mode) {
    if (!(value & INFINITE)) // Subnormals are converted by hand, since the host may be set to flush them.
        return copysign(mode.flushes ? 0 : (value & ~SIGN) * 0x1p-149, value & SIGN ? -1 : 1);
    float single;
    memcpy(&single, &value, sizeof single);
    return single;
}

// Returns the sum, rounded to odd: its last bit is set if it is inexact. Rounding that again, to a float,
// gives the correctly rounded result. `error` is the exact error of the host's addition, by Knuth's TwoSum.
static double sticky_sum(double a, double b, FloatMode mode) {
    double sum = a + b, b_part = sum - a, error = (a - (sum - b_part)) + (b - b_part);
    // Operands that cancel give -0 when rounding down.
    if (sum == 0 && mode.rounding == ROUND_DOWN)
        return -(-a - b);
    uint64_t bits;
    memcpy(&bits, &sum, sizeof bits);
    if (isfinite(sum) && error != 0 && !(bits & 1))
        bits += (error > 0) == (sum > 0) ? 1 : -1;
    memcpy(&sum, &bits, sizeof bits);
    return sum;
}

// Rounds a double to the bits of a float whose last `dropped` bits are zero. Dropping 16 gives a bfloat16.
static uint32_t rounded(double value, unsigned dropped, FloatMode mode) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t sign = signbit(value) ? SIGN : 0;
    int exponent = (int)(bits >> DOUBLE_FRACTION_BITS & DOUBLE_EXPONENT_MASK) - DOUBLE_EXPONENT_BIAS;
    int lowest = exponent < FLOAT_MIN_EXPONENT ? FLOAT_MIN_EXPONENT : exponent;
    if (!isfinite(value))
        return isnan(value) ? DEFAULT_NAN : sign | INFINITE;
    if (value == 0 || (exponent < FLOAT_MIN_EXPONENT && mode.flushes))
        return sign;
    unsigned shift = DOUBLE_FRACTION_BITS - FLOAT_FRACTION_BITS + dropped + lowest - exponent;
    shift = shift < LONGEST_ROUNDING_SHIFT ? shift : LONGEST_ROUNDING_SHIFT;
    uint64_t leading_one = (uint64_t)1 << DOUBLE_FRACTION_BITS,
             digits = (bits & (leading_one - 1)) | leading_one;
    uint64_t kept = digits >> shift, rest = digits - (kept << shift), half = (uint64_t)1 << (shift - 1);
    bool outwards = mode.rounding == (sign ? ROUND_DOWN : ROUND_UP);
    if (mode.rounding == ROUND_NEAREST)
        kept += rest > half || (rest == half && kept & 1);
    else if (mode.rounding == ROUND_TO_ODD)
        kept |= rest != 0;
    else
        kept += rest && outwards;
    // The leading 1 of `kept` adds one to the exponent field, and so does a carry out of the rounding.
    uint64_t magnitude = ((uint64_t)(lowest - FLOAT_MIN_EXPONENT) << FLOAT_FRACTION_BITS) + (kept << dropped);
    if (magnitude < INFINITE)
        return sign | magnitude;
    bool overflows = outwards || mode.rounding == ROUND_NEAREST || mode.rounding == ROUND_TO_ODD;
    return sign | (overflows ? INFINITE : INFINITE - (1u << dropped));
}

uint32_t soft_multiply_add(uint32_t addend, uint32_t a, uint32_t b, FloatMode mode) {
    double product = widened(a, mode) * widened(b, mode);
    bool invalid_product = isnan(product) && !is_nan(a) && !is_nan(b);
    // Signalling NaNs come first, and then the order of the operands decides.
    const uint32_t operands[] = {addend, a, b};
    for (uint32_t quiet = 0; quiet <= QUIET && !mode.default_nan; quiet += QUIET)
        for (unsigned index = 0; index < 3; index++)
            if (is_nan(operands[index]) && (operands[index] & QUIET) == quiet)
                return quiet && invalid_product ? DEFAULT_NAN : operands[index] | QUIET;
    return rounded(sticky_sum(widened(addend, mode), product, mode), 0, mode);
}

uint32_t soft_dot(uint32_t sum, uint32_t a, uint32_t b) {
    const FloatMode mode = {ROUND_TO_ODD, true, true};
    uint32_t low = rounded(widened(a << BFLOAT_SHIFT, mode) * widened(b << BFLOAT_SHIFT, mode), 0, mode);
    uint32_t high = rounded(widened(a & 0xffff0000, mode) * widened(b & 0xffff0000, mode), 0, mode);
    uint32_t pair = rounded(sticky_sum(widened(low, mode), widened(high, mode), mode), 0, mode);
    return rounded(sticky_sum(widened(sum, mode), widened(pair, mode), mode), 0, mode);
}

uint16_t soft_to_bfloat(uint32_t value, FloatMode mode) {
    if (is_nan(value))
        return (mode.default_nan ? DEFAULT_NAN : value | QUIET) >> BFLOAT_SHIFT;
    return rounded(widened(value, mode), BFLOAT_SHIFT, mode) >> BFLOAT_SHIFT;
}
