"""Relocates 32-bit Arm objects, with interworking between Arm and Thumb code."""

from contextlib import suppress

from armsim.errors import ArmsimError
from armsim.loader.a32_patching import A32Relocation
from armsim.loader.a64_patching import Base, RelocationTarget
from armsim.loader.elf import constants as elf
from armsim.loader.elf.a32_relocations import MARKERS, RELOCATIONS, THUMB_CALL
from armsim.loader.elf.layout import LinkLayout
from armsim.loader.elf.reader import ElfFile, Section, Symbol

_NOPS = {("arm", 4): 0xE320F000, ("thumb", 4): 0x8000F3AF, ("thumb", 2): 0xBF00}
_ARM_BL, _ARM_BLX, _THUMB_BL_BIT = 0xEB, 0xFA, 1 << 28


def relocate_section(layout: LinkLayout, file: ElfFile, relocations: Section) -> None:
    """Applies one section of relocations to the section of an object that they belong to."""
    start, size = layout.sections[file][relocations.info], file.sections[relocations.info].size
    block = layout.memory.holding(start, size)
    assert block is not None
    bound: dict[int, tuple[Symbol, int]] = {}
    has_addends = file.has_addends(relocations)
    for offset, kind, index, given in file.relocations(relocations).tolist():
        if kind in MARKERS:
            continue
        if kind not in RELOCATIONS:
            raise file.unknown_relocation(kind)
        row, place = RELOCATIONS[kind], start + offset
        if index >= len(file.symbols.rows) or offset + row.field.size > size:
            raise file.damaged("a relocation lies outside its section or symbol table")
        if index not in bound:
            bound[index] = file.symbols[index], layout.resolve(file, file.symbols[index])
        symbol, address = bound[index]
        word = int.from_bytes(layout.memory.read(place, row.field.size), "little")
        # With CREL, LLVM stores the addends apart, yet leaves a branch's allowance for pc in the instruction.
        addend = given + (row.field.extract(word) if row.branches_from or not has_addends else 0)
        try:
            if not row.branches_from:
                word = row.encode(word, _value(layout, row, address, place) + addend)
            # The ABI turns a branch to an undefined weak symbol into a nop.
            elif address == 0 and symbol.binding == elf.STB_WEAK:
                word = _NOPS[row.branches_from, row.field.size]
            else:
                target = _with_state(layout, file, symbol, address, row.branches_from == "thumb")
                word = _branch(layout, row, word, place, target + addend, symbol.name)
        except ValueError as error:
            name = symbol.name or file.section_name(file.section(symbol.section))
            raise ArmsimError(
                f"{file.origin}: the target of R_ARM_{row.name} against {name} {error}. "
                "Align the target, or reach it with a wider instruction."
            ) from None
        block.write(place, word.to_bytes(row.field.size, "little"))


def _value(layout: LinkLayout, row: A32Relocation, address: int, place: int) -> int:
    """The number that a relocation stores at `place`, before the addend is added.

    The runtime's __tls_get_addr just adds the two words of a GOT entry, so the first word holds the thread
    pointer where a real linker would put a module number.
    """
    thread = layout.thread_pointer
    match row.target:
        case RelocationTarget.GOT:
            address = layout.got_entry(address)
        case RelocationTarget.GOT_TPREL:
            address = layout.got_entry(address - thread)
        case RelocationTarget.TLSGD:
            address = layout.got_entry(thread, address - thread)
        case RelocationTarget.TLSLD:
            address = layout.got_entry(thread, 0)
        case RelocationTarget.GOT_ORIGIN:
            address = layout.got.address
    return (
        address
        - {Base.ZERO: 0, Base.PLACE: place, Base.GOT: layout.got.address, Base.THREAD: thread}[row.base]
    )


def _with_state(layout: LinkLayout, file: ElfFile, symbol: Symbol, address: int, from_thumb: bool) -> int:
    """A branch's target with bit 0 set if it is Thumb code.

    A function symbol already has that bit. For a plain label armsim takes the state from the mapping symbols,
    and leaves a note if a real linker, which does not, would have got it wrong.
    """
    found = layout.definition(file, symbol)
    if found is None or found.symbol.type in (elf.STT_FUNC, elf.STT_GNU_IFUNC):
        return address
    if found.symbol.type != elf.STT_NOTYPE or found.symbol.shndx == elf.SHN_ABS:
        return address | from_thumb
    note = (
        f"{symbol.name} is reached from {'Thumb' if from_thumb else 'Arm'} code, and a linker would not "
        f"change state for it as armsim did. Add `.type {symbol.name}, %function`."
    )
    if found.symbol.thumb != from_thumb and note not in layout.notes:
        layout.notes.append(note)
    return address | found.symbol.thumb


def _branch(layout: LinkLayout, row: A32Relocation, word: int, place: int, target: int, name: str) -> int:
    """The branch instruction `word`, aimed at `target`.

    A call can change between Arm and Thumb state by becoming blx. Any other branch that must change state
    goes through a veneer, and so does one whose target is out of range.
    """
    from_thumb = row.branches_from == "thumb"
    ahead = 4 if from_thumb else 8  # An instruction reads pc as this far past itself.
    target += ahead
    if row is THUMB_CALL:
        word |= _THUMB_BL_BIT
    elif not from_thumb and word >> 25 == _ARM_BLX >> 1:
        word = word & 0xFFFFFF | _ARM_BL << 24
    distance = (target & ~1) - place - ahead
    with suppress(ValueError):
        if target & 1 == from_thumb:
            return row.encode(word, distance)
        if row is THUMB_CALL:
            return row.encode(word & ~_THUMB_BL_BIT, distance + place % 4)
        if not from_thumb and word >> 24 == _ARM_BL:
            return row.encode((_ARM_BLX | distance >> 1 & 1) << 24, distance & ~2)
    return row.encode(word, layout.veneers.address(name, target, from_thumb) - place - ahead)
