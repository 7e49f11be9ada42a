"""What findings say differently of each architecture."""

from collections.abc import Callable
from dataclasses import dataclass

from armsim.isa.architecture import Architecture
from armsim.isa.instruction import FRAME_POINTER, SP


@dataclass(frozen=True)
class ArchTerms:
    """The register names and sentences of advice that differ between AArch64 and AArch32."""

    link: str
    returning: str  # the usual return instruction
    fp_control: str
    frame_bases: tuple[int, ...]  # the registers through which compilers reach a frame
    preserved_integers: str
    preserved_vectors: str
    safe_registers: str  # that survive a call
    save_link: str
    read_fp_control: str
    misaligned_sp: str
    misaligned_access: str  # which accesses fault
    strict_access: str
    clear_accumulator: str
    wild_pointer: Callable[[int], str]  # the fix for an address near no buffer


def _wild_a64(address: int) -> str:
    if address >> 48:
        return (
            "No address is that large. It may come from a register never set or changed by a call, "
            "or from a 32-bit argument used as 64 bits: `check` names which."
        )
    cause = "a pointer cut to 32 bits" if address < 2**32 else "a negative offset that was zero-extended"
    return f"No buffer is near. Look for {cause}, and check the strides and the prototype."


def _wild_a32(_: int) -> str:
    return (
        "No buffer is near. It may come from a register never set or changed by a call: `check` names which. "
        "Check the strides and the prototype too."
    )


ARCH_TERMS = {
    Architecture.A64: ArchTerms(
        link="x30",
        returning="ret",
        fp_control="fpcr",
        frame_bases=(SP, FRAME_POINTER),
        preserved_integers="x19-x29 belong to the caller.",
        preserved_vectors="The low 64 bits of v8-v15 belong to the caller.",
        safe_registers="x19-x28 or d8-d15",
        save_link="Save it in the prologue, with stp x29, x30, and restore it before ret.",
        read_fp_control="mrs",
        misaligned_sp="Hardware faults on an access through a misaligned sp. "
        "Round the frame up to a multiple of 16 bytes.",
        misaligned_access="Hardware faults on a misaligned exclusive, acquire, release or atomic access.",
        strict_access="That is legal on Normal memory, but faults on Device memory or with the MMU off. "
        "Align the data to {} bytes, or use ld1 and st1 with smaller elements.",
        clear_accumulator="Clear an accumulator with movi: "
        "a NaN survives fmul by zero, and fsub from itself.",
        wild_pointer=_wild_a64,
    ),
    Architecture.A32: ArchTerms(
        link="lr",
        returning="bx lr",
        fp_control="fpscr",
        frame_bases=(SP, 7, 11),
        preserved_integers="r4-r11 belong to the caller.",
        preserved_vectors="All of q4-q7, which are d8-d15 and s16-s31, belong to the caller.",
        safe_registers="r4-r11 or d8-d15",
        save_link="Save it in the prologue, with push {r4, lr}, and return with pop {r4, pc}.",
        read_fp_control="vmrs",
        misaligned_sp="sp must be a multiple of 4 always, and of 8 at a call. "
        "Push an even number of registers, and round the frame up to a multiple of 8 bytes.",
        misaligned_access="Hardware faults on a misaligned ldrd, ldm, vldr or exclusive, on their stores, "
        "and on an address that breaks a qualifier such as :128.",
        strict_access="That faults where unaligned accesses trap, as with UNALIGN_TRP set on a Cortex-M. "
        "Align the data to {} bytes, or move it in smaller pieces.",
        clear_accumulator="Clear an accumulator with vmov: "
        "a NaN survives vmul by zero, and vsub from itself.",
        wild_pointer=_wild_a32,
    ),
}
