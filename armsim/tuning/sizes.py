"""One problem for kernels whose own default sizes differ."""

from collections.abc import Mapping, Sequence
from typing import Any

_WINDOW = ("r", "s")  # a kernel is built for its filter's size


def common_shape(kernels: Sequence[Mapping[str, Any]]) -> dict[str, int]:
    """A size for each dimension on which the default shapes of rival kernels disagree."""
    common = {}
    for name in dict.fromkeys(name for kernel in kernels for name in kernel["shape"]):
        sizes = {kernel["shape"][name] for kernel in kernels if name in kernel["shape"]}
        if len(sizes) == 1 or name in _WINDOW:
            continue
        common[name] = max(sizes)
        if name in ("m", "n") and "gemm" in kernels[0]["workload"]:
            sides = {kernel["tile"]["mn".index(name)] for kernel in kernels if kernel["tile"]}
            common[name] = fair_side(min(sizes), sides or {1})
    return common


def fair_side(usual: int, tile_sides: set[int]) -> int:
    """A size near `usual` that every tile divides, or failing that, whose partial tiles waste least."""
    return min(
        range(max(1, usual * 3 // 4), usual * 3 + 1),
        key=lambda size: (max(-size % side for side in tile_sides) / size, abs(size - usual)),
    )
