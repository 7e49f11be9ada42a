"""Bounds for the arrays in a stack frame, where DWARF gives their extents.

An address alone does not say which array it is meant for: the end of one is the start of the next, and
compilers bias their pointers. So local_arrays.c follows each value made from sp, through registers and
memory, and ties it to the array in which its first access falls. A later access outside that array is a
finding. A pointer that the array's function (its owner) passes on is tied once for all the code that gets it,
since C lets it reach one object only. The owner itself may reach several objects from one register, so there
each instruction is tied separately.

This module tells the C code where the arrays are, and how pointers pass through each instruction.
"""

import linecache
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from armsim.findings.context import DiagnosticContext, Event
from armsim.findings.finding import Finding
from armsim.isa.architecture import Architecture
from armsim.isa.instruction import FRAME_POINTER, SP, Branch, Instruction, Role
from armsim.isa.registers import DWARF_REGISTERS
from armsim.loader.image import Image, Location
from armsim.memory_checker.diagnosis import describe_overrun
from armsim.native import CData, ffi, lib

if TYPE_CHECKING:
    from armsim.loader.dwarf.variables import StackVariable

_FRAME_POINTERS = {Architecture.A64: (FRAME_POINTER,), Architecture.A32: (7, 11)}
# These may set the flags, and in 32-bit code may be wide or have a condition.
_ARITHMETIC = re.compile(r"(mov|add|sub|orr)[sw]?(eq|ne|[hlv]s|lo|mi|pl|vc|hi|[gl][et])?(\.w)?")
_MULTIPLY_ADD = ("madd", "smaddl", "umaddl", "mla")
_LARGEST_FRAME = 1 << 30
_NEARBY_LINES = 8


