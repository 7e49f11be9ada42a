"""Asks Capstone for the assembly text of one A64 word, and for the groups that name its extensions.

Capstone's register-access flags are unreliable and its operand details are slow to read, so the decoder works
out everything else from the text.
"""

import ctypes
import threading
from functools import cache
from typing import NamedTuple

import capstone

_Result = ctypes.POINTER(capstone._cs_insn)


class Disassembly(NamedTuple):
    """What Capstone says of one encoding, which it disassembles as if at address 0."""

    mnemonic: str
    operands: str  # in lower case
    groups: tuple[str, ...]  # Capstone's names, such as HasDotProd


# Threads must take turns, because Capstone's handle holds state and ctypes releases the GIL during a call.
_LOCK = threading.Lock()


def disassemble(word: int) -> Disassembly | None:
    """Disassemble `word`, or return None if it is unallocated or is `udf`."""
    # The binding's own disasm() copies every detail, which takes longer than decoding.
    result = _Result()
    with _LOCK:
        if not capstone._cs.cs_disasm(
            _engine().csh, word.to_bytes(4, "little"), 4, 0, 1, ctypes.byref(result)
        ):
            return None
    found = result[0]
    detail = found.detail[0]
    groups = _group_names(bytes(detail.groups)[: detail.groups_count])
    disassembly = Disassembly(found.mnemonic.decode(), found.op_str.decode().lower(), groups)
    capstone._cs.cs_free(result, 1)
    return None if disassembly.mnemonic == "udf" else disassembly


@cache
def _engine() -> capstone.Cs:
    engine = capstone.Cs(capstone.CS_ARCH_AARCH64, capstone.CS_MODE_ARM)
    engine.detail = True
    return engine


@cache
def _group_names(groups: bytes) -> tuple[str, ...]:
    return tuple(_engine().group_name(group) for group in groups)
