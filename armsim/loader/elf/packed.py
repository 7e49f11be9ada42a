"""Compact encodings of dynamic relocations: the gABI's RELR, and Android's APS2."""

from collections.abc import Iterator

import numpy as np

from armsim.loader.elf.classes import RELOCATION
from armsim.loader.elf.reader import ElfFile, Section, Table

_SAME_INFO, _SAME_STEP, _SAME_ADDEND, _HAS_ADDEND = 1, 2, 4, 8
_WORD = (1 << 64) - 1


def relr_offsets(file: ElfFile, section: Section) -> Table:
    """The addresses that a RELR section relocates.

    An even word is an address. An odd word is a bitmap of which of the next 31 or 63 words are relocated too.
    """
    offsets, following, size = [], 0, file.architecture.pointer_bytes
    bits = 8 * size - 1
    for word in file.table(section, np.dtype(f"<u{size}")).tolist():
        if word & 1:
            offsets += [following + size * bit & _WORD for bit in range(bits) if word >> bit + 1 & 1]
            following += size * bits
        else:
            offsets.append(word)
            following = word + size
    return np.array(offsets, np.uint64)


def android_relocations(file: ElfFile, section: Section) -> Table:
    """Decodes APS2, which stores groups of relocations that share fields, as differences from the last."""
    numbers = _signed_leb128(file.contents(section)[4:])
    rows: list[tuple[int, int, int]] = []
    try:
        count, offset, addend = next(numbers), next(numbers), 0
        while len(rows) < count:
            size, flags = next(numbers), next(numbers)
            if len(rows) + size > len(file.data) // file.architecture.pointer_bytes:
                raise file.damaged("it has more relocations than words")
            step = next(numbers) if flags & _SAME_STEP else 0
            info = next(numbers) if flags & _SAME_INFO else 0
            if not flags & _HAS_ADDEND:
                addend = 0
            elif flags & _SAME_ADDEND:
                addend += next(numbers)
            for _ in range(size):
                offset += step if flags & _SAME_STEP else next(numbers)
                info = info if flags & _SAME_INFO else next(numbers)
                if flags & _HAS_ADDEND and not flags & _SAME_ADDEND:
                    addend += next(numbers)
                rows.append((offset & _WORD, info & _WORD, addend & _WORD))
    except StopIteration:
        raise file.damaged("its packed relocations are cut short") from None
    if file.architecture.pointer_bytes == 4:
        rows = [(at % (1 << 32), info & 0xFF | (info >> 8 & 0xFFFFFF) << 32, 0) for at, info, _ in rows]
    return np.array(rows, "<u8").reshape(-1).view(RELOCATION)


def _signed_leb128(data: memoryview) -> Iterator[int]:
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7F) << shift
        shift = min(shift + 7, 70)
        if byte < 0x80:
            yield value - ((byte & 0x40) << shift - 6)
            value = shift = 0
