"""Reads an assisted instruction's operands from its assembly text, for its handler and for the models."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from armsim.emulator.assists.rows import Assist
from armsim.isa.a32 import operands as a32
from armsim.isa.a64 import operands as a64
from armsim.isa.classes import CLASSES
from armsim.isa.instruction import FLAGS, Instruction, Read, Role
from armsim.native import ffi, lib

_INDEX = re.compile(r"\w\[(\d+)\]$")
_INTEGER = re.compile(r"#-?(0x[0-9a-f]+|\d+)")
_ELEMENT_BITS = re.compile(r"\.[a-z]*(\d+)")  # of an AArch32 mnemonic, such as vadd.i16
_A32_VECTOR_BYTES = {a32.Kind.SINGLE: 4, a32.Kind.DOUBLE: 8, a32.Kind.LANE: 8, a32.Kind.QUAD: 16}
_READ_ROLES = {"r": Role.OPERAND, "m": Role.OPERAND, "a": Role.ACCUMULATOR}


class _Placement(NamedTuple):
    """The fields of an AssistOperand (assist.h) that depend on the instruction set."""

    kind: int
    size: int  # in bytes, as are the next two
    element: int
    offset: int = 0


def bind(row: Assist, encoding: int, instruction: Instruction) -> dict[str, Any]:
    """The AssistOperation that executes `instruction`."""
    operands = _operands(instruction)
    return {
        "handler": ffi.addressof(lib, f"assist_{row.handler}"),
        "options": row.options,
        "encoding": encoding,
        "operand_count": len(operands),
        "writes_result": any(r in instruction.writes for first in operands[:1] for r in first.registers),
        "operands": [_bind_operand(operand, instruction) for operand in operands],
    }


def computes(cost_class: str, uses: str, *, sets_flags: bool = False) -> Callable[[Instruction], Instruction]:
    """A row's `describe`, for an instruction that does not touch memory.

    `uses` has a letter for each operand: r if it is read (or is an immediate), w if it is written, m if it is
    both, and a if it is both and is the addend of a multiply-accumulate, which cores forward sooner.
    """
    if cost_class not in CLASSES or set(uses) - set("rwma"):
        raise ValueError(f"{cost_class!r} is not a cost class, or {uses!r} has a letter other than rwma")

    def describe(instruction: Instruction) -> Instruction:
        operands = _operands(instruction)
        reads: list[Read] = []
        writes: list[int] = []
        for use, operand in zip(uses, operands, strict=True):
            reads += operand.reads(_READ_ROLES[use]) if use in _READ_ROLES else ()
            writes += operand.registers if use != "r" else ()
        if instruction.condition is not None:
            reads.append(Read(FLAGS))
        places = [_placement(operand, instruction) for operand in operands]
        return replace(
            instruction,
            reads=tuple(dict.fromkeys(reads)),
            writes=(*writes, FLAGS) if sets_flags else tuple(writes),
            cost_class=cost_class,
            wide=any(
                place.kind != lib.OPERAND_PREDICATE and place.size in (lib.QUADWORD_BYTES, lib.SCALABLE_SIZE)
                for place in places
            ),
        )

    return describe


def _operands(instruction: Instruction) -> list[a32.Operand | a64.Operand]:
    parse = a32.parse_operands if "aarch32" in instruction.features else a64.parse_operands
    return [*parse(instruction.operands)]


def _bind_operand(operand: a32.Operand | a64.Operand, instruction: Instruction) -> dict[str, int]:
    index = _INDEX.search(operand.text)
    immediate = operand.amount if _INTEGER.fullmatch(operand.text) else 0
    return {
        **_placement(operand, instruction)._asdict(),
        "id": operand.registers[0] if operand.registers else lib.REGISTER_NONE,
        "index": int(index[1]) if index else lib.NOT_INDEXED,
        "immediate": int(ffi.cast("int64_t", immediate)),
    }


def _placement(operand: a32.Operand | a64.Operand, instruction: Instruction) -> _Placement:
    if not operand.registers:
        return _Placement(lib.OPERAND_IMMEDIATE, 8, 8)
    if isinstance(operand, a32.Operand):
        return _a32_placement(operand.members[0] if operand.members else operand, instruction.mnemonic)
    if operand.kind is a64.Kind.GENERAL:
        return _Placement(lib.OPERAND_GENERAL, operand.size, operand.size)
    if operand.kind is a64.Kind.PREDICATE:
        return _Placement(lib.OPERAND_PREDICATE, lib.SCALABLE_SIZE, 1)
    if operand.kind is a64.Kind.SCALABLE:
        return _Placement(lib.OPERAND_VECTOR, lib.SCALABLE_SIZE, operand.element)
    size = operand.size if operand.lane is None else lib.QUADWORD_BYTES
    return _Placement(lib.OPERAND_VECTOR, size, operand.element)


def _a32_placement(operand: a32.Operand, mnemonic: str) -> _Placement:
    """AArch32 gives the element size in the mnemonic, and not with each operand."""
    if operand.kind not in _A32_VECTOR_BYTES:
        return _Placement(lib.OPERAND_GENERAL, 4, 4)
    bits = _ELEMENT_BITS.search(mnemonic)
    offset = 4 * (int(operand.text[1:]) % 2) if operand.kind is a32.Kind.SINGLE else 0
    return _Placement(
        lib.OPERAND_VECTOR_A32, _A32_VECTOR_BYTES[operand.kind], int(bits[1]) // 8 if bits else 1, offset
    )
