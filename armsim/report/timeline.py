"""Draws a timeline as text, for the terminal and the page alike."""

from armsim.results.run import Run
from armsim.results.timeline import Passage

MAX_CYCLES = 100
LEGEND = "D dispatched, = waiting for operands or a pipe, e executing, E its last cycle; a column is a cycle"


def timeline_lines(run: Run) -> list[str]:
    """A ruler of cycles and a line for each instruction, in the marks that LEGEND explains.

    A ">" marks the first instruction of each iteration. There are no lines if the run has no timeline.
    """
    if not run.timeline:
        return []
    shown = [passage for passage in run.timeline if passage.dispatched < MAX_CYCLES]
    labels = [
        f"{'>' if passage.row is run.loops[0].rows[0] else ' '} {passage.row.text}" for passage in shown
    ]
    indent = max(map(len, labels)) + 2
    ends = [min(MAX_CYCLES, max(passage.started + 1, passage.finished)) for passage in shown]
    ruler = " " * indent + "".join(f"{cycle:<10}" for cycle in range(0, max(ends), 10))
    return [ruler.rstrip()] + [
        label.ljust(indent) + "".join(_mark(passage, cycle) for cycle in range(end))
        for label, passage, end in zip(labels, shown, ends, strict=True)
    ]


def _mark(passage: Passage, cycle: int) -> str:
    last = max(passage.started, passage.finished - 1)
    if passage.started <= cycle <= last:
        return "E" if cycle == last else "e"
    if passage.dispatched <= cycle < passage.started:
        return "D" if cycle == passage.dispatched else "="
    return " " if cycle % 5 else "."
