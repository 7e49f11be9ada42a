"""What the user has said about a call."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from armsim.shapes import Blocking, Tile
from armsim.workloads.convention import Convention
from armsim.workloads.requirements import Requirement


@dataclass(frozen=True)
class Request:
    """The options that say how to call a kernel, already parsed. Whatever is left out, armsim infers.

    It says nothing of the files or the machine, so one request serves every function of a check.
    """

    spec: Convention | None = None
    spec_path: Path | None = None  # the file that `spec` came from, for messages that blame one of its lines
    reference: str | None = None  # the function whose results are taken as right
    requirements: tuple[Requirement, ...] = ()
    prototype: str | None = None
    tile: Tile | None = None
    block: Blocking | None = None
    workload: str | None = None
    layout: str | None = None
    dtype: str | None = None
    shape: Mapping[str, float] = field(default_factory=dict)  # from --size and --shape
    settings: Mapping[str, float] = field(default_factory=dict)  # from --set, by names in lower case
    places: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # a buffer's alignment and offset
    domain: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # the range of an input's values
    slack: Mapping[str, int] = field(default_factory=dict)  # the bytes that may be read past a buffer
