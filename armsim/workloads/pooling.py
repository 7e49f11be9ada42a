"""The largest value, or the mean, of each channel in each window."""

import math
from collections.abc import Mapping
from functools import reduce

import numpy as np

from armsim.shapes import Shape
from armsim.workloads import windows
from armsim.workloads.problem import Expected, Problem, Workload
from armsim.workloads.products import EPSILON, clamped, rounded

_DEFAULT = {"n": 1, "h": 28, "w": 28, "c": 32, "r": 2, "s": 2, "stride": 2, "pad": 0}


def _tensors(shape: Shape) -> Mapping[str, tuple[int, ...]]:
    n, h, w, c = (shape[name] for name in "nhwc")
    return {"X": (n, h, w, c), "Y": (n, *windows.output_size(shape), c)}


def _largest(problem: Problem) -> Expected:
    taps = windows.tap_images(problem.shape, problem.input("X").astype(np.float64), -np.inf)
    return windows.laid_out(problem, Expected(clamped(problem, reduce(np.maximum, taps)), 0))


def _mean(problem: Problem) -> Expected:
    image = problem.input("X").astype(np.float64)
    sums = reduce(np.add, windows.tap_images(problem.shape, image))
    counted = windows.tap_images(problem.shape, np.ones_like(image), problem.inputs.get("count_padding", 0))
    mean = sums / reduce(np.add, counted)
    if problem.dtype not in EPSILON:
        return windows.laid_out(problem, rounded(problem, mean))
    largest = max(1, np.abs(image).max(initial=0))
    tolerance = EPSILON[problem.dtype] * largest * max(8, math.sqrt(problem.r * problem.s))
    return windows.laid_out(problem, Expected(clamped(problem, mean), tolerance))


def _fault(shape: Shape) -> str | None:
    too_wide = shape["pad"] >= min(shape["r"], shape["s"])
    return windows.window_fault(shape) or (
        "some windows would hold only padding. Make pad less than r and s" if too_wide else None
    )


MAX_POOL, AVERAGE_POOL = (
    Workload(
        name,
        lambda tile: dict(_DEFAULT),
        _tensors,
        reference,
        lambda shape: math.prod(_tensors(shape)["Y"]) * shape["r"] * shape["s"],
        lambda tile: windows.window_tails(_DEFAULT),
        lambda tile: windows.window_probes(_DEFAULT),
        _fault,
        "nhwc",
        windows.working_values,
        arithmetic="pooling",
        depth=lambda shape: shape["r"] * shape["s"],
        lengths="hwc",
    )
    for name, reference in (("maxpool", _largest), ("avgpool", _mean))
)
