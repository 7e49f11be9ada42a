"""Extracts the DWARF sections of an ELF file, decompressed and relocated."""

import sys
import zlib
from collections.abc import Mapping
from typing import Any

from armsim.loader.dwarf.errors import DebugInfoError, damage_error
from armsim.loader.elf import constants as elf
from armsim.loader.elf.a64_relocations import RELOCATIONS
from armsim.loader.elf.reader import ElfFile, Section

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_SECTIONS = {"info", "types", "aranges", "abbrev", "str", "str_offsets", "line", "line_str", "addr"}
_SECTIONS |= {"ranges", "rnglists", "loc", "loclists"}
_MAX_SECTION_BYTES = 1 << 30
# The keys are the gABI's ELFCOMPRESS_* numbers.
_DECOMPRESSORS: dict[int, Any] = {1: zlib.decompressobj, 2: zstd.ZstdDecompressor}
_GNU_HEADER_BYTES = 12
_ARM_ABS32 = 2
_ABSOLUTE_SIZES = {kind: row.size for kind, row in RELOCATIONS.items() if row.name[:3] == "ABS"}


def read_dwarf_sections(file: ElfFile, bases: Mapping[int, int], suffix: str) -> dict[str, bytes]:
    """The contents of each DWARF section whose name ends in `suffix`, by its short name such as "info".

    `bases` gives an address to each section of a relocatable object, and is empty if nothing is to be
    relocated. With -fdebug-types-section, each type has a section of its own. Those are appended to the main
    section of the same name, which must stay first since other sections hold offsets into it.
    """
    wanted = {f".{z}debug_{name}{suffix}": name for name in _SECTIONS for z in ("", "z")}
    parts: dict[str, list[bytes]] = {}
    for index, section in sorted(enumerate(file.sections), key=lambda each: each[1].flags & elf.SHF_GROUP):
        if name := wanted.get(file.section_name(section)):
            parts.setdefault(name, []).append(_relocated(file, index, expanded(file, section), bases))
    return {name: b"".join(data) for name, data in parts.items()}


def expanded(file: ElfFile, section: Section) -> bytes:
    """A section's contents, decompressed if it is in the gABI's form or in GNU's older .zdebug form."""
    data = file.contents(section)
    if section.flags & elf.SHF_COMPRESSED:
        method, start = int.from_bytes(data[:4], "little"), 3 * file.architecture.pointer_bytes
    elif file.section_name(section).startswith(".zdebug_"):
        method, start = 1, _GNU_HEADER_BYTES
    else:
        return bytes(data)
    if method not in _DECOMPRESSORS:
        raise DebugInfoError(f"Its debug information is compressed by method {method}, not zlib or zstd.")
    parts, room, rest = [], _MAX_SECTION_BYTES, bytes(data[start:])
    while rest and room:  # lld writes a large section as several zstd frames.
        decompressor = _DECOMPRESSORS[method]()
        try:
            parts.append(decompressor.decompress(rest, room))
        except (zlib.error, zstd.ZstdError) as error:
            raise damage_error(error) from error
        room, rest = room - len(parts[-1]), decompressor.unused_data
    return b"".join(parts)


def _relocated(file: ElfFile, index: int, contents: bytes, bases: Mapping[int, int]) -> bytes:
    """`contents`, which are those of the section `index`, with their absolute relocations applied."""
    sections = [each for each in file.relocation_sections if each.info == index] if bases else []
    if not sections:
        return contents
    symbols = zip(file.symbols.sections.tolist(), file.symbols.rows["value"].tolist(), strict=True)
    positions = [bases.get(section, 0) + value for section, value in symbols]
    sizes = _ABSOLUTE_SIZES if file.architecture.pointer_bytes == 8 else {_ARM_ABS32: 4}
    data = bytearray(contents)
    for section in sections:
        has_addends = file.has_addends(section)
        for offset, kind, symbol, given in file.relocations(section).tolist():
            if size := sizes.get(kind):
                addend = given if has_addends else int.from_bytes(data[offset : offset + size], "little")
                value = (positions[symbol] + addend) % (1 << 8 * size)
                data[offset : offset + size] = value.to_bytes(size, "little")
    return bytes(data)
