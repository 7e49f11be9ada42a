"""The routines of libgcc and compiler-rt, which compilers call for what the instruction set lacks.

The __aeabi_ names are from Arm's run-time ABI (https://github.com/ARM-software/abi-aa: rtabi32). The others
carry GCC's names for types: si, di and ti are integers of 32, 64 and 128 bits; the rest are floats.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from armsim.emulator.libc import exact
from armsim.emulator.libc.argument_reader import saturated
from armsim.emulator.libc.guest import Guest, Service, Trap, pure

DIVIDES_BY_ZERO = "divides an integer by zero"
_FLOATS = {"hf": "e", "bf": "y", "sf": "f", "df": "d", "tf": "g"}
_INTEGERS = {"si": ("i", "u", 32), "di": ("q", "Q", 64), "ti": ("t", "T", 128)}
_AEABI_INTEGERS = {"i": "i", "ui": "u", "l": "q", "ul": "Q"}
_ORDERS = ("relax", "acq", "rel", "acq_rel", "sync")
_ATOMIC_KINDS = {1: "b", 2: "H", 4: "u", 8: "Q", 16: "T"}
_ATOMICS: dict[str, Callable[[int, int], int]] = {
    "swp": lambda _, new: new,
    "ldadd": operator.add,
    "ldclr": lambda old, bits: old & ~bits,
    "ldeor": operator.xor,
    "ldset": operator.or_,
}


def _arithmetic(operation: Callable[..., Any], x: Any, y: Any) -> Any:
    result = operation(x, y)
    # The host's default NaN may be negative. Arm's is not.
    return abs(result) if np.isnan(result) and not (np.isnan(x) or np.isnan(y)) else result


def _flags(x: Any, y: Any) -> int:
    """The flags that __aeabi_cfcmple and its kin return: Z if x equals y, and C unless x is less."""
    return int(x == y) << 30 | int(not x < y) << 29


def _order(unordered: int, x: Any, y: Any) -> int:
    """-1, 0 or 1 as x is less than, equal to or greater than y; or `unordered` if either is NaN."""
    return -1 if x < y else 0 if x == y else 1 if x > y else unordered


def _is_unordered(x: Any, y: Any) -> bool:
    return _order(2, x, y) == 2


def _converting(result: str, source: str, base_pcs: bool = False) -> Service:
    """The row of a helper that converts type `source` to type `result`. An integer result saturates."""

    def convert(value: Any) -> Any:
        if result not in exact.FORMATS:
            return saturated(value, result)
        # A larger integer would be rounded twice on its way through a double.
        return exact.number(value) if isinstance(value, int) and abs(value) >> 53 else value

    return pure(f"{result}:{source}", convert, base_pcs)


def _aeabi(x: str) -> dict[str, Service]:
    """The run-time ABI's helpers for the floating-point type `x`, which is f or d, without their __aeabi_
    prefix.
    """
    row = partial(pure, base_pcs=True)
    arithmetic = {name: getattr(operator, name) for name in ("add", "sub", "mul")}
    arithmetic |= {"div": operator.truediv, "rsub": lambda first, second: second - first}
    comparisons = {name: getattr(operator, name) for name in ("eq", "lt", "le", "ge", "gt")}
    comparisons["un"] = _is_unordered
    return {
        **{x + name: row(f"{x}:{x}{x}", partial(_arithmetic, each)) for name, each in arithmetic.items()},
        **{f"{x}cmp{name}": row(f"i:{x}{x}", each) for name, each in comparisons.items()},
        **{f"{name}2{x}": _converting(x, kind, True) for name, kind in _AEABI_INTEGERS.items()},
        **{f"{x}2{name}z": _converting(kind, x, True) for name, kind in _AEABI_INTEGERS.items()},
        f"{x}neg": row(f"{x}:{x}", operator.neg),
        f"{x}2h": _converting("e", x, True),
        f"c{x}cmpeq": row(f"c:{x}{x}", _flags),
        f"c{x}cmple": row(f"c:{x}{x}", _flags),
        f"c{x}rcmple": row(f"c:{x}{x}", lambda first, second: _flags(second, first)),
    }


def _quotient(x: int, y: int) -> int:
    """Divide as C does, rounding towards zero, where Python would round down."""
    if not y:
        raise Trap(DIVIDES_BY_ZERO)
    return abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1)


def _remainder(x: int, y: int) -> int:
    return x - y * _quotient(x, y)


def _divmod(kind: str, guest: Guest, x: int, y: int, place: int) -> int:
    if place:
        guest.store(place, kind, _remainder(x, y))
    return _quotient(x, y)


def _checked_product(bits: int, guest: Guest, x: int, y: int, overflow: int) -> int:
    guest.store(overflow, "i", x * y >> bits - 1 not in (0, -1))
    return x * y


def _integer_helpers(mode: str, s: str, u: str, bits: int) -> dict[str, Service]:
    """The helpers for one width of integer. `mode` is GCC's name for it, and `s` and `u` its signed and
    unsigned letters.
    """
    rows = {
        "mul{}3": pure(f"{s}:{s}{s}", operator.mul),
        "mulo{}4": Service(f"{s}:{s}{s}p", partial(_checked_product, bits)),
        "ashl{}3": pure(f"{u}:{u}b", operator.lshift),
        "ashr{}3": pure(f"{s}:{s}b", operator.rshift),
        "lshr{}3": pure(f"{u}:{u}b", operator.rshift),
        "popcount{}2": pure(f"i:{u}", int.bit_count),
        "parity{}2": pure(f"i:{u}", lambda x: x.bit_count() % 2),
        "clz{}2": pure(f"i:{u}", lambda x: bits - x.bit_length()),
        "ctz{}2": pure(f"i:{u}", lambda x: (x & -x).bit_length() - 1),
        "ffs{}2": pure(f"i:{u}", lambda x: (x & -x).bit_length()),
        "clrsb{}2": pure(f"i:{s}", lambda x: bits - 1 - max(x, ~x).bit_length()),
        "bswap{}2": pure(f"{u}:{u}", lambda x: int.from_bytes(x.to_bytes(bits // 8, "little"), "big")),
    }
    for prefix, kind in (("", s), ("u", u)):
        rows[prefix + "div{}3"] = pure(f"{kind}:{kind}{kind}", _quotient)
        rows[prefix + "mod{}3"] = pure(f"{kind}:{kind}{kind}", _remainder)
        rows[prefix + "divmod{}4"] = Service(f"{kind}:{kind}{kind}p", partial(_divmod, kind))
    for name, x in _FLOATS.items():
        rows |= {f"float{{}}{name}": _converting(x, s), f"floatun{{}}{name}": _converting(x, u)}
        rows |= {f"fix{name}{{}}": _converting(s, x), f"fixuns{name}{{}}": _converting(u, x)}
    return {f"__{name.format(mode)}": row for name, row in rows.items()}


def _power(x: Any, exponent: int) -> Any:
    """Raise x to an integer power by repeated squaring in x's own precision, so that each step is rounded."""
    result = x.dtype.type(1)
    for bit in reversed(f"{abs(exponent):b}"):
        result, x = result * x if bit == "1" else result, x * x
    return 1 / result if exponent < 0 else result


