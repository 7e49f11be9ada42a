"""The floating-point helpers of Arm's run-time ABI, which 32-bit code calls where it has no FPU.

https://github.com/ARM-software/abi-aa: rtabi32. They take core registers under either float convention.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from armsim.emulator.libc.argument_reader import saturated

_FLOATS: dict[str, np.dtype[Any]] = {"f": np.dtype("<f4"), "d": np.dtype("<f8")}
_INTEGERS: dict[str, np.dtype[Any]] = {
    "i": np.dtype("<i4"),
    "ui": np.dtype("<u4"),
    "l": np.dtype("<i8"),
    "ul": np.dtype("<u8"),
}
_HALF = np.dtype("<f2")


class Helper(NamedTuple):
    arguments: tuple[np.dtype[Any], ...]
    result: np.dtype[Any] | None  # None: the flags
    compute: Callable[..., Any]


def _arithmetic(operation: Callable[..., Any], x: Any, y: Any) -> Any:
    result = operation(x, y)
    # The host's default NaN may be negative. Arm's is not.
    return abs(result) if np.isnan(result) and not (np.isnan(x) or np.isnan(y)) else result


def _flags(x: Any, y: Any) -> int:
    """Z if they are equal, and C unless x is less."""
    return int(x == y) << 30 | int(not x < y) << 29


def _converting(source: np.dtype[Any], result: np.dtype[Any]) -> Helper:
    return Helper((source,), result, lambda x: x.astype(result))


def _helpers_of(letter: str, dtype: np.dtype[Any]) -> dict[str, Helper]:
    two = dtype, dtype
    arithmetic = {name: getattr(operator, name) for name in ("add", "sub", "mul")}
    arithmetic |= {"div": operator.truediv, "rsub": lambda x, y: y - x}
    comparisons = {name: getattr(operator, name) for name in ("eq", "lt", "le", "ge", "gt")}
    comparisons["un"] = lambda x, y: np.isnan(x) or np.isnan(y)
    return {
        **{
            letter + name: Helper(two, dtype, partial(_arithmetic, each)) for name, each in arithmetic.items()
        },
        **{f"{letter}cmp{name}": Helper(two, _INTEGERS["i"], each) for name, each in comparisons.items()},
        **{f"{name}2{letter}": _converting(integer, dtype) for name, integer in _INTEGERS.items()},
        **{
            f"{letter}2{name}z": Helper((dtype,), integer, partial(saturated, dtype=integer))
            for name, integer in _INTEGERS.items()
        },
        f"{letter}neg": Helper((dtype,), dtype, operator.neg),
        f"{letter}2h": _converting(dtype, _HALF),
        f"c{letter}cmpeq": Helper(two, None, _flags),
        f"c{letter}cmple": Helper(two, None, _flags),
        f"c{letter}rcmple": Helper(two, None, lambda x, y: _flags(y, x)),
    }


HELPERS = {
    **{
        f"__aeabi_{name}": helper
        for letter, dtype in _FLOATS.items()
        for name, helper in _helpers_of(letter, dtype).items()
    },
    "__aeabi_f2d": _converting(_FLOATS["f"], _FLOATS["d"]),
    "__aeabi_d2f": _converting(_FLOATS["d"], _FLOATS["f"]),
    **dict.fromkeys(("__aeabi_h2f", "__gnu_h2f_ieee"), _converting(_HALF, _FLOATS["f"])),
    "__gnu_f2h_ieee": _converting(_FLOATS["f"], _HALF),
    "__gnu_d2h_ieee": _converting(_FLOATS["d"], _HALF),
}
