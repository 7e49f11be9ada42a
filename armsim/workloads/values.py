"""The families of values that a problem's inputs are drawn from.

`run` uses USUAL, whose values make every operand matter. `check` adds FAMILIES, each of which aims at a bug
that ordinary values hide. A family changes only the data and the weights: biases, scales and the like keep
their usual values.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from armsim.findings.rules import Severity

Array = NDArray[Any]
# What a workload does with its values. "other" is a function that armsim knows only by its prototype.
Arithmetic = Literal["product", "pooling", "activation", "softmax", "other"]
Role = Literal["data", "weights", "bias", "other"]

ACTIVATION_RANGE = 8  # past every bend in the curve of a usual activation
SMALL_INTEGER = 1000  # for integers whose meaning is unknown, and which may be multiplied together
# A longer fp16 sum of full mantissas may rightly be off by more than a missing term would make it.
LONGEST_INEXACT_F16_SUM = 160


class Tensor(NamedTuple):
    """What a family needs to know of the input that it is to draw."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    role: Role
    arithmetic: Arithmetic
    depth: int  # the terms in each of the workload's sums
    operand: np.dtype[Any]  # the type of the problem's data, which a bias does not share

    @property
    def largest(self) -> float:
        return float(np.finfo(self.dtype).max if self.dtype.kind == "f" else np.iinfo(self.dtype).max)


Draw = Callable[[Generator, Tensor], Array]


@dataclass(frozen=True)
class ValueFamily:
    """One way of drawing inputs. `floats` and `integers` are None where it has nothing to add to USUAL."""

    words: str  # that complete "with ..." in a report
    suits: tuple[Arithmetic, ...] = ()
    floats: Draw | None = None
    integers: Draw | None = None
    # A wrong result is only a warning where libraries' contracts differ on whether the input is allowed.
    severity: Severity = "error"
    overflows: bool = False  # Its sums may overflow, and only armsim's own references know which do.
    omits_bias: bool = False  # The reference leaves the bias out.

    def applies(self, arithmetic: Arithmetic, dtype: np.dtype[Any] | None) -> bool:
        """`dtype` is that of the data, or None if the inputs may be of any type."""
        return arithmetic in self.suits and (dtype is None or self._for(dtype) is not None)

    def draw(self, generator: Generator, tensor: Tensor) -> Array:
        special = self._for(tensor.dtype) if tensor.role in ("data", "weights") else None
        usual = _usual_floats if tensor.dtype.kind not in "iu" else _usual_integers
        return np.asarray((special or usual)(generator, tensor), tensor.dtype)

    def _for(self, dtype: np.dtype[Any]) -> Draw | None:
        return self.floats if dtype.kind == "f" else self.integers if dtype.kind in "iu" else None


