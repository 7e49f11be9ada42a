"""Lays out the heatmaps of the HTML report, which its templates then draw.

Every position is a fraction of its axis, from 0 to 1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from armsim.cache_model.counts import MISS_CLASSES
from armsim.report import miss_maps
from armsim.report.pixels import image_url, shrunk
from armsim.report.text import count
from armsim.results.buffers import BufferUse, MissMap
from armsim.results.run import Run

# Each tick is a position and its label.
Ticks = list[tuple[float, str]]
MAX_PANELS = 6
TICK_GAP = 0.17  # The least distance between two labels, as a fraction of the colour bar.


@dataclass(frozen=True)
class Axis:
    """One axis of a chart. `lines` holds the positions of grid lines."""

    title: str
    ticks: Ticks
    lines: tuple[float, ...] = ()


@dataclass(frozen=True)
class Picture:
    url: str | None  # A data URL of the image, or None if there are no misses to draw.
    x: Axis
    y: Axis


@dataclass(frozen=True)
class Panel:
    """The heatmap of one buffer. `aspect` is its height over its width."""

    use: BufferUse
    misses: int
    picture: Picture
    aspect: float
    caption: str


@dataclass(frozen=True)
class HeatmapView:
    """The heatmaps of the buffers for one cache level and one miss class, on a shared colour scale.

    A `miss_class` of None stands for all misses.
    """

    level: str
    miss_class: str | None
    panels: list[Panel]
    scale: Ticks


def drawn_buffers(run: Run) -> list[BufferUse]:
    """The arguments with the most misses, in the order of the parameters."""
    uses = miss_maps.arguments(run)
    worst = sorted(uses, key=lambda use: -use.misses())[:MAX_PANELS]
    return [use for use in uses if use in worst]


def heatmap_views(run: Run) -> list[HeatmapView]:
    """A view for each combination of cache level and miss class that the reader can choose."""
    views = []
    for level in miss_maps.data_levels(run):
        maps = {
            use: MissMap(shrunk(found.cells), found.rows, found.columns, found.axes)
            for use in drawn_buffers(run)
            if (found := use.miss_map(level))
        }
        for miss_class in (None, *MISS_CLASSES) if maps else ():
            top = max(miss_maps.class_cells(found, miss_class).max() for found in maps.values())
            panels = [_panel(run, use, found, level, miss_class, top) for use, found in maps.items()]
            views.append(HeatmapView(level, miss_class, panels, _scale(top)))
    return views


def _panel(run: Run, use: BufferUse, found: MissMap, level: str, miss_class: str | None, top: float) -> Panel:
    misses = miss_maps.class_misses(use, level, miss_class)
    grid = miss_maps.tile_grid(run, use, found) if misses else None
    rows, columns = (grid.rows, grid.columns) if grid else ((), ())
    picture = Picture(
        image_url(miss_maps.class_cells(found, miss_class), top or 1) if misses else None,
        _element_axis(found.axes[1], found.columns, miss_maps.column_ticks(found), columns),
        _element_axis(found.axes[0], found.rows, miss_maps.element_ticks(found.rows), rows),
    )
    return Panel(use, misses, picture, miss_maps.aspect(found), grid.caption if grid else "")


def _element_axis(title: str, length: int, ticks: range, lines: Sequence[int] = ()) -> Axis:
    return Axis(title, [(at / length, str(at)) for at in ticks], tuple(at / length for at in lines))


def sets_against_time(run: Run) -> tuple[Picture, Ticks, str] | None:
    """A picture of the misses in each L1D set over time, with its colour scale and the scale's unit.

    It is None if L1D never missed.
    """
    width = run.memory.bin_cycles
    bins = run.memory.set_misses
    if not bins.any():
        return None
    # The time bins cover the run only as far as its last miss, so the run may go on long after them.
    cells = bins[: max(-(-run.cycles // width), int(np.flatnonzero(bins.any(axis=1))[-1]) + 1)].T
    span, top = cells.shape[1] * width, float(cells.max())
    time = Axis(
        "cycles" if span >= run.cycles else "cycles (no miss comes later)",
        [(at / span, _short(at)) for at in _round_numbers(span)],
    )
    sets = run.caches["L1D"].shape.sets
    down = _element_axis("L1D set", sets, miss_maps.element_ticks(sets))
    picture = Picture(image_url(cells.astype(np.float64), top), time, down)
    return picture, _scale(top), f"misses per {count(width, 'cycle')}"


def _scale(top: float) -> Ticks:
    """The ticks of a colour bar that ends at `top`: as many round values as there is room to label."""
    if not top:
        return []
    power = math.floor(math.log10(top))
    ticks: Ticks = []
    for value in (by * 10.0**exponent for exponent in range(power, power - 3, -1) for by in (5, 3, 2, 1)):
        at = (value / top) ** miss_maps.GAMMA
        if TICK_GAP <= at <= (ticks[-1][0] - TICK_GAP if ticks else 1):
            ticks.append((at, _short(value)))
    return [*ticks, (0, "0")]


def _round_numbers(limit: int) -> range:
    unit = 10 ** max(math.floor(math.log10(limit / 6)), 0)
    return range(0, limit + 1, next(unit * by for by in (1, 2, 5, 10) if unit * by * 6 >= limit))


def _short(number: float) -> str:
    size, suffix = next(
        pair for pair in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")) if max(number, 1) >= pair[0]
    )
    return f"{number / size:g}{suffix}"
