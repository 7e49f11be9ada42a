"""Library functions that Python does for the guest. They take no simulated time, and reports say so."""

import errno
import math
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from armsim.aapcs_checker.rules import register_mask
from armsim.emulator.backend import Backend
from armsim.emulator.engine import Engine
from armsim.emulator.libc.argument_reader import ArgumentReader, saturated
from armsim.emulator.libc.float_helpers import HELPERS, Helper
from armsim.emulator.libc.heap import Heap
from armsim.errors import ArmsimError
from armsim.isa.instruction import FLAGS, V0
from armsim.loader.demangle import demangle
from armsim.native import CData, lib


class Trap(Exception):
    """The guest ended itself. The message says how."""


class Fault(Exception):
    """A service was handed a bad pointer, and the bounds check has logged it."""


def _round_away(x: float) -> float:
    return float(np.trunc(x + math.copysign(np.nextafter(0.5, 0), x)))


_UNARY: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(np, name)
        for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt")
    },
    **{
        name: getattr(np, name)
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan")
    },
    **{
        name: getattr(np, name)
        for name in ("asinh", "acosh", "atanh", "fabs", "floor", "ceil", "trunc", "rint")
    },
    "erf": math.erf,
    "erfc": math.erfc,
    "nearbyint": np.rint,
    "round": _round_away,
}
_BINARY = {name: getattr(np, name) for name in ("pow", "atan2", "fmod", "hypot", "fmin", "fmax", "copysign")}
_TO_INTEGER: dict[str, Callable[..., Any]] = {
    "lrint": np.rint,
    "llrint": np.rint,
    "lround": _round_away,
    "llround": _round_away,
}
_SCALING = ("ldexp", "scalbn")
_MATH = {
    name + suffix: (name, dtype)
    for name in (*_UNARY, *_BINARY, *_TO_INTEGER, *_SCALING, "sincos", "frexp")
    for suffix, dtype in (("f", np.dtype("<f4")), ("", np.dtype("<f8")))
}
_TRAPS = {
    "abort": "calls abort",
    "__assert_fail": "fails an assertion",
    "__stack_chk_fail": "trips the stack protector: it wrote past a local array",
    **dict.fromkeys(("__aeabi_idiv0", "__aeabi_ldiv0"), "divides an integer by zero"),
    "__chk_fail": "trips a _FORTIFY_SOURCE check: it copied more than fits",
}
# size_t is mangled as m or as j, by its width.
_NEW = tuple(f"_Zn{kind}{size}" for kind in "wa" for size in "mj")
_ALIGNED_NEW = tuple(f"{name}St11align_val_t" for name in _NEW)
_DELETE = tuple(
    f"_Zd{kind}Pv{size}{align}"
    for kind in "la"
    for size in ("", "m", "j")
    for align in ("", "St11align_val_t")
)
# ACLE's names for NEON, and for the DSP extension.
_INTRINSIC = re.compile(
    r"v\w+_(?:[sufp]|bf)\d+|__(?:[su]?q?h?(?:add|sub|asx|sax)\d*|[su]sat\d*|sm[lmu]\w+|[su]xta?b16)", re.I
)
_INT, _LONG_LONG = np.dtype("<i4"), np.dtype("<i8")


