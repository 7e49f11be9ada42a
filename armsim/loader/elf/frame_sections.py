"""Extracts the sections of an ELF file that hold call frame information."""

from collections.abc import Iterator
from contextlib import suppress

from armsim.loader.dwarf.call_frames import FrameSection
from armsim.loader.elf import constants as elf
from armsim.loader.elf.functions import SECTION_SHIFT
from armsim.loader.elf.reader import ElfFile, Section


def read_frame_sections(file: ElfFile) -> Iterator[FrameSection]:
    """Those named .eh_frame come first, since they are what an unwinder uses."""
    names = [file.section_name(section) for section in file.sections]
    for wanted in (".eh_frame", ".debug_frame", ".zdebug_frame"):
        for index in (index for index, name in enumerate(names) if name == wanted):
            section = file.sections[index]
            is_packed = section.flags & elf.SHF_COMPRESSED or wanted == ".zdebug_frame"
            data = _decompressed(file, section) if is_packed else file.contents(section)
            targets = _targets(file, index, data) if file.kind == elf.ET_REL else None
            found = FrameSection(data, wanted == ".eh_frame", section.address, targets)
            if found.is_eh_frame and ".eh_frame_hdr" in names:
                table = file.sections[names.index(".eh_frame_hdr")]
                found = found._replace(search_table=file.contents(table), search_table_address=table.address)
            yield found


def _decompressed(file: ElfFile, section: Section) -> bytes:
    from armsim.loader.dwarf.errors import DebugInfoError  # These import pyelftools and zstd.
    from armsim.loader.elf.debug_sections import expanded

    with suppress(DebugInfoError):
        return expanded(file, section)
    return b""


def _targets(file: ElfFile, index: int, data: bytes | memoryview) -> dict[int, int]:
    """What each relocated field of a section refers to: a position, or an offset in the section itself."""
    symbols, targets = file.symbols, {}
    for section in (each for each in file.relocation_sections if each.info == index):
        has_addends = file.has_addends(section)
        for offset, _, symbol, given in file.relocations(section).tolist():
            if symbol < len(symbols.rows):
                addend = given if has_addends else int.from_bytes(data[offset : offset + 4], "little")
                home = int(symbols.sections[symbol])
                base = 0 if home == index else home << SECTION_SHIFT
                targets[offset] = base + int(symbols.rows["value"][symbol]) + addend
    return targets
