"""The result of checking one kernel over many shapes."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from armsim.findings.finding import Finding


@dataclass(frozen=True)
class Failure:
    """A finding, on the smallest shape that showed it."""

    finding: Finding
    shape: Mapping[str, int]
    placement: str  # in words, where plain buffers did not show it
    command: str = ""  # that reproduces it


@dataclass(frozen=True)
class MissedBranch:
    """A branch that only ever went one way. Whatever lies the other way may never have run."""

    symbol: str | None
    offset: int | None
    file: str | None
    line: int | None
    instruction: str
    never: str  # "taken" or "fell through"


class Alignment(NamedTuple):
    """Of a buffer's start, in bytes."""

    needed: int
    promised: int  # the least that its convention allows


@dataclass(frozen=True)
class Checked:
    function: str
    failures: list[Failure]
    shapes: int
    shapes_left: int  # not tried, because so many had failed
    verified: bool | None  # on every shape; None with no reference
    completed: bool
    guessed: bool  # and never confirmed
    missed_branches: list[MissedBranch]
    typical_shape: Mapping[str, int]  # that of the first failure, or else the last tried
    ignored: int
    alignments: Mapping[str, Alignment]  # by buffer

    @property
    def findings(self) -> list[Finding]:
        return [failure.finding for failure in self.failures]

    @property
    def failed(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    def to_dict(self) -> dict[str, Any]:
        findings = [
            failure.finding.to_dict()
            | {"shape": dict(failure.shape), "placement": failure.placement, "command": failure.command}
            for failure in self.failures
        ]
        return {
            **{
                key: getattr(self, key)
                for key in ("function", "verified", "completed", "guessed", "shapes", "ignored")
            },
            "findings": findings,
            "alignment_bytes": {name: each.needed for name, each in self.alignments.items()},
            "missed_branches": [asdict(branch) for branch in self.missed_branches],
        }
