"""A finding, and the rules that findings belong to."""

import dataclasses
import os
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

Severity = Literal["error", "warning", "note"]

RULES = {
    "callee-saved": "A preserved register differs at return",
    "stack-pointer": "sp differs at return, or the stack overflowed",
    "stack-alignment": "sp is misaligned at a call, or as the base of an access",
    "below-stack": "An access under sp, beyond the platform's red zone",
    "caller-stack": "A write to the caller's frame",
    "platform-register": "x18 is written where the platform reserves it",
    "fp-control": "FPCR or FPSCR controls differ at return",
    "undefined-value": "Behaviour depends on a scratch register, unspecified bits or unwritten memory",
    "out-of-bounds": "An access outside a buffer, or in the gaps between its rows",
    "const-write": "A write to const or read-only memory",
    "unwritten-output": "Part of an output was never written",
    "alignment": "An access that faults on hardware",
    "illegal-instruction": "The chosen core lacks the instruction, or it is no instruction",
    "bad-jump": "A jump to something that is not code",
    "budget": "No return within the instruction budget",
    "wrong-result": "The output differs from the reference",
    "trap": "brk, abort, a failed assertion or the stack protector",
}


@dataclass(frozen=True)
class Finding:
    """One fault. `symbol`, `offset`, `file` and `line` place the guilty instruction, where that is known."""

    rule: str
    message: str
    mend: str = ""
    severity: Severity = "error"
    register: str | None = None
    buffer: str | None = None
    symbol: str | None = None
    offset: int | None = None
    file: str | None = None
    line: int | None = None
    instruction: str | None = None
    label: str | None = None  # the part that the instruction played, such as "first write"
    count: int = 1
    # What tells apart faults of one rule on one buffer, such as a read before it and a write after it.
    variant: str = dataclasses.field(default="", compare=False, repr=False)

    def repeated(self, count: int) -> "Finding":
        return dataclasses.replace(self, count=count)

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "variant"}

    def __str__(self) -> str:
        place = [
            f"{short_path(self.file)}:{self.line}" if self.file else "",
            f"{self.symbol}+{self.offset:#x}" if self.symbol and self.offset is not None else "",
            self.instruction,
            f"  {self.label}" if self.label and self.instruction else "",
        ]
        lines = [f"{self.severity}[{self.rule}]: {self.message}"]
        lines += ["  " + "  ".join(filter(None, place))] if any(place) else []
        lines += textwrap.wrap(
            self.mend, 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
        )
        return "\n".join(lines)


def short_path(path: str) -> str:
    """The path from the working directory, if it lies inside it."""
    try:
        relative = os.path.relpath(path)
    except (OSError, ValueError):
        return path
    return os.path.normpath(path) if relative.startswith("..") else relative


def fold_key(finding: Finding) -> object:
    """What two findings share if they are one fault.

    It names no instruction, since an unrolled loop, or the paths for different tails, repeat one fault at
    many. A spent budget names no function either, since it can run out in any that the loop calls.
    """
    symbol = None if finding.rule == "budget" else finding.symbol
    is_note = finding.severity == "note"
    return finding.rule, is_note, finding.register, finding.buffer, symbol, finding.variant


def fold(findings: Iterable[Finding]) -> list[Finding]:
    """The first finding of each fault, counting its repeats. Errors come first."""
    folded: dict[object, Finding] = {}
    for finding in findings:
        first = folded.get(key := fold_key(finding))
        folded[key] = first.repeated(first.count + finding.count) if first else finding
    return sorted(folded.values(), key=lambda finding: finding.severity != "error")
