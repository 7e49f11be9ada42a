"""Lets the pytest plug-in see the runs that a test makes without the fixture."""

from collections.abc import Callable

from armsim.results.run import Run

OBSERVERS: list[Callable[[Run], None]] = []


def observed(run: Run) -> Run:
    """Show a run to the observers, on its way back to the user's code."""
    __tracebackhide__ = True
    for observer in OBSERVERS:
        observer(run)
    return run
