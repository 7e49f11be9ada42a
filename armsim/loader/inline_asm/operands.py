"""Gives a block's operands registers, and writes its template out as plain assembly.

Each block is written twice, and every operand that the compiler may place gets another register the second
time. A register that is the same in both is then one that the block names itself, even through a macro or
an `.inst` word, and one that differs is an operand.
"""

import re
from typing import NamedTuple

from armsim.isa.instruction import FLAGS, LINK, P0, V0
from armsim.loader.inline_asm.ir import Block, Operand

END_LABEL = ".Larmsim_end"
_REFERENCE = re.compile(r"\$(?:(\d+)|\{(\d*):?(\w*)\}|(\$))")
_A64_ALIASES = {"lr": LINK, "fp": 29, "ip0": 16, "ip1": 17}
_A32_ALIASES = {"lr": LINK, "r14": LINK, "ip": 12, "fp": 11, "sl": 10, "sb": 9}


class Placement(NamedTuple):
    """The registers of one operand, in the first copy of the block and in the second."""

    kind: str  # "general", "vector", "predicate", "memory", "label" or "constant"
    registers: tuple[tuple[int, ...], tuple[int, ...]] = ((), ())


def registers_named(name: str, is_a32: bool) -> tuple[int, ...]:
    """The ids of the registers that a clobber, or a register variable, stands for."""
    aliases = _A32_ALIASES if is_a32 else _A64_ALIASES
    if name in aliases:
        return (aliases[name],)
    if name in ("cc", "nzcv", "cpsr", "apsr") or name.startswith("@cc"):
        return (FLAGS,)
    if not (found := re.fullmatch(r"([xwrvqdshbzp]?|pn)(\d+)", name)):
        return ()
    bank, number = found[1], int(found[2])
    if bank in ("x", "w", "r", ""):
        return (number,)
    if is_a32 and bank == "q":
        return (V0 + 2 * number, V0 + 2 * number + 1)
    return (P0 + number,) if bank[0] == "p" else (V0 + (number // 2 if is_a32 and bank == "s" else number),)


def _kind(operand: Operand, is_a32: bool) -> str:
    letters = operand.constraint
    if letters.startswith("{"):
        first = (*registers_named(letters[1:-1], is_a32), 0)[0]
        return "predicate" if first >= P0 else "vector" if first >= V0 else "general"
    if "Up" in letters:
        return "predicate"
    if operand.is_indirect and not re.search("[rw]", letters):
        return "memory"
    if letters.startswith("!"):
        return "label"
    if operand.constant is not None and re.search("[inI-O]", letters) and "U" not in letters:
        return "constant"
    if re.search("[rlhpg]|Uc|T[eo]", letters):
        return "general"
    return "vector" if re.search("[wxyt]", letters) else "constant"


def place_operands(block: Block, is_a32: bool, low_vectors: bool) -> list[Placement]:
    """`low_vectors` keeps to the few vector registers that every by-element instruction can encode."""
    named = {
        r for word in re.findall(r"[a-z]\w+", block.template.lower()) for r in registers_named(word, is_a32)
    }
    named |= {r for each in block.operands for r in registers_named(each.constraint[1:-1], is_a32)}
    # An assembler refuses some instructions whose registers coincide, so those in use are taken last.
    is_wide = is_a32 and any(_kind(each, True) == "general" and each.bits == 64 for each in block.operands)
    general = sorted(range(0, 12, 2) if is_wide else range(13 if is_a32 else 29), key=named.__contains__)
    vectors = range(V0, V0 + (8 if low_vectors else 32), 2 if is_a32 else 1)
    pools = {"general": general, "vector": list(vectors), "predicate": list(range(P0, P0 + 8))}
    taken = dict.fromkeys(pools, 0)
    placements: list[Placement] = []
    for operand in block.operands:
        kind = _kind(operand, is_a32)
        bank = "general" if kind == "memory" else kind
        count = 2 if is_a32 and operand.bits > {"general": 32, "vector": 64}.get(kind, operand.bits) else 1
        if operand.constraint.isdigit():
            placements.append(placements[int(operand.constraint)])
        elif operand.constraint.startswith("{"):
            fixed = registers_named(operand.constraint[1:-1], is_a32)
            fixed = (fixed[0], fixed[0] + 1) if fixed and count == 2 else fixed
            placements.append(Placement(kind, (fixed, fixed)))
        elif pool := pools.get(bank):
            # Operands may share a register in one copy, so long as the pair of registers is their own.
            lap, slot = divmod(taken[bank], len(pool))
            taken[bank] += 1
            first, second = pool[slot], pool[(slot + 1 + lap % (len(pool) - 1)) % len(pool)]
            pair = tuple(range(first, first + count)), tuple(range(second, second + count))
            placements.append(Placement(kind, pair))
        else:
            placements.append(Placement(kind))
    return placements


def expand(block: Block, placements: list[Placement], is_a32: bool, copy: int, serial: int) -> str:
    """The block's text in one of its two copies. `serial` tells it from the other blocks of the file."""

    def replace(reference: re.Match[str]) -> str:
        number, modifier = reference[1] or reference[2], reference[3] or ""
        if not number:
            return reference[4] or str(serial)
        operand, placement = block.operands[int(number)], placements[int(number)]
        registers = placement.registers[copy]
        if placement.kind == "label" or modifier == "l":
            return f"{END_LABEL}{serial}"
        if not registers:
            if operand.constant is None:  # It is the address of a symbol.
                return "armsim_symbol"
            if operand.constant == 0 and modifier in ("w", "x"):
                return f"{modifier}zr"
            value = {"n": -operand.constant, "B": ~operand.constant, "L": operand.constant & 0xFFFF}
            return "#" * (is_a32 and not modifier) + str(value.get(modifier, operand.constant))
        name = (_a32_name if is_a32 else _a64_name)(registers, modifier, operand)
        return f"[{name}]" if modifier == "a" or (placement.kind == "memory" and modifier != "m") else name

    return _REFERENCE.sub(replace, block.template)


def _a64_name(registers: tuple[int, ...], modifier: str, operand: Operand) -> str:
    register = registers[0]
    if register >= P0:
        return f"p{register - P0}"
    if register >= V0:
        return f"{modifier.lower() or ('z' if operand.is_scalable else 'v')}{register - V0}"
    return f"{'w' if modifier == 'w' else 'x'}{register + (modifier == 'H')}"


def _a32_name(registers: tuple[int, ...], modifier: str, operand: Operand) -> str:
    if registers[0] < V0:
        register = registers[-1 if modifier in ("R", "H") else 0]
        return "lr" if register == LINK else f"r{register}"
    low = registers[0] - V0
    if modifier in ("e", "f", "P"):
        return f"d{low + (modifier == 'f')}"
    if modifier in ("h", "y"):
        return f"{{d{low}-d{registers[-1] - V0}}}" if modifier == "h" else f"d{low}[0]"
    if modifier == "q" or operand.bits > 64:
        return f"q{low // 2}"
    if operand.constraint.startswith("{s"):
        return operand.constraint[1:-1]
    return f"d{low}" if operand.bits == 64 else f"s{2 * low}"
