"""The problem that a run solved, when it was driven through a workload."""

from collections.abc import Mapping
from dataclasses import dataclass

from armsim.shapes import Blocking, Tile


@dataclass(frozen=True)
class WorkloadResult:
    """What the harness asked a kernel to compute, how it called it, and whether the output was right.

    `convention` and `verdict` are prose for reports. Programs should read `verified` and `guessed`.
    """

    workload: str | None
    shape: Mapping[str, int]
    dtype: str | None
    tile: Tile | None
    convention: str  # where the call came from, in words
    prototype: str
    calls: int
    verified: bool | None  # None: there is no reference
    verdict: str  # of the comparison, in words
    operations: int | None
    block: Blocking | None = None
    layout: str | None = None
    guessed: bool = False  # the call was guessed, and nothing has confirmed it

    @property
    def unit(self) -> str:
        return "FLOP" if (self.dtype or "").lstrip("b").startswith("f") else "OP"
