"""Where arguments and results go: "Parameter passing" in Arm's AAPCS64, and Apple's changes to it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from armsim.calling.platforms import Platform
from armsim.calling.prototype import Prototype
from armsim.calling.types import Array, CType, Scalable, Scalar, Struct, Vector, round_up

ARGUMENT_REGISTERS = 8
ARGUMENT_PREDICATES = 4
RESULT_ADDRESS_REGISTER = 8


class Piece(NamedTuple):
    """The part of a value that goes in one register or stack slot: its bytes from `start` up to `stop`.

    The banks are "x" for general registers, "v" for vector registers and "p" for SVE predicates, and `number`
    is the register's. In the bank "sp", `number` is an offset in bytes from the stack pointer on entry.
    """

    bank: Literal["x", "v", "p", "sp"]
    number: int
    start: int
    stop: int

    @property
    def label(self) -> str:
        return f"sp+{self.number}" if self.bank == "sp" else f"{self.bank}{self.number}"


@dataclass(frozen=True)
class ArgumentLocation:
    """Where one argument or result goes."""

    pieces: tuple[Piece, ...]
    indirect: bool = False  # The pieces hold the address of a copy, and not the value.
    widened: bool = False  # The caller extends the value to 32 bits.


@dataclass(frozen=True)
class ArgumentPlacement:
    """Where all the arguments and the result of a prototype go, for either architecture.

    It depends only on the types and the platform, and not on any values. `arguments` follows the order of the
    parameters, `result` is None for void, and `stack_size` is the number of bytes of stack arguments.
    """

    arguments: tuple[ArgumentLocation, ...]
    result: ArgumentLocation | None
    stack_size: int
    scalable: bool  # An SVE value is passed or returned in a register.


class _Homogeneous(NamedTuple):
    """A value that takes one register for each of its floats, or short vectors, of `size` bytes."""

    is_vector: bool
    size: int
    registers: int


@lru_cache(maxsize=256)
def place(prototype: Prototype) -> ArgumentPlacement:
    """Where each argument and the result go, on the prototype's platform."""
    allocator = _Allocator(prototype.platform)
    arguments = tuple(allocator.allocate(parameter.type) for parameter in prototype.parameters)
    result = None
    if prototype.result is not None:
        # A result goes where it would if it were the first argument, unless that is by address.
        result = _Allocator(prototype.platform).allocate(prototype.result)
        if result.indirect:
            result = ArgumentLocation((Piece("x", RESULT_ADDRESS_REGISTER, 0, 8),), indirect=True)
    scalable = allocator.scalable or isinstance(prototype.result, Scalable)
    return ArgumentPlacement(arguments, result, round_up(allocator.next_stack, 8), scalable)


def follows_sve_pcs(prototype: Prototype) -> bool:
    """Whether all of z8-z23 and p4-p15 must survive the call."""
    return "aarch64_sve_pcs" in prototype.text or place(prototype).scalable


