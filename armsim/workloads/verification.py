"""Compares a kernel's output with the reference."""

from typing import NamedTuple

import numpy as np

from armsim.calling.buffer import Buffer
from armsim.errors import ArmsimError
from armsim.findings.finding import Finding
from armsim.workloads.convention import Binding, Convention
from armsim.workloads.problem import Array, Expected, Problem


class Verification(NamedTuple):
    """The outcome of comparing one call's output with the reference. `verified` is None if there is none."""

    verified: bool | None
    text: str
    finding: Finding | None = None
    adds: bool | None = None  # to the output; None unless the result shows which of the two it did


def verify(function: str, convention: Convention, problem: Problem, binding: Binding) -> Verification:
    expected = _expected(convention, problem)
    if expected is None or binding.result is None:
        return Verification(None, "not checked: there is no reference")
    result = binding.result() if callable(binding.result) else binding.result
    name = (result.name if isinstance(result, Buffer) else None) or "the result"
    with np.errstate(all="ignore"):
        actual = _numbers(result, "the binding's result").astype(np.float64)
        if actual.shape != expected.value.shape:
            raise ArmsimError(
                f"the binding's result has shape {actual.shape}, but the reference has {expected.value.shape}"
            )
        choices = [("", expected.value)]
        if binding.added_to is not None:
            choices = [
                (", stored", expected.value),
                (", added to the output", expected.value + binding.added_to),
            ]
        judged = [(_wrong(actual, value, expected.tolerance), how, value) for how, value in choices]
        wrong, how, value = min(judged, key=lambda each: np.count_nonzero(each[0]))
        if not wrong.any():
            error = np.nan_to_num(np.abs(actual - value)).max(initial=0)
            fits = [not each[0].any() for each in judged]
            adds = fits[1] if len(set(fits)) == 2 else None
            return Verification(True, f"matches NumPy{how} (largest error {error:.2g})", adds=adds)
    first = tuple(np.argwhere(wrong)[0].tolist())
    index = "".join(f"[{place}]" for place in first)
    text = f"{np.count_nonzero(wrong):,} of {wrong.size:,} values differ from NumPy's"
    message = f"{function} gives {actual[first]:.6g} for {name}{index}, not {value[first]:.6g}; {text}"
    return Verification(False, text, Finding("wrong-result", message, _extent(wrong)))


def _numbers(given: object, what: str) -> Array:
    array = np.asarray(given.array if isinstance(given, Buffer) else given)
    if array.dtype.kind not in "biuf":
        raise ArmsimError(f"{what} must be an array of numbers, not {given!r:.60}")
    return array


def _expected(convention: Convention, problem: Problem) -> Expected | None:
    if convention.reference:
        value = _numbers(convention.reference(problem), "the reference")
        largest = np.abs(value[np.isfinite(value)], dtype=np.float64).max(initial=0)
        return Expected(value, convention.tolerance * largest if value.dtype.kind == "f" else 0)
    return problem.workload.reference(problem) if problem.workload else None


def _wrong(actual: Array, expected: Array, tolerance: Array | float) -> Array:
    same = (
        (np.abs(actual - expected) <= tolerance)
        | (actual == expected)
        | (np.isnan(actual) & np.isnan(expected))
    )
    return np.asarray(~same)


def _extent(wrong: Array) -> str:
    """Where the wrong values lie, which usually points at one tail."""
    places = np.argwhere(wrong)
    box = "".join(
        f"[{low}]" if low == high else f"[{low}..{high}]"
        for low, high in zip(places.min(0), places.max(0), strict=True)
    )
    return f"The wrong values lie within {box}, of {' x '.join(map(str, wrong.shape))}." if box else ""
