"""IEEE 754 formats as exact fractions, to round a result only once, and for types that NumPy lacks."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

# Zeros, infinities and NaN are floats, since a fraction has no sign of zero. Every other value is a fraction.
Number = Fraction | float


class Format(NamedTuple):
    """A binary floating-point format: a sign bit, then the exponent, then `fraction_bits` of fraction."""

    bytes: int
    fraction_bits: int

    @property
    def top_exponent(self) -> int:
        """The exponent field of an infinity. Half of it, rounded down, is the bias."""
        return (1 << 8 * self.bytes - 1 - self.fraction_bits) - 1


FORMATS = {
    "e": Format(2, 10),
    "y": Format(2, 7),
    "f": Format(4, 23),
    "d": Format(8, 52),
    "g": Format(16, 112),
}


def number(value: Any) -> Number:
    """Convert an integer, a fraction or any float to a Number, exactly."""
    if isinstance(value, int | Fraction):
        return Fraction(value) or 0.0
    return Fraction(float(value)) if value and math.isfinite(value) else float(value)


def decode(data: bytes, form: Format) -> Number:
    negative, bits = divmod(int.from_bytes(data, "little"), 1 << 8 * form.bytes - 1)
    exponent, fraction = divmod(bits, 1 << form.fraction_bits)
    value: Number = 0.0
    if exponent == form.top_exponent:
        value = math.nan if fraction else math.inf
    elif bits:
        scale = max(exponent, 1) - form.top_exponent // 2 - form.fraction_bits
        value = (fraction | bool(exponent) << form.fraction_bits) * Fraction(2) ** scale
    return -value if negative else value


def encode(value: Any, form: Format) -> bytes:
    """Rounds to the nearest value of the format, with ties to even."""
    value, infinity = number(value), form.top_exponent << form.fraction_bits
    if isinstance(value, float):
        negative = math.copysign(1, value) < 0 and not math.isnan(value)
        bits = (infinity if value else 0) | math.isnan(value) << form.fraction_bits - 1
    else:
        negative, size, least = value < 0, abs(value), 1 - form.top_exponent // 2
        exponent = size.numerator.bit_length() - size.denominator.bit_length()
        exponent = max(least, exponent - (size < Fraction(2) ** exponent))
        # The leading bit, and any carry out of the rounding, add themselves to the exponent field.
        significand = round(size / Fraction(2) ** (exponent - form.fraction_bits))
        bits = min(infinity, (exponent - least << form.fraction_bits) + significand)
    return int(negative << 8 * form.bytes - 1 | bits).to_bytes(form.bytes, "little")


def add(x: Number, y: Number) -> Number:
    if isinstance(x, Fraction) and isinstance(y, Fraction):
        return number(x + y)
    if (x == 0) != (y == 0):
        return x or y
    return scale(np.add, x, y)


def scale(operation: Callable[[Any, Any], Any], x: Number, y: Number) -> Number:
    """A product or a quotient. Beside a zero, an infinity or NaN, only the sign of a fraction matters."""
    if isinstance(x, Fraction) and isinstance(y, Fraction):
        return number(operation(x, y))
    signs = (np.float64(each if isinstance(each, float) else 1 if each > 0 else -1) for each in (x, y))
    return float(operation(*signs))