class _Allocator:
    """Assigns arguments to registers and stack slots, one at a time in order.

    Its counters are the standard's: the next general register (NGRN), the next SIMD register (NSRN), the next
    predicate register (NPRN), and the next stacked argument address (NSAA) as an offset from sp. `_in_x` and
    `_in_v` return no pieces when the registers run out, and the argument then goes on the stack.
    """

    def __init__(self, platform: Platform) -> None:
        self.platform = platform
        self.next_x = self.next_v = self.next_p = self.next_stack = 0
        self.scalable = False

    def allocate(self, ctype: CType) -> ArgumentLocation:
        if isinstance(ctype, Scalable):
            return self._scalable(ctype)
        size, align = ctype.size, ctype.align
        members = homogeneous(ctype)
        if is_non_trivial(ctype):
            return self._by_address()
        if members:
            if self.platform.packs_stack:
                align = members.size
            elif isinstance(ctype, Struct):
                align = min(ctype.natural_align, 16)
            return ArgumentLocation(self._in_v(members) or self._on_stack(size, align))
        if size > 16:
            return self._by_address()
        if isinstance(ctype, Struct):
            # Apple packs other stack arguments, but passes a struct as whole 8-byte words like everyone else.
            align = max(8, align if self.platform.packs_stack else ctype.natural_align)
        elif size < 4 and self.platform.caller_widens and self.next_x < ARGUMENT_REGISTERS:
            return ArgumentLocation(self._in_x(4, 4), widened=True)
        return ArgumentLocation(
            self._in_x(size, align) or self._on_stack(size, align, isinstance(ctype, Struct))
        )

    def _scalable(self, ctype: Scalable) -> ArgumentLocation:
        registers = ctype.shape[0] if ctype.shape[1:] else 1
        if ctype.is_predicate and self.next_p < ARGUMENT_PREDICATES:
            pieces: tuple[Piece, ...] = (Piece("p", self.next_p, 0, ctype.size),)
            self.next_p += 1
        elif not ctype.is_predicate and self.next_v + registers <= ARGUMENT_REGISTERS:
            pieces = self._in_v(_Homogeneous(True, ctype.size // registers, registers))
        else:
            return self._by_address()
        self.scalable = True
        return ArgumentLocation(pieces)

    def _by_address(self) -> ArgumentLocation:
        return ArgumentLocation(self._in_x(8, 8) or self._on_stack(8, 8), indirect=True)

    def _in_v(self, members: _Homogeneous) -> tuple[Piece, ...]:
        first, size = self.next_v, members.size
        self.next_v += members.registers
        if self.next_v > ARGUMENT_REGISTERS:
            return ()
        return tuple(Piece("v", first + i, i * size, (i + 1) * size) for i in range(members.registers))

    def _in_x(self, size: int, align: int) -> tuple[Piece, ...]:
        first = round_up(self.next_x, 2 if align == 16 and self.platform.even_pairs else 1)
        starts = range(0, size, 8)
        self.next_x = first + len(starts)
        if self.next_x > ARGUMENT_REGISTERS:
            return ()
        return tuple(Piece("x", first + start // 8, start, min(start + 8, size)) for start in starts)

    def _on_stack(self, size: int, align: int, whole_words: bool = False) -> tuple[Piece, ...]:
        slot = 1 if self.platform.packs_stack and not whole_words else 8
        offset = round_up(self.next_stack, max(align, slot))
        self.next_stack = offset + round_up(size, slot)
        return (Piece("sp", offset, 0, size),)


def is_non_trivial(ctype: CType) -> bool:
    """Whether the Itanium C++ ABI passes and returns the type by address, whatever its size."""
    if isinstance(ctype, Array):
        return is_non_trivial(ctype.element)
    return isinstance(ctype, Struct) and ctype.non_trivial


def homogeneous(ctype: CType) -> _Homogeneous | None:
    """How a type fills vector registers, or None if it does not go in them.

    The types that do are floats, short vectors, and what the standard calls homogeneous aggregates: structs
    and arrays of up to four floats or short vectors of one size, with no padding.
    """
    found = None
    if isinstance(ctype, Scalar) and not ctype.is_integer:
        found = _Homogeneous(False, ctype.align, ctype.size // ctype.align)
    elif isinstance(ctype, Vector) and (width := ctype.element.size * ctype.shape[-1]) <= 16:
        found = _Homogeneous(True, width, ctype.size // width)
    elif isinstance(ctype, Array) and (element := homogeneous(ctype.element)):
        found = element._replace(registers=element.registers * ctype.length)
    elif isinstance(ctype, Struct):
        parts = [part for field in ctype.fields if (part := homogeneous(field.type))]
        if len(parts) == len(ctype.fields) and len({part[:2] for part in parts}) == 1:
            counts = [part.registers for part in parts]
            found = parts[0]._replace(registers=max(counts) if ctype.is_union else sum(counts))
    return (
        found if found and 1 <= found.registers <= 4 and found.registers * found.size == ctype.size else None
    )
