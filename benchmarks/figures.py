"""A measured figure, and how to take one."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Figure(NamedTuple):
    """A row of the last table of docs/performance.md. What was measured is given with its unit."""

    work: str
    measured: str


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def medians_in_turn(*measures: Callable[[], float], repeats: int = 5) -> list[float]:
    """They take turns, so that a busy host slows each alike."""
    rounds = [[measure() for measure in measures] for _ in range(repeats)]
    return [statistics.median(values) for values in zip(*rounds, strict=True)]
