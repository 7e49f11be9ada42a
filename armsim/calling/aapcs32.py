"""Where arguments and results go: "Parameter Passing" in Arm's AAPCS32, and its VFP variant.

The bank "x" is r0-r3. The bank "v" counts s registers for arguments, since a float may fill either half of a
d register, and d registers for the result.
"""

from functools import lru_cache
from typing import Literal

from armsim.calling.aapcs64 import ArgumentLocation, ArgumentPlacement, Piece, homogeneous, is_non_trivial
from armsim.calling.prototype import Prototype
from armsim.calling.types import CType, Pointer, Scalable, Scalar, Struct, Vector, round_up
from armsim.errors import ArmsimError

CORE_REGISTERS = 4
SINGLE_REGISTERS = 16


@lru_cache(maxsize=256)
def place(prototype: Prototype) -> ArgumentPlacement:
    """Where each argument and the result go. Raises ArmsimError for a type that 32-bit Arm lacks."""
    for ctype in (prototype.result, *(parameter.type for parameter in prototype.parameters)):
        if isinstance(ctype, Scalable) or (isinstance(ctype, Scalar) and ctype.align == 16):
            raise ArmsimError(
                f"32-bit Arm has no type {ctype.name}: change the prototype of {prototype.name}"
            )
    hard_float = prototype.pcs == "aapcs-vfp" if prototype.pcs else prototype.platform.hard_float
    result = None if prototype.result is None else _result(prototype.result, hard_float)
    allocator = _Allocator(hard_float, first=int(result is not None and result.indirect))
    arguments = tuple(allocator.allocate(parameter.type) for parameter in prototype.parameters)
    return ArgumentPlacement(arguments, result, allocator.next_stack, scalable=False)


def label(piece: Piece) -> str:
    """A piece's place as a user would write it: "r0", "s3" or "sp+8"."""
    return {"x": "r", "v": "s", "sp": "sp+"}[piece.bank] + str(piece.number)


def double_registers(singles: dict[int, bytes]) -> dict[int, bytes]:
    """Joins the contents of s registers into d registers, by number.

    A d register whose upper half is not used gets only four bytes, which leaves that half unspecified.
    """
    doubles: dict[int, bytes] = {}
    for number, data in sorted(singles.items()):
        doubles[number // 2] = doubles.get(number // 2, b"").ljust(number % 2 * 4, b"\0") + data
    return doubles


def _result(ctype: CType, hard_float: bool) -> ArgumentLocation:
    if is_non_trivial(ctype):
        return ArgumentLocation(_pieces("x", 0, 4), indirect=True)
    if hard_float and _vfp_width(ctype):
        return ArgumentLocation(_pieces("v", 0, ctype.size, 8))
    is_composite = (
        isinstance(ctype, Struct)
        or (isinstance(ctype, Scalar) and ctype.kind == "complex")
        or (isinstance(ctype, Vector) and len(ctype.shape) > 1)
    )
    if ctype.size > (4 if is_composite else 16):
        return ArgumentLocation(_pieces("x", 0, 4), indirect=True)
    return ArgumentLocation(_pieces("x", 0, ctype.size))


class _Allocator:
    """Assigns arguments to registers and stack slots, one at a time in order.

    `next_core` is the standard's next core register number (NCRN), `next_stack` is its next stacked argument
    address (NSAA) as an offset from sp, and `free` holds the s registers that are still unused.
    """

    def __init__(self, hard_float: bool, first: int) -> None:
        self.hard_float = hard_float
        self.next_core, self.next_stack = first, 0
        self.free = set(range(SINGLE_REGISTERS))

    def allocate(self, ctype: CType) -> ArgumentLocation:
        if is_non_trivial(ctype):
            return ArgumentLocation(self.allocate(Pointer(None, size=4)).pieces, indirect=True)
        align = 8 if (ctype.natural_align if isinstance(ctype, Struct) else ctype.align) >= 8 else 4
        if self.hard_float and (width := _vfp_width(ctype)):
            return ArgumentLocation(self._in_vfp(ctype.size, width) or self._on_stack(0, ctype.size, align))
        widened = isinstance(ctype, Scalar) and ctype.is_integer and ctype.size < 4
        size = 4 if widened else ctype.size
        first = round_up(self.next_core, align // 4)
        room = 4 * (CORE_REGISTERS - first)
        if size <= room:
            self.next_core = first + round_up(size, 4) // 4
            return ArgumentLocation(_pieces("x", first, size), widened=widened)
        self.next_core = CORE_REGISTERS
        # An argument may be split between registers and the stack only if nothing is on the stack yet.
        split = 0 if self.next_stack else room
        return ArgumentLocation(
            _pieces("x", first, split) + self._on_stack(split, size, align), widened=widened
        )

    def _in_vfp(self, size: int, width: int) -> tuple[Piece, ...]:
        """Takes the lowest free run of s registers, so a float can fill the gap before a double.

        If none is long enough, it returns nothing, and no later argument may use these registers either.
        """
        count = round_up(size, 4) // 4
        for first in range(0, SINGLE_REGISTERS, width):
            if self.free.issuperset(run := range(first, first + count)):
                self.free.difference_update(run)
                return _pieces("v", first, size)
        self.free.clear()
        return ()

    def _on_stack(self, start: int, stop: int, align: int) -> tuple[Piece, ...]:
        offset = round_up(self.next_stack, align)
        self.next_stack = offset + round_up(stop - start, 4)
        return (Piece("sp", offset, start, stop),)


def _pieces(bank: Literal["x", "v"], first: int, size: int, step: int = 4) -> tuple[Piece, ...]:
    return tuple(Piece(bank, first + at // step, at, min(at + step, size)) for at in range(0, size, step))


def _vfp_width(ctype: CType) -> int:
    """How many s registers each member of a type takes, or 0 if the type goes in core registers."""
    members = homogeneous(ctype)
    if members is None:
        return 0
    if members.size == 2 and isinstance(ctype, Struct):
        raise ArmsimError(
            "under hard float, GCC passes a struct of up to four 16-bit floats in s registers, and clang in "
            "r registers. Pass a pointer to it; or, for clang's code, declare its members as uint16_t."
        )
    return max(members.size // 4, 1)
