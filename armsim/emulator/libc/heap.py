"""The guest's heap. Each block has margins of its own, so that the bounds check covers it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from armsim.calling.types import round_up
from armsim.emulator.engine import Engine
from armsim.memory_checker.poison import Poison, Source
from armsim.memory_checker.regions import Region, RegionTable
from armsim.native import lib

CHUNK_BYTES = 16 << 20
MARGIN = 256


class HeapState(NamedTuple):
    """The live blocks of a heap, with their contents."""

    blocks: tuple[tuple[Region, NDArray[np.uint8]], ...] = ()


class Heap:
    """The allocator behind the guest's malloc, for one run.

    Its bookkeeping is in Python, so a kernel that overruns a block cannot corrupt it. Each block is a region
    with poisoned margins, and starts poisoned and unwritten. Blocks are never split or merged: a freed one
    stays in the table, which catches a use after free, until a request of the same size and alignment takes
    it. `close` unmaps it all.
    """

    def __init__(self, engine: Engine, table: RegionTable, poison: Poison, room: range) -> None:
        """When `room` is used up, malloc returns null."""
        self._engine, self._table, self._poison = engine, table, poison
        self._chunks: list[int] = []
        self._next = self._end = room.start
        self._limit = room.stop
        self._free: dict[tuple[int, int], list[Region]] = {}  # by size and alignment
        self._live: dict[int, tuple[Region, int]] = {}  # each block and its alignment, by address
        self._used = 0
        self.peak_bytes = 0

    def save(self) -> HeapState:
        """Copy the live blocks, for `load`. Which bytes were unwritten is not kept, so all count
        as written.
        """
        regions = sorted((region for region, _ in self._live.values()), key=lambda region: region.start)
        return HeapState(
            tuple((replace(r, states=None), self._engine.memory(r.start, r.size).copy()) for r in regions)
        )

    def load(self, state: HeapState) -> None:
        """Gives a new heap the blocks of another. They do not count towards `peak_bytes`."""
        if state.blocks:
            self._next = state.blocks[-1][0].mapped_end
            self._add_chunk(round_up(self._next - self._end, CHUNK_BYTES))
        for region, contents in state.blocks:
            self._poison.fill(Source("heap"), self._mapped(region))
            self._engine.memory(region.start, region.size)[:] = contents
            self._table.add(region)
            self._live[region.start] = region, 16

    def allocate(self, size: int, align: int = 16) -> int:
        """The address of a new block, or 0 if there is no room."""
        # A freed block is given out again, as a real allocator would, so that it is warm in the cache.
        reusable = self._free.get((size, align))
        region = reusable.pop() if reusable else self._new_block(size, align)
        if region is None:
            return 0
        self._table.set_freed(region, False)
        self._poison.fill(Source("heap"), self._mapped(region))
        if region.states is not None:
            region.states[:] = lib.BYTE_UNWRITTEN
        self._live[region.start] = region, align
        self._used += size
        self.peak_bytes = max(self.peak_bytes, self._used)
        return region.start

    def block(self, address: int) -> Region | None:
        """The live block that starts exactly at `address`, if there is one."""
        return self._live[address][0] if address in self._live else None

    def free(self, address: int) -> None:
        region, align = self._live.pop(address)
        self._table.set_freed(region, True)
        self._free.setdefault((region.size, align), []).append(region)
        self._used -= region.size

    def close(self) -> None:
        while self._chunks:
            self._engine.unmap(self._chunks.pop())

    def _mapped(self, region: Region) -> NDArray[np.uint8]:
        return self._engine.memory(region.mapped_start, region.mapped_end - region.mapped_start)

    def _add_chunk(self, size: int) -> None:
        self._engine.map(self._end, size)
        self._chunks.append(self._end)
        self._end += size

    def _new_block(self, size: int, align: int) -> Region | None:
        needed = round_up(size + align + 2 * MARGIN, 16)
        if self._next + needed > self._end:
            chunk = round_up(needed, CHUNK_BYTES)
            if self._end + chunk > self._limit:
                return None
            self._next = self._end
            self._add_chunk(chunk)
        start = round_up(self._next + MARGIN, align)
        self._next = round_up(start + size + MARGIN, 16)
        states = np.empty(size, np.uint8) if size else None
        region = Region(
            "heap", "a malloc block", start, size, start - MARGIN, self._next, lib.OWNER_HEAP, states=states
        )
        self._table.add(region)
        return region
