"""Keeps compiled C and C++ objects, each with a digest of everything that the compiler read.

That digest comes from running the same command with `-E -v`. The preprocessed text covers the headers,
wherever the search found them, and the -v log covers the compiler's version and the options that really
reached it, even through a wrapper script. Nothing is kept where an object depends on more than that.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from armsim.disk_cache import DiskCache, digest
from armsim.loader.toolchain.subprocesses import run_compiler

# The assembler opens these files itself, after preprocessing.
_ASSEMBLER_INCLUDE = re.compile(rb"\.in(?:clude|cbin)\b", re.IGNORECASE)
# These options read or write other files: profiles, plug-ins, modules, precompiled headers and split DWARF.
_UNSEEN_FILES = re.compile(
    rb"-f[\w-]*(?:profile|branch-prob|plugin|modules|list=)|-include-pch|-gsplit-dwarf"
)
_LINE_MARKER = re.compile(rb'^# \d+ "(.*)"', re.MULTILINE)


class _Inputs(NamedTuple):
    """A summary of everything that one compilation reads."""

    digest: bytes
    last_change_ns: int  # When any file that was read, or any folder that was searched, last changed.


def cached_object(
    command: Sequence[str], source: Path, compile_it: Callable[[], bytes]
) -> tuple[bytes, bytes]:
    """What `compile_it` gives for `command`, from the cache if the compiler would read just what it did.

    The preprocessed source comes with it.
    """
    cache, key = DiskCache("objects"), digest(os.fsencode(word) for word in [str(Path.cwd()), *command])
    if entry := cache.load(key):
        old_digest, _, compiled = entry.partition(b"\n")
        text, inputs = _preprocess(command, source)
        if inputs and inputs.digest == old_digest:
            return compiled, text
    started_ns = _file_clock_ns()
    compiled = compile_it()
    # If anything changed after the compiler started, there is no telling which version it saw.
    text, inputs = _preprocess(command, source)
    if inputs and inputs.last_change_ns < started_ns:
        cache.store(key, inputs.digest + b"\n" + compiled)
    return compiled, text


def _preprocess(command: Sequence[str], source: Path) -> tuple[bytes, _Inputs | None]:
    result = run_compiler([*command, "-E", "-v"])
    return result.stdout, _inputs(command, source, result)


def _inputs(command: Sequence[str], source: Path, result: "CompletedProcess[bytes]") -> _Inputs | None:
    """What the compiler reads, from the preprocessor's `result`. It is None if that cannot be known."""
    text, log = result.stdout, result.stderr
    files = {Path(os.fsdecode(re.sub(rb"\\(.)", rb"\1", name))) for name in _LINE_MARKER.findall(text)}
    if result.returncode or source not in files or _ASSEMBLER_INCLUDE.search(text):
        return None
    if _UNSEEN_FILES.search(b" ".join([log, *map(os.fsencode, command)])):
        return None
    # The log names the compiler's programs, which may be rebuilt under one version, and the search path.
    named = {Path(os.fsdecode(word)) for word in re.findall(rb"""(?<![\w.])/[^\s"':]+""", log)}
    named |= {Path(shutil.which(word) or word.removeprefix("@")) for word in command}
    # GCC compiles with a header's precompiled twin if there is one, but preprocesses without it.
    twins = {Path(f"{file}.gch") for file in files}
    parts, changes = [text, log], []
    for path in sorted(files | named | twins | {file.parent for file in files}):
        with suppress(OSError):  # Many of these words name nothing.
            status = path.stat()
            changes.append(status.st_ctime_ns if path.is_file() or path.is_dir() else 0)
            if path.is_file():
                # Preprocessing drops what debug information keeps, such as columns.
                stamp = f"{path} {status.st_size} {status.st_ctime_ns}"
                parts.append(path.read_bytes() if path == source else os.fsencode(stamp))
    return _Inputs(digest(parts).encode(), max(changes))


def _file_clock_ns() -> int:
    """The time as a file would record it, which lags the system's clock by up to one tick."""
    with tempfile.TemporaryFile() as file:
        return os.fstat(file.fileno()).st_ctime_ns