def _directions(*parts: Any) -> list[Any]:
    """An infinity as 1 and anything else as 0, each with its sign."""
    return [np.copysign(float(np.isinf(part)), part) for part in parts]


def _complex_product(a: Any, b: Any, c: Any, d: Any) -> complex:
    """Multiply a + bi by c + di. As Annex G of the C standard asks, an infinite factor gives an infinity, not
    NaN.
    """
    real, imaginary = a * c - b * d, a * d + b * c
    if np.isnan(real) and np.isnan(imaginary) and np.isinf([a, b, c, d, a * c, b * d, a * d, b * c]).any():
        a, b, c, d = (
            part
            for pair in ((a, b), (c, d))
            for part in (_directions(*pair) if np.isinf(pair).any() else np.nan_to_num(pair))
        )
        real, imaginary = np.inf * (a * c - b * d), np.inf * (a * d + b * c)
    return complex(real, imaginary)


def _complex_quotient(a: Any, b: Any, c: Any, d: Any) -> complex:
    """Divide a + bi by c + di, recovering the infinities and zeros that Annex G of the C standard
    asks for.
    """
    result = np.complex128(complex(a, b)) / np.complex128(complex(c, d))
    if not (np.isnan(result.real) and np.isnan(result.imag)):
        return complex(result)
    factor = np.nan
    if np.isinf([a, b]).any() and np.isfinite([c, d]).all():
        factor, (a, b) = np.inf, _directions(a, b)
    elif np.isinf([c, d]).any() and np.isfinite([a, b]).all():
        factor, (c, d) = 0.0, _directions(c, d)
    return complex(factor * (a * c + b * d), factor * (b * c - a * d))


