"""C++ names. The host's C++ runtime demangles them; without one, only plain nested names are understood."""

import ctypes
import re
from collections.abc import Callable
from functools import cache

_RUNTIMES = ("libstdc++.so.6", "libc++abi.so.1", "libc++abi.dylib")
_MAX_LENGTH = 4096  # The demangler recurses on the host's stack, which a longer name could overflow.


def demangle(name: str) -> str:
    """The readable form of a C++ symbol. Any other name comes back as it is."""
    if not name.startswith("_Z") or len(name) > _MAX_LENGTH:
        return name
    return _demangler()(name) or name


def is_called(mangled: str, wanted: str) -> bool:
    """Whether `wanted` is a way to name this C++ function.

    The user may leave out leading scopes, template arguments and the parameter list.
    """
    full = demangle(mangled).replace("(anonymous namespace)::", "")
    name = full.partition("(")[0]
    untemplated, count = name, 1
    while count:
        untemplated, count = re.subn(r"<[^<>]*>|\[abi:\w+\]", "", untemplated)
    ending = re.compile(r"(?:^|::|[ *&])" + r"\s*".join(map(re.escape, re.findall(r"\w+|\S", wanted))) + "$")
    is_local_entity = ")::" in full
    return any(ending.search(form) for form in ((full,) if is_local_entity else (full, name, untemplated)))


def mangled_fragment(wanted: str) -> str:
    """Text that the mangled symbol of any function named `wanted` must contain, such as `4gemm`.

    Searching for it first saves demangling every symbol of a large library.
    """
    name = wanted.replace("(anonymous namespace)::", "")
    words = re.findall(r"\w+", re.split(r"[<(]", name)[0])
    return f"{len(words[-1])}{words[-1]}" if words else "_Z"


def nested_name(mangled: str) -> str | None:
    """The scopes and name of a symbol, such as `a::f` for _ZN1a1fEi."""
    parts, rest = [], re.sub(r"^_ZN?K?", "", mangled)
    while length := re.match(r"L?(\d+)", rest):
        end = length.end() + int(length[1])
        parts.append(rest[length.end() : end])
        rest = rest[end:] if mangled.startswith("_ZN") else ""
    return "::".join(parts) or None


@cache
def _demangler() -> Callable[[str], str | None]:
    for runtime in _RUNTIMES:
        try:
            function, free = ctypes.CDLL(runtime)["__cxa_demangle"], ctypes.CDLL(None).free
            break
        except (OSError, AttributeError):
            continue
    else:
        return nested_name
    function.restype = ctypes.c_void_p
    free.argtypes = [ctypes.c_void_p]

    def call(name: str) -> str | None:
        pointer = function(name.encode(errors="replace"), None, None, ctypes.byref(ctypes.c_int()))
        text = ctypes.string_at(pointer).decode(errors="replace") if pointer else None
        free(pointer)
        return text

    return call
