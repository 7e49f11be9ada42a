"""Decodes A64 loads, stores, atomics and prefetches, apart from SVE's."""

import re
from dataclasses import dataclass, field

from armsim.isa.a64.operands import Kind, Operand, parse_operands
from armsim.isa.a64.registers import lane_insertion_reads
from armsim.isa.instruction import Extend, Instruction, MemoryOperand, Read, Role, Transfer

_ATOMIC = re.compile(r"cas|swp|(ld|st)(add|clr|eor|set|[su]max|[su]min)")
_EXCLUSIVE = re.compile(r"(lda?|stl?)x[rp]")
_ORDERED = re.compile(r"ldar|ldap|ldlar|stl")
_STRUCTURE = re.compile(r"(?:ld|st)([1-4])(r?)")
DATA_PREFETCH = re.compile(r"p(?:ld|st)l([123])(keep|strm)")
EXTENDS = {"uxtw": Extend.UXTW, "sxtw": Extend.SXTW}


@dataclass(slots=True)
class _Address:
    """The addressing half of a `MemoryOperand` while it is being parsed, with the registers that it reads."""

    base: int | None = None
    offset: int = 0
    index: int | None = None
    extend: Extend = Extend.NONE
    shift: int = 0
    writeback: bool = False
    reads: list[Read] = field(default_factory=list)

    def operand(
        self,
        transfer: Transfer,
        size: int,
        element: int = 1,
        alignment: int = 1,
        non_temporal: bool = False,
        level: int = 1,
    ) -> MemoryOperand:
        place = (self.base, self.offset, self.index, self.extend, self.shift, self.writeback)
        return MemoryOperand(transfer, size, *place, element, alignment, non_temporal, level)


def describe_access(
    mnemonic: str, text: str, operands: list[Operand], target: int | None, features: frozenset[str]
) -> Instruction:
    """Decode an access. A literal load has no address operand, and `target` gives its offset from pc."""
    at = next((n for n, operand in enumerate(operands) if operand.kind is Kind.ADDRESS), len(operands))
    data = operands[:at]
    address = _parse_address(*operands[at:]) if target is None else _Address(offset=target)
    reads: list[Read] = []
    writes: list[int] = []
    wide = False
    if mnemonic in ("prfm", "prfum", "rprfm"):
        memory, cost_class = _prefetch(data[0], address), "load.prefetch"
    else:
        memory = _access(mnemonic, data, address)
        reads, writes = _data_registers(mnemonic, data, memory.transfer)
        cost_class, wide = _classify(mnemonic, data, memory)
    return Instruction(
        mnemonic,
        text,
        reads=tuple(dict.fromkeys(address.reads + reads)),
        writes=tuple(dict.fromkeys(writes)),
        memory=memory,
        target=target,
        cost_class=cost_class,
        wide=wide,
        features=features,
    )


def _parse_address(brackets: Operand, step: Operand | None = None) -> _Address:
    """Parse an operand such as `[x0, x1, lsl #2]`. `step` is the increment that follows if it is
    post-indexed.
    """
    base, *rest = parse_operands(brackets.text.strip("[]!"))
    address = _Address(base.registers[0], reads=base.reads(Role.ADDRESS))
    address.writeback = step is not None or brackets.text.endswith("!")
    for part in rest:
        if part.kind is Kind.IMMEDIATE:
            address.offset = part.amount
        elif part.kind is Kind.GENERAL:
            address.index = part.registers[0] if part.registers else None
            address.reads += part.reads(Role.ADDRESS)
        else:
            address.extend = EXTENDS.get(part.text[:4], Extend.NONE)
            address.shift = part.amount
    if step is not None:
        address.reads += step.reads(Role.ADDRESS)
    return address


def _prefetch(option: Operand, address: _Address) -> MemoryOperand | None:
    """The operand of a data prefetch. Other prefetches, such as those of instructions, are not modelled."""
    if match := DATA_PREFETCH.fullmatch(option.text):
        return address.operand(Transfer.PREFETCH, 1, non_temporal=match[2] == "strm", level=int(match[1]))
    return None


