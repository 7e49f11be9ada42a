"""What each instruction cost."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from armsim.cache_model.model import LEVELS
from armsim.cycle_model.model import STALL_CAUSES, UNPRICED, cost_of
from armsim.isa.instruction import FRAME_POINTER, SP, Instruction, Transfer
from armsim.loader.image import Image, Location
from armsim.machines.core import Core
from armsim.machines.costs import Cost
from armsim.native import lib

_MULTIPLIES = ("float.fma", "float.multiply", "float.dot", "vector.multiply", "vector.dot")
_SVE_MULTIPLIES = ("sve.float.fma", "sve.float.multiply", "sve.float.dot", "sve.multiply", "sve.dot")


@dataclass(frozen=True, eq=False)
class Row:
    """One instruction of the program, with its counts summed over every time that it ran.

    Each cycle of a run is charged to exactly one instruction, so the rows' `stalls` add up to the run's
    cycles.
    """

    address: int  # in the guest
    instruction: Instruction
    cost: Cost
    executed: int
    taken: int
    mispredicts: int
    crossings: int  # accesses that were split because they were misaligned
    stalls: dict[str, int]
    misses: dict[str, list[int]]  # by level, then by miss class
    owner: int  # of its last access
    stride: int  # the usual distance between its accesses
    image: Image

    @property
    def cycles(self) -> int:
        return sum(self.stalls.values())

    @property
    def transfer(self) -> Transfer | None:
        return self.instruction.memory.transfer if self.instruction.memory else None

    @property
    def is_vector(self) -> bool:
        return self.instruction.is_vector

    @property
    def multiplies(self) -> bool:
        return (self.instruction.cost_class or "").startswith(_MULTIPLIES + _SVE_MULTIPLIES)

    @property
    def spills(self) -> bool:
        """Whether it moves registers to or from a fixed place in the frame."""
        memory = self.instruction.memory
        in_frame = memory is not None and memory.base in (SP, FRAME_POINTER) and memory.index is None
        return in_frame and self.owner == lib.OWNER_STACK and self.transfer in (Transfer.LOAD, Transfer.STORE)

    @cached_property
    def location(self) -> Location:
        return self.image.locate(self.address)

    @property
    def symbol(self) -> str:
        symbol = self.image.symbol(self.address)
        return symbol[0] if symbol else "?"

    @property
    def file_address(self) -> int:
        return self.image.file_address(self.address)

    @property
    def place_in_file(self) -> str:
        return self.image.place_in_file(self.address)

    @property
    def text(self) -> str:
        """The disassembly, with branch targets as addresses in the user's file."""
        instruction = self.instruction
        if instruction.target is not None and not self.image.is_runtime(self.address):
            target = self.address + instruction.target
            if self.image.is_runtime(target) and (callee := self.image.symbol(target)):
                return f"{instruction.mnemonic} {callee[0]}"  # it has no address in the user's file
        return instruction.text(self.file_address)


@dataclass(frozen=True, eq=False)
class Profile:
    """The counters of every instruction that ran, and the totals that follow from them.

    `counters` is a copy of the hook's records, and `instructions` is keyed by guest address.
    """

    counters: NDArray[Any]
    instructions: Mapping[int, Instruction]
    image: Image
    core: Core

    @cached_property
    def stalls(self) -> dict[str, int]:
        totals = self.counters["charges"]["stalls"].sum(axis=0, dtype=np.int64)
        return dict(zip(STALL_CAUSES, totals.tolist(), strict=True))

    @cached_property
    def rows(self) -> list[Row]:
        """A Row for each instruction, in order of first execution."""
        charges = self.counters["charges"]
        columns = zip(
            *(self.counters[name].tolist() for name in ("address", "executed", "owner", "stride")),
            *(charges[name].tolist() for name in ("taken", "mispredicts", "crossings", "stalls")),
            charges["misses"]["counts"].tolist(),
            strict=True,
        )
        return [
            Row(
                address=address,
                instruction=self.instructions[address],
                cost=cost_of(self.core, self.instructions[address]),
                executed=executed,
                taken=taken,
                mispredicts=mispredicts,
                crossings=crossings,
                stalls=dict(zip(STALL_CAUSES, stalls, strict=True)),
                misses={name: misses[level] for name, level in LEVELS.items()},
                owner=owner,
                stride=stride,
                image=self.image,
            )
            for address, executed, owner, stride, taken, mispredicts, crossings, stalls, misses in columns
        ]

    @cached_property
    def driver_cycles(self) -> int:
        return sum(row.cycles for row in self.rows if self.image.is_driver(row.address))

    @cached_property
    def packing_cycles(self) -> int:
        return sum(row.cycles for row in self.rows if self.image.is_packing(row.address))

    @cached_property
    def kernel_rows(self) -> list[Row]:
        """The rows without those of armsim's own driver and packing code."""
        image = self.image
        return [
            row for row in self.rows if not (image.is_driver(row.address) or image.is_packing(row.address))
        ]

    @cached_property
    def unpriced(self) -> dict[str, int]:
        """Executions, by mnemonic, of the instructions that the core's file has no cost for."""
        counts: dict[str, int] = {}
        for row in self.rows:
            if row.cost is UNPRICED:
                counts[row.instruction.mnemonic] = counts.get(row.instruction.mnemonic, 0) + row.executed
        return counts


def total_stalls(rows: Iterable[Row]) -> dict[str, int]:
    totals = dict.fromkeys(STALL_CAUSES, 0)
    for row in rows:
        for cause, cycles in row.stalls.items():
            totals[cause] += cycles
    return totals
