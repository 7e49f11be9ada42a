"""Loaded code, and the functions in it."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

from armsim.calling.buffer import CodePointer
from armsim.calling.layout import Calls
from armsim.calling.prototype import parse_prototype
from armsim.emulator.emulator import Emulator
from armsim.errors import ArmsimError
from armsim.loader.demangle import demangle
from armsim.loader.image import Image
from armsim.loader.library import FunctionSymbol, Library, open_library
from armsim.machines.machine import Name, select_machine
from armsim.results.run import Run
from armsim.simulation.call import Call
from armsim.simulation.options import CallOptions, Options, read_options
from armsim.simulation.undefined import run_examined

File = str | os.PathLike[str]


def load(
    files: File | Sequence[File],
    *,
    raw: bool = False,
    cc: str | None = None,
    cflags: str | Sequence[str] = (),
    defines: Mapping[str, object] | None = None,
    core: Name | None = None,
) -> "Program":
    """Load objects, archives, shared objects, an executable or sources; or with `raw`, a flat image.

    `core` is the default for calls. If it is a Cortex-M, sources are compiled for it.
    """
    target = None if core is None else select_machine(core).core.name
    return Program(open_files(files, raw, cc, cflags, defines, target), core)


def open_files(
    files: File | Sequence[File],
    raw: bool,
    cc: str | None,
    cflags: str | Sequence[str],
    defines: Mapping[str, object] | None,
    core_name: str | None,
) -> Library:
    try:
        paths = [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    except TypeError:
        raise ArmsimError(f"load takes a path or a list of paths, not {type(files).__name__}") from None
    try:
        flags = shlex.split(cflags) if isinstance(cflags, str) else cflags
    except ValueError as error:
        raise ArmsimError(f"cannot split the compiler flags {cflags!r}: {error}") from None
    return open_library(paths, raw=raw, cc=cc, cflags=flags, defines=defines, core=core_name)


class Program:
    """Every call starts from the loaded globals, an empty heap and reset models."""

    def __init__(self, library: Library, core: Name | None = None) -> None:
        self._library, self._core = library, core
        self._emulator: Emulator | None = None

    def function(self, name: str | int, prototype: str | None = None) -> "Function":
        """A function by its symbol, C++ name or address. Without a C prototype, its DWARF must give one."""
        symbol = self._library.find(name if isinstance(name, str) else int(name))
        prototype = prototype or self._library.declared_prototype(symbol)
        if prototype is None:
            if cause := self._library.why_undeclared(symbol):
                raise ArmsimError(f"{symbol.name} needs a prototype: pass one as C text. {cause}")
            raise ArmsimError(f"{symbol.name} has no prototype in its debug information: pass one as C text")
        return Function(self, symbol, prototype)

    def _emulator_for(self, image: Image) -> Emulator:
        # Only an archive has several images, one for each member, and its members are run one at a time.
        if self._emulator is None or self._emulator.image is not image:
            self._emulator = None
            self._emulator = Emulator(image)
        return self._emulator

    def __repr__(self) -> str:
        return f"<Program {self._library.title}>"


class Function(CodePointer):
    """Call it with the kernel's arguments, and with options by keyword. It can also be a function pointer."""

    def __init__(self, program: Program, symbol: FunctionSymbol, prototype: str) -> None:
        self._program, self._symbol = program, symbol
        self._prototype = parse_prototype(prototype)
        self._image, self._entry = program._library.link(symbol)
        self.name = demangle(symbol.name).partition("(")[0] or symbol.name

    def __call__(self, *arguments: object, **options: Unpack[CallOptions]) -> Run:
        return self._prepare([arguments], self._read(options)).run()

    def check(self, *arguments: object, **options: Unpack[CallOptions]) -> Run:
        """A call, with reruns that expose reliance on undefined values."""
        return run_examined(self._prepare([arguments], self._read(options)))

    def _read(self, options: CallOptions) -> Options:
        if options.get("core") is None and options.get("board") is None:
            options["core"] = self._program._core
        return read_options(**options)

    def _guest_address(self) -> int:
        return self._entry

    def _emulator(self) -> Emulator:
        return self._program._emulator_for(self._image)

    def _prepare(self, calls: Calls, options: Options) -> Call:
        vector_pcs = self._prototype.vector_pcs or self._symbol.variant_pcs
        return Call(self._emulator(), self._entry, self.name, self._prototype, vector_pcs, calls, options)

    def __repr__(self) -> str:
        return f"<Function {self.name}>"
