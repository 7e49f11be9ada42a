"""Assembles all the blocks of a file in one run of clang, and decodes them."""

import os
import re
import struct
import tempfile
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from pathlib import Path

from armsim.isa.decoder import decode, decode_a32, thumb_size
from armsim.isa.instruction import Branch, Instruction
from armsim.loader.inline_asm.operands import END_LABEL
from armsim.loader.toolchain.subprocesses import run_compiler

# This mark, the block's number and its length come before each block, so that no symbol table is needed.
_MARK = "armsim block"
_NEVER_CONTINUES = (Branch.JUMP, Branch.INDIRECT_JUMP, Branch.RETURN)


def assemble(
    command: Sequence[str], prelude: str, mode: str, texts: Mapping[int, str]
) -> tuple[dict[int, bytes], dict[int, str]]:
    """The code of each block that assembles, and the assembler's complaint about each of the others."""
    pending, errors = dict(texts), dict[int, str]()
    with tempfile.TemporaryDirectory(prefix="armsim-") as folder:
        source, output = Path(folder, "blocks.s"), Path(folder, "blocks.o")
        while pending:
            parts, starts = [f"{prelude}\n"], [1]
            for serial, text in pending.items():
                start, end = f".Larmsim_start{serial}", f"{END_LABEL}{serial}"
                starts.append(starts[-1] + parts[-1].count("\n"))
                parts.append(
                    f'.text\n{mode}\n.balign 4\n.ascii "{_MARK}"\n.long {serial}, {end} - {start}\n'
                    f"{start}:\n{text}\n{end}:\nnop\n.ltorg\n"
                )
            source.write_bytes(os.fsencode("".join(parts)))
            result = run_compiler([*command, "-w", "-c", str(source), "-o", str(output)])
            if result.returncode == 0:
                data, code = output.read_bytes(), {}
                for mark in re.finditer(_MARK.encode(), data):
                    serial, size = struct.unpack_from("<II", data, mark.end())
                    code[serial] = data[mark.end() + 8 :][:size]
                return code, errors
            log, serials = result.stderr.decode(errors="replace"), list(pending)
            failed = {
                serials[index - 2]: message
                for line, message in re.findall(r"blocks\.s:(\d+):\d+: (?:error: |note: (?=while))(.*)", log)[
                    ::-1
                ]
                if (index := bisect_right(starts, int(line))) > 1
            }
            errors |= failed or dict.fromkeys(pending, first_error(log))
            pending = {serial: text for serial, text in pending.items() if serial not in errors}
    return {}, errors


def first_error(log: str) -> str:
    return str([*re.findall(r"error: (.*)", log), "it gave no reason"][0])


def trace(code: bytes, mode: str) -> tuple[dict[int, Instruction | None], dict[int, list[int]]]:
    """The instructions that control can reach, and where it can go from each, both by offset.

    Following the branches keeps data that the block jumps over from being taken for instructions.
    """
    instructions: dict[int, Instruction | None] = {}
    successors: dict[int, list[int]] = {}
    pending = [(0, 0)]  # An offset, and how many instructions of an IT block remain there.
    while pending:
        offset, predicated = pending.pop()
        if offset in instructions or not 0 <= offset < len(code):
            continue
        word, size = int.from_bytes(code[offset : offset + 4], "little"), 4
        if mode == ".thumb":
            size = thumb_size(word & 0xFFFF)
            word = word & 0xFFFF if size == 2 else (word & 0xFFFF) << 16 | word >> 16
        found = decode_a32(word, mode == ".thumb", predicated > 0) if mode else decode(word)
        instructions[offset], following = found, [offset + size]
        if found and found.branch in _NEVER_CONTINUES and found.condition is None and not predicated:
            following = []
        if found and found.branch is not Branch.NONE and found.target is not None:
            following.append(offset + found.target)
        if found and re.fullmatch("it[te]*", found.mnemonic):
            predicated = len(found.mnemonic)
        successors[offset] = following
        pending += [(each, max(predicated - 1, 0)) for each in following]
    return dict(sorted(instructions.items())), successors
