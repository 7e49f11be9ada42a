"""A list of calls for the driver, in which a loop takes one entry."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from armsim.calling.buffer import BufferPointer
from armsim.calling.layout import Series
from armsim.errors import ArmsimError

MAX_ENTRIES = 200_000
Arguments = Sequence[object]


class CallList:
    """The calls for the guest's driver to make. A loop whose pointers advance evenly takes only one entry.

    In each method, `routine` is the prototype of one of armsim's own guest routines, or None for the kernel.
    """

    def __init__(self) -> None:
        self.entries: list[Series] = []

    def call(self, routine: str | None, *arguments: object) -> None:
        self._add(Series(arguments, routine))

    def repeat(self, routine: str | None, count: int, arguments: Callable[[int], Arguments]) -> None:
        if count > 2:
            first, second, last = map(arguments, (0, 1, count - 1))
            if all(_in_step(*each, count) for each in zip(first, second, last, strict=True)):
                self._add(Series(first, routine, count, second))
                return
        for index in range(count):
            self.call(routine, *arguments(index))

    def cover(
        self, routine: str | None, total: int, step: int, arguments: Callable[[int, int], Arguments]
    ) -> None:
        """A call for each `step` of `total`, and one for the rest. `arguments` takes a start and a size."""
        self.repeat(routine, total // step, lambda index: arguments(index * step, step))
        if rest := total % step:
            self.call(routine, *arguments(total - rest, rest))

    @contextmanager
    def foreseeing(self, times: int) -> Iterator[None]:
        """Refuse early if the entries added in this block, repeated `times` times, would pass the limit."""
        before = len(self.entries)
        yield
        check_entries(before + times * (len(self.entries) - before))

    def _add(self, series: Series) -> None:
        check_entries(len(self.entries) + 1)
        self.entries.append(series)


def check_entries(count: int) -> None:
    if count > MAX_ENTRIES:
        raise ArmsimError(
            f"the loop nest would need a list of over {MAX_ENTRIES:,} calls: "
            "choose a larger --block or a smaller --size"
        )


def _in_step(first: object, second: object, last: object, count: int) -> bool:
    """Whether an argument stays the same, or is a pointer that moves evenly."""
    if isinstance(first, BufferPointer) and isinstance(second, BufferPointer):
        step = second.distance - first.distance
        return second == first + step and last == first + (count - 1) * step
    return first is second is last or (isinstance(first, int | float) and first == second == last)
