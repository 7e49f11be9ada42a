"""CREL, LLVM's compact encoding of relocations. Each field is stored as its difference from the last."""

from collections.abc import Iterator

_NEW_SYMBOL, _NEW_TYPE, _NEW_ADDEND = 1, 2, 4


def has_addends(data: memoryview) -> bool:
    return bool(len(data) and data[0] & _NEW_ADDEND)


def decode(data: memoryview, address_bits: int) -> list[tuple[int, int, int, int]]:
    """The offset, type, symbol index and addend of each relocation.

    Raises ValueError if data is cut short.
    """
    stream = iter(data)
    header = _leb128(stream)
    flag_bits, half = 3 if header & _NEW_ADDEND else 2, 1 << address_bits - 1
    rows = []
    offset = kind = symbol = addend = 0
    for _ in range(header >> 3):
        step, flags = divmod(_leb128(stream), 1 << flag_bits)
        offset = (offset + (step << (header & 3))) % (2 * half)
        if flags & _NEW_SYMBOL:
            symbol = (symbol + _leb128(stream, signed=True)) % (1 << 32)
        if flags & _NEW_TYPE:
            kind = (kind + _leb128(stream, signed=True)) % (1 << 32)
        if flags & _NEW_ADDEND:
            addend = (addend + _leb128(stream, signed=True) + half) % (2 * half) - half
        rows.append((offset, kind, symbol, addend))
    return rows


def _leb128(stream: Iterator[int], *, signed: bool = False) -> int:
    value = 0
    for shift, byte in zip(range(0, 77, 7), stream, strict=False):
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value - ((byte & 0x40) << shift + 1) * signed
    raise ValueError("a number does not end")
