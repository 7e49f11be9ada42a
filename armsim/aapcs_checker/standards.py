"""The register sets and alignments of the two procedure call standards.

https://github.com/ARM-software/abi-aa: aapcs64, vfabia64 for its vector variant, and aapcs32.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from armsim.findings.rules import WATCHED_REGISTERS
from armsim.isa.architecture import Architecture
from armsim.isa.instruction import FFR, FPCR, P0, SP, V0

VECTORS = range(V0, V0 + 32)
PRESERVED_D = range(V0 + 8, V0 + 16)  # under AAPCS32 that is all of q4-q7
PRESERVED_Q = range(V0 + 8, V0 + 24)  # under the vector variant; under SVE's, the whole Z registers
PREDICATES = range(P0, FFR + 1)
PRESERVED_P = range(P0 + 4, P0 + 16)  # under the SVE variant
PLATFORM_REGISTER = 18


@dataclass(frozen=True, eq=False)
class Standard:
    """One architecture's procedure call standard, as data. Registers are given by id.

    A scratch (caller-saved) register may be changed by any callee, and a preserved (callee-saved) one must
    hold its old value at the return. What varies with the platform or the function is in `RegisterContract`.
    """

    integer_bytes: int
    vector_bytes: int  # the size of the register that one id stands for: v or d
    integer_place: str  # formats a register's number as a Frame names it
    vector_place: Callable[[int, int], str]  # does the same, given also how many bytes are in use
    scratch_integers: Sequence[int]  # apart from the link register
    preserved_integers: range
    partly_preserved: Sequence[int]  # vectors whose upper halves any callee may change
    sometimes_watched: Sequence[int]  # what only some platforms or variants reserve or preserve
    results: Sequence[int]  # the registers in which a function may return something
    # The flags under the NAN poison and under NEGATIVE. Between these and zero, each condition goes both
    # ways.
    flags: tuple[int, int]
    fp_controls: int  # the bits of FPCR that must survive
    call_alignment: int  # of sp at a call, in bytes
    base_alignment: int  # of sp, as the base of an access; 1 where every write to sp is checked instead

    def may_watch(self, register: int) -> bool:
        """Whether any platform or variant has the checker watch the writes of this register."""
        usual = *self.preserved_integers, SP, *PRESERVED_D, FPCR, *self.sometimes_watched
        return register in usual or register in WATCHED_REGISTERS


AAPCS64 = Standard(
    integer_bytes=8,
    vector_bytes=16,
    integer_place="x{}",
    vector_place=lambda number, _: f"v{number}",
    scratch_integers=range(19),
    preserved_integers=range(19, 30),
    partly_preserved=PRESERVED_D,
    sometimes_watched=(PLATFORM_REGISTER, *PRESERVED_Q, *PRESERVED_P),
    results=(0, 1, *VECTORS[:4]),
    flags=(0b0111 << 28, 0b1010 << 28),
    fp_controls=0x07C8_9F07,  # rounding, flushing, default NaN, half format, traps and NEP
    call_alignment=16,
    base_alignment=16,
)
AAPCS32 = Standard(
    integer_bytes=4,
    vector_bytes=8,
    integer_place="r{}",
    vector_place=lambda number, size: f"s{2 * number + (size > 4)}",
    scratch_integers=(0, 1, 2, 3, 12),
    preserved_integers=range(4, 12),
    partly_preserved=(),
    sometimes_watched=(),
    results=(0, 1, *VECTORS[:8]),
    # Callers seldom leave V set, and shifts keep it, so only the reruns of `check` set it. GE is set too.
    flags=(0b1110 << 28 | 0b0101 << 16, 0b0011 << 28 | 0b1010 << 16),
    fp_controls=0x07FF_9F00,  # rounding, flushing, default NaN, half format, traps, length and stride
    call_alignment=8,
    base_alignment=1,
)
STANDARDS = {Architecture.A64: AAPCS64, Architecture.A32: AAPCS32}
