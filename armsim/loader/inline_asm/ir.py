"""Reads the inline assembly, and who calls whom, from the text of clang's LLVM IR."""

import os
import re
from itertools import product
from pathlib import Path
from typing import NamedTuple

from armsim.loader.inline_asm.report import qualified

_NAME = r'@("[^"]*"|[\w.$-]+)\('
_ASM = re.compile(r'\bcall(?:br)? (.*?) asm (?:\w+ )*"([^"]*)", "([^"]*)"\((.*)')
_BITS = {"half": 16, "bfloat": 16, "double": 64, "fp128": 128}


class Operand(NamedTuple):
    """One operand, numbered as in the source. A "+r" is an output, and an input tied to it at the end."""

    constraint: str  # Without the marks of an output: "r", "{x0}", "Q", or the number that it is tied to.
    is_output: bool
    is_indirect: bool
    bits: int
    is_scalable: bool
    constant: int | None


class Block(NamedTuple):
    """One asm statement. In `template`, an operand is `$0` or `${0:w}`."""

    file: str
    line: int
    functions: tuple[str, ...]  # The function that it is written in, then those that it is inlined into.
    template: str
    operands: tuple[Operand, ...]
    clobbers: tuple[str, ...]


class Module(NamedTuple):
    """The parts of one translation unit that the check needs."""

    blocks: list[Block]
    calls: set[tuple[str, str]]
    file_scope_asm: str
    is_thumb: bool


def read_module(ir: str, source_name: str) -> Module:
    """Blocks in naked functions, and those after which nothing runs, are left out: they can spoil nothing."""
    nodes = dict(re.findall(r"^(!\d+) = (.*)", ir, re.MULTILINE))
    naked = set(re.findall(r"^attributes (#\d+) = .* naked ", ir, re.MULTILINE))
    blocks, calls = [], set[tuple[str, str]]()
    # A call to another source goes by way of the bare symbol, which leads to its global definition.
    for name in map(_unescape, re.findall(f"^declare .*?{_NAME}", ir, re.MULTILINE)):
        calls.add((qualified(source_name, name), name))
    for header, body in re.findall(r"^(define .*)\n((?s:.*?))^}", ir, re.MULTILINE):
        function = _unescape(re.findall(_NAME, header)[0])
        if " internal " not in header:
            calls.add((function, qualified(source_name, function)))
        # The labels of an asm goto, and with them its location, are on a line of their own.
        lines = re.sub(r"\n\s+to label", " to label", body).splitlines()
        for line, following in zip(lines, [*lines[1:], ""], strict=True):
            if not re.search(r"\b(?:call|callbr|invoke) ", line) or "@llvm." in line:
                continue
            location = "".join(re.findall(r"!dbg (!\d+)", line))
            functions = tuple(
                qualified(source_name, name)
                for name in dict.fromkeys([*_inlined_in(nodes, location), function])
            )
            if not (asm := _ASM.search(line.replace("invoke ", "call ", 1))):
                callees = [qualified(source_name, _unescape(name)) for name in re.findall(_NAME, line)]
                calls.update(product(functions, callees))
            elif naked.isdisjoint(header.split()) and following.split(",")[0].strip() != "unreachable":
                constraints = asm[3].split(",") if asm[3] else []
                clobbers = tuple(each[2:-1].lower() for each in constraints if each.startswith("~"))
                operands = _operands([each for each in constraints if each[:1] != "~"], asm[1], asm[4])
                place = _place(nodes, location)
                blocks.append(Block(*place, functions, _unescape(asm[2]), operands, clobbers))
    file_scope = "\n".join(map(_unescape, re.findall(r'^module asm "(.*)"', ir, re.MULTILINE)))
    return Module(list(dict.fromkeys(blocks)), calls, file_scope, 'target triple = "thumb' in ir)


def _unescape(text: str) -> str:
    escaped = os.fsencode(text.strip('"'))
    plain = re.sub(rb"\\(\\|\w\w)", lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), escaped)
    return os.fsdecode(plain).removeprefix("\1")


def _field(nodes: dict[str, str], node: str, name: str) -> str:
    found = re.search(rf'\b{name}: ("[^"]*"|[!\w]+)', nodes.get(node, ""))
    return _unescape(found[1]) if found else ""


def _place(nodes: dict[str, str], location: str) -> tuple[str, int]:
    file = _field(nodes, _field(nodes, location, "scope"), "file")
    path = Path(_field(nodes, file, "directory"), _field(nodes, file, "filename"))
    return os.path.realpath(path), int(_field(nodes, location, "line") or 0)


def _inlined_in(nodes: dict[str, str], location: str) -> list[str]:
    functions = []
    while location:
        scope = _field(nodes, location, "scope")
        while scope and "DISubprogram" not in nodes[scope]:
            scope = _field(nodes, scope, "scope")
        functions.append(_field(nodes, scope, "linkageName") or _field(nodes, scope, "name"))
        location = _field(nodes, location, "inlinedAt")
    return functions


def _split(text: str) -> list[str]:
    """The items of a list, up to the bracket that closes it."""
    items, depth = [""], 0
    for character in text:
        depth += (character in "([{<") - (character in ")]}>")
        if depth < 0:
            break
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items]


def _operands(constraints: list[str], returned: str, arguments: str) -> tuple[Operand, ...]:
    results, values = iter(_split(returned.removeprefix("{"))), iter(_split(arguments))
    operands = []
    for constraint in constraints:
        is_output, is_indirect = constraint.startswith("="), "*" in constraint
        typed = next(results if is_output and not is_indirect else values, "")
        lanes, element = re.findall(r"^(?:<(?:vscale x )?(\d+) x )?(\w*)", typed)[0]
        bits = int(element[1:]) if re.fullmatch(r"i\d+", element) else _BITS.get(element, 32)
        constant = re.fullmatch(r"i\d+ (?:\w+ )*(-?\d+)", typed)
        operands.append(
            Operand(
                constraint.lstrip("=&*%"),
                is_output,
                is_indirect,
                bits * int(lanes or 1),
                typed.startswith("<vscale"),
                int(constant[1]) if constant else None,
            )
        )
    return tuple(operands)
