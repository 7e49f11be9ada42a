"""Miss heatmaps as a matplotlib figure."""

from typing import TYPE_CHECKING

from armsim.cache_model.counts import MISS_CLASSES
from armsim.errors import ArmsimError
from armsim.report import miss_maps, summary
from armsim.report.text import count, printable
from armsim.results.buffers import BufferUse, MissMap
from armsim.results.run import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANEL_INCHES = 3.8
PANELS_ACROSS = 4


def heatmap_figure(
    run: Run, buffer: str | None = None, level: str = "L1D", miss_class: str | None = None
) -> "Figure":
    """Draws the misses of one argument in its own shape, or with no `buffer`, of all of them on one scale."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import PowerNorm
    from matplotlib.figure import Figure

    uses = miss_maps.arguments(run)
    if not uses:
        raise ArmsimError(f"{run.function} was given no array, so there is no heatmap to draw")
    _check_choice("buffer", buffer, [use.name for use in uses])
    _check_choice("cache level", level, miss_maps.data_levels(run))
    _check_choice("miss class", miss_class, list(MISS_CLASSES))
    maps = {use: found for use in uses if buffer in (None, use.name) and (found := use.miss_map(level))}
    top = max(miss_maps.class_cells(found, miss_class).max() for found in maps.values())
    norm = PowerNorm(miss_maps.GAMMA, 0, top or 1)
    scale = ScalarMappable(norm, miss_maps.COLOUR_MAP)

    across, down = min(len(maps), PANELS_ACROSS), -(-len(maps) // PANELS_ACROSS)
    size = (max(PANEL_INCHES * across + 1, 6), (PANEL_INCHES + 0.3) * down + 0.4)
    figure = Figure(figsize=size, dpi=130, layout="constrained")
    kind = f"{level} {miss_class} misses" if miss_class else f"{level} misses"
    title = f"{kind} of {summary.function_name(run)} on {run.core}, {run.cache}"
    figure.suptitle(printable(title), parse_math=False)
    for index, (use, found) in enumerate(maps.items()):
        axes = figure.add_subplot(down, across, index + 1)
        misses = miss_maps.class_misses(use, level, miss_class)
        if misses:
            cells, extent = miss_maps.class_cells(found, miss_class), (0, found.columns, found.rows, 0)
            axes.imshow(cells, scale.cmap, norm, aspect="auto", extent=extent, interpolation="nearest")
            _draw_grid(axes, run, use, found)
        else:
            axes.text(0.5, 0.5, f"no {kind}", ha="center", va="center", color="0.4", transform=axes.transAxes)
        _label(axes, use, found, misses)
    if top:
        figure.colorbar(scale, ax=figure.axes, label=f"{miss_maps.UNIT} (square-root scale)")
    return figure


def _check_choice(what: str, given: str | None, choices: list[str]) -> None:
    if given is not None and given not in choices:
        raise ArmsimError(f"no heatmap for the {what} {given!r}: choose from {', '.join(choices)}")


def _draw_grid(axes: "Axes", run: Run, use: BufferUse, found: MissMap) -> None:
    if grid := miss_maps.tile_grid(run, use, found):
        # A thin white line is drawn over a wider black one, so that it shows against any colour.
        for colour, width, alpha in (("black", 1.1, 0.25), ("white", 0.4, 0.7)):
            axes.hlines(grid.rows, 0, found.columns, colors=colour, linewidth=width, alpha=alpha)
            axes.vlines(grid.columns, 0, found.rows, colors=colour, linewidth=width, alpha=alpha)
        axes.annotate(
            grid.caption, (0.5, 0), (0, -38), "axes fraction", "offset points", ha="center", va="top", size=8
        )


def _label(axes: "Axes", use: BufferUse, found: MissMap, misses: int) -> None:
    title = f"{use.name}: {miss_maps.shape_text(use)}, {count(misses, 'miss')}"
    axes.set_title(printable(title), parse_math=False, size=10)
    axes.set(xticks=miss_maps.column_ticks(found), yticks=miss_maps.element_ticks(found.rows))
    axes.set(xlim=(0, found.columns), ylim=(found.rows, 0), ylabel=found.axes[0], xlabel=found.axes[1])
    axes.set_box_aspect(miss_maps.aspect(found))
