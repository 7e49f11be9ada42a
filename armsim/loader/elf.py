"""The tables of an ELF file, read with bounds checks.

Layouts are from the System V gABI. Symbols and relocations stay in NumPy arrays, since a large library has
10^5 of each.
"""

import struct
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from armsim.errors import ArmsimError
from armsim.isa.architecture import Architecture
from armsim.loader import crel
from armsim.loader.elf_classes import ELF32, ELF64, REL32, RELOCATION, SYMBOL

ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
PT_LOAD, PT_DYNAMIC, PT_TLS = 1, 2, 7
PF_X, PF_W = 1, 2
SHT_PROGBITS, SHT_SYMTAB, SHT_STRTAB, SHT_RELA, SHT_NOBITS, SHT_DYNSYM = 1, 2, 3, 4, 8, 11
SHT_INIT_ARRAY, SHT_SYMTAB_SHNDX, SHT_RELR = 14, 18, 19
SHT_ANDROID_RELA, SHT_ANDROID_RELR, SHT_GNU_VERSYM = 0x60000002, 0x6FFFFF00, 0x6FFFFFFF
SHT_REL, SHT_ANDROID_REL, SHT_ARM_EXIDX, SHT_ARM_ATTRIBUTES = 9, 0x60000001, 0x70000001, 0x70000003
SHT_CREL = 0x40000014
SHF_INFO_LINK = 0x40
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR, SHF_GROUP, SHF_TLS, SHF_COMPRESSED = 1, 2, 4, 0x200, 0x400, 0x800
SHN_UNDEF, SHN_ABS, SHN_COMMON, SHN_XINDEX = 0, 0xFFF1, 0xFFF2, 0xFFFF
STB_LOCAL, STB_GLOBAL, STB_WEAK = 0, 1, 2
STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_TLS, STT_GNU_IFUNC = 0, 1, 2, 6, 10
STO_VISIBILITY, STO_VARIANT_PCS = 3, 0x80
DT_PLTRELSZ, DT_STRTAB, DT_SYMTAB, DT_RELA, DT_RELASZ, DT_STRSZ, DT_JMPREL = 2, 5, 6, 7, 8, 10, 23
DT_HASH, DT_RELRSZ, DT_RELR, DT_GNU_HASH, DT_VERSYM = 4, 35, 36, 0x6FFFFEF5, 0x6FFFFFF0
DT_REL, DT_RELSZ = 17, 18

Table = NDArray[Any]


class Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int = 0
    info: int = 0
    align: int = 1

    @property
    def is_code(self) -> bool:
        return bool(self.flags & SHF_ALLOC and self.flags & SHF_EXECINSTR) and self.type != SHT_NOBITS


