"""Advice: a cause that the run measured, its price, and what to change."""

from dataclasses import dataclass

MIN_ADVICE_SHARE = 0.03  # of the run's cycles


@dataclass(frozen=True)
class Advice:
    """One reason that a run was slow. Programs should match on `topic` and `buffer`, never on the prose."""

    topic: str  # a stable word for programs, such as "spills"
    cycles: int  # what the cause costs. Causes can overlap, so prices need not add up
    cause: str
    remedy: str
    buffer: str | None = None
