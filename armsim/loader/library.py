"""The loader's front door: a set of input files, their functions, and images to run them in."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from armsim.calling.platforms import LINUX
from armsim.disk_cache import digest
from armsim.errors import ArmsimError, did_you_mean
from armsim.isa.architecture import Architecture
from armsim.loader import elf
from armsim.loader.archive import Archive
from armsim.loader.attributes import common_architecture, common_attributes, representative
from armsim.loader.demangle import is_called, mangled_fragment, nested_name
from armsim.loader.elf import ElfFile
from armsim.loader.formats import open_elf, read_file
from armsim.loader.image import Image
from armsim.loader.inputs import Input, open_input
from armsim.loader.linker import link
from armsim.loader.module import Module
from armsim.loader.register_use import register_use
from armsim.loader.symbols import CodeRun, FunctionSymbol
from armsim.loader.toolchain.compiler import SOURCE_SUFFIXES, compile_source
from armsim.loader.toolchain.targets import Target, choose_target

__all__ = ["CodeRun", "FunctionSymbol", "Library", "open_library", "target_beside"]

_MAX_LISTED = 6
_MAX_COMPARED = 300


def open_library(
    paths: Sequence[Path],
    *,
    raw: bool = False,
    cc: str | None = None,
    cflags: Sequence[str] = (),
    defines: Mapping[str, object] | None = None,
    cpu: str | None = None,
) -> "Library":
    """Opens objects, archives, shared objects, executables and sources; or with `raw`, one flat image.

    Sources are compiled for `cpu`, a microcontroller's -mcpu, or else to suit the flags and the other files.
    """
    if raw and len(paths) != 1:
        raise ArmsimError(f"a flat image is one file, but {len(paths)} were given. Pass one.")
    if raw:
        return Library(
            paths, [ElfFile.flat(memoryview(read_file(paths[0])), str(paths[0]))], from_source=False
        )
    seen: set[Path] = set()
    sources = [path for path in dict.fromkeys(paths) if path.suffix in SOURCE_SUFFIXES]
    opened = {path: [] if path in sources else open_input(path, seen) for path in dict.fromkeys(paths)}
    hard_float = None
    if sources:
        target = target_beside(
            sources, [file for files in opened.values() for file in files], cc, cflags, cpu
        )
        hard_float = target.hard_float
        for path in sources:
            compiled = compile_source(path, cc=cc, cflags=cflags, defines=defines, target=target)
            opened[path] = [open_elf(memoryview(compiled), str(path))]
    inputs = [file for files in opened.values() for file in files]
    if not inputs:
        raise ArmsimError(
            "there is no file to load. Pass an object, a library, an executable or a source file."
        )
    return Library(paths, inputs, from_source=bool(sources), hard_float=hard_float)


def target_beside(
    sources: Sequence[Path], inputs: Sequence[Input], cc: str | None, cflags: Sequence[str], cpu: str | None
) -> Target:
    """What to compile sources for, so that they link with one another and with `inputs`."""
    built = _representatives(inputs)
    is_32_bit = built and common_architecture(built) is Architecture.A32
    return choose_target(sources, cc, cflags, cpu, common_attributes(built) if is_32_bit else None)


def _representatives(inputs: Iterable[Input]) -> list[ElfFile]:
    return [representative(each.members()) if isinstance(each, Archive) else each for each in inputs]


class Library:
    def __init__(
        self,
        paths: Sequence[Path],
        inputs: Sequence[Input],
        *,
        from_source: bool,
        hard_float: bool | None = None,
    ) -> None:
        """`hard_float` is for 32-bit assembly, whose objects do not say."""
        files = _representatives(inputs)
        self.architecture = common_architecture(files)
        self.attributes = common_attributes(files, hard_float)
        self.paths = tuple(paths)
        self.from_source = from_source
        self._sources = [path for path in paths if from_source and path.suffix in SOURCE_SUFFIXES]
        self._files = [file for file in inputs if isinstance(file, ElfFile)]
        self._archives = [archive for archive in inputs if isinstance(archive, Archive)]
        self._modules: dict[ElfFile, Module] = {}
        self._images: dict[ElfFile | None, Image] = {}

    def functions(self) -> list[FunctionSymbol]:
        files = [*self._files, *(member for archive in self._archives for member in archive.members())]
        return [function for file in files for function in self._module(file).functions.functions()]

    def find(self, name_or_address: str | int) -> FunctionSymbol:
        """A function by its symbol, its C++ name or its address in the file."""
        if not isinstance(name_or_address, str):
            return self._find_address(name_or_address)
        name = name_or_address
        indexed = filter(None, (archive.defining(name) for archive in self._archives))
        found = (
            self._named([name], [*self._files, *indexed])
            or self._named([name], self._mentioning(f"{name}\0"))
            or self._find_cpp(name)
        )
        if not found:
            raise self._unknown(name)
        best = min(rank for rank, _ in found)
        choices: dict[object, FunctionSymbol] = {}
        for rank, symbol in found:
            if rank == best:  # of global namesakes the first wins, as in a link
                choices.setdefault(
                    symbol.name if symbol.is_global else (symbol.file, symbol.position), symbol
                )
        if len({(symbol.file, symbol.position) for symbol in choices.values()}) > 1:
            raise _ambiguous(name, list(choices.values()))
        return next(iter(choices.values()))

    def digest(self) -> str:
        """Libraries with one digest hold the same code under the same names."""
        files = [*self._files, *(member for archive in self._archives for member in archive.members())]
        described = repr((self.paths, self.attributes, [(file.origin, file.kind) for file in files]))
        return digest([described.encode(errors="replace"), *(file.data for file in files)])

    def source_words(self) -> set[str]:
        """The identifiers in the source files, without those of their headers."""
        return {word for path in self._sources for word in re.findall(r"\w+", path.read_text("latin-1"))}

    def defines(self, name: str) -> bool:
        indexed = any(archive.defining(name) for archive in self._archives)
        return indexed or bool(self._named([name], self._files))

    def link(self, symbol: FunctionSymbol) -> tuple[Image, int]:
        """An image that holds the function, and a pointer to it. Each archive member has its own image."""
        root = None if symbol.file in self._files else symbol.file
        if root not in self._images:
            self._images[root] = link(
                [*self._files, root] if root else self._files, self._archives, self._module, self.attributes
            )
        entry = self._images[root].guest_address(self._module(symbol.file), symbol.position)
        if entry is None:
            raise symbol.file.damaged(f"{symbol.name} lies outside what it loads")
        return self._images[root], entry | symbol.thumb

    def code(self, symbol: FunctionSymbol) -> bytes:
        """The function's instructions, unrelocated, without the data among them."""
        return b"".join(run.code for run in self.code_runs(symbol))

    def code_runs(self, symbol: FunctionSymbol) -> list[CodeRun]:
        """The same, in runs that are each Thumb code or not."""
        return self._module(symbol.file).functions.code_runs(symbol)

    def declared_prototype(self, symbol: FunctionSymbol) -> str | None:
        """The C prototype that DWARF gives."""
        return self._declaration(symbol)[0]

    def why_undeclared(self, symbol: FunctionSymbol) -> str | None:
        """A sentence on why the function's debug information gives no prototype; None if it has none."""
        return self._declaration(symbol)[1]

    def _declaration(self, symbol: FunctionSymbol) -> tuple[str | None, str | None]:
        file, debug = symbol.file, self._module(symbol.file).debug
        if debug is None:
            is_moved = any(file.section_name(section) == ".gnu_debuglink" for section in file.sections)
            return (
                None,
                "Its debug information was moved to a separate file: pass the unstripped file."
                if is_moved
                else None,
            )
        if "." in symbol.name:
            return None, "It is a compiler's clone, which need not follow the prototype of its source."
        platform = LINUX.for_target(self.architecture, self.attributes.hard_float)
        return debug.prototype(
            symbol, platform, lambda: register_use(self.code_runs(symbol), self.architecture)
        )

    def _module(self, file: ElfFile) -> Module:
        if file not in self._modules:
            self._modules[file] = Module(file)
        return self._modules[file]

    def _mentioning(self, text: str) -> Iterator[ElfFile]:
        for archive in self._archives if text.strip("\0") else ():
            yield from archive.mentioning(text.encode(errors="replace"))

    def _named(self, names: Iterable[str], files: Iterable[ElfFile]) -> list[tuple[int, FunctionSymbol]]:
        return [
            entry for file in files for name in names for entry in self._module(file).functions.named(name)
        ]

    def _find_cpp(self, wanted: str) -> list[tuple[int, FunctionSymbol]]:
        fragment, found = mangled_fragment(wanted), []
        for file in [*self._files, *self._mentioning(fragment)] if wanted.strip() else ():
            names = (name for name in self._module(file).functions.names(fragment) if name.startswith("_Z"))
            found += self._named(
                [name for name in names if "." not in name and is_called(name, wanted)], [file]
            )
        # Unlike namesakes in C, a weak template instance is no less meant than a strong overload.
        return [(int(not symbol.is_global), symbol) for _, symbol in found]

    def _find_address(self, address: int) -> FunctionSymbol:
        is_odd = False
        if self.architecture is Architecture.A32:  # an odd address asks for Thumb state
            address, is_odd = address & ~1, address % 2 == 1
        elif address % 4:
            raise ArmsimError(
                f"{address:#x} is not a multiple of 4, so no instruction starts there. Check it."
            )
        found = []
        for file in self._files:
            index = self._module(file).functions
            for start, section in index.code_sections:
                offset = address - index.file_address(start)
                if 0 <= offset < section.size:
                    symbol = index.at(start + offset, start + section.size)
                    found.append((file.kind == elf.ET_REL and file.section_name(section) != ".text", symbol))
        if not found:
            raise ArmsimError(f"{self.title} has no code at {address:#x}. Check it, or name the function.")
        choices = [symbol for is_minor, symbol in found if not is_minor] or [symbol for _, symbol in found]
        if len(choices) > 1:
            raise _ambiguous(hex(address), choices)
        is_thumb = is_odd or address % 4 or self.attributes.profile == "M"
        return replace(choices[0], thumb=True) if is_thumb else choices[0]

    def _unknown(self, name: str) -> ArmsimError:
        problem = f"{self.title} has no function named {name}."
        for file in self._files:
            for symbol in file.symbols.select(file.symbols.named(name)) if name else ():
                if symbol.shndx == elf.SHN_UNDEF:
                    return ArmsimError(f"{problem} It only imports it: add the file that defines it.")
                if symbol.type == elf.STT_GNU_IFUNC:
                    return ArmsimError(f"{problem} That symbol only chooses a version: name the version.")
                return ArmsimError(f"{problem} That symbol is not in a code section: put functions in .text.")
        names = {name for file in self._files for name in self._module(file).functions.names()}
        names.update(*(archive.index for archive in self._archives))
        if not names:
            return ArmsimError(
                f"{problem} It has no function symbols: give an address, or an unstripped file."
            )
        plain = {(nested_name(each) or each) if each.startswith("_Z") else each for each in names}
        pairs = {name[at : at + 2].lower() for at in range(len(name) - 1)}
        likely = sorted(
            plain, key=lambda each: (-sum(map(each.lower().__contains__, pairs)), len(each), each)
        )
        near = did_you_mean(
            name, likely[:_MAX_COMPARED]
        )  # comparing with all of a large library takes seconds
        return ArmsimError(problem + (near or " `armsim list` shows its functions."))

    @property
    def title(self) -> str:
        return " + ".join(map(str, self.paths))


def _ambiguous(name: str, symbols: Sequence[FunctionSymbol]) -> ArmsimError:
    listed = [f"{symbol.name} at {symbol.address:#x} in {symbol.origin}" for symbol in symbols[:_MAX_LISTED]]
    if len(symbols) > _MAX_LISTED:
        listed.append("...")
    return ArmsimError(
        f"{name} could mean {len(symbols)} functions: {'; '.join(listed)}. "
        "Give the exact symbol or the address, or pass only the file that holds it."
    )
