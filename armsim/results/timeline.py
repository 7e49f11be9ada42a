"""A few iterations of the hottest loop, cycle by cycle."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from armsim.results.loops import Loop
from armsim.results.profile import Profile, Row

ITERATIONS = 3
MAX_INSTRUCTIONS = 160


class TimelineRow(NamedTuple):
    """When one execution of an instruction passed each stage.

    Cycles count from the dispatch of the timeline's first instruction. An in-order core starts an instruction
    in the cycle that it dispatches it.
    """

    row: Row
    dispatched: int
    started: int
    finished: int


def steady_window(profile: Profile, loop: Loop) -> range:
    """Which instructions to record, numbered in order of execution from the start of the call.

    They are the last few iterations of the loop's longest unbroken run, by when it has reached a steady
    state.
    """
    head = loop.rows[0].address
    closing = {row.address for row in loop.rows if row.instruction.target == head - row.address}
    branches = [counters for counters in profile.counters if counters["address"] in closing]
    end = max(branches, key=lambda counters: counters["longest_streak"])["streak_end"] if branches else 0
    length = min(round((ITERATIONS + 1) * loop.instructions_per_iteration), 16 * MAX_INSTRUCTIONS)
    return range(max(0, int(end) - length), int(end) or length)


def timeline_rows(entries: NDArray[Any], rows: Sequence[Row], loop: Loop) -> list[TimelineRow]:
    """The last few iterations among the recorded TimelineEntry values, starting at the loop's head."""
    by_address = {row.address: row for row in rows}
    recorded = [entry for entry in entries.tolist() if entry[0] in by_address]
    heads = [index for index, entry in enumerate(recorded) if entry[0] == loop.rows[0].address]
    chosen = recorded[heads[-ITERATIONS:][0] if heads else 0 :][:MAX_INSTRUCTIONS]
    zero = chosen[0][1][1] if chosen else 0
    return [
        TimelineRow(by_address[address], *(cycle - zero for cycle in cycles[1:]))
        for address, cycles in chosen
    ]
