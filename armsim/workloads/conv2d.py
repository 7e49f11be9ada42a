"""Y[n][y][x][k] = the sum over r, s, c of X[n][y + r][x + s][c] * F[k][r][s][c], finished as a GEMM is."""

import math
from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np

from armsim.shapes import Shape, Tile
from armsim.workloads import windows
from armsim.workloads.problem import Expected, Problem, Workload
from armsim.workloads.products import centred, product_with_epilogue
from armsim.workloads.tails import UNKNOWN_TILE, tile_tails

_POINT = {"n": 1, "h": 1, "w": 1, "c": 1, "k": 1, "r": 1, "s": 1, "stride": 1, "pad": 0, "dilation": 1}
_DEFAULT = _POINT | {"h": 14, "w": 14, "c": 32, "k": 32, "r": 3, "s": 3, "pad": 1}
_WINDOWS = [
    {"h": 2, "r": 2},
    {"r": 2, "s": 3, "pad": 1},
    {"n": 2, "h": 2, "r": 3, "s": 2, "pad": 1, "stride": 2},
    {"h": 3, "r": 2, "s": 2, "pad": 1, "dilation": 2},
]


def _tensors(shape: Shape) -> Mapping[str, tuple[int, ...]]:
    n, h, w, c, k, r, s = (shape[name] for name in "nhwckrs")
    return {"X": (n, h, w, c), "F": (k, r, s, c), "Y": (n, *windows.output_size(shape), k), "bias": (k,)}


def _reference(problem: Problem) -> Expected:
    patches = np.concatenate(windows.tap_images(problem.shape, centred(problem, "X")), axis=-1)
    filters = centred(problem, "F").reshape(problem.k, patches.shape[-1])
    return windows.laid_out(problem, product_with_epilogue(problem, patches, filters.T))


def _operations(shape: Shape) -> int:
    return 2 * math.prod(windows.output_size(shape)) * math.prod(shape[name] for name in "nckrs")


def _tails(tile: Tile | None) -> Iterator[Shape]:
    """A pointwise filter over one row is a GEMM, and has its tails. Then come filters with more taps."""
    for pixels, filters, channels in tile_tails(tile):
        yield _POINT | {"w": pixels, "k": filters, "c": channels}
    mr, nr = tile or UNKNOWN_TILE
    for window, channels in product(_WINDOWS, range(1, 18)):
        yield _POINT | window | {"w": mr + 1, "k": nr + 1, "c": channels}
    yield from (shape for shape in windows.window_tails(_POINT | {"k": nr + 1}) if shape["c"] <= 5)


CONV2D = Workload(
    "conv2d",
    lambda tile: dict(_DEFAULT),
    _tensors,
    _reference,
    _operations,
    _tails,
    lambda tile: windows.window_probes(_DEFAULT),
    windows.window_fault,
    "nhwc",
    lambda shape: windows.working_values(shape, depth=shape["c"]),
    depth=lambda shape: shape["r"] * shape["s"] * shape["c"],
    lengths="hwck",
)
