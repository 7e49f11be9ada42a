"""All that the emulator must know of an architecture. a64.py and a32.py each describe one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from armsim.aapcs_checker.standards import Standard
from armsim.emulator.assists.binding import bind
from armsim.emulator.assists.rows import Assist
from armsim.emulator.assists.table import A64_ASSISTS, ARM_ASSISTS, COMPLETE_FEATURES, THUMB_ASSISTS
from armsim.isa.a32.features import EMULATED_A32
from armsim.isa.features import EMULATED
from armsim.isa.instruction import Instruction
from armsim.loader.image import Image
from armsim.native import CData, lib

# The extensions of which armsim executes every instruction.
EXECUTED_FEATURES = EMULATED | EMULATED_A32 | COMPLETE_FEATURES
_ASSISTED_FEATURES = A64_ASSISTS.features | ARM_ASSISTS.features | THUMB_ASSISTS.features
# A bit for each extension of which it executes any, so that the hook can compare a site's with the core's.
FEATURE_BITS = {
    feature: 1 << bit
    for bit, feature in enumerate(sorted(EXECUTED_FEATURES | _ASSISTED_FEATURES | {"pauth"}))
}
# With "inexact" already raised, Unicorn's floating point may use the host's, which doubles its speed.
FPSR_INEXACT = 0x10
Fetch = Callable[[int, int], int | None]  # the value of so many bytes of code at an address


class AddressMap(NamedTuple):
    """Each range ends where the guest runs out of that kind of memory."""

    data: range
    heap: range
    stack_base: int
    overflow_bytes: int  # an sp this far under the stack still counts as an overflow


class Backend(ABC):
    """One for each image. A key is a code address whose `state_bits` say which instruction set runs there."""

    standard: Standard
    addresses: AddressMap
    state_bits: int
    hooks: tuple[str, str]  # the native functions for each instruction, and for each page
    exit_code: bytes  # at the address that a call returns to
    breakpoint: str
    fp_status_name: int  # Unicorn's number for the register that holds the floating-point flags
    hard_float = True  # floating-point arguments are in floating-point registers
    constants_owner: int  # to which the cache model charges read-only data

    def __init__(self, image: Image) -> None:
        self.image = image
        self.results = self.standard.results  # the registers in which any callee may return something

    @abstractmethod
    def new_engine(self) -> Any: ...

    @abstractmethod
    def prepare(self, engine: Any, hook: CData) -> None:
        """Tell the hook how to reach the registers, and give the CPU the state that a call starts with."""

    @abstractmethod
    def patch(self, page: NDArray[np.uint8], on_host: bool) -> None:
        """Change the copy of a page of code that Unicorn will fetch from."""

    @abstractmethod
    def encoding(self, fetch: Fetch, key: int) -> int | None:
        """None if no instruction can start there."""

    @abstractmethod
    def decode(self, encoding: int, key: int) -> Instruction | None: ...

    @abstractmethod
    def describe(self, site: CData, encoding: int, instruction: Instruction) -> None:
        """Fill in what only this architecture's hook reads, and say whether the instruction is emulated."""

    def is_compiler_helper(self, address: int) -> bool:
        """Whether a routine starts here that compilers call with conventions of their own."""
        return False


def feature_mask(features: frozenset[str]) -> int:
    return sum(FEATURE_BITS.get(feature, 0) for feature in features)


def set_execution(
    site: CData, encoding: int, instruction: Instruction, row: Assist | None, emulated: bool
) -> None:
    """Record whether the handler of `row` executes an instruction, or Unicorn does, or nothing can."""
    if row and instruction.features <= FEATURE_BITS.keys():
        site.assist = bind(row, encoding, instruction)
        site.flags |= lib.SITE_ASSISTED
    elif row or not emulated:
        site.flags |= lib.SITE_UNSUPPORTED
        return
    site.features = feature_mask(instruction.features)


def changed_registers(instruction: Instruction) -> tuple[int, ...]:
    memory = instruction.memory
    if memory and memory.writeback and memory.base is not None:
        return (*instruction.writes, memory.base)
    return instruction.writes