class PointerFlows:
    """Makes the PointerFlow for each instruction of one image, and keeps alive what those point to."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._layouts: dict[tuple[object, int], tuple[CData, CData]] = {}

    def describe(self, flow: CData, address: int, instruction: Instruction) -> None:
        flow.kind, flow.first, flow.second = self._operands(address, instruction)
        flow.frame_register = self.frame_register(instruction)
        if flow.frame_register != lib.REGISTER_NONE:
            flow.layout = self._layout(address)

    def frame_register(self, instruction: Instruction) -> int:
        """The register from which an instruction makes an address in its frame, other than to spill there."""
        bases = (SP, *_FRAME_POINTERS[self._image.architecture])
        if memory := instruction.memory:
            sources = [memory.base] if memory.index is not None else []
        elif instruction.writes and instruction.writes[0] < SP and instruction.writes[0] not in bases:
            sources = [read.register for read in instruction.reads]
        else:
            sources = []
        return next((register for register in bases if register in sources), int(lib.REGISTER_NONE))

    def _operands(self, address: int, instruction: Instruction) -> tuple[int, int, int]:
        """The FlowKind of an instruction, and the registers through which a pointer can pass."""
        none, arithmetic = lib.REGISTER_NONE, _ARITHMETIC.fullmatch(instruction.mnemonic)
        name = arithmetic[1] if arithmetic else instruction.mnemonic
        if instruction.branch in (Branch.CALL, Branch.INDIRECT_CALL):
            callee = instruction.target is not None and self._image.symbol(address + instruction.target)
            is_outlined = callee and callee[0].startswith("OUTLINED_FUNCTION")
            return lib.FLOW_OTHER if is_outlined else lib.FLOW_COPY, none, none
        reads = [read for read in instruction.reads if read.register <= SP]
        is_narrow = self._image.architecture is Architecture.A64 and not instruction.operands.startswith("x")
        if instruction.memory or is_narrow or not reads:
            return lib.FLOW_OTHER, none, none
        plain = [read.register for read in reads if read.role is not Role.SHIFTED]
        first, second = [*plain, none, none][:2]
        has_constant = len(reads) == len(plain) == 1 and "#" in instruction.operands
        if name == "mov" and "#" not in instruction.operands and len(reads) == 1:
            return lib.FLOW_COPY, first, none
        if (
            name in ("add", "sub", "orr")
            and has_constant
            and "lsl #" not in instruction.operands.replace("lsl #12", "")
        ):
            return lib.FLOW_CONSTANT, first, none
        if len(reads) == 2 and name == "add":
            return lib.FLOW_ADD, first, second
        if len(reads) == 2 and name == "sub":
            return lib.FLOW_SUBTRACT, first, second
        if len(plain) == 2 and name == "csel":
            return lib.FLOW_SELECT, first, second
        addends = [read.register for read in reads if read.role is Role.ACCUMULATOR]
        return (
            (lib.FLOW_ADD, addends[0], none)
            if name in _MULTIPLY_ADD and addends
            else (lib.FLOW_OTHER, none, none)
        )

    def _layout(self, address: int) -> CData:
        """The FrameLayout of the function around an address, or null if it has no arrays."""
        entry, variables = _variables_at(self._image, address)
        key = self._image.origin(address)[0], entry
        if not any(variable.is_array for variable in variables):
            return ffi.NULL
        if key not in self._layouts:
            registers: dict[int | None, int] = {None: lib.REGISTER_NONE}
            registers.update(DWARF_REGISTERS[self._image.architecture].items())
            rows = []
            for number, variable in enumerate(variables):
                if variable.base in registers and abs(variable.offset) < _LARGEST_FRAME:
                    base, slot = registers[variable.base], _slot(variable, variables)
                    scope = [(entry + low, entry + high) for low, high in variable.scope if variable.is_array]
                    rows += [
                        (low % 2**64, high % 2**64, slot.start, len(slot), number, base)
                        for low, high in scope or [(0, 0)]
                    ]
            slots, bases = ffi.new("LocalSlot[]", rows), {1 << row[-1] for row in rows if row[-1] <= SP}
            fields = entry, len(rows), sum(bases), _lowest_save(self._image, entry), slots
            self._layouts[key] = ffi.new("FrameLayout *", fields), slots
        return self._layouts[key][0]


def _variables_at(image: Image, address: int) -> "tuple[int, list[StackVariable]]":
    file, position = image.origin(address)
    entry, variables = file.debug.stack_variables(position) if file and file.debug else (position, [])
    return address + entry - position, variables


def _slot(array: "StackVariable", variables: "Sequence[StackVariable]") -> range:
    """The offsets of a variable and of every other that overlaps it. It is empty if any is in doubt.

    Variables of disjoint scopes share slots, and optimised code cannot be trusted to say which is in scope.
    """
    low, high = array.offset, array.offset + (array.size or 1)
    sharing = [
        v for v in variables if v.base == array.base and v.offset < high and low < v.offset + (v.size or 1)
    ]
    low, high = min(v.offset for v in sharing), max(v.offset + (v.size or 0) for v in sharing)
    is_sure = all(v.size for v in sharing) and -_LARGEST_FRAME < low < high < _LARGEST_FRAME
    return range(low, high) if is_sure else range(array.offset, array.offset)


def _lowest_save(image: Image, entry: int) -> int:
    """The offset from the CFA of the lowest register that a function saves, or 0 if that is unknown."""
    file, position = image.origin(entry)
    table = file.frame_table(position) if file else None
    offsets = [rule.offset or 0 for row in (table.rows if table else ()) for rule in row.saved.values()]
    return max(-_LARGEST_FRAME, min([0, *offsets]))


def _may_mean_neighbour(
    array: "StackVariable", variables: "Sequence[StackVariable]", place: Location
) -> bool:
    """Whether the source near an access indexes an array that touches this one, with a sum or a difference.

    If b directly follows a[8], GCC can compile `i < 8 ? a[i] : b[i - 8]` to the very code of an overrun of a.
    """
    if not place.file or not place.line:
        return False
    lines = range(place.line - _NEARBY_LINES, place.line + _NEARBY_LINES + 1)
    source = "".join(linecache.getline(place.file, line) for line in lines)
    return any(
        re.search(rf"\b{re.escape(other.name)}\s*\[[^]]*\w\s*[-+]\s*\w", source)
        for other in variables
        if other.is_array and other.base == array.base
        if other.offset - array.offset in (array.size, -(other.size or 0))
    )


def describe_local_array(event: Event, context: DiagnosticContext) -> Finding | None:
    _, variables = _variables_at(context.image, event.value)
    array, writes = variables[event.subject], bool(event.extra & lib.ACCESS_WRITES)
    in_owner = _variables_at(context.image, event.pc)[0] == event.value
    if in_owner and _may_mean_neighbour(array, variables, context.image.locate(event.pc)):
        return None
    offset = (event.extra >> lib.ARRAY_OFFSET_SHIFT) + _slot(array, variables).start - array.offset
    overrun = describe_overrun(offset, event.extra & lib.ACCESS_SIZE, array.name, array.size or 0)
    message = f"{context.function} {'writes' if writes else 'reads'} {overrun}"
    fix = (
        f"{array.name} is a local array of {context.name_at(event.value)}. "
        "Size it for the largest input, or work through the input in pieces that fit."
    )
    return context.blame(Finding("out-of-bounds", message, fix, buffer=array.name), event.pc, event.caller)
