"""Builds the list of calls that the driver makes. Each architecture's driver.S gives the format.

The driver is guest code, so a micro-kernel can be called for every tile of a matrix within a single run.
"""

import struct
from collections.abc import Mapping
from typing import NamedTuple

from armsim.errors import ArmsimError
from armsim.isa.architecture import Architecture
from armsim.isa.instruction import V0

DRIVER = "armsim_drive"
END = bytes(8)  # A target of 0 ends the list.
Arguments = tuple[Mapping[int, bytes], bytes]  # registers by id, and the stack


class _Format(NamedTuple):
    """How one architecture packs a word, and a record's header: the target, two sizes and the number of
    calls.
    """

    word: struct.Struct
    header: struct.Struct
    registers: int  # how many integer registers hold arguments


_FORMATS = {
    Architecture.A64: _Format(struct.Struct("<Q"), struct.Struct("<QHHI"), 8),
    Architecture.A32: _Format(struct.Struct("<I"), struct.Struct("<IHHI"), 4),
}


def call_record(
    target: int,
    first: Arguments,
    count: int = 1,
    second: Arguments | None = None,
    architecture: Architecture = Architecture.A64,
) -> bytes:
    """The record for `count` calls of `target`, the first of which has the arguments `first`.

    With a `count` over 1, `second` gives the arguments of the second call. The driver adds the difference
    between the two to the integer and stack arguments after each call, which steps pointers from tile to
    tile.
    """
    (registers, stack), form = first, _FORMATS[architecture]
    if 8 in registers:  # x8 points at the place for a struct result, and a record has no field for it.
        raise ArmsimError("a kernel that is called once a tile cannot return a large struct: return void")
    vectors = max((register - V0 + 1 for register in registers if register >= V0), default=0)
    steps = zip(_words(first, form), _words(second, form), strict=True) if second else ()
    return b"".join(
        (
            form.header.pack(target, len(stack), vectors, count),
            _integers(registers, form),
            *(registers[V0 + number] for number in range(vectors)),
            stack,
            *(form.word.pack((after - before) % 256**form.word.size) for before, after in steps),
        )
    )


def _integers(registers: Mapping[int, bytes], form: _Format) -> bytes:
    return b"".join(registers.get(number, bytes(form.word.size)) for number in range(form.registers))


def _words(arguments: Arguments, form: _Format) -> list[int]:
    """The arguments that can change from call to call: the integer registers, and then the stack."""
    registers, stack = arguments
    return [word for (word,) in form.word.iter_unpack(_integers(registers, form) + stack)]
