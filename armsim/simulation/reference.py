"""Compares what a call did with what the user's reference function did with the same arguments."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from armsim.calling.layout import Layout
from armsim.calling.types import CType, Pointer, Scalar
from armsim.emulator.job import Outcome
from armsim.findings.finding import Finding

Array = NDArray[Any]
FEW_SUMS = 8
PADDING_FIELD = "padding at "  # how a NumPy record names the bytes between a struct's fields
# Two implementations need not leave the same things in their working memory.
_SCRATCH = re.compile(
    r"(scratch|work(space)?|ws|tmp|temp)_?(buf(fer)?|data|ptr)?|packed_[ab]|scratch_c", re.I
)


class ReferenceResult:
    """What the reference returned and wrote. Its layout is the kernel's, so addresses agree too."""

    def __init__(self, name: str, layout: Layout, result_type: CType | None, outcome: Outcome) -> None:
        self.name, self._result_type = name, result_type
        self._outputs = {label: values.copy() for label, values in self._outputs_of(layout, outcome)}
        inputs = [
            values
            for block, memory in zip(layout.blocks, outcome.memory, strict=True)
            if block.const and block.size
            for _, values in _numbers(block.name, block.view(memory))
            if values.dtype.kind == "f"
        ]
        largest = max(map(_largest, inputs), default=0.0)
        self._term = max(largest, largest * largest)  # the most that one term of a sum of products can be
        self._longest_sum = max((values.size for values in inputs), default=1)
        self._are_inputs_finite = all(np.isfinite(values).all() for values in inputs)
        self._instructions = outcome.instructions

    def compare(
        self, function: str, layout: Layout, outcome: Outcome, tolerance: float | None
    ) -> "ReferenceComparison":
        if not self._outputs:
            return ReferenceComparison(None, f"not checked: {self.name} writes no buffer and returns nothing")
        error, compared = 0.0, 0
        for label, values in self._outputs_of(layout, outcome):
            expected = self._outputs[label]
            with np.errstate(all="ignore"):
                distance = _distance(values, expected)
                wrong = ~(distance <= self._allowed(expected, tolerance))
            # An input that the reference turns into NaN, as log does a negative one, is outside its domain.
            is_open = np.isnan(expected) & self._are_inputs_finite
            wrong &= ~is_open
            compared += int(np.count_nonzero(~is_open))
            if wrong.any():
                first = tuple(np.argwhere(wrong)[0].tolist())
                text = f"{np.count_nonzero(wrong):,} of {wrong.size:,} values differ from {self.name}'s"
                place = label + "".join(f"[{index}]" for index in first)
                given, wanted = values[first].item(), expected[first].item()
                message = f"{function} gives {given:.9g} for {place}, not {wanted:.9g}"
                fix = "If the two are meant to differ by this much, allow it with --tolerance."
                return ReferenceComparison(False, text, Finding("wrong-result", f"{message}; {text}", fix))
            error = max(error, float(np.where(is_open, 0, distance).max(initial=0)))
        if not compared and any(values.size for values in self._outputs.values()):
            return ReferenceComparison(
                None, f"not checked: {self.name} gives only NaN. Narrow the inputs with --domain"
            )
        return ReferenceComparison(True, f"matches {self.name} (largest error {error:.2g})")

    def _allowed(self, expected: Array, tolerance: float | None) -> float:
        if expected.dtype.kind != "f":
            return tolerance or 0
        largest, limits = _largest(expected), np.finfo(expected.dtype)
        if tolerance is not None:
            # A lone result, such as a dot product's, may have cancelled to nearly nothing.
            return tolerance * (max(largest, self._term) if expected.size == 1 else largest)
        # The terms in each sum are unknown, but there cannot be more than the inputs hold, nor more than
        # the reference had instructions for. Adding them in another order changes each one's rounding.
        terms = min(self._longest_sum, self._instructions / max(1, expected.size))
        # A few sums may all cancel, but among many the largest is at least the size of a term.
        term = self._term if expected.size <= FEW_SUMS else min(self._term, largest)
        rounding = (8 + math.sqrt(terms)) * largest + terms * term / 2
        return float(limits.eps) * rounding + float(limits.tiny)

    def _outputs_of(self, layout: Layout, outcome: Outcome) -> Iterator[tuple[str, Array]]:
        for block, memory in zip(layout.blocks, outcome.memory, strict=True):
            if not block.const and not _SCRATCH.fullmatch(block.name.partition("#")[0]):
                padding = block.padding()
                yield from _numbers(block.name, block.view(memory) if padding is None else memory[~padding])
        kind = self._result_type
        # A returned pointer may lead to the function's own static data or heap.
        if outcome.value is not None and not isinstance(kind, Pointer):
            is_float = isinstance(kind, Scalar) and kind.kind == "float" and kind.size <= 8
            value = (
                np.asarray(outcome.value, kind.dtype)
                if is_float and isinstance(kind, Scalar)
                else outcome.value
            )
            yield from _numbers("the return value", value)


class ReferenceComparison(NamedTuple):
    matches: bool | None  # None if there was nothing to compare
    text: str
    finding: Finding | None = None


def _numbers(label: str, value: object) -> Iterator[tuple[str, Array]]:
    """Each array of plain numbers in a value, which may be a struct or an array of structs."""
    if isinstance(value, Mapping):
        for name, member in value.items():
            yield from _numbers(f"{label}.{name}", member)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _numbers(f"{label}[{index}]", item)
    elif (array := np.asarray(value)).dtype.names:
        for name in array.dtype.names or ():
            if not name.startswith(PADDING_FIELD):
                yield from _numbers(f"{label}.{name}", array[name])
    elif array.dtype.kind == "c":
        yield from ((f"{label}.real", array.real), (f"{label}.imag", array.imag))
    elif isinstance(value, float):  # A struct's member, whose C type may be as narrow as float.
        yield label, array.astype(np.float32 if abs(value) < 1e38 else np.float64)
    elif array.dtype.kind in "biuf":
        yield label, array
    else:  # 128-bit numbers have no NumPy type, so their bytes are compared.
        data = array.tobytes() if array.dtype.kind == "V" else str(value).encode().ljust(48)
        yield f"the bytes of {label}", np.frombuffer(data, np.uint8)


def _largest(values: Array) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _distance(actual: Array, expected: Array) -> Array:
    """Zero where they agree, as two NaNs do. Integers that differ are at least 1 apart, however large."""
    apart = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
    if actual.dtype.kind != "f":
        return np.where(actual == expected, 0, np.maximum(apart, 1))
    return np.where((actual == expected) | (np.isnan(actual) & np.isnan(expected)), 0, apart)