def integer_range(dtype: np.dtype[Any], depth: int) -> int:
    """The largest factors whose sum of `depth` products cannot overflow 32 bits, if the type holds them."""
    return min(np.iinfo(dtype).max, max(255, math.isqrt(2**30 // max(1, depth))))


def integer_sum_spread(dtype: np.dtype[Any], depth: int) -> float:
    """The standard deviation of a sum of `depth` products of usual integers, less their zero points."""
    half_range = integer_range(dtype, depth) / (2 if dtype.kind == "u" else 1)
    return half_range**2 / 3 * math.sqrt(max(1, depth))


def _usual_floats(generator: Generator, tensor: Tensor) -> Array:
    if tensor.role == "data" and tensor.arithmetic in ("activation", "softmax"):
        return generator.uniform(-ACTIVATION_RANGE, ACTIVATION_RANGE, tensor.shape)
    if tensor.operand == np.float16 and tensor.depth > LONGEST_INEXACT_F16_SUM:
        return _halves(generator, tensor)
    # No value is near zero, so a missing term always shows.
    values = generator.random(tensor.shape, np.float64 if tensor.dtype.itemsize > 4 else np.float32)
    values = values * 1.5 - 0.75
    return np.asarray(values + np.copysign(np.float32(0.25), values))


def _usual_integers(generator: Generator, tensor: Tensor) -> Array:
    limits = np.iinfo(tensor.dtype)
    if tensor.role == "bias" and tensor.operand.kind in "iu":
        # It must be as large as a typical sum, or requantisation would round it away.
        size = min(limits.max, integer_sum_spread(tensor.operand, tensor.depth))
        signs = generator.choice([-1, 1] if limits.min else [1], tensor.shape)
        return np.asarray(signs * generator.uniform(size / 4, size, tensor.shape))
    if tensor.role in ("data", "weights") and tensor.arithmetic in ("pooling", "activation"):
        narrow = tensor.dtype.itemsize <= 2  # Wider values could overflow an average's sum.
        low, high = (limits.min, limits.max) if narrow else (max(limits.min, -(2**24)), 2**24)
    else:
        is_factor = tensor.arithmetic == "product" and tensor.role != "other"
        high = integer_range(tensor.dtype, tensor.depth) if is_factor else min(limits.max, SMALL_INTEGER)
        # Libraries' contracts differ on the most negative weight, so that is left to a family of its own.
        low = max(limits.min, -high - (is_factor and tensor.role == "data"))
    return generator.integers(low, high, tensor.shape, tensor.dtype, endpoint=True)


def _halves(generator: Generator, tensor: Tensor) -> Array:
    """Every format holds these exactly, and fp16 also holds sums of over a thousand of their products."""
    return generator.choice(np.array([-1, -0.5, 0.5, 1]), tensor.shape)


def _small_integers(generator: Generator, tensor: Tensor) -> Array:
    return generator.integers(-127 if tensor.dtype.kind == "i" else 0, 127, tensor.shape, endpoint=True)


def _one_sign(data: int, weights: int) -> Draw:
    def draw(generator: Generator, tensor: Tensor) -> Array:
        sign = weights if tensor.role == "weights" else data
        magnitudes = np.abs(USUAL.draw(generator, tensor).astype(np.float64))
        return np.minimum(magnitudes, tensor.largest) * (1 if tensor.dtype.kind == "u" else sign)

    return draw


def _log_uniform(generator: Generator, tensor: Tensor, least: float, most: float) -> Array:
    """Magnitudes from `least` to `most`, with every exponent as likely as any other, and both signs."""
    exponents = generator.uniform(math.log2(least), math.log2(most), tensor.shape)
    return np.asarray(generator.choice([-1, 1], tensor.shape) * np.minimum(np.exp2(exponents), most))


def _largest_useful(tensor: Tensor) -> float:
    """The largest input for which the workload's own arithmetic cannot overflow."""
    if tensor.arithmetic in ("product", "other"):
        # Winograd's and Strassen's methods add inputs together before they multiply them.
        headroom = 16 if tensor.dtype.itemsize == 2 else 2**16
        return math.sqrt(tensor.largest / headroom / tensor.depth)
    return tensor.largest / 16 / tensor.depth


def _hundreds(generator: Generator, tensor: Tensor) -> Array:
    """This is where exp overflows and underflows."""
    return _log_uniform(generator, tensor, 4, min(1000, max(8, _largest_useful(tensor))))


def _whole_range(generator: Generator, tensor: Tensor) -> Array:
    return _log_uniform(generator, tensor, float(np.finfo(tensor.dtype).tiny), _largest_useful(tensor))


def _large(generator: Generator, tensor: Tensor) -> Array:
    return _log_uniform(generator, tensor, _largest_useful(tensor) / 4, _largest_useful(tensor))


def _large_negative(generator: Generator, tensor: Tensor) -> Array:
    return -np.abs(_large(generator, tensor))


def _extreme_floats(generator: Generator, tensor: Tensor) -> Array:
    if tensor.arithmetic == "product":
        # Each product overflows the inputs' type, which matters only if the output's is wider.
        root = math.sqrt(tensor.largest)
        return _log_uniform(generator, tensor, root * 1.1, root * 2)
    limits = np.finfo(tensor.dtype)
    edges = np.array([limits.max, limits.tiny, 0, 1, 3, 6], np.float64)
    return np.asarray(generator.choice(edges, tensor.shape) * generator.choice([-1, 1], tensor.shape))


def _denormals(generator: Generator, tensor: Tensor) -> Array:
    if tensor.role == "weights":
        return _usual_floats(generator, tensor)
    limits = np.finfo(tensor.dtype)
    return _log_uniform(generator, tensor, float(limits.smallest_subnormal), float(limits.tiny))


def _half_zeros(generator: Generator, tensor: Tensor) -> Array:
    return np.asarray(USUAL.draw(generator, tensor) * generator.integers(0, 2, tensor.shape))


def _nans(generator: Generator, tensor: Tensor) -> Array:
    """Every value of an activation, so that each path meets one; of a GEMM, one in every other row."""
    values = _usual_floats(generator, tensor)
    if tensor.arithmetic == "activation":
        values[...] = np.nan
    elif tensor.role == "data" and values.ndim == 2:
        values[1::2, :1] = np.nan
    return values


def _offset_by(offset: float) -> Draw:
    return lambda generator, tensor: _usual_floats(generator, tensor) + offset


def _peak_at(place: float) -> Draw:
    """One score of each row is so far above the rest that exp overflows unless that one is subtracted."""

    def draw(generator: Generator, tensor: Tensor) -> Array:
        values = generator.uniform(-150, 0, tensor.shape)
        values[..., round(place * (tensor.shape[-1] - 1))] = 1000
        return values

    return draw


def _masked(keeps_first: bool) -> Draw:
    """As in attention: a run of each row's scores is -inf, and at least one is not."""

    def draw(generator: Generator, tensor: Tensor) -> Array:
        values, length = _usual_floats(generator, tensor), tensor.shape[-1]
        kept = generator.integers(1, max(1, length // 2), (*tensor.shape[:-1], 1), endpoint=True)
        values = np.where(np.arange(length) < kept, values, -np.inf)
        return values if keeps_first else values[..., ::-1]

    return draw


def _extreme_integers(data: tuple[int, ...], weights: tuple[int, ...]) -> Draw:
    """Each value is one of the choices: 1 is the largest, -1 its negation and -2 the most negative."""

    def draw(generator: Generator, tensor: Tensor) -> Array:
        if tensor.dtype.itemsize > 2:
            return _usual_integers(generator, tensor)
        limits = np.iinfo(tensor.dtype)
        high = integer_range(tensor.dtype, tensor.depth) if tensor.arithmetic == "product" else limits.max
        extremes = {1: high, -1: max(limits.min, -high), -2: max(limits.min, -high - 1)}
        choices = weights if tensor.role == "weights" else data
        return generator.choice([extremes[choice] for choice in choices], tensor.shape)

    return draw


USUAL = ValueFamily("")
# If a guessed call gives the right result with these, the guess is right, though the kernel may still lose
# precision or forget its bias.
TAME = ValueFamily("small values", floats=_halves, integers=_small_integers)
CONFIRMING = (USUAL, TAME, ValueFamily("no bias", floats=_halves, integers=_small_integers, omits_bias=True))

_KNOWN: tuple[Arithmetic, ...] = ("product", "pooling", "activation", "softmax")
_ALL: tuple[Arithmetic, ...] = (*_KNOWN, "other")
FAMILIES = (
    ValueFamily("positive inputs", _ALL, _one_sign(1, 1), _one_sign(1, 1)),
    ValueFamily("negative inputs", _ALL, _one_sign(-1, 1), _one_sign(-1, 1)),
    ValueFamily("zeros among the inputs", _KNOWN, _half_zeros, _half_zeros),
    ValueFamily("inputs from 4 to 1,000", _KNOWN, _hundreds),
    ValueFamily("inputs from the whole finite range", _KNOWN, _whole_range),
    ValueFamily("very large inputs", _KNOWN, _large),
    ValueFamily("very negative inputs", ("pooling", "softmax"), _large_negative),
    ValueFamily("extreme inputs", ("activation",), _extreme_floats),
    ValueFamily("extreme inputs", ("product",), _extreme_floats, overflows=True),
    ValueFamily("denormal inputs", _KNOWN, _denormals),
    ValueFamily("inputs near 100, whose exp overflows", ("softmax",), _offset_by(100)),
    ValueFamily("inputs near -120, whose exp underflows", ("softmax",), _offset_by(-120)),
    ValueFamily("rows whose last score is far the highest", ("softmax",), _peak_at(1)),
    ValueFamily("rows whose middle score is far the highest", ("softmax",), _peak_at(0.5)),
    ValueFamily("rows whose first score is far the highest", ("softmax",), _peak_at(0)),
    ValueFamily("rows that end with -inf", ("softmax",), _masked(keeps_first=True)),
    ValueFamily("rows that start with -inf", ("softmax",), _masked(keeps_first=False)),
    ValueFamily("the largest integers", _KNOWN, integers=_extreme_integers((1,), (1,))),
    ValueFamily("the most negative inputs", _KNOWN, integers=_extreme_integers((-2,), (1,))),
    ValueFamily("extreme integers", _KNOWN, integers=_extreme_integers((1, -2), (1, -1))),
    ValueFamily(
        "the most negative integer in both operands",
        ("product",),
        integers=_extreme_integers((-2,), (-2,)),
        severity="warning",
    ),
    ValueFamily("NaN among the inputs", ("product", "activation"), _nans, severity="warning"),
    # Nothing says what range a function that armsim knows only by its prototype is meant for.
    ValueFamily("inputs from 4 to 1,000", ("other",), _hundreds, severity="warning"),
    ValueFamily("extreme integers", ("other",), integers=_extreme_integers((1, -2), ()), severity="warning"),
)
