"""Fields, tables and sections of terminal text."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from armsim.report.text import printable

Lines = Iterator[Text]
COLUMNS = 80
LABEL_COLUMNS = 11


def make_console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_sections(sections: Iterable[Lines], console: Console) -> None:
    """Prints the sections with a blank line between them, leaving out any that is empty."""
    blocks = [Text("\n").join(lines) for lines in map(list, sections) if lines]
    console.print(Text("\n\n").join(blocks), soft_wrap=True)


def field(label: str, value: str) -> Lines:
    """A labelled value, wrapped so that it stays in its column. An empty value gives no lines."""
    for index, line in enumerate(wrap(value, COLUMNS - LABEL_COLUMNS - 2) if value else ()):
        yield Text.assemble((f"  {'' if index else label:{LABEL_COLUMNS}}", "dim"), line)


def wrap(text: str, columns: int) -> list[str]:
    """Breaks prose between words only, so that a name stays whole."""
    return textwrap.wrap(printable(text), columns, break_long_words=False, break_on_hyphens=False) or [""]


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> Lines:
    """A table whose columns are as wide as their contents, so that nothing is cropped.

    The first heading doubles as the section's title. `left` lists the columns to align left, and the others
    are aligned right. A table with no rows gives no lines.
    """
    if not rows:
        return
    lines = [list(headings), *([f"  {printable(first)}", *map(printable, rest)] for first, *rest in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [cell + gaps[at] if at in left else gaps[at] + cell for at, cell in enumerate(line)]
        yield Text("  ".join(cells).rstrip(), "" if number else "bold")
