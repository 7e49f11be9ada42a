"""XNNPACK's one-pass depthwise kernels, which make a row of the output from a table of pointers."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from armsim.shapes import Tile
from armsim.workloads.convention import Binding, Convention
from armsim.workloads.conventions.xnnpack import floats, requantised
from armsim.workloads.conventions.xnnpack.calls import A_OFFSET, EXTRA_BYTES, Pack, constants, weight_domain
from armsim.workloads.problem import Problem, row_stride
from armsim.workloads.windows import PADDING, output_size, tap_pixels, window_fault

_CHANNEL_TILE = re.compile(r"ukernel_(?:up|\d+p)(\d+)")
_WINDOWS = {3: (1, 3), 4: (2, 2), 9: (3, 3), 25: (5, 5)}
_PROTOTYPE = (
    "void f(size_t channels, size_t output_width, const void *const *input, const void *weights, "
    "void *output, intptr_t input_stride, size_t output_increment, size_t input_offset, {}"
    "const void *zero, const void *params)"
)


def _bind(pack: Pack, taps: int, has_pixel_stride: bool, problem: Problem) -> Binding:
    named = _CHANNEL_TILE.search(problem.symbol)
    assert named
    # A smaller filter is filled out with taps that read the zeros.
    spare = taps - problem.r * problem.s
    filters = problem.input("F")
    problem.inputs["F"] = np.pad(filters.reshape(-1, problem.c), ((0, spare), (0, 0)))
    w, params = constants(problem, pack(replace(problem, tile=Tile(1, int(named[1])))))
    problem.inputs["F"] = problem.inputs["F"][: taps - spare].reshape(filters.shape)

    x = problem.buffer("X", problem.input("X"), slack=EXTRA_BYTES, strided=True)
    y = problem.output("Y", strided=True)
    blank = np.full(problem.c, problem.inputs.get("X_zero_point", 0), x.array.dtype)
    zero = problem.buffer("zero", blank, slack=EXTRA_BYTES)
    width, x_stride, y_stride = output_size(problem.shape)[1], row_stride(x), row_stride(y)
    pixels = np.pad(tap_pixels(problem.shape), ((0, 0), (0, spare)), constant_values=PADDING)
    steps = taps * problem.pointer_bytes, y_stride - blank.nbytes, A_OFFSET, *[0] * has_pixel_stride
    calls = []
    for row, indices in enumerate(pixels.reshape(-1, width * taps).tolist()):
        table = [zero if index == PADDING else x + (index * x_stride - A_OFFSET) for index in indices]
        calls.append((problem.c, width, table, w, y + row * width * y_stride, *steps, zero, params))
    return Binding(calls, y)


def _convention(stem: str, dtype: str, pack: Pack, taps: int, old: bool = False) -> Convention:
    """The kernels of 2022 are named up4x9. Those named 9p4c take one more argument."""
    r, s = _WINDOWS[taps]
    return Convention(
        name=f"XNNPACK's {stem.partition('_dwconv')[0]} depthwise convention",
        symbols=[f"xnn_{stem}_ukernel_{f'up*x{taps}' if old else f'{taps}p[0-9]*c'}__*neon*"],
        prototype=_PROTOTYPE.format("" if old else "size_t input_pixel_stride, "),
        workload="depthwise",
        dtype=dtype,
        bind=partial(_bind, pack, taps, not old),
        domain=weight_domain(dtype),
        legal=lambda problem: problem.r * problem.s <= taps and not window_fault(problem.shape),
        limits=f"the filter must fit the image, and r * s must be at most {taps}",
        shape={"r": r, "s": s, "pad": (r - 1) // 2},
    )


_FORMATS: list[tuple[str, str, Pack]] = [
    ("f32_dwconv_minmax", "f32", partial(floats.pack_plain, "2f")),
    ("f16_dwconv_minmax", "f16", partial(floats.pack_plain, "2e")),
    ("qs8_qc8w_dwconv_minmax_fp32", "i8", requantised.pack),
    ("qu8_dwconv_minmax_rndnu", "u8", requantised.pack),
]
CONVENTIONS = [
    *(_convention(*_FORMATS[0], taps, old=True) for taps in _WINDOWS),
    *(_convention(*each, taps) for each in _FORMATS for taps in _WINDOWS),
]
