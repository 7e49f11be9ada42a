"""Y[n][y][x][c] = the sum over r, s of X[n][y + r][x + s][c] * F[r][s][c], finished as a GEMM is."""

import math
from collections.abc import Mapping

import numpy as np

from armsim.shapes import Shape
from armsim.workloads import windows
from armsim.workloads.problem import Expected, Problem, Workload
from armsim.workloads.products import apply_epilogue, centred

_DEFAULT = {"n": 1, "h": 28, "w": 28, "c": 32, "r": 3, "s": 3, "stride": 1, "pad": 1, "dilation": 1}


def _tensors(shape: Shape) -> Mapping[str, tuple[int, ...]]:
    n, h, w, c, r, s = (shape[name] for name in "nhwcrs")
    return {"X": (n, h, w, c), "F": (r, s, c), "Y": (n, *windows.output_size(shape), c), "bias": (c,)}


def _reference(problem: Problem) -> Expected:
    taps = windows.tap_images(problem.shape, centred(problem, "X"))
    filters = centred(problem, "F").reshape(len(taps), problem.c)
    sums = np.asarray(sum(tap * weights for tap, weights in zip(taps, filters, strict=True)))
    return windows.laid_out(problem, apply_epilogue(problem, sums, centred(problem, "X"), filters))


DEPTHWISE = Workload(
    "depthwise",
    lambda tile: dict(_DEFAULT),
    _tensors,
    _reference,
    lambda shape: 2 * math.prod(_tensors(shape)["Y"]) * shape["r"] * shape["s"],
    lambda tile: windows.window_tails(_DEFAULT),
    lambda tile: windows.window_probes(_DEFAULT),
    windows.window_fault,
    "nhwc",
    windows.working_values,
    depth=lambda shape: shape["r"] * shape["s"],
    lengths="hwc",
)
