"""Branch target identification (BTI): which indirect branches may land on which instructions.

A branch has a type, PSTATE.BTYPE in the Arm Architecture Reference Manual, and each type has a bit here. The
hook reports a branch whose bit is among those that its target refuses.
"""

from armsim.findings.context import DiagnosticContext, Event
from armsim.findings.finding import Finding
from armsim.isa.architecture import Architecture
from armsim.isa.instruction import Branch, Instruction
from armsim.loader.image import Image
from armsim.native import CData, lib

_CALL, _JUMP, _VENEER = lib.BTYPE_CALL, lib.BTYPE_JUMP, lib.BTYPE_VENEER
_ANY = _CALL | _JUMP | _VENEER
# The types that each landing pad accepts, by its encoding. Linux does not let a jump land on paciasp.
_PADS = {
    0xD503245F: _CALL | _VENEER,  # bti c
    0xD503249F: _JUMP | _VENEER,  # bti j
    0xD50324DF: _ANY,  # bti jc
    0xD503233F: _CALL | _VENEER,  # paciasp
    0xD503237F: _CALL | _VENEER,  # pacibsp
}
_VENEER_REGISTERS = (16, 17)


def mark_branch_types(site: CData, encoding: int, instruction: Instruction, image: Image) -> None:
    """Records the type of branch that a site makes, and the types that may not land on it."""
    file, _ = image.origin(site.address)
    if file is None or image.architecture is not Architecture.A64:
        return
    if file.claims_bti and instruction.mnemonic != "brk":  # A breakpoint takes priority over the fault.
        site.refused_btypes = _ANY & ~_PADS.get(encoding, 0)
    if instruction.branch is Branch.INDIRECT_CALL:
        site.btype = _CALL
    elif instruction.branch is Branch.INDIRECT_JUMP:
        # Bits 5-9 name the register. A jump through x16 or x17, as linkers' veneers make, may land on any
        # pad. So may a jump from code that is not itself guarded by BTI.
        site.btype = _JUMP if file.claims_bti and encoding >> 5 & 31 not in _VENEER_REGISTERS else _VENEER


def describe_branch_target(event: Event, context: DiagnosticContext) -> Finding:
    name, pad = context.name_at(event.pc), "bti j" if event.subject == _JUMP else "bti c"
    fix = (
        f"Its file claims BTI, so an indirect branch faults here. Put {pad} first, or bti jc for every kind."
    )
    if event.value:
        kind = "call" if event.subject == _CALL else "jump"
        message = f"{name} has no landing pad for an indirect {kind} from {context.name_at(event.value)}"
    else:
        message = f"{name} is public, but does not start with a landing pad for calls"
    return context.blame(Finding("branch-target", message, fix, label=f"needs {pad}"), event.pc)
