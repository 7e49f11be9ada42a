"""What a compiled function's instructions show about the registers that it takes and returns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from armsim.isa.a32.decoder import decode_a32
from armsim.isa.architecture import Architecture
from armsim.isa.decoder import decode
from armsim.isa.instruction import Branch, Instruction
from armsim.isa.registers import register_name
from armsim.loader.object_file import CodeRun

Register = tuple[
    str, int
]  # "x" and a core register, or "v" and a vector register; on 32-bit Arm, a d register

_ARGUMENT = {
    Architecture.A64: re.compile(r"(x|v)([0-7])"),
    Architecture.A32: re.compile(r"(r(?=[0-3])|d)([0-7])"),
}
_INSERTS = ("bf", "movt", "movk")  # these keep bits of their destination, which may be undefined
_STACK_LOAD = re.compile(r"\[(\w+)(?:, #(\w+))?\]$")
_STACK_ADDRESS = re.compile(r"(add|sub|mov)(?:w|\.w)? (\w+)(?:, ([a-z]\w+))?(?:, #(\w+))?")
_FIRST_WIDE_THUMB = 0xE800


class RegisterUse(NamedTuple):
    """Only argument registers are listed."""

    read_first: set[Register]  # read, on the path straight down from the entry, before anything writes them
    written: set[Register] | None  # anywhere; None if other code may write more
    stack_read: set[int]  # offsets from the sp of entry that are loaded on that same path, in 32-bit code


class _StackReads:
    """Follows sp and its copies through a 32-bit prologue, to see which stack arguments are loaded."""

    def __init__(self) -> None:
        self.offsets: set[int] = set()
        self._known = {"sp": 0}  # each register's distance from the sp of entry

    def follow(self, instruction: Instruction) -> None:
        mnemonic, operands, before = instruction.mnemonic, instruction.operands, dict(self._known)
        load = _STACK_LOAD.search(operands) if mnemonic.startswith(("ldr", "vldr")) else None
        if load and load[1] in before and (offset := before[load[1]] + int(load[2] or "0", 0)) >= 0:
            self.offsets.add(offset)
        for register in instruction.writes:
            self._known.pop(register_name(register, Architecture.A32), None)
        if mnemonic in ("push", "push.w") and "sp" in before:
            self._known["sp"] = before["sp"] - 4 * len(operands.split(","))
        elif found := _STACK_ADDRESS.fullmatch(f"{mnemonic} {operands}"):
            operation, target, source, amount = found.groups()
            is_copy, is_step = operation == "mov" and source, operation != "mov" and amount
            if (is_copy or is_step) and (source or target) in before:
                step = int(amount or "0", 0) * (-1 if operation == "sub" else 1)
                self._known[target] = before[source or target] + step


def register_use(runs: Sequence[CodeRun], architecture: Architecture) -> RegisterUse:
    def arguments(registers: Iterable[int]) -> set[Register]:
        names = (_ARGUMENT[architecture].fullmatch(register_name(each, architecture)) for each in registers)
        return {("x" if name[1] in "xr" else "v", int(name[2])) for name in names if name}

    read_first: set[Register] = set()
    written: set[Register] = set()
    stack = _StackReads()
    is_straight = is_leaf = True
    size = sum(len(run.code) for run in runs)
    for at, instruction in _instructions(runs, architecture):
        if instruction is None:
            return RegisterUse(read_first, None, stack.offsets)
        writes = arguments(instruction.writes)
        # A push may save a register that holds nothing, to keep sp aligned.
        if is_straight and not instruction.mnemonic.startswith("push") and "sp!" not in instruction.operands:
            kept = {each for each in writes if each[0] == "v" or instruction.mnemonic.startswith(_INSERTS)}
            read_first |= arguments(read.register for read in instruction.reads) - written - kept
        if is_straight and architecture is Architecture.A32:
            stack.follow(instruction)
        written |= writes
        if instruction.branch is not Branch.NONE:
            is_straight = False
            is_local = instruction.target and 0 <= at + instruction.target < size  # 0 awaits a relocation
            is_leaf &= instruction.branch is Branch.RETURN or bool(is_local)
    return RegisterUse(read_first, written if is_leaf else None, stack.offsets)


def _instructions(
    runs: Sequence[CodeRun], architecture: Architecture
) -> Iterator[tuple[int, Instruction | None]]:
    start = 0
    for code, thumb in runs:
        at = 0
        while at < len(code):
            word, size = int.from_bytes(code[at : at + 4], "little"), 4
            if thumb:
                first, second = word & 0xFFFF, word >> 16
                word, size = (first << 16 | second, 4) if first >= _FIRST_WIDE_THUMB else (first, 2)
            yield start + at, decode(word) if architecture is Architecture.A64 else decode_a32(word, thumb)
            at += size
        start += len(code)
