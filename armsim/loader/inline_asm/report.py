"""What the check of inline assembly found, as plain data that can travel with the built code."""

from collections.abc import Iterable
from typing import NamedTuple

# Every note on assembly that was not checked starts with this. A sweep shows these notes and no others.
NOTE_PREFIX = "asm-clobber"


def qualified(source_name: str, symbol: str) -> str:
    """A function's name in a report. Static functions in different sources may share a symbol."""
    return f"{source_name}/{symbol}"


def symbol_of(function: str) -> str:
    return function.partition("/")[2]


class Fault(NamedTuple):
    """The undeclared writes of one block."""

    file: str
    line: int
    functions: tuple[str, ...]  # The function that it is written in, then those that it is inlined into.
    clobbers: tuple[str, ...]  # The names that its clobber list lacks.
    inputs: tuple[str, ...]  # The input operands that it changes, such as "%1".
    instruction: str  # The first instruction that makes one of these writes.


class Gap(NamedTuple):
    """Assembly that could not be checked. With no `functions`, it may belong to any."""

    functions: tuple[str, ...]
    note: str


class AsmReport(NamedTuple):
    """The result for any number of sources. A function goes by the name that `qualified` gives it."""

    faults: tuple[Fault, ...] = ()
    gaps: tuple[Gap, ...] = ()
    calls: tuple[tuple[str, str], ...] = ()  # Each pair is a caller and its callee.

    def reachable(self, roots: Iterable[str]) -> set[str]:
        """The functions `roots`, and all that they call directly or through others."""
        reached = set(roots)
        while new := {callee for caller, callee in self.calls if caller in reached} - reached:
            reached |= new
        return reached


def merge(reports: Iterable[AsmReport]) -> AsmReport:
    return AsmReport(*(sum(parts, ()) for parts in zip(*reports, strict=True)))