def _atomic(kind: str, operation: Callable[[int, int], int], guest: Guest, value: int, place: int) -> int:
    old: int = guest.load(place, kind)
    guest.store(place, kind, operation(old, value))
    return old


def _compare_and_swap(kind: str, guest: Guest, expected: int, new: int, place: int) -> int:
    return _atomic(kind, lambda old, _: new if old == expected else old, guest, new, place)


_WIDTHS = [(narrow, wide) for narrow in _FLOATS for wide in ("sf", "df", "tf") if narrow != wide]

SERVICES = {
    **{f"__aeabi_{name}": row for x in "fd" for name, row in _aeabi(x).items()},
    "__aeabi_f2d": _converting("d", "f", True),
    "__aeabi_d2f": _converting("f", "d", True),
    **dict.fromkeys(("__aeabi_h2f", "__gnu_h2f_ieee"), _converting("f", "e", True)),
    "__gnu_f2h_ieee": _converting("e", "f", True),
    "__gnu_d2h_ieee": _converting("e", "d", True),
    "__aeabi_lcmp": pure("i:qq", partial(_order, 0)),
    "__aeabi_ulcmp": pure("i:QQ", partial(_order, 0)),
    **{
        name: row for mode, kinds in _INTEGERS.items() for name, row in _integer_helpers(mode, *kinds).items()
    },
    **{f"__extend{x}{y}2": _converting(_FLOATS[y], _FLOATS[x]) for x, y in _WIDTHS},
    **{f"__trunc{y}{x}2": _converting(_FLOATS[x], _FLOATS[y]) for x, y in _WIDTHS},
    "__addtf3": pure("g:gg", exact.add),
    "__subtf3": pure("g:gg", lambda x, y: exact.add(x, -y)),
    "__multf3": pure("g:gg", partial(exact.scale, operator.mul)),
    "__divtf3": pure("g:gg", partial(exact.scale, operator.truediv)),
    "__negtf2": pure("g:g", operator.neg),
    **{f"__{name}tf2": pure("l:gg", partial(_order, 1)) for name in ("eq", "ne", "lt", "le", "cmp")},
    **{f"__{name}tf2": pure("l:gg", partial(_order, -1)) for name in ("gt", "ge")},
    "__unordtf2": pure("l:gg", _is_unordered),
    "__powisf2": pure("f:fi", _power),
    "__powidf2": pure("d:di", _power),
    "__mulsc3": pure("F:ffff", _complex_product),
    "__muldc3": pure("D:dddd", _complex_product),
    "__divsc3": pure("F:ffff", _complex_quotient),
    "__divdc3": pure("D:dddd", _complex_quotient),
    **{
        f"__aarch64_{name}{size}_{order}": Service(f"{kind}:{kind}p", partial(_atomic, kind, operation))
        for name, operation in _ATOMICS.items()
        for size, kind in _ATOMIC_KINDS.items()
        for order in _ORDERS
    },
    **{
        f"__aarch64_cas{size}_{order}": Service(f"{kind}:{kind}{kind}p", partial(_compare_and_swap, kind))
        for size, kind in _ATOMIC_KINDS.items()
        for order in _ORDERS
    },
    # These probe a large frame on Windows and on Apple's systems. The guest's whole stack is always mapped.
    **dict.fromkeys(("__chkstk", "__chkstk_darwin"), pure("v:", lambda: None)),
}
