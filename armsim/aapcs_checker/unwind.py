"""Decides what call frame information (CFI) must get right at each instruction, for unwind.c to compare.

CFI need not be right everywhere. A compiler's synchronous tables describe a prologue only once it has ended,
and no epilogue at all. So the CFA must be exact only where the CFI has just defined it, and at a call.
Elsewhere the real frame may be smaller than the stated one, or as large as the next one that is stated, and a
frame pointer may already have its caller's value again.
"""

import re

from armsim.aapcs_checker.standards import PRESERVED_D, STANDARDS
from armsim.findings.context import DiagnosticContext, Event
from armsim.findings.finding import Finding
from armsim.isa.architecture import Architecture
from armsim.isa.instruction import LINK, SP, V0, Branch, Instruction
from armsim.isa.registers import DWARF_REGISTERS
from armsim.loader.dwarf.call_frames import FrameTable
from armsim.loader.image import Image
from armsim.native import CData, ffi, lib

# Outlined code borrows its caller's frame, and a language's runtime switches frames by design.
_EXEMPT = re.compile(r"OUTLINED_FUNCTION|__|_Unwind_|_dl_|_mcount|(_|sig)?longjmp$|(set|swap)context$")
_CALLS = (Branch.CALL, Branch.INDIRECT_CALL)
_ANY_SIZE = 2**62
# In 32-bit code only the return address is followed, since its other registers are slow to read.
_FOLLOWED = {
    Architecture.A64: (*STANDARDS[Architecture.A64].preserved_integers, LINK, *PRESERVED_D),
    Architecture.A32: (LINK,),
}


class UnwindRules:
    """Makes the UnwindRule for each instruction of one image. The rules live as long as this does."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._registers = DWARF_REGISTERS[image.architecture]
        self._checked: dict[FrameTable, bool] = {}
        self._rules: dict[tuple[FrameTable, int, int, bool, bool], CData] = {}

    def at(self, address: int, instruction: Instruction, before: Instruction | None) -> CData:
        """The rule for an instruction, or null if nothing can be demanded there.

        `before` is the instruction four bytes earlier, if that has run.
        """
        file, position = self._image.origin(address)
        table = file.frame_table(position) if file else None
        if (
            not table
            or not self._is_checked(table, address)
            or self._wraps_helper(address, instruction, before)
        ):
            return ffi.NULL
        index = table.row_index(position)
        key = (
            table,
            address - position,
            index,
            position == table.rows[index].start,
            instruction.branch in _CALLS,
        )
        if key not in self._rules:
            self._rules[key] = self._make(*key)
        return self._rules[key]

    def _is_checked(self, table: FrameTable, address: int) -> bool:
        """Whether the function with this CFI is checked at all: it must return through the link register, and
        not be exempt.
        """
        if table not in self._checked:
            self._checked[table] = self._registers.get(table.return_column) == LINK and not self._is_exempt(
                address
            )
        return self._checked[table]

    def _is_exempt(self, address: int) -> bool:
        """Code with no name may be outlined code in a stripped file, or a PLT."""
        symbol = self._image.symbol(address)
        return not symbol or bool(_EXEMPT.match(symbol[0]))

    def _wraps_helper(self, address: int, instruction: Instruction, before: Instruction | None) -> bool:
        """Whether this is a call to exempt code, or follows one and brings back the link register.

        Around such a call, a compiler may put the link register aside without saying so in the CFI.
        """
        call: Instruction | None = instruction
        if instruction.branch is not Branch.CALL and LINK in instruction.writes:
            address, call = address - 4, before
        if call is None or call.branch is not Branch.CALL or call.target is None:
            return False
        return self._is_exempt(address + call.target)

    def _make(self, table: FrameTable, bias: int, index: int, starts_row: bool, calls: bool) -> CData:
        """Build the rule for row `index` of a function's CFI. `bias` turns a position in the file into an
        address.

        `starts_row` says that the instruction is the first to which the row applies, and `calls` that it is a
        call. Only in those two places are the saved registers checked.
        """
        row, registers, architecture = table.rows[index], self._registers, self._image.architecture
        if row.cfa is None or registers.get(row.cfa[0], V0) > SP:
            return ffi.NULL
        rule = ffi.new("UnwindRule *", {"start": table.start + bias, "end": table.end + bias})
        rule.cfa_register, rule.cfa_offset = registers[row.cfa[0]], _clamped(row.cfa[1], _ANY_SIZE)
        rule.pointer_bytes = architecture.pointer_bytes
        rule.exact = calls or (starts_row and (index == 0 or table.rows[index - 1].cfa != row.cfa))
        coming = next((later.cfa for later in table.rows[index:] if later.cfa != row.cfa), row.cfa)
        largest = max(row.cfa[1], coming[1]) if coming and coming[0] == row.cfa[0] else _ANY_SIZE
        rule.largest_frame = _clamped(largest, _ANY_SIZE)
        described = {
            registers.get(number) for each in ([row] if calls else table.rows) for number in each.saved
        }
        rule.unchanged = sum(
            1 << register for register in _FOLLOWED[architecture] if register not in described
        )
        for number, (offset, holder) in row.saved.items() if starts_row or calls else ():
            if registers.get(number) in _FOLLOWED[architecture] and (
                offset is not None or holder in registers
            ):
                place = lib.REGISTER_NONE if holder is None else registers[holder]
                rule.saved[rule.saved_count] = registers[number], place, _clamped(offset or 0, 2**31 - 1)
                rule.saved_count += 1
        return rule


def _clamped(value: int, limit: int) -> int:
    return max(-limit, min(value, limit))


def _name(register: int, context: DiagnosticContext) -> str:
    return f"d{register - V0}" if register >= V0 else context.register_name(register)


def _warning(event: Event, context: DiagnosticContext, claim: str, fix: str, register: str) -> Finding:
    message = f"the unwind information of {context.name_at(event.pc)} {claim}"
    fix = f"Debuggers, profilers and exceptions rely on it. {fix}"
    return context.blame(
        Finding("unwind-info", message, fix, register=register, label="wrong here"), event.pc
    )


def describe_cfa(event: Event, context: DiagnosticContext) -> Finding:
    base = _name(event.subject, context)
    stated = (event.value + 2**63) % 2**64 - 2**63
    truth = f"it is at {base}{event.extra:+}" if abs(event.extra) < 2**31 else f"{base} points elsewhere"
    fix = f"Follow each change of {base} with a .cfi_def_cfa_offset or .cfi_def_cfa that matches it."
    return _warning(event, context, f"puts the caller's frame at {base}{stated:+}, but {truth}", fix, base)


def describe_saved(event: Event, context: DiagnosticContext) -> Finding:
    name, offset = _name(event.subject, context), (event.value + 2**63) % 2**64 - 2**63
    place = f"at CFA{offset:+}" if event.extra == lib.REGISTER_NONE else f"in {_name(event.extra, context)}"
    fix = "The offset in .cfi_offset counts from sp at entry, and the directive goes after the store."
    return _warning(event, context, f"says that the caller's {name} is {place}, but it is not", fix, name)


def describe_unsaved(event: Event, context: DiagnosticContext) -> Finding | None:
    """A register that is never saved is a matter for `callee-saved`, or for a private convention."""
    if not context.save_of(event.subject, event.pc):
        return None
    name = _name(event.subject, context)
    claim = f"does not say where the caller's {name} is saved, and {name} has changed"
    return _warning(event, context, claim, f"Add a .cfi_offset for {name} after the store.", name)