def _access(mnemonic: str, data: list[Operand], address: _Address) -> MemoryOperand:
    """Work out the size and alignment of an access from its mnemonic and its `data` registers."""
    transfer = Transfer.LOAD if mnemonic.startswith("ld") else Transfer.STORE
    last = data[-1]
    if last.kind is Kind.VECTOR:
        # ld1r and its kin load one element for each register, and replicate it.
        each = last.element if mnemonic.endswith("r") else last.size
        return address.operand(transfer, each * len(last.registers), last.element)
    element = _element_size(mnemonic, last)
    if _ATOMIC.match(mnemonic):
        size = element * (2 if mnemonic.startswith("casp") else 1)
        return address.operand(Transfer.MODIFY, size, element, alignment=size)
    size = element * (2 if mnemonic.endswith(("p", "psw")) else 1)
    alignment = size if _EXCLUSIVE.match(mnemonic) or _ORDERED.match(mnemonic) else 1
    return address.operand(transfer, size, element, alignment, non_temporal=mnemonic.endswith("np"))


def _element_size(mnemonic: str, register: Operand) -> int:
    """The bytes in memory of one register, which a suffix such as ldrb's may make fewer than its own."""
    if mnemonic.endswith("sw"):
        return 4
    if mnemonic == "ldrab":  # Its b names a pointer-authentication key, and not a byte.
        return 8
    return {"b": 1, "h": 2}.get(mnemonic[-1], register.size)


def _data_registers(mnemonic: str, data: list[Operand], transfer: Transfer) -> tuple[list[Read], list[int]]:
    """The registers that an access reads and writes, apart from those of its address."""
    reads: list[Read] = []
    if transfer is Transfer.LOAD:
        stored, written = [], data
        if data[0].lane is not None:
            reads = lane_insertion_reads(data[0])
    elif mnemonic.startswith("cas"):
        # The first half of the registers hold the expected value, and receive the one that was in memory.
        written, stored = data[: len(data) // 2], data[len(data) // 2 :]
        reads = [read for expected in written for read in expected.reads()]
    elif transfer is Transfer.MODIFY:
        stored, written = data[:1], data[1:]
    elif _EXCLUSIVE.match(mnemonic):
        # An exclusive store writes its status to its first register.
        written, stored = data[:1], data[1:]
    else:
        stored, written = data, []
    reads += [read for operand in stored for read in operand.reads(Role.STORE_DATA)]
    return reads, [register for operand in written for register in operand.registers]


def _classify(mnemonic: str, data: list[Operand], memory: MemoryOperand) -> tuple[str, bool]:
    """The cost class of an access, and whether this is its 128-bit form."""
    if memory.transfer is Transfer.MODIFY or _EXCLUSIVE.match(mnemonic):
        return "load.atomic", False
    load = memory.transfer is Transfer.LOAD
    verb = "load" if load else "store"
    first = data[0]
    if match := _STRUCTURE.fullmatch(mnemonic):
        count = len(first.registers)
        if match[2]:
            return f"load.replicate.{count}", memory.size > 8
        if first.lane is not None:
            return f"{verb}.lane.{count}", memory.size > (8 if load else 16)
        return f"{verb}.{'vector' if match[1] == '1' else 'structure'}.{count}", first.size == 16
    if first.kind is Kind.SCALAR:
        pair = ".pair" if load and len(data) == 2 else ""
        return f"{verb}.vector.{len(data)}{pair}", first.size == 16
    if len(data) == 2:
        return f"{verb}.int.pair{'.x' if memory.element == 8 else ''}", False
    if load and (memory.shift or memory.extend is not Extend.NONE):
        return "load.int.scaled", False
    return ("load.int.narrow" if load and memory.size < first.size else f"{verb}.int"), False
