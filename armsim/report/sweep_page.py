"""A sweep's report as one HTML file."""

from typing import NamedTuple

from armsim.report import sweeps
from armsim.report.html import _environment
from armsim.tuning.ranking import RankedPoint, Ranking, Sweep


class SweepGrid(NamedTuple):
    """A sweep's points as a table over two options. Each cell holds the best point with those two values."""

    axes: tuple[str, str]
    rows: list[str]
    columns: list[str]
    cells: dict[tuple[str, str], RankedPoint]


def render_sweep(sweep: Sweep) -> str:
    return (
        _environment().get_template("sweep.html").render(sweep=sweep, sweeps=sweeps, grid=_grid, heat=_heat)
    )


def _grid(ranking: Ranking) -> SweepGrid | None:
    """The table of tile against block, or of whichever options were swept in their place.

    It is None if nothing was varied, or if no point was ranked.
    """
    labelled = [(sweeps.labels(entry), entry) for entry in ranking.entries]
    varied = [key for key in labelled[0][0] if len({labels[key] for labels, _ in labelled}) > 1]
    if "tile" in varied:
        varied = [key for key in varied if key != "function"]
    if not varied or not ranking.winner:
        return None
    down, across = [*sorted(varied, key=lambda key: key == "function"), ""][:2]
    cells: dict[tuple[str, str], RankedPoint] = {}
    for labels, entry in labelled:
        cells.setdefault((labels[down], labels.get(across, "")), entry)
    rows, columns = (sorted(set(names), key=_by_size) for names in zip(*cells, strict=True))
    return SweepGrid((down, across), rows, columns, cells)


def _by_size(label: str) -> list[tuple[int, str]]:
    """A sort key that compares the numbers in a label such as 8x12 by value."""
    return [(len(part) if part.isdigit() else 0, part) for part in label.split("x")]


def _heat(entry: RankedPoint) -> float:
    """How strongly to colour a cell: 1 for the winner, falling towards 0 for slower points."""
    return entry.slowdown**-2 if entry.slowdown else 0.0
