"""string.h, ctype.h and the conversion of text to numbers, in the C locale.

Each function reads only the bytes that the C standard lets it, so a search may stop before an array ends.
"""

import errno
import re
import string
from collections.abc import Callable
from fractions import Fraction
from functools import partial

import numpy as np

from armsim.emulator.libc.argument_reader import saturated, size_of
from armsim.emulator.libc.guest import UNLIMITED, Guest, Service, Trap, pure

OVERFLOWS = "trips a _FORTIFY_SOURCE check: it copied more than fits"
_GRAPHIC = string.ascii_letters + string.digits + string.punctuation
# In the order of their bits in glibc's table.
_CLASSES = {
    "upper": string.ascii_uppercase,
    "lower": string.ascii_lowercase,
    "alpha": string.ascii_letters,
    "digit": string.digits,
    "xdigit": string.hexdigits,
    "space": string.whitespace,
    "print": _GRAPHIC + " ",
    "graph": _GRAPHIC,
    "blank": " \t",
    "cntrl": "".join(map(chr, (*range(32), 127))),
    "punct": string.punctuation,
    "alnum": string.ascii_letters + string.digits,
}
_REAL = re.compile(
    rb"\s*([-+]?)(?:(0x(?:[\da-f]+\.?|\.[\da-f])[\da-f]*(?:p[-+]?\d+)?)|(inf(?:inity)?|nan)"
    rb"|((?:\d+\.?|\.\d)\d*(?:e[-+]?\d+)?))",
    re.I,
)


def _is_in(members: str, character: int) -> bool:
    return 0 <= character < 128 and chr(character) in members


def _lower(character: int) -> int:
    return character + 32 * _is_in(string.ascii_uppercase, character)


def _upper(character: int) -> int:
    return character - 32 * _is_in(string.ascii_lowercase, character)


def _class_bits(character: int) -> int:
    """A character's entry in glibc's table of classes, whose two bytes are swapped on a little-endian
    machine.
    """
    return sum(_is_in(each, character) << (bit ^ 8) for bit, each in enumerate(_CLASSES.values()))


def _ctype_table(variable: str, dtype: str, entry: Callable[[int], int], guest: Guest) -> int:
    """The address of a pointer to a table that glibc's macros index with -128 to 255."""
    place = guest.variables[variable]
    if not guest.load(place, "p"):
        table = np.array([entry(character) for character in range(-128, 256)], dtype)
        guest.store(place, "p", _copy_of(guest, table.tobytes()) + 128 * table.itemsize)
    return place


def _compare(guest: Guest, x: int, y: int, limit: int = UNLIMITED, fold: Callable[[int], int] = int) -> int:
    """Compare two strings as strncmp does, after applying `fold` to each byte."""
    for index in range(limit):
        first, second = fold(guest.read(x + index, 1)[0]), fold(guest.read(y + index, 1)[0])
        if first != second or not first:
            return first - second
    return 0


def put(guest: Guest, to: int, data: bytes, room: int = UNLIMITED) -> int:
    """Stores `data`, and returns `to`. `room` is the size that a fortified form was told of."""
    if len(data) > room:
        raise Trap(OVERFLOWS)
    guest.write(to, data)
    return to


def _stpcpy(guest: Guest, to: int, source: int, room: int = UNLIMITED) -> int:
    text = guest.string(source)
    return put(guest, to, text + b"\0", room) + len(text)


def _stpncpy(guest: Guest, to: int, source: int, size: int, room: int = UNLIMITED) -> int:
    text = guest.string(source, size)
    # No region is this large, so a wild size faults in the guest before it can exhaust the host.
    return put(guest, to, text.ljust(min(size, 1 << 30), b"\0"), room) + len(text)


def _strncat(guest: Guest, to: int, source: int, limit: int, room: int = UNLIMITED) -> int:
    length = len(guest.string(to))
    return put(guest, to + length, guest.string(source, limit) + b"\0", room - length) - length


