"""Hands the debug sections of a file to pyelftools: expanded, relocated, and joined to their .dwo files."""

import io
import os
import struct
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from inspect import signature
from pathlib import Path
from typing import Any

from elftools.common.exceptions import DWARFError, ELFError
from elftools.construct import ConstructError
from elftools.dwarf.die import DIE, AttributeValue
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

from armsim.errors import ArmsimError
from armsim.loader import elf
from armsim.loader.elf import ElfFile, Section
from armsim.loader.formats import open_elf, read_file
from armsim.loader.relocations import RELOCATIONS

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_SECTIONS = {"info", "types", "aranges", "abbrev", "str", "str_offsets", "line", "line_str", "addr"}
_SECTIONS |= {"ranges", "rnglists", "loc", "loclists"}
_MAX_SECTION_BYTES = 1 << 30
_DECOMPRESSORS: dict[int, Any] = {1: zlib.decompressobj, 2: zstd.ZstdDecompressor}  # by ELFCOMPRESS_ number
_GNU_HEADER_BYTES = 12
_ARM_ABS32 = 2
_ABSOLUTE_SIZES = {kind: row.size for kind, row in RELOCATIONS.items() if row.name[:3] == "ABS"}
# pyelftools lacks the GNU forms of split DWARF 4. They mean the same as DW_FORM_addrx and DW_FORM_strx,
# which are spelt here in two bytes so that the abbreviations keep their offsets.
_GNU_FORMS = {b"\x81\x3e": b"\x9b\x00", b"\x82\x3e": b"\x9a\x00"}
# pyelftools validates little, so damage also surfaces as whatever a wrong offset or a wrong form raises.
_DAMAGE = (
    *(DWARFError, ELFError, ConstructError, zlib.error, zstd.ZstdError, struct.error),
    *(LookupError, ArithmeticError, AssertionError, AttributeError, TypeError, ValueError),
    *(NotImplementedError, RecursionError),
)


class DebugInfoError(Exception):
    """Debug information exists, but cannot be used. The message is a sentence that says why."""


@contextmanager
def naming_damage() -> Iterator[None]:
    """Turns the errors that damaged DWARF causes into DebugInfoError."""
    try:
        yield
    except ArmsimError as error:
        raise DebugInfoError(f"Its debug information cannot be read: {error}") from error
    except _DAMAGE as error:
        detail = f"{type(error).__name__}: {error}"[:120]
        raise DebugInfoError(f"Its debug information is damaged or in an unknown form ({detail}).") from error


def open_dwarf(file: ElfFile, bases: Mapping[int, int]) -> Any:
    """`bases` gives each section of an object its address."""
    return _dwarf_info(file, _read_sections(file, bases, ""))


def split_unit(file: ElfFile, skeleton: Any) -> Any:
    """The unit that holds the entries of this one: itself, or the one in its .dwo file."""
    attributes = skeleton.get_top_DIE().attributes
    name = attributes.get("DW_AT_dwo_name") or attributes.get("DW_AT_GNU_dwo_name")
    if name is None:
        return skeleton
    home = attributes.get("DW_AT_comp_dir")
    recorded = Path(os.fsdecode(home.value if home else b""), os.fsdecode(name.value))
    folder = Path(file.origin).parent
    places = [recorded, folder / os.fsdecode(name.value), folder / recorded.name]
    existing = [place for place in places if os.path.isfile(place)]  # noqa: PTH113 (a bad name is no file)
    for place in existing:
        unit = _open_split(open_elf(memoryview(read_file(place)), str(place)), skeleton)
        if _split_id(unit) == _split_id(skeleton):
            return unit
    raise DebugInfoError(
        f"Its debug information was split into {recorded}, which is "
        f"{'from another build' if existing else 'missing'}: put the right one beside the input, "
        "or build without -gsplit-dwarf."
    )


def _split_id(unit: Any) -> int:
    return int(
        unit["dwo_id"] if unit["version"] >= 5 else unit.get_top_DIE().attributes["DW_AT_GNU_dwo_id"].value
    )


