"""How a relocation is described and applied to 32-bit Arm code, and the jumps that a linker writes.

A 32-bit Thumb instruction is read as one little-endian word, so its first halfword is the lower.
"""

import struct
from typing import Literal, NamedTuple

from armsim.loader.a64_patching import Base, RelocationTarget

_SIGN, _J_BITS = 1 << 10, 1 << 29 | 1 << 27


class SplitField(NamedTuple):
    """Where the bits of a signed number lie in an instruction or data word of `size` bytes."""

    size: int
    low: int  # The number's bits below this one are not stored.
    # The first bit and the length of each run of bits in the word, starting with the least significant.
    runs: tuple[tuple[int, int], ...]
    # Thumb branches store their bits J1 and J2 inverted when the offset is positive.
    folds_sign: bool = False

    @property
    def span(self) -> int:
        return 1 << self.low + sum(length for _, length in self.runs)

    def extract(self, word: int) -> int:
        word, value, at = self._folded(word), 0, self.low
        for first, length in self.runs:
            value |= (word >> first) % (1 << length) << at
            at += length
        return value - (value << 1 & 1 << at)

    def insert(self, word: int, value: int) -> int:
        value >>= self.low
        for first, length in self.runs:
            word = word & ~((1 << length) - 1 << first) | value % (1 << length) << first
            value >>= length
        return self._folded(word)

    def _folded(self, word: int) -> int:
        return word ^ _J_BITS if self.folds_sign and not word & _SIGN else word


ARM_MOVE = SplitField(4, 0, ((0, 12), (16, 4)))
THUMB_MOVE = SplitField(4, 0, ((16, 8), (28, 3), (10, 1), (0, 4)))
ARM_BRANCH = SplitField(4, 2, ((0, 24),))
THUMB_BRANCH = SplitField(4, 1, ((16, 11), (0, 10), (27, 1), (29, 1), (10, 1)), folds_sign=True)


class A32Relocation(NamedTuple):
    """One kind of relocation: take the address of `target`, subtract `base`, and store it in `field`.

    If it is `checked`, a value that does not fit is an error. `branches_from` gives the instruction set of a
    branch, whose target may need a change of state or a veneer; it is None for any other relocation.
    """

    name: str
    field: SplitField
    base: Base
    target: RelocationTarget = RelocationTarget.SYMBOL
    shift: int = 0  # The value is shifted right by this much first, since MOVT takes the upper half.
    checked: bool = False
    branches_from: Literal["arm", "thumb"] | None = None

    def encode(self, word: int, value: int) -> int:
        """`word` with `value` in its field. Raises ValueError, with the reason, if that cannot hold it."""
        span = self.field.span
        if self.checked and not -span // 2 <= value < (span if self.base is Base.ZERO else span // 2):
            raise ValueError("is out of range")
        if value % (1 << self.field.low):
            raise ValueError(f"is not aligned to {1 << self.field.low} bytes")
        return self.field.insert(word, value >> self.shift)


def branch_relocation(name: str, field: SplitField) -> A32Relocation:
    state: Literal["arm", "thumb"] = "arm" if field is ARM_BRANCH else "thumb"
    return A32Relocation(name, field, Base.PLACE, checked=True, branches_from=state)


THUMB_JUMP = branch_relocation("THM_JUMP24", THUMB_BRANCH)


def load_constant(register: int, value: int, thumb: bool) -> bytes:
    """The MOVW and MOVT instructions that put a 32-bit value in a register."""
    if thumb:
        field, words = THUMB_MOVE, (0xF240 | register << 24, 0xF2C0 | register << 24)
    else:
        field, words = ARM_MOVE, (0xE3000000 | register << 12, 0xE3400000 | register << 12)
    return struct.pack("<II", field.insert(words[0], value), field.insert(words[1], value >> 16))


def far_jump(target: int, thumb: bool) -> bytes:
    """Arm or Thumb code that jumps to any address, in either state. It overwrites ip (r12)."""
    return load_constant(12, target, thumb) + (b"\x60\x47" if thumb else b"\x1c\xff\x2f\xe1")


def thumb_branch(word: int, place: int, target: int) -> bytes:
    """Encodes the b.w or bl `word` at the address `place`. Raises ValueError if `target` is out of range."""
    return THUMB_JUMP.encode(word, (target & ~1) - place - 4).to_bytes(4, "little")
