"""Builds armsim._native: every C file under armsim/, with the headers as its cffi declarations."""

import re
from pathlib import Path

from cffi import FFI

PACKAGE = Path("armsim")
CALLBACK = 'extern "Python" uint64_t ask_python(void *, int, uint64_t);'


def declarations(header: Path, seen: set[Path]) -> str:
    """The text of a header after those that it includes, without preprocessor lines."""
    if header in seen:
        return ""
    seen.add(header)
    text = header.read_text(encoding="utf-8")
    included = [declarations(PACKAGE / name, seen) for name in re.findall(r'^#include "(.+)"', text, re.M)]
    return "".join(included) + re.sub(r"^#.*", "", text, flags=re.M)


headers = sorted(PACKAGE.rglob("*.h"))
sources = sorted(PACKAGE.rglob("*.c"))
seen: set[Path] = set()
# The handlers of assisted instructions are in no header, so that adding one touches a single C file.
handlers = [
    f"{signature};"
    for source in sources
    for signature in re.findall(r"^void assist_\w+\(.*\)", source.read_text(encoding="utf-8"), re.M)
]

ffi = FFI()
ffi.cdef("".join(declarations(header, seen) for header in headers) + "".join(handlers) + CALLBACK)
# One translation unit, so that the compiler can inline the models into the hook.
ffi.set_source(
    "armsim._native",
    "".join(f'#include "{source.relative_to(PACKAGE).as_posix()}"\n' for source in sources),
    include_dirs=[str(PACKAGE)],
    depends=[str(path) for path in headers + sources],
    extra_compile_args=["-std=c11", "-O2", "-ffp-contract=off", "-fvisibility=hidden"],
)
