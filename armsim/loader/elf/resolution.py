"""Decides which file defines each global name, and which archive members are needed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from armsim.errors import ArmsimError
from armsim.loader.demangle import demangle
from armsim.loader.elf import constants as elf
from armsim.loader.elf.reader import ElfFile, Symbol, SymbolTable, string_at

_WEAK, _COMMON, _STRONG = range(3)
_HIDDEN_VERSION = 0x8000


class Definition(NamedTuple):
    file: ElfFile
    symbol: Symbol


class Resolution:
    """The outcome of symbol resolution: which files take part in a link, and which defines each name.

    `objects` are the relocatable files, including the archive members that were needed, and `linked` are the
    executable and the shared objects. A name is looked for in the objects, then in the linked files in order,
    and last in the archives, wherever those came on the command line. The constructor raises ArmsimError if
    two objects give one name a strong definition. No addresses are chosen here: that is LinkLayout's job.
    """

    def __init__(self, files: Sequence[ElfFile], find_member: Callable[[str], ElfFile | None] | None) -> None:
        self.linked = sorted((f for f in files if f.kind != elf.ET_REL), key=lambda f: f.kind != elf.ET_EXEC)
        self.objects: list[ElfFile] = []
        self.defined: dict[str, Definition] = {}  # The names that the objects define.
        self._exports: dict[ElfFile, dict[str, int]] = {}
        for file in files:
            if file.kind == elf.ET_REL:
                self._add(file)
        if find_member:
            self._pull_members(find_member)

    def find(self, name: str, own: Definition | None = None) -> Definition | None:
        """The definition that a reference to `name` binds to, or None if no input has one.

        `own` is the referring file's own definition, if it has one. Only an object or the executable
        overrides it.
        """
        if name in self.defined:
            return self.defined[name]
        for file in self.linked:
            if own and (file.kind != elf.ET_EXEC or file is own.file):
                return own
            if found := self.exported(file, name):
                return found
        return own

    def exported(self, file: ElfFile, name: str) -> Definition | None:
        """A linked file's definition of a name, leaving out hidden, older versions of the symbol."""
        table = _export_table(file)
        if file not in self._exports:
            visible = table.is_global & table.is_defined
            for section in file.sections:
                if section.type == elf.SHT_GNU_VERSYM and table is file.dynamic_symbols:
                    versions = file.table(section, np.dtype("<u2"))
                    if len(versions) == len(visible):
                        visible &= versions & _HIDDEN_VERSION == 0
            indexes = np.flatnonzero(visible)
            names = (string_at(table.strings, at) for at in table.rows["name"][indexes].tolist())
            self._exports[file] = dict(zip(names, indexes.tolist(), strict=True))
        index = self._exports[file].get(name)
        return None if index is None else Definition(file, table[index])

    def _pull_members(self, find_member: Callable[[str], ElfFile | None]) -> None:
        """Adds each archive member that defines a name which is still undefined, until none is left."""
        waiting = [*self.objects, *self.linked]
        present = set(waiting)
        for file in waiting:  # This list grows as members are pulled in.
            table = file.symbols if file.kind == elf.ET_REL else file.dynamic_symbols
            for symbol in table.select(table.is_global & ~table.is_defined):
                if symbol.binding == elf.STB_WEAK or self.find(symbol.name):
                    continue
                member = find_member(symbol.name)
                if member and member not in present:
                    self._add(member)
                    present.add(member)
                    waiting.append(member)

    def _add(self, file: ElfFile) -> None:
        self.objects.append(file)
        table = file.symbols
        for symbol in table.select(table.is_global & table.is_defined):
            new = Definition(file, symbol)
            old = self.defined.setdefault(symbol.name, new)
            if old is new:
                continue
            if _strength(old) == _strength(new) == _STRONG:
                raise ArmsimError(
                    f"{demangle(symbol.name)} is defined in both {old.file.origin} and {file.origin}. "
                    "Pass only one of them, or rename it or make it static in one."
                )
            if _strength(old) == _strength(new) == _COMMON:  # The value of a common symbol is its alignment.
                size, align = max(symbol.size, old.symbol.size), max(symbol.value, old.symbol.value)
                self.defined[symbol.name] = Definition(old.file, old.symbol._replace(size=size, value=align))
            elif _strength(new) > _strength(old):
                self.defined[symbol.name] = new


def _export_table(file: ElfFile) -> SymbolTable:
    """An executable's dynamic table lists few of its symbols, so its full table is searched instead."""
    return file.symbols if file.kind == elf.ET_EXEC else file.dynamic_symbols


def _strength(definition: Definition) -> int:
    """Which of two definitions wins: the one with the greater strength, or else the first.

    A real linker discards all but the first copy of a COMDAT group. Here every copy is laid out but counts as
    weak, which also sends every reference to the first.
    """
    file, symbol = definition
    if symbol.shndx == elf.SHN_COMMON:
        return _COMMON
    grouped = symbol.shndx != elf.SHN_ABS and file.section(symbol.section).flags & elf.SHF_GROUP
    return _STRONG if symbol.binding == elf.STB_GLOBAL and not grouped else _WEAK
