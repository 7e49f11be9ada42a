"""AArch32, as the emulator sees it. One A-class CPU runs Cortex-M code too, in Thumb state."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import unicorn
from numpy.typing import NDArray
from unicorn import arm_const as arm

from armsim.aapcs_checker.standards import AAPCS32
from armsim.cycle_model.model import cost_index
from armsim.emulator.assists.rows import Assist
from armsim.emulator.assists.table import ARM_ASSISTS, THUMB_ASSISTS
from armsim.emulator.backend import (
    FPSR_INEXACT,
    AddressMap,
    Backend,
    Fetch,
    changed_registers,
    set_execution,
)
from armsim.isa.a32.features import EMULATED_A32
from armsim.isa.decoder import decode_a32, thumb_size
from armsim.isa.instruction import FLAGS, FPCR, LINK, SP, V0, Branch, Instruction, Read
from armsim.loader.image import Image
from armsim.native import CData, lib

# Unicorn's number for each register id.
_NAMES = {
    **{number: arm.UC_ARM_REG_R0 + number for number in range(13)},
    **{V0 + number: arm.UC_ARM_REG_D0 + number for number in range(32)},
    LINK: arm.UC_ARM_REG_LR,
    SP: arm.UC_ARM_REG_SP,
    FLAGS: arm.UC_ARM_REG_APSR,
    FPCR: arm.UC_ARM_REG_FPSCR,
}
_CONDITIONS = ["eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al", "al"]
_COMPILER_HELPER = re.compile(r"__(aeabi_\w+|gnu_\w+|[a-z]+[sdh][if]\d?)")  # such as __udivsi3 and __addsf3


class A32(Backend):
    """The backend for Arm and Thumb code. A key is an address with bit 0 set in Thumb state, as `bx` takes
    it.

    A Thumb instruction's meaning depends on whether an `it` precedes it. Decoding an `it`, or an instruction
    of its block, therefore records the state of the next instruction, so a block must be decoded in order, as
    it is when it first runs.
    """

    standard = AAPCS32
    # Images lie under 2 GiB. These ranges avoid both halves of every poison pattern, so that an access
    # through a poisoned pointer faults.
    addresses = AddressMap(
        data=range(0x8100_0000, 0xC000_0000),
        heap=range(0xC400_0000, 0xE400_0000),
        stack_base=0xF000_0000,
        overflow_bytes=0x0C00_0000,
    )
    state_bits = 1
    hooks = "hook_instruction_a32", "hook_page_a32"
    exit_code = bytes.fromhex("fedeffe7")  # udf in either state
    breakpoint = "bkpt"
    fp_status_name = arm.UC_ARM_REG_FPSCR
    constants_owner = lib.OWNER_CODE  # a microcontroller keeps both in flash

    def __init__(self, image: Image) -> None:
        super().__init__(image)
        self.hard_float = image.attributes.hard_float
        if not self.hard_float and image.attributes.profile != "M":
            self.results = (*self.results, 2, 3)  # Soft-float code returns a q vector in r0-r3.
        self._it_states: dict[int, int] = {}  # by key: the architecture's ITSTATE, inside IT blocks

    def new_engine(self) -> Any:
        engine = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_ARM)
        engine.ctl_set_cpu_model(arm.UC_CPU_ARM_MAX)
        return engine

    def prepare(self, engine: Any, hook: CData) -> None:
        for register, name in _NAMES.items():
            hook.thread.registers.names[register] = name
        hook.pc_name, hook.status_name = arm.UC_ARM_REG_PC, arm.UC_ARM_REG_CPSR
        hook.skip_cost = cost_index(Instruction("nop", "", cost_class="nop"))
        engine.reg_write(arm.UC_ARM_REG_C1_C0_2, 0xF << 20)  # CPACR: full access to VFP and NEON
        engine.reg_write(arm.UC_ARM_REG_FPEXC, 1 << 30)  # EN, which turns the floating-point unit on
        engine.reg_write(arm.UC_ARM_REG_C13_C0_3, self.image.thread_pointer)  # TPIDRURO
        engine.reg_write(arm.UC_ARM_REG_FPSCR, FPSR_INEXACT)

    def patch(self, page: NDArray[np.uint8], on_host: bool) -> None:
        """Change nothing, since until it runs a word may be Arm code or the halves of two
        Thumb instructions.
        """

    def encoding(self, fetch: Fetch, key: int) -> int | None:
        if not key & 1:
            return None if key % 4 else fetch(key, 4)
        first = fetch(key - 1, 2)
        if first is None or thumb_size(first) == 2:
            return first
        second = fetch(key + 1, 2)
        return None if second is None else first << 16 | second

    def decode(self, encoding: int, key: int) -> Instruction | None:
        state = self._it_states.get(key, 0)
        instruction = decode_a32(encoding, bool(key & 1), in_it_block=state > 0)
        if instruction is None:
            return None
        if row := _assist(encoding, key):
            instruction = row.complete(instruction)
        # ITSTATE has the condition in its top four bits. Its low five bits shift left after each instruction
        # of the block, which ends when the low three are zero.
        if key & 1 and encoding >> 8 == 0xBF and encoding & 15:  # it
            self._it_states[key + 2] = encoding & 0xFF
        elif state & 7:
            self._it_states[key + instruction.size] = state & 0xE0 | state << 1 & 0x1F
        conditional = state and instruction.mnemonic != self.breakpoint
        return _made_conditional(instruction, _CONDITIONS[state >> 4]) if conditional else instruction

    def describe(self, site: CData, encoding: int, instruction: Instruction) -> None:
        if site.thumb and (site.address | 1) + instruction.size in self._it_states:
            site.flags |= lib.SITE_IT_GOES_ON
        # The hook need not test a conditional branch, since the next address shows which way it went.
        always = instruction.condition is None or instruction.branch is Branch.CONDITIONAL
        site.condition = lib.CONDITION_ALWAYS if always else instruction.condition
        if SP in changed_registers(instruction):
            site.flags |= lib.SITE_MOVES_SP
        if instruction.mnemonic.startswith(("yield", "wfe", "wfi")):
            site.flags |= lib.SITE_WAITS
        # A comparison writes the flags of FPSCR, but none of the controls that a callee must preserve.
        if instruction.writes == (FPCR,) and not instruction.mnemonic.startswith("vmsr"):
            site.flags &= ~lib.SITE_MAY_DAMAGE
        key = site.address | site.thumb
        row = _assist(encoding, key)
        if row and key in self._it_states:
            # The hook skips an assisted instruction by writing pc, which Unicorn puts off inside an IT block.
            site.flags |= lib.SITE_UNSUPPORTED
        emulated = instruction.features <= EMULATED_A32 and not instruction.mnemonic.startswith("svc")
        set_execution(site, encoding, instruction, row, emulated)

    def is_compiler_helper(self, address: int) -> bool:
        name, _ = self.image.symbol(address) or ("", 0)
        return bool(_COMPILER_HELPER.fullmatch(name))


def _assist(encoding: int, key: int) -> Assist | None:
    return (THUMB_ASSISTS if key & 1 else ARM_ASSISTS).find(encoding)


def _made_conditional(instruction: Instruction, condition: str) -> Instruction:
    """Give an instruction the condition of its IT block, in its text, its kind of branch and its reads."""
    name, dot, kind = instruction.mnemonic.partition(".")
    return replace(
        instruction,
        mnemonic=name + condition + dot + kind,
        branch=Branch.CONDITIONAL if instruction.branch is Branch.JUMP else instruction.branch,
        reads=tuple(dict.fromkeys((*instruction.reads, Read(FLAGS)))),
    )
