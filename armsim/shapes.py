"""The sizes that describe a kernel's work: its tile, its cache blocking and the problem's shape."""

from collections.abc import Mapping
from typing import NamedTuple

Shape = Mapping[str, int]  # the size of each dimension of a problem, such as {"m": 64, "n": 48, "k": 32}


class Tile(NamedTuple):
    """The rows and columns of the output that a kernel holds in registers at once."""

    mr: int
    nr: int

    def __str__(self) -> str:
        return f"{self.mr}x{self.nr}"


class Blocking(NamedTuple):
    """The rows, columns and depth of the part of a GEMM that is packed so as to stay in the caches."""

    mc: int
    nc: int
    kc: int

    def __str__(self) -> str:
        return f"{self.mc}x{self.nc}x{self.kc}"


def format_shape(shape: Shape) -> str:
    """The shape as a user would type it after --size, for a GEMM, or after --shape."""
    if list(shape) == ["m", "n", "k"]:
        return "x".join(map(str, shape.values()))
    return ",".join(f"{name}={size}" for name, size in shape.items())
