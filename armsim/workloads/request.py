"""What the user has said about a call."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from armsim.shapes import Blocking, Tile
from armsim.workloads.convention import Convention


@dataclass(frozen=True)
class Request:
    spec: Convention | None = None
    prototype: str | None = None
    tile: Tile | None = None
    block: Blocking | None = None
    workload: str | None = None
    layout: str | None = None
    dtype: str | None = None
    shape: Mapping[str, float] = field(default_factory=dict)
    settings: Mapping[str, float] = field(default_factory=dict)
    places: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    slack: Mapping[str, int] = field(default_factory=dict)
