"""Capstone's text and groups for one word.

Its access flags are unreliable and its operand details slow, so everything else is read from the text.
"""

import ctypes
import threading
from functools import cache
from typing import NamedTuple

import capstone

_Result = ctypes.POINTER(capstone._cs_insn)


class Disassembly(NamedTuple):
    mnemonic: str
    operands: str  # lower case, as at address 0
    groups: tuple[str, ...]  # Capstone's names, such as HasDotProd


_LOCK = threading.Lock()  # Capstone's handle holds state, and ctypes lets go of Python's own lock.


def disassemble(word: int) -> Disassembly | None:
    """None if `word` is no instruction."""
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