def _strlcpy(guest: Guest, to: int, source: int, size: int) -> int:
    text = guest.string(source)
    guest.write(to, text[: size - 1] + b"\0" if size else b"")
    return len(text)


def _copy_of(guest: Guest, data: bytes) -> int:
    """Put `data` in a new heap block, and return its address, or null if there is no room."""
    address = guest.heap.allocate(len(data))
    return address and put(guest, address, data)


def _find(guest: Guest, start: int, wanted: bytes, limit: int = UNLIMITED, ends: bytes = b"\0") -> int:
    """The address of the first byte that is in `wanted`, or null if one of `ends` or the `limit`
    comes first.
    """
    seen = guest.scan(start, wanted + ends, limit)
    return _at(start, len(seen) - 1) if seen and seen[-1] in wanted else 0


def _at(start: int, index: int) -> int:
    """Turn the result of Python's `find` into a pointer, which is null if nothing was found."""
    return 0 if index < 0 else start + index


def _byte(character: int) -> bytes:
    return bytes([character % 256])


def _span_without(guest: Guest, start: int, stops: int) -> int:
    return len(guest.scan(start, guest.string(stops) + b"\0")) - 1


def _span(guest: Guest, start: int, members: int) -> int:
    return len(guest.scan(start, bytes({*range(256)} - {*guest.string(members)}))) - 1


def _strtok(guest: Guest, start: int, separators: int, place: int = 0) -> int:
    """Implement strtok_r, which keeps its position at `place`, and strtok, which keeps it in a variable."""
    place = place or guest.variables["armsim_strtok"]
    start = start or guest.load(place, "p")
    start += _span(guest, start, separators)
    end = start + _span_without(guest, start, separators)
    goes_on = guest.load(end, "b") != 0
    guest.write(end, b"\0" * goes_on)
    guest.store(place, "p", end + goes_on)
    return start if end > start else 0


def _integer(kind: str, guest: Guest, start: int, end: int = 0, base: int = 10) -> int:
    """Implement strtol and its kin for the result type `kind`. `end` is their endptr, and may be null."""
    text = guest.string(start).decode("latin-1").lower()
    rest = text.lstrip(string.whitespace)
    sign, rest = -1 if rest.startswith("-") else 1, rest[rest.startswith(("-", "+")) :]
    if base in (0, 16) and re.match(r"0x[\da-f]", rest):
        base, rest = 16, rest[2:]
    base = base or (8 if rest.startswith("0") else 10)
    digits = (string.digits + string.ascii_lowercase)[:base] if 2 <= base <= 36 else ""
    length = len(rest) - len(rest.lstrip(digits))
    if end:
        guest.store(end, "p", start + (len(text) - len(rest) + length if length else 0))
    size = int(rest[:length], base) if length else 0
    # An unsigned result is negated after its range has been checked.
    wanted = size if kind in "pQ" else sign * size
    if (held := saturated(Fraction(wanted), kind, guest.word)) != wanted:
        guest.set_errno(errno.ERANGE)
        return held
    return sign * size % (1 << 8 * size_of(kind, guest.word))


def _real(guest: Guest, start: int, end: int = 0) -> Fraction | float:
    """Implement strtod and strtof. `end` is their endptr, and may be null."""
    match = _REAL.match(guest.string(start))
    if end:
        guest.store(end, "p", start + (match.end() if match else 0))
    if not match:
        return 0.0
    sign, hexadecimal, special, decimal = (each.decode() for each in match.groups(b""))
    value: Fraction | float = float.fromhex(hexadecimal) if hexadecimal else float(special or decimal)
    if decimal and 0 < value < np.inf:
        value = Fraction(decimal)  # so that a float is rounded once
    return -value if sign == "-" else value


