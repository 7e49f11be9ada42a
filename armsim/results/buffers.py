"""How each buffer fared in the caches."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from armsim.cache_model.counts import MISS_CLASSES, MemoryCounts, by_class
from armsim.native import lib

OWNER_NAMES = {
    lib.OWNER_OTHER: "(other)",
    lib.OWNER_CODE: "(code)",
    lib.OWNER_STACK: "(stack)",
    lib.OWNER_GLOBALS: "(globals)",
    lib.OWNER_HEAP: "(heap)",
}
MAX_CELLS = 512  # along one side of a miss map


@dataclass(frozen=True)
class Geometry:
    """Where an argument's elements lay in the guest. `origin` is the address of the first, and sizes are
    bytes.
    """

    origin: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    size: int


@dataclass(frozen=True)
class MissMap:
    """A buffer drawn as a matrix. Each cell holds the mean misses on the cache lines under it."""

    cells: NDArray[np.float64]  # rows x columns x MISS_CLASSES
    rows: int  # of the buffer; large ones have fewer cells
    columns: int
    axes: tuple[str, str]  # what a row and a column are


@dataclass(frozen=True, eq=False)
class BufferUse:
    """How one owner of memory fared in the caches. It is a view of the run's counters.

    The owner is an array that was an argument, or the stack, code, globals or heap, which have no `geometry`.
    A `level` is a cache's name, such as L1D.
    """

    name: str
    owner: int
    geometry: Geometry | None
    memory: MemoryCounts

    def accesses(self, level: str = "L1D") -> int:
        return int(self._counts(level)["accesses"])

    def misses(self, level: str = "L1D") -> int:
        return int(self._counts(level)["misses"].sum())

    def miss_classes(self, level: str = "L1D") -> dict[str, int]:
        return by_class(self._counts(level)["misses"])

    def evicted_by(self, level: str = "L1D") -> dict[int, int]:
        """Its misses on lines that had been evicted, keyed by the owner whose line replaced them."""
        return {
            owner: count for owner, count in enumerate(self._counts(level)["evicted_by"].tolist()) if count
        }

    @property
    def line_use(self) -> float | None:
        """The share of the bytes fetched into L1D that were touched before they left."""
        counts = self._counts("L1D")
        return (
            min(1.0, int(counts["used_64ths"]) / (lib.LINE_PARTS * int(counts["fills"])))
            if counts["fills"]
            else None
        )

    @property
    def wait_cycles(self) -> int:
        """The sum of its accesses' delays. Delays overlap, so this serves only to share out memory stalls."""
        return int(self._counts("L1D")["wait_cycles"])

    def miss_map(self, level: str = "L1D") -> MissMap | None:
        """Where in the buffer the misses fell, or None if it is empty or is no argument."""
        geometry = self.geometry
        if geometry is None or not math.prod(geometry.shape):
            return None
        cache = self.memory.caches[level]
        rows, columns, axes = _as_matrix(geometry, cache.shape.line_bytes)
        line = cache.shape.line_bytes
        first, last = (rows.min() + columns.min()) // line, (rows.max() + columns.max()) // line
        by_line = cache.line_misses(np.arange(first, last + 1) * line).astype(np.float64)
        # A large buffer is averaged a band of rows at a time, to bound the memory that this takes.
        starts = np.linspace(0, len(columns), min(len(columns), MAX_CELLS), endpoint=False).astype(np.int64)
        widths = np.diff(starts, append=len(columns))[:, None]
        cells = [
            np.add.reduceat(by_line.take((band[:, None] + columns) // line - first, 0).mean(0), starts)
            / widths
            for band in np.array_split(rows, min(len(rows), MAX_CELLS))
        ]
        return MissMap(
            np.array(cells).reshape(len(cells), -1, len(MISS_CLASSES)), len(rows), len(columns), axes
        )

    def to_dict(self, names: Mapping[int, str]) -> dict[str, Any]:
        """Plain data for JSON. `names` gives the name of each owner number."""
        caches = {
            level: {
                "accesses": self.accesses(level),
                "misses": self.misses(level),
                "miss_classes": self.miss_classes(level),
                "evicted_by": {names[owner]: count for owner, count in self.evicted_by(level).items()},
            }
            for level in self.memory.caches
        }
        geometry = self.geometry
        return {
            "address": geometry and geometry.origin,
            "size_bytes": geometry and geometry.size,
            "shape": geometry and list(geometry.shape),
            "line_use": self.line_use,
            "caches": caches,
        }

    def _counts(self, level: str) -> Any:
        return self.memory.caches[level].owners[self.owner]


def _as_matrix(
    geometry: Geometry, line_bytes: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], tuple[str, str]]:
    """Lay a buffer of any rank out as a matrix that is as near to square as its dimensions allow.

    Returns the address of each row, the offset of each column, and a label for each axis.
    """
    dimensions = [
        (count, stride) for count, stride in zip(geometry.shape, geometry.strides, strict=True) if count > 1
    ]
    if len(dimensions) < 2:
        count, stride = dimensions[0] if dimensions else (1, 0)
        width = min(count, max(line_bytes, 1 << count.bit_length() // 2))
        dimensions = [(-(-count // width), stride * width), (width, stride)]
        axes = f"element / {width}", f"element % {width}"
        split = 1
    else:
        counts = [count for count, _ in dimensions]
        split = min(range(1, len(counts)), key=lambda at: max(math.prod(counts[:at]), math.prod(counts[at:])))
        axes = "row", "column"
        if len(counts) > 2:
            axes = (
                " x ".join(map(str, counts[:split])) + " rows",
                " x ".join(map(str, counts[split:])) + " columns",
            )
    return geometry.origin + _offsets(dimensions[:split]), _offsets(dimensions[split:]), axes


def _offsets(dimensions: list[tuple[int, int]]) -> NDArray[np.int64]:
    offsets = np.zeros(1, np.int64)
    for count, stride in dimensions:
        offsets = (offsets[:, None] + np.arange(count) * stride).ravel()
    return offsets
