"""The geometry of a window that slides over images, which convolution and pooling share."""

import math
from collections.abc import Iterator
from itertools import cycle, product

import numpy as np

from armsim.errors import ArmsimError
from armsim.shapes import Shape
from armsim.workloads.problem import Array, Expected, Problem

PADDING = -1  # in place of a pixel's index, for a tap outside the image
VIEW_VALUES = 32  # about what NumPy's view for one tap takes, in float64 values
_WINDOWS = [
    {"r": 3, "s": 3, "pad": 1, "stride": 1},
    {"r": 3, "s": 3, "pad": 1, "stride": 2},
    {"r": 3, "s": 3, "pad": 0, "stride": 1},
    {"r": 2, "s": 2, "pad": 0, "stride": 2},
    {"r": 1, "s": 3, "pad": 0, "stride": 1},
    {"r": 3, "s": 2, "pad": 1, "stride": 3, "n": 2},
    {"r": 5, "s": 5, "pad": 2, "stride": 1},
]
_CHANNELS = [*range(1, 18), 23, 24, 31, 32, 33, 65]


def span(shape: Shape, taps: str) -> int:
    """The pixels from the window's first tap to its last, along `r` or `s`."""
    return shape.get("dilation", 1) * (shape[taps] - 1) + 1


def output_size(shape: Shape) -> tuple[int, int]:
    if min(shape["r"], shape["s"], shape["stride"], shape.get("dilation", 1)) < 1:
        raise ArmsimError("a window's r, s, stride and dilation must be at least 1")
    height, width = (
        max(0, (shape[side] + 2 * shape["pad"] - span(shape, taps)) // shape["stride"] + 1)
        for side, taps in ("hr", "ws")
    )
    return height, width


def with_output(shape: Shape, height: int, width: int) -> dict[str, int]:
    """The shape with the largest image that gives that output."""
    sides = {
        side: max(1, size * shape["stride"] - 1 + span(shape, taps) - 2 * shape["pad"])
        for side, taps, size in (("h", "r", height), ("w", "s", width))
    }
    return {**shape, **sides}


def window_fault(shape: Shape) -> str | None:
    for name, size in shape.items():
        if size < 1 and name != "pad":
            return f"{name} must be at least 1"
    if 0 in output_size(shape):
        return (
            f"a window that spans {span(shape, 'r')}x{span(shape, 's')} does not fit a "
            f"{shape['h']}x{shape['w']} image with pad={shape['pad']}. Raise h, w or pad"
        )
    return None


def working_values(shape: Shape, depth: int = 1) -> int:
    """The padded image, and `depth` values for each tap of each output pixel."""
    padded = shape["n"] * (shape["h"] + 2 * shape["pad"]) * (shape["w"] + 2 * shape["pad"]) * shape["c"]
    pixels = shape["n"] * math.prod(output_size(shape))
    return padded + shape["r"] * shape["s"] * (pixels * depth + VIEW_VALUES)


def tap_pixels(shape: Shape) -> Array:
    """[output pixel][tap]: the index of the input pixel that the tap reads, or PADDING."""
    height, width = output_size(shape)
    image, y, x, r, s = np.indices((shape["n"], height, width, shape["r"], shape["s"]), sparse=True)
    row = y * shape["stride"] + r * shape["dilation"] - shape["pad"]
    column = x * shape["stride"] + s * shape["dilation"] - shape["pad"]
    inside = (row >= 0) & (row < shape["h"]) & (column >= 0) & (column < shape["w"])
    pixels = np.where(inside, (image * shape["h"] + row) * shape["w"] + column, PADDING)
    return pixels.reshape(-1, shape["r"] * shape["s"])


def tap_images(shape: Shape, image: Array, fill: float = 0) -> list[Array]:
    """For each tap, what it reads at every output pixel. Without `tap_pixels`, so each checks the other."""
    height, width = output_size(shape)
    stride, dilation, margin = shape["stride"], shape.get("dilation", 1), (shape["pad"], shape["pad"])
    padded = np.pad(image, ((0, 0), margin, margin, (0, 0)), constant_values=fill)
    return [
        padded[:, r * dilation :: stride, s * dilation :: stride][:, :height, :width]
        for r, s in np.ndindex(shape["r"], shape["s"])
    ]


def arranged(image: Array, layout: str | None) -> Array:
    """An NHWC array with its axes in the order of `layout`."""
    return image.transpose(0, 3, 1, 2) if layout == "nchw" else image


def laid_out(problem: Problem, expected: Expected) -> Expected:
    return Expected(*(arranged(each, problem.layout) for each in np.broadcast_arrays(*expected)))


def window_tails(base: Shape) -> Iterator[Shape]:
    """The usual windows, each on every count of channels, and on images of many widths and a few heights."""
    sizes = cycle(product((1, 2, 3, 4, 5, 7, 8, 9, 10, 15, 16, 17, 19), (1, 2, 5)))
    dilated = [_WINDOWS[0] | {"pad": 2, "dilation": 2}] if "dilation" in base else []
    for window, channels in product(_WINDOWS + dilated, _CHANNELS):
        width, height = next(sizes)
        shape = with_output({**base, **window, "c": channels}, height, width)
        # With a stride, both an image that the windows fit exactly and one with pixels to spare.
        yield shape | {side: max(1, shape[side] - channels % shape["stride"]) for side in "hw"}


def window_probes(base: Shape) -> list[Shape]:
    """Sides that differ and have no tails. Padding is left out of the later ones, in case it has a bug."""
    small = {**base, "n": 1, "c": 8, "r": 3, "s": 3, "stride": 1} | ({"k": 16} if "k" in base else {})
    large = small | {name: 2 * small[name] for name in "ck" if name in base}
    return [
        with_output(small | {"pad": 1}, 4, 8),
        with_output(small | {"pad": 0}, 4, 8),
        with_output(large | {"pad": 0}, 4, 16),
    ]