# Each of these also has a fortified form, __NAME_chk, whose extra argument is the size of the destination.
_COPIES = {
    "strcpy": Service("p:pp", lambda guest, to, *rest: _stpcpy(guest, to, *rest) and to),
    "stpcpy": Service("p:pp", _stpcpy),
    "strncpy": Service("p:ppp", lambda guest, to, *rest: _stpncpy(guest, to, *rest) and to),
    "stpncpy": Service("p:ppp", _stpncpy),
    "strcat": Service("p:pp", lambda guest, to, source, *room: _strncat(guest, to, source, UNLIMITED, *room)),
    "strncat": Service("p:ppp", _strncat),
    "mempcpy": Service(
        "p:ppp", lambda guest, to, source, size, *room: put(guest, to, guest.read(source, size), *room) + size
    ),
    "explicit_bzero": Service("v:pp", lambda guest, to, size, *room: put(guest, to, bytes(size), *room)),
}
# The suffix of each strto function, and the letter of its result type.
_INTEGERS = {"l": "l", "ul": "p", "ll": "q", "ull": "Q", "imax": "q", "umax": "Q"}

SERVICES = {
    **_COPIES,
    **{f"__{name}_chk": row._replace(signature=row.signature + "p") for name, row in _COPIES.items()},
    **dict.fromkeys(("strcmp", "strcoll"), Service("i:pp", _compare)),
    "strncmp": Service("i:ppp", _compare),
    "strcasecmp": Service("i:pp", partial(_compare, fold=_lower)),
    "strncasecmp": Service("i:ppp", partial(_compare, fold=_lower)),
    "strnlen": Service("p:pp", lambda guest, start, limit: len(guest.string(start, limit))),
    "strlcpy": Service("p:ppp", _strlcpy),
    "strdup": Service("p:p", lambda guest, start: _copy_of(guest, guest.string(start) + b"\0")),
    "strndup": Service("p:pp", lambda guest, start, most: _copy_of(guest, guest.string(start, most) + b"\0")),
    "strchr": Service("p:pi", lambda guest, start, wanted: _find(guest, start, _byte(wanted))),
    "strchrnul": Service("p:pi", lambda guest, start, wanted: _find(guest, start, _byte(wanted) + b"\0")),
    "strpbrk": Service("p:pp", lambda guest, start, wanted: _find(guest, start, guest.string(wanted))),
    "memchr": Service("p:pip", lambda guest, start, c, size: _find(guest, start, _byte(c), size, b"")),
    "strrchr": Service("p:pi", lambda guest, start, c: _at(start, guest.scan(start, b"\0").rfind(c % 256))),
    "memrchr": Service("p:pip", lambda guest, start, c, n: _at(start, guest.read(start, n).rfind(c % 256))),
    "strstr": Service("p:pp", lambda guest, x, y: _at(x, guest.string(x).find(guest.string(y)))),
    "memmem": Service("p:pppp", lambda guest, x, m, y, n: _at(x, guest.read(x, m).find(guest.read(y, n)))),
    "strspn": Service("p:pp", _span),
    "strcspn": Service("p:pp", _span_without),
    "strtok": Service("p:pp", _strtok),
    "strtok_r": Service("p:ppp", _strtok),
    **{
        f"{prefix}strto{name}": Service(f"{kind}:ppi", partial(_integer, kind))
        for name, kind in _INTEGERS.items()
        for prefix in ("", "__isoc23_")
    },
    **{
        f"ato{name}": Service(f"{kind}:p", partial(_integer, kind))
        for name, kind in (("i", "l"), ("l", "l"), ("ll", "q"))
    },
    "strtod": Service("d:pp", _real),
    "strtof": Service("f:pp", _real),
    "atof": Service("d:p", _real),
    **{f"is{name}": pure("i:i", partial(_is_in, members)) for name, members in _CLASSES.items()},
    "tolower": pure("i:i", _lower),
    "toupper": pure("i:i", _upper),
    "__ctype_b_loc": Service("p:", partial(_ctype_table, "armsim_classes", "<u2", _class_bits)),
    "__ctype_tolower_loc": Service("p:", partial(_ctype_table, "armsim_lower", "<i4", _lower)),
    "__ctype_toupper_loc": Service("p:", partial(_ctype_table, "armsim_upper", "<i4", _upper)),
}
