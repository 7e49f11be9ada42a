"""Makes a mutant, which is a kernel with one AArch64 instruction changed, and puts it into loaded code.

No encoding is spelled out here. The words near an instruction's own are disassembled, and those whose text
differs from it in just one place are its mutations.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import combinations
from random import Random
from typing import NamedTuple

from armsim.emulator.a64 import is_emulated
from armsim.emulator.emulator import Emulator
from armsim.isa.a64.disassembly import disassemble
from armsim.isa.decoder import decode
from armsim.loader.image import PAGE, Segment

KINDS = ("register", "immediate", "condition", "operation")
# A far offset would fault at once, so only the values nearest to an immediate are used.
NEAREST_IMMEDIATES = 4
_TOKEN = re.compile(r"-?0x\w+|-?\d+\.\d+(?:e[-+]\d+)?|-?\w+|\S")
_REGISTER = re.compile(r"([xwbhsdqvzp])(?:\d+|zr)")
_NUMBER = re.compile(r"-?(0x[0-9a-f]+|\d+(\.\d+(e[-+]\d+)?)?)")
_CONDITION = re.compile(r"eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le|[ct]bn?z")


class Mutant(NamedTuple):
    address: int
    word: int
    kind: str


@cache
def mutations(word: int, features: frozenset[str]) -> Mapping[str, Sequence[int]]:
    """By kind, the words that could replace this one on a core with these features."""
    bits = [1 << place for place in range(32)]
    near = {(word + sign * bit) % 2**32 for bit in bits for sign in (1, -1)}
    near |= {word ^ first ^ second for first, second in combinations([0, *bits], 2)}
    before, found = _tokens(word), defaultdict(list)
    for other in sorted(near):
        if change := _change(before, _tokens(other)):
            instruction = decode(other)
            if instruction and instruction.features <= features and is_emulated(instruction):
                found[change[0]].append((change[1], other))
    return {
        kind: [other for _, other in sorted(words)[: NEAREST_IMMEDIATES if kind == "immediate" else None]]
        for kind, words in found.items()
    }


def draw_mutants(code: Mapping[int, int], features: frozenset[str], random: Random) -> Iterator[Mutant]:
    """Distinct mutants of `code`, which is words by address. Each address is as likely as any other."""
    addresses, seen = sorted(code), set[Mutant]()
    for _ in range(100 * len(addresses)):
        address = random.choice(addresses)
        if choices := mutations(code[address], features):
            kind = random.choice(sorted(choices))
            if (mutant := Mutant(address, random.choice(choices[kind]), kind)) not in seen:
                seen.add(mutant)
                yield mutant


@contextmanager
def applied(emulator: Emulator, mutant: Mutant) -> Iterator[None]:
    """Have the emulator run the mutant. That is far quicker than loading a changed file."""
    segments, address, code = emulator.image.segments, mutant.address, emulator.code
    index = next(index for index, each in enumerate(segments) if 0 <= address - each.address < each.size)

    def install(segment: Segment) -> None:
        segments[index] = segment
        # `forget` drops decoded instructions only along with a copy of their page, so there must be one.
        code.physical_address(address, on_host=False)
        # The instruction before is dropped too, since it notes what follows it.
        code.forget({address - address % PAGE, address - 4, address})

    original = segments[index]
    data, offset = bytearray(original.data), address - original.address
    data[offset : offset + 4] = mutant.word.to_bytes(4, "little")
    install(replace(original, data=memoryview(data)))
    try:
        yield
    finally:
        install(original)


def _tokens(word: int) -> list[str]:
    found = disassemble(word)
    return _TOKEN.findall(f"{found.mnemonic} {found.operands}") if found else []


def _change(before: list[str], after: list[str]) -> tuple[str, float] | None:
    """The kind of the one difference between two instructions, and its size if it is in a number."""
    if len(before) != len(after):
        return None
    places = [place for place, token in enumerate(before) if token != after[place]]
    # The registers of a list are consecutive, so they can only change together.
    is_list = "{" in before and all(before.index("{") < place < before.index("}") for place in places)
    if not places or (len(places) > 1 and not is_list):
        return None
    old, new = before[places[0]], after[places[0]]
    if _CONDITION.fullmatch(old) and _CONDITION.fullmatch(new):
        return "condition", 0
    if places[0] == 0:
        return "operation", 0
    if _REGISTER.fullmatch(old) and _REGISTER.fullmatch(new):
        return "register", 0
    if _NUMBER.fullmatch(old) and _NUMBER.fullmatch(new):
        return "immediate", abs(_value(new) - _value(old))
    return None


def _value(token: str) -> float:
    """A backward branch's target is printed as a large unsigned number."""
    return (int(token, 16) + 2**63) % 2**64 - 2**63 if "x" in token else float(token)
