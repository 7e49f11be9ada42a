"""Multiply-accumulates on the host's vector unit, which is several times quicker than Unicorn.

Each page of code has a second copy, the host copy, that leaves these instructions to the hook. A long run
switches to that copy. It switches back for a while when a NaN needs Unicorn's exact arithmetic, and for good
when the guest sets FPCR. Consecutive instructions of this kind form a chain, which one call of the hook runs.
"""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from armsim.emulator.assists.rows import HostSimd
from armsim.emulator.assists.table import A64_ASSISTS
from armsim.native import CData, lib

NOP = 0xD503201F
_BRANCH = 0x14000000  # `b`, whose low bits give the distance in instructions
HOST_ROWS = A64_ASSISTS.select(HostSimd)


def is_enabled(registers: CData) -> bool:
    return os.environ.get("ARMSIM_HOST_SIMD") != "0" and bool(registers.v) and lib.host_simd_available()


def leave_to_host(words: NDArray[np.uint32]) -> None:
    """Patch a page into its host copy.

    Each instruction of a chain becomes a branch to the end of the chain, so that Unicorn calls the hook once
    wherever the chain is entered. The last becomes a NOP.
    """
    found = HOST_ROWS.matches(words)
    places, others = np.flatnonzero(found), np.append(np.flatnonzero(~found), len(words))
    distances = others[np.searchsorted(others, places)] - places
    words[places] = np.where(distances > 1, _BRANCH | distances, NOP)


def host_operation(word: int) -> dict[str, Any] | None:
    """The HostOperation for an instruction, or None if the host does not execute it.

    In the row's pattern d, n and m are registers, and a is the addend of a scalar form. Q selects 128 bits,
    z double precision and S subtraction. H and L are the index of an element, and doubles use H alone.
    """
    row = HOST_ROWS.find(word)
    if row is None:
        return None
    assert isinstance(row.handler, HostSimd)
    fields = {letter: row.field(word, letter) for letter in "dnmaQzSHL"}
    double, scalar = fields["z"], "a" in row.pattern
    lane = fields["H"] if double else 2 * fields["H"] + fields["L"]
    return {
        "kind": lib.HOST_FMA_DOUBLE if double else row.handler.kind,
        **{register: fields[register] for register in "dnm"},
        "addend": fields["a" if scalar else "d"],
        "bytes": (8 if double else 4) if scalar else (16 if fields["Q"] else 8),
        "lane": lane if "H" in row.pattern else lib.EVERY_LANE,
        "subtracts": fields["S"],
    }