def service_results(name: str | None, backend: Backend) -> int:
    """The registers in which a runtime routine returns something."""
    function, dtype = _MATH.get(name or "", ("", None))
    if dtype and function not in _TO_INTEGER and backend.hard_float:
        return register_mask([V0])
    size = 8 if function.startswith("ll") else dtype.itemsize if dtype else 1
    return register_mask(range(-(-size // backend.standard.integer_bytes)))


def unresolved(name: str) -> ArmsimError:
    hint = ""
    if _INTRINSIC.fullmatch(name):
        hint = (
            " If it is an intrinsic, the target that it was compiled for lacks it: see --core and --cflags."
        )
    elif name.startswith("__") and not name.startswith("__cxa"):
        hint = " Compilers keep such helpers in libgcc.a: `gcc -print-libgcc-file-name` finds it."
    return ArmsimError(
        f"the kernel needs {demangle(name)}, which no input defines and armsim does not supply. "
        f"Add the object or library that defines it to the files.{hint}"
    )


class Services:
    def __init__(self, engine: Engine, hook: CData, heap: Heap, backend: Backend) -> None:
        self._engine, self._hook, self._heap, self._backend = engine, hook, heap, backend
        self.calls: Counter[str] = Counter()

    def serve(self, name: str) -> None:
        if name in _TRAPS:
            raise Trap(_TRAPS[name])
        passing = ArgumentReader(
            self._engine, self._backend.standard, self._backend.hard_float and name not in HELPERS
        )
        with np.errstate(all="ignore"):
            if name in _MATH:
                self._compute(*_MATH[name], passing)
            elif name in HELPERS:
                self._help(HELPERS[name], passing)
            else:
                sizes = [passing.take_size() for _ in range(3)]
                passing.give(self._manage_heap(name, *sizes), passing.size)
        self.calls[name] += 1

    def _compute(self, name: str, dtype: np.dtype[Any], passing: ArgumentReader) -> None:
        x = float(passing.take(dtype))
        if name in _TO_INTEGER:
            integer = _LONG_LONG if name.startswith("ll") else passing.long
            passing.give(saturated(_TO_INTEGER[name](x), integer), integer)
            return
        if name == "sincos":
            self._store(passing.take_size(), np.array(np.sin(x), dtype).tobytes())
            self._store(passing.take_size(), np.array(np.cos(x), dtype).tobytes())
            return
        if name == "frexp":
            result, exponent = math.frexp(x)
            self._store(passing.take_size(), exponent.to_bytes(4, "little", signed=True))
        elif name in _SCALING:
            result = np.ldexp(x, passing.take(_INT))
        else:
            result = _UNARY[name](x) if name in _UNARY else _BINARY[name](x, float(passing.take(dtype)))
        passing.give(result, dtype)

    def _help(self, helper: Helper, passing: ArgumentReader) -> None:
        result = helper.compute(*map(passing.take, helper.arguments))
        if helper.result is None:
            self._engine.write_register(FLAGS, result)
        else:
            passing.give(result, helper.result)

    def _manage_heap(self, name: str, first: int, second: int, third: int) -> int:
        pointer_bytes = self._backend.standard.integer_bytes
        if name == "malloc" or name in _NEW:
            return self._heap.allocate(first)
        if name in ("aligned_alloc", "memalign"):
            return self._aligned(second, first)
        if name in _ALIGNED_NEW:
            return self._aligned(first, second)
        if name == "posix_memalign":
            if second < pointer_bytes or second & (second - 1):
                return errno.EINVAL
            if address := self._aligned(third, second):
                self._store(first, address.to_bytes(pointer_bytes, "little"))
            return 0 if address else errno.ENOMEM
        if name in ("free", "realloc") or name in _DELETE:
            return self._release(first, second if name == "realloc" else None)
        raise unresolved(name)

    def _aligned(self, size: int, align: int) -> int:
        return 0 if align & (align - 1) else self._heap.allocate(size, max(align, 16))

    def _release(self, address: int, new_size: int | None) -> int:
        """Free a block, having moved it to one of `new_size` bytes if that is given."""
        address = lib.untagged_address(address)
        old = self._heap.block(address)
        if address and old is None:
            raise Trap(f"frees {address:#x}, which is not a live malloc block")
        moved = 0 if new_size is None else self._heap.allocate(new_size)
        new = self._heap.block(moved)
        if old and new and old.states is not None and new.states is not None:
            kept = min(old.size, new.size)
            self._engine.memory(moved, kept)[:] = self._engine.memory(address, kept)
            new.states[:kept] = old.states[:kept]
        if old and (new or new_size is None):
            self._heap.free(address)
        return moved

    def _store(self, address: int, data: bytes) -> None:
        address = lib.untagged_address(address)
        if not lib.hook_check(self._hook, address, len(data), lib.TRANSFER_STORE):
            raise Fault
        self._engine.memory(address, len(data))[:] = np.frombuffer(data, np.uint8)
