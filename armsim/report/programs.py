"""A whole program's profile, as rows that the terminal and the page share."""

from armsim.report.text import count, percent
from armsim.results.calls import Costs, ProgramProfile

HEADINGS = ["share", "cycles", "calls", "L1D misses", "vector", "bound by"]
MAX_NAME = 100


def function_rows(program: ProgramProfile, limit: int) -> list[list[str]]:
    """A row for each of the costliest functions, without its callees. The name is last, as it may be long."""
    costliest = list(program.functions.items())[:limit]
    return [[*_cells(costs, program), _short(name)] for name, costs in costliest if costs.cycles]


def path_rows(program: ProgramProfile, least_share: float) -> list[list[str]]:
    """The call tree as indented rows, without the paths that took under `least_share` of the cycles."""
    return [
        [*_cells(path.total, program), ". " * min(len(callers), 24) + _short(path.name)]
        for callers, path in program.walk(max(1, least_share * program.cycles))
    ]


def facts(program: ProgramProfile) -> dict[str, str]:
    """Labelled lines on the timed region and on the checked calls, if the run had either."""
    found = {}
    if region := program.region:
        found["region"] = f"{region.name}: {count(region.calls, 'call')}"
        if region.calls:
            found["region"] += f"; the first took {count(region.first_cycles, 'cycle')}"
        if region.later_mean_cycles is not None:
            found["region"] += (
                f", later ones {region.later_mean_cycles:,.0f} on average "
                f"and {region.later_least_cycles:,} at least"
            )
    if program.checked_calls is not None:
        found["checked"] = (
            f"{count(program.checked_calls, 'outermost call')}, and the matching calls inside them"
        )
    return found


def _cells(costs: Costs, program: ProgramProfile) -> list[str]:
    numbers = (f"{number:,}" for number in (costs.cycles, costs.calls, costs.misses))
    return [percent(costs.cycles, program.cycles), *numbers, percent(costs.vector_share), costs.bound]


def _short(name: str) -> str:
    """A name cut down to fit a row. A long C++ name loses its parameters first."""
    name = name if len(name) <= MAX_NAME else name.replace("(anonymous namespace)::", "").partition("(")[0]
    return name if len(name) <= 2 * MAX_NAME else f"{name[: 2 * MAX_NAME]}..."
