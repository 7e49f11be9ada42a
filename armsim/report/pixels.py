"""Arrays as small PNG images, to embed in the page."""

import base64
import io
from functools import cache

import numpy as np
from numpy.typing import NDArray

from armsim.report.miss_maps import COLOUR_MAP, GAMMA

MAX_PIXELS = 256  # The most along one side, which bounds the size of the page.


def image_url(values: NDArray[np.float64], top: float) -> str:
    """A data URL of the values, coloured from 0 to `top`."""
    return _png_url(np.ceil(255 * np.minimum(values / top, 1) ** GAMMA).astype(np.uint8))


def colour_bar_url() -> str:
    return _png_url(np.arange(256, dtype=np.uint8)[None])


def shrunk(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The values with neighbours averaged, so that neither of the first two axes exceeds MAX_PIXELS."""
    for _ in range(2):
        if len(values) > MAX_PIXELS:
            starts = np.arange(MAX_PIXELS) * len(values) // MAX_PIXELS
            values = (np.add.reduceat(values, starts).T / np.diff(starts, append=len(values))).T
        values = values.swapaxes(0, 1)
    return values


@cache
def _palette() -> bytes:
    from matplotlib import colormaps

    return np.asarray(colormaps[COLOUR_MAP](np.arange(256), bytes=True))[:, :3].tobytes()


def _png_url(indices: NDArray[np.uint8]) -> str:
    """A data URL of an image whose pixels are these indexes into the palette."""
    from PIL import Image  # Only an HTML report needs Pillow, so other commands do not wait for it.

    image, png = Image.fromarray(indices), io.BytesIO()
    image.putpalette(_palette())
    image.save(png, "PNG")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
