"""A sweep's input files as bytes, so that a worker needs neither the files nor a compiler."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from armsim.loader.archive import MAGIC, THIN_MAGIC, Archive
from armsim.loader.elf import ElfFile
from armsim.loader.formats import open_elf, read_file
from armsim.loader.inputs import Input, open_input
from armsim.loader.library import Library, target_beside
from armsim.loader.toolchain.compiler import SOURCE_SUFFIXES, compile_source


@dataclass(frozen=True)
class Code:
    paths: tuple[str, ...]
    files: tuple[tuple[str, bytes], ...]  # by the name that messages use
    raw: bool
    from_source: bool
    words: tuple[str, ...]  # the sources' identifiers
    hard_float: bool | None  # as they were compiled

    def open(self) -> Library:
        inputs = [self._open(name, data) for name, data in self.files]
        return _Shipped(self, inputs)

    def _open(self, name: str, data: bytes) -> Input:
        if self.raw:
            return ElfFile.flat(memoryview(data), name)
        return Archive(data, Path(name)) if data.startswith(MAGIC) else open_elf(memoryview(data), name)


class _Shipped(Library):
    def __init__(self, code: Code, inputs: Sequence[Input]) -> None:
        super().__init__(
            [Path(path) for path in code.paths],
            inputs,
            from_source=code.from_source,
            hard_float=code.hard_float,
        )
        self._words = code.words

    def source_words(self) -> set[str]:
        return set(self._words)


def has_sources(paths: Sequence[Path], raw: bool) -> bool:
    return not raw and any(path.suffix in SOURCE_SUFFIXES for path in paths)


def build(
    paths: Sequence[Path],
    raw: bool,
    cc: str | None,
    cflags: str,
    defines: Mapping[str, str],
    cpu: str | None,
) -> Code:
    seen: set[Path] = set()
    sources = [] if raw else [path for path in dict.fromkeys(paths) if path.suffix in SOURCE_SUFFIXES]
    opened = {
        path: open_input(path, seen) for path in dict.fromkeys(paths) if not raw and path not in sources
    }
    inputs, flags = [file for files in opened.values() for file in files], shlex.split(cflags)
    target = target_beside(sources, inputs, cc, flags, cpu) if sources else None
    files: list[tuple[str, bytes]] = []
    words: set[str] = set()
    for path in dict.fromkeys(paths):
        if raw:
            files.append((str(path), read_file(path)[:]))
        elif path in sources:
            files.append(
                (str(path), compile_source(path, cc=cc, cflags=flags, defines=defines, target=target))
            )
            words.update(re.findall(r"\w+", read_file(path)[:].decode("latin-1")))
        else:
            files += map(_contents, opened[path])
    hard_float = target.hard_float if target else None
    return Code(tuple(map(str, paths)), tuple(files), raw, bool(sources), tuple(sorted(words)), hard_float)


def _contents(file: Input) -> tuple[str, bytes]:
    if isinstance(file, ElfFile):
        return file.origin, bytes(file.data)
    data = read_file(file.path)[:]
    if data.startswith(THIN_MAGIC):  # it only names its members, so they are packed in
        data = MAGIC + b"".join(
            _member(member.origin[len(str(file.path)) + 1 : -1].encode(), bytes(member.data))
            for member in file.members()
        )
    return str(file.path), data


def _member(name: bytes, data: bytes) -> bytes:
    size = len(name) + len(data)
    return f"{f'#1/{len(name)}':48}{size:<10}`\n".encode() + name + data + b"\n" * (size % 2)


def may_use(paths: Sequence[Path], macro: str) -> bool:
    """False only if no source names the macro, nor any header that it includes from beside itself."""
    pending, seen = [path for path in paths if path.suffix in SOURCE_SUFFIXES], set[Path]()
    while pending:
        path = pending.pop().resolve()
        if path not in seen:
            seen.add(path)
            try:
                text = path.read_text("latin-1")
            except OSError:  # the compiler may find it elsewhere
                return True
            headers = re.findall(r'#\s*include\s*(?:"([^"\0]+)"|[^<\s])', text)
            if re.search(rf"\b{macro}\b", text) or not all(headers):
                return True
            pending += [path.parent / header for header in headers]
    return False
