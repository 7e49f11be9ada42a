"""Annotates the source files of a run with what each line cost."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from armsim.errors import ArmsimError
from armsim.files import read_text
from armsim.findings.finding import short_path
from armsim.results.profile import Row, total_stalls
from armsim.results.run import Run

MAX_FILES = 6
MAX_FILE_BYTES = 8 << 20
MAX_COSTED_LINES = 120  # Only this many of a file's costliest lines are shown.
MAX_COLUMNS = 200
CONTEXT_LINES = 2


@dataclass(frozen=True)
class SourceLine:
    number: int
    text: str
    instructions: int
    misses: int  # In L1D.
    stalls: dict[str, int]

    @property
    def cycles(self) -> int:
        return sum(self.stalls.values())


@dataclass(frozen=True)
class SourceFile:
    path: str
    cycles: int
    lines: list[SourceLine]  # It is empty if the file cannot be read.


def annotated_sources(run: Run) -> list[SourceFile]:
    """The costliest files, each cut down to the neighbourhood of the lines that ran."""
    files: dict[str, dict[int, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in run.profile.rows:
        if row.location.file:
            files[row.location.file][row.location.line or 0].append(row)
    cycles = {path: sum(map(_cycles, lines.values())) for path, lines in files.items()}
    costliest = sorted(files, key=lambda path: -cycles[path])[:MAX_FILES]
    return [
        SourceFile(short_path(path), cycles[path], _annotate(_read(path), files[path])) for path in costliest
    ]


def _cycles(rows: list[Row]) -> int:
    return sum(row.cycles for row in rows)


def _annotate(text: list[str], rows: dict[int, list[Row]]) -> list[SourceLine]:
    costed = sorted(filter(None, rows), key=lambda number: -_cycles(rows[number]))[:MAX_COSTED_LINES]
    shown = {number + by for number in costed for by in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    return [
        SourceLine(
            number,
            text[number - 1].expandtabs()[:MAX_COLUMNS],
            sum(row.executed for row in rows[number]),
            sum(sum(row.misses["L1D"]) for row in rows[number]),
            total_stalls(rows[number]),
        )
        for number in sorted(shown)
        if 1 <= number <= len(text)
    ]


def _read(name: str) -> list[str]:
    """The lines of a source file, or none: a name from DWARF may be missing here, or even be a device."""
    path = Path(name)
    try:
        text = read_text(path, MAX_FILE_BYTES) if path.is_file() else None
    except (OSError, ArmsimError):
        return []
    # `str.splitlines` would also split at a form feed, which a compiler does not count as a line end.
    return [] if text is None else text.removesuffix("\n").split("\n")
