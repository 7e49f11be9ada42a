"""Finds the asm statements in preprocessed source. This is quick, and decides whether clang is needed."""

import os
import re
from collections.abc import Iterator
from itertools import takewhile

_STRING = rb'"(?:[^"\\\n]|\\.)*"'
_KEYWORD = re.compile(rb"asm(?:(?<!\wasm)|(?<=\b__asm)(?:__)?)\b((?:\s|\w|^#.*)*)\(", re.MULTILINE)
_TOKEN = re.compile(rb"^#.*|" + _STRING + rb"|'(?:[^'\\\n]|\\.)+'|[():]|\[\s*\w+\s*\]", re.MULTILINE)
_MARKER = re.compile(rb'# (\d+) "(.*)"([ \d]*)')
# GCC accepts these names for AArch64's vector registers in a clobber list, and clang does not.
_GCC_CLOBBER = re.compile(rb'"[qhb](\d+)"(?=\s*[,)])')

Place = tuple[str, int]


def _statements(text: bytes) -> Iterator[tuple[Place, bool, list[re.Match[bytes]]]]:
    """Each statement's place, whether that is in a system header, and its outermost tokens."""
    for keyword in _KEYWORD.finditer(text):
        depth, tokens = 1, []
        for token in _TOKEN.finditer(text, keyword.end()):
            depth += (token[0] == b"(") - (token[0] == b")")
            if depth == 0:
                break
            if (depth == 1 and token[0][:1] in b'":[') or (depth, token[0]) == (2, b"("):
                tokens.append(token)
        start = keyword.start()
        above = text.rfind(b"\n# ", 0, start) + 1
        marker = _MARKER.match(text, above)
        template = b"".join(token[0][1:-1] for token in takewhile(lambda each: each[0] != b":", tokens))
        # A lone word names a symbol or a register variable, or is an instruction with no operands.
        if marker and tokens and not re.fullmatch(rb"[\w.$@]*", template.strip()):
            line = int(marker[1]) + text.count(b"\n", above, start) - 1
            file = os.fsdecode(re.sub(rb"\\(.)", rb"\1", marker[2]))
            yield (os.path.realpath(file), line), b"3" in marker[3], tokens


def user_statements(text: bytes) -> dict[Place, bytes]:
    """The templates, constraints and clobbers on each line, outside system headers."""
    found: dict[Place, bytes] = {}
    for place, is_system, tokens in _statements(text):
        if not is_system:
            found[place] = found.get(place, b"") + b"".join(token[0] for token in tokens) + b";"
    return found


def operand_label(statements: bytes, number: int) -> str:
    """An operand as the source writes it, such as %1 or %[sum]. `statements` is what its line holds."""
    outline = re.sub(_STRING + rb"|\s", b"", statements).decode()
    names = re.findall(r"(\[\w+\])?\(", outline) if outline.count(";") == 1 else []
    return f"%{''.join(names[number : number + 1]) or number}"


def with_clang_clobbers(text: bytes) -> bytes:
    """AArch64 source with each clobber under a name that clang knows."""
    edited = bytearray(text)
    for *_, tokens in _statements(text):
        for token in tokens:
            if _GCC_CLOBBER.match(text, token.start()):
                edited[token.start() + 1] = ord("v")
    return bytes(edited)