class ProgramHeader(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    size: int
    align: int


class Symbol(NamedTuple):
    name: str
    binding: int
    type: int
    other: int
    shndx: int  # as stored, so it may be SHN_ABS or SHN_COMMON
    section: int  # the true index, in files with more than 65,279 sections too
    value: int  # without the bit that marks a Thumb function
    size: int
    thumb: bool


def string_at(strings: bytes, offset: int) -> str:
    return strings[offset : max(offset, strings.find(b"\0", offset))].decode(errors="replace")


class SymbolTable:
    def __init__(self, rows: Table, strings: bytes, sections: Table) -> None:
        self.rows = rows
        self.strings = strings
        self.sections = sections
        self.is_thumb: Table = np.zeros(len(rows), bool)

    def __getitem__(self, index: int) -> Symbol:
        name, info, other, shndx, value, size = self.rows[index].item()
        name, section, thumb = string_at(self.strings, name), int(self.sections[index]), self.is_thumb[index]
        return Symbol(name, info >> 4, info & 15, other, shndx, section, value, size, bool(thumb))

    def select(self, mask: Table) -> Iterator[Symbol]:
        return (self[index] for index in np.flatnonzero(mask).tolist())

    @cached_property
    def types(self) -> Table:
        return np.asarray(self.rows["info"] & 15)

    @cached_property
    def is_global(self) -> Table:
        return np.asarray(self.rows["info"] >> 4 != STB_LOCAL)

    @cached_property
    def is_defined(self) -> Table:
        return np.asarray(self.rows["shndx"] != SHN_UNDEF)

    def named(self, name: str) -> Table:
        """Which symbols have this name. A name may be stored as the tail of another."""
        wanted = name.encode(errors="replace") + b"\0"
        offsets, at = [], self.strings.find(wanted)
        while at >= 0:
            offsets.append(at)
            at = self.strings.find(wanted, at + 1)
        return np.isin(self.rows["name"], offsets)

    def starting_with(self, prefix: bytes) -> Table:
        letters = np.frombuffer(self.strings or b"\0", np.uint8)
        names = self.rows["name"].astype(np.int64)
        mask = np.ones(len(names), bool)
        for at, letter in enumerate(prefix):
            mask &= letters.take(names + at, mode="clip") == letter
        return mask

    def find_thumb_code(self) -> None:
        """A function's state moves out of bit 0 of its value. A label has that of the last mapping symbol."""
        values = self.rows["value"]
        typed = (self.types == STT_FUNC) | (self.types == STT_GNU_IFUNC)
        self.is_thumb = typed & (values & 1 == 1)
        values -= self.is_thumb
        thumb = self.starting_with(b"$t")
        marks = np.flatnonzero(thumb | self.starting_with(b"$a"))
        if len(marks):
            places = self.sections.astype(np.uint64) << np.uint64(32) | values
            marks = marks[places[marks].argsort(kind="stable")]
            last = marks[np.maximum(places[marks].searchsorted(places, "right") - 1, 0)]
            self.is_thumb |= (self.types == STT_NOTYPE) & thumb[last] & (self.sections[last] == self.sections)


class ElfFile:
    """One object, shared object or executable. `origin` names it in messages."""

    def __init__(
        self, data: memoryview, origin: str, kind: int, sections: list[Section], headers: list[ProgramHeader]
    ) -> None:
        self.data = data
        self.origin = origin
        self.kind = kind
        self.sections = sections
        self.headers = headers
        self.elf_class = ELF64
        self.flags = 0
        self._section_names = b""

    @classmethod
    def parse(cls, data: memoryview, origin: str) -> "ElfFile":
        file = cls(data, origin, ET_REL, [], [])
        file.elf_class = ELF32 if data[4] == 1 else ELF64
        file._read_headers()
        return file

    @classmethod
    def flat(cls, data: memoryview, origin: str) -> "ElfFile":
        """A flat image, seen as a shared object with one segment and no symbols."""
        size = len(data)
        text = Section(0, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, 0, 0, size)
        return cls(data, origin, ET_DYN, [text], [ProgramHeader(PT_LOAD, PF_X, 0, 0, size, size, 1)])

    @property
    def architecture(self) -> Architecture:
        return self.elf_class.architecture

    def damaged(self, cause: str) -> ArmsimError:
        return ArmsimError(f"{self.origin} is truncated or damaged: {cause}. Build or copy it again.")

    def unknown_relocation(self, kind: int) -> ArmsimError:
        return ArmsimError(
            f"{self.origin} uses relocation {kind}, which armsim does not know. "
            "Link it into a shared object or an executable, and pass that."
        )

    def read(self, offset: int, size: int, what: str) -> memoryview:
        if size and offset + size > len(self.data):
            raise self.damaged(f"it ends at byte {len(self.data)}, before the end of {what}")
        return self.data[offset : offset + size]

    def section(self, index: int) -> Section:
        if index >= len(self.sections):
            raise self.damaged(f"it refers to section {index}, which it lacks")
        return self.sections[index]

    def section_name(self, section: Section) -> str:
        return string_at(self._section_names, section.name)

    def contents(self, section: Section) -> memoryview:
        return self.read(section.offset, 0 if section.type == SHT_NOBITS else section.size, "a section")

    def table(self, section: Section, row: np.dtype[Any]) -> Table:
        data = self.contents(section)
        return np.frombuffer(data, row, len(data) // row.itemsize)

    def relocations(self, section: Section) -> Table:
        """The addends are zero unless the section `has_addends`."""
        if section.type == SHT_CREL:
            try:
                return np.array(
                    crel.decode(self.contents(section), 8 * self.architecture.pointer_bytes), RELOCATION
                )
            except ValueError:
                raise self.damaged("its CREL relocations are cut short") from None
        if section.type != SHT_REL:
            return self.table(section, RELOCATION)
        stored = self.table(section, REL32)
        rows = np.zeros(len(stored), RELOCATION)
        rows["offset"], rows["type"], rows["symbol"] = (
            stored["offset"],
            stored["info"] & 255,
            stored["info"] >> 8,
        )
        return rows

    def has_addends(self, section: Section) -> bool:
        """Whether the relocations hold their addends. 32-bit Arm usually keeps each at the place."""
        return (
            crel.has_addends(self.contents(section)) if section.type == SHT_CREL else section.type == SHT_RELA
        )

    def refuse_if_relocations(self, section: Section) -> None:
        """For a section that is not going to be applied: skipping relocations would leave wrong code."""
        name = self.section_name(section)
        is_named_so = name.startswith((".rel.", ".rela.", ".relr.", ".crel.")) and section.type > SHT_STRTAB
        is_linked_so = section.flags & SHF_INFO_LINK and section.link and section.info
        if section.size and (section.type in (SHT_REL, SHT_CREL) or is_named_so or is_linked_so):
            raise ArmsimError(
                f"{self.origin} keeps relocations in {name}, a section of type {section.type:#x}, in a form "
                "that armsim does not read. Build it with the toolchain's usual relocation format."
            )

    @cached_property
    def relocation_sections(self) -> list[Section]:
        kind = SHT_RELA if self.elf_class is ELF64 else SHT_REL
        if self.elf_class is ELF32 and any(section.type == SHT_RELA for section in self.sections):
            raise ArmsimError(f"{self.origin} is 32-bit code with RELA relocations. Build it with REL ones.")
        found = []
        for section in self.sections:
            if section.type == kind or (
                section.type == SHT_CREL and (kind == SHT_REL or self.has_addends(section))
            ):
                found.append(section)
            else:
                self.refuse_if_relocations(section)
        return found

    @cached_property
    def loads(self) -> list[ProgramHeader]:
        loads = [header for header in self.headers if header.type == PT_LOAD and header.size]
        return sorted(loads, key=lambda load: load.address)

    @cached_property
    def symbols(self) -> SymbolTable:
        """The fullest table: the static one, or in a stripped file the dynamic one."""
        if any(section.type == SHT_SYMTAB for section in self.sections):
            return self._symbol_table(SHT_SYMTAB)
        return self.dynamic_symbols

    @cached_property
    def dynamic_symbols(self) -> SymbolTable:
        return self._symbol_table(SHT_DYNSYM)

    def _symbol_table(self, kind: int) -> SymbolTable:
        section = next((section for section in self.sections if section.type == kind), None)
        rows = self.table(section, self.elf_class.symbol) if section else np.zeros(1, SYMBOL)
        strings = bytes(self.contents(self.section(section.link))) if section else b""
        indexes = rows["shndx"]
        for extension in self.sections:
            if extension.type == SHT_SYMTAB_SHNDX and kind == SHT_SYMTAB:
                wide = self.table(extension, np.dtype("<u4"))
                if len(wide) != len(rows):
                    raise self.damaged("its table of section indexes has the wrong size")
                indexes = np.where(indexes == SHN_XINDEX, wide, indexes)
        if self.elf_class is ELF64:
            return SymbolTable(rows, strings, indexes)
        table = SymbolTable(rows[list(SYMBOL.names or ())].astype(SYMBOL), strings, indexes)
        table.find_thumb_code()
        return table

    def _records(self, record: struct.Struct, offset: int, count: int, what: str) -> Iterator[Any]:
        return record.iter_unpack(self.read(offset, count * record.size, what))

    def _read_headers(self) -> None:
        layout = self.elf_class
        fields = next(self._records(layout.header, 0, 1, "its header"))
        self.kind, phoff, shoff, self.flags, phnum, shnum, names = fields
        if self.kind not in (ET_REL, ET_EXEC, ET_DYN):
            raise ArmsimError(
                f"{self.origin} is an ELF file of type {self.kind}, such as a core dump. "
                "Pass an object, a library or an executable."
            )
        rows = self._records(layout.program_header, phoff, phnum, "its program headers")
        self.headers = [ProgramHeader(*(row[at] for at in layout.program_header_order)) for row in rows]
        for header in self.loads:
            self.read(header.offset, header.file_size, "a segment")
            if header.file_size > header.size or header.address >= 1 << 62:
                raise self.damaged("a segment has an impossible size or address")
        if self.kind != ET_REL and not self.loads:
            raise self.damaged("it has no segment to load")
        if not shoff:
            self.sections = self._implied_sections()
            return
        first = Section(*next(self._records(layout.section, shoff, 1, "its section headers")))
        rows = self._records(layout.section, shoff, shnum or first.size, "its section headers")
        self.sections = [Section(*row) for row in rows]
        self._section_names = bytes(self.contents(self.section(first.link if names == SHN_XINDEX else names)))

    def _implied_sections(self) -> list[Section]:
        """Sections for a file stripped of their headers, from its segments and dynamic tags."""
        tags: dict[int, int] = {}
        for header in self.headers:
            if header.type == PT_DYNAMIC:
                tag = self.elf_class.tag
                tags = dict(self._records(tag, header.offset, header.file_size // tag.size, "its tags"))

        def at(kind: int, address: int, size: int, flags: int = SHF_ALLOC) -> Section:
            for load in self.loads:
                if 0 <= address - load.address < load.file_size:
                    return Section(0, kind, flags, address, load.offset + address - load.address, size)
            return Section(0, 0, 0, 0, 0, 0)

        sections = [at(SHT_STRTAB, tags.get(DT_STRTAB, -1), tags.get(DT_STRSZ, 0))]
        if start := tags.get(DT_SYMTAB):  # no tag gives its size, but another table always follows it
            others = (
                tags.get(tag, 0) for tag in (DT_STRTAB, DT_HASH, DT_GNU_HASH, DT_VERSYM, DT_RELA, DT_REL)
            )
            sections.append(
                at(SHT_DYNSYM, start, min((a for a in others if a > start), default=start) - start)
            )
        tables = (
            (SHT_RELA, DT_RELA, DT_RELASZ),
            (SHT_REL, DT_REL, DT_RELSZ),
            (SHT_RELA if self.elf_class is ELF64 else SHT_REL, DT_JMPREL, DT_PLTRELSZ),
            (SHT_RELR, DT_RELR, DT_RELRSZ),
        )
        sections += [at(kind, tags.get(address, -1), tags.get(size, 0)) for kind, address, size in tables]
        code = (load for load in self.loads if load.flags & PF_X)
        return sections + [at(SHT_PROGBITS, c.address, c.file_size, SHF_ALLOC | SHF_EXECINSTR) for c in code]
