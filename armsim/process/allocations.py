"""A whole program's large allocations, which become buffers, and the table of what it may touch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from armsim.linux.interface import Area
from armsim.memory_checker.regions import Region
from armsim.native import lib

LARGE_BYTES = 64 << 10
# The arguments whose product is the size
ALLOCATORS = {
    "malloc": (0,),
    "calloc": (0, 1),
    "realloc": (1,),
    "memalign": (1,),
    "aligned_alloc": (1,),
    "posix_memalign": (2,),
}


@dataclass(frozen=True)
class Allocation:
    name: str
    owner: int
    start: int
    size: int


class Allocations:
    def __init__(self) -> None:
        self.buffers: dict[int, Allocation] = {}  # by owner; the largest that had it
        self._live: list[Allocation] = []  # until another takes its bytes

    def add(self, site: str, start: int, size: int) -> None:
        """Each gets an owner of its own while there are any left, and then shares its call site's."""
        owner = lib.FIRST_BUFFER_OWNER + len(self.buffers)
        kin = [each for each in self.buffers.values() if each.name.partition("#")[0] == site]
        again = next(
            (each for each in kin if each.start == start), kin[-1] if kin and owner == lib.OWNERS else None
        )
        if again:
            new = Allocation(again.name, again.owner, start, size)
        elif owner < lib.OWNERS:
            new = Allocation(f"{site}#{len(kin) + 1}" if kin else site, owner, start, size)
        else:
            new = Allocation(site, lib.OWNER_HEAP, start, size)
        if new.owner != lib.OWNER_HEAP and (not again or size > again.size):
            self.buffers[new.owner] = new
        apart = [old for old in self._live if old.start + old.size <= start or old.start >= start + size]
        self._live = sorted([*apart, new], key=lambda each: each.start)

    def regions(self, areas: Sequence[Area]) -> list[Region]:
        regions = [region for area in areas if area.readable or area.writable for region in self._split(area)]
        for region, following in pairwise(regions):
            region.joins_next = region.mapped_end == following.mapped_start
        return regions

    def _split(self, area: Area) -> Iterator[Region]:
        name = "the stack" if area.is_stack else area.file.name if area.file else "anonymous memory"
        is_global = area.file or area.is_bss
        owner = lib.OWNER_STACK if area.is_stack else lib.OWNER_GLOBALS if is_global else lib.OWNER_HEAP
        kind: Literal["stack", "segment"] = "stack" if area.is_stack else "segment"
        pieces, done = [], area.start
        for each in self._live:
            start, end = max(each.start, area.start), min(each.start + each.size, area.end)
            if start < end:
                pieces += [(done, start, owner), (start, end, each.owner)]
                done = end
        for start, end, owned_by in [*pieces, (done, area.end, owner)]:
            if start < end:
                yield Region(kind, name, start, end - start, start, end, owned_by, not area.writable)