def _open_split(file: ElfFile, skeleton: Any) -> Any:
    own, outer = skeleton.get_top_DIE().attributes, skeleton.dwarfinfo
    sections = _read_sections(file, {}, ".dwo")
    sections["addr"] = outer.debug_addr_sec.stream.getvalue()
    if skeleton["version"] >= 5:  # each table starts after its section's header
        wide = skeleton.structs.dwarf_format == 64
        bases = {"str_offsets": 8 + 8 * wide, "rnglists": 12 + 8 * wide, "loclists": 12 + 8 * wide}
        bases["addr"] = own["DW_AT_addr_base"].value
    else:
        bases = {"str_offsets": 0, "addr": own["DW_AT_GNU_addr_base"].value}
        for form, standard in _GNU_FORMS.items():
            sections["abbrev"] = sections["abbrev"].replace(form, standard)
        if outer.debug_ranges_sec:
            start = own["DW_AT_GNU_ranges_base"].value if "DW_AT_GNU_ranges_base" in own else 0
            sections["ranges"] = outer.debug_ranges_sec.stream.getvalue()[start:]
        sections.pop("loc", None)  # a GNU format of its own
    dwarf = _dwarf_info(file, sections)
    units = [unit for unit in dwarf.iter_CUs() if unit.header.get("unit_type") != "DW_UT_split_type"]
    unit = units[0]
    unit.structs.Dwarf_dw_form.setdefault("DW_FORM_strx", unit.structs.the_Dwarf_uleb128)
    # pyelftools wants the bases on the unit's first entry, and offers no way to inherit them from a skeleton.
    top = DIE(unit, dwarf.debug_info_sec.stream, unit.cu_die_offset)
    for table, base in bases.items():
        name = f"DW_AT_{table}_base"
        top.attributes[name] = AttributeValue(name, "DW_FORM_sec_offset", base, base, 0, 0)
    if "DW_AT_low_pc" in own:
        top.attributes["DW_AT_low_pc"] = own["DW_AT_low_pc"]._replace(form="DW_FORM_addr")
    unit._dielist.insert(0, top)
    unit._diemap.insert(0, unit.cu_die_offset)
    top._translate_indirect_attributes()
    return unit


def _dwarf_info(file: ElfFile, contents: Mapping[str, bytes]) -> Any:
    sections: dict[str, Any] = {
        name: None for name in signature(DWARFInfo).parameters if name.endswith("_sec")
    }
    for name, data in contents.items():
        sections[f"debug_{name}_sec"] = DebugSectionDescriptor(io.BytesIO(data), name, 0, len(data), 0)
    return DWARFInfo(config=DwarfConfig(True, "AArch64", file.architecture.pointer_bytes), **sections)


def _read_sections(file: ElfFile, bases: Mapping[int, int], suffix: str) -> dict[str, bytes]:
    """With -fdebug-types-section, each type has a section of its own. Those go after the main one."""
    wanted = {f".{z}debug_{name}{suffix}": name for name in _SECTIONS for z in ("", "z")}
    parts: dict[str, list[bytes]] = {}
    for index, section in sorted(enumerate(file.sections), key=lambda each: each[1].flags & elf.SHF_GROUP):
        if name := wanted.get(file.section_name(section)):
            parts.setdefault(name, []).append(_relocated(file, index, _expanded(file, section), bases))
    return {name: b"".join(data) for name, data in parts.items()}


def _expanded(file: ElfFile, section: Section) -> bytes:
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
    while rest and room:  # lld writes a large section as several zstd frames
        decompressor = _DECOMPRESSORS[method]()
        parts.append(decompressor.decompress(rest, room))
        room, rest = room - len(parts[-1]), decompressor.unused_data
    return b"".join(parts)


def _relocated(file: ElfFile, index: int, contents: bytes, bases: Mapping[int, int]) -> bytes:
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
