"""The ways in which a run can end early, and their findings."""

from dataclasses import replace
from typing import Literal, NamedTuple

from armsim.findings.finding import Finding
from armsim.findings.scene import Scene
from armsim.isa.instruction import LINK, Branch


class Stop(NamedTuple):
    reason: Literal["fault", "overflow", "trap", "budget", "bad-jump", "invalid", "missing-feature"]
    pc: int
    detail: str = ""


def describe_stop(stop: Stop, scene: Scene) -> Finding | None:
    """None for a fault, which has an event of its own."""
    function, detail = scene.function, stop.detail
    if stop.reason == "fault":
        return None
    if stop.reason == "overflow":
        mend = "The stack holds 8 MiB. Look for runaway recursion, or move a large local array to the heap."
        finding = Finding("stack-pointer", f"{function} overflows the stack", mend, register="sp")
    elif stop.reason == "trap":
        mend = "Find the check that failed here: the arguments may break it, or an earlier write."
        finding = Finding("trap", f"{function} {detail}", mend)
    elif stop.reason == "budget":
        mend = (
            "Check this loop's exit for these arguments. If the work is really that long, raise the budget."
        )
        finding = Finding("budget", f"{function} has not returned after {detail} instructions", mend)
    elif stop.reason == "bad-jump":
        return _bad_jump(stop, scene)
    elif stop.reason == "invalid":
        mend = f"The code may have run into data, or past a missing {scene.wording.returning}."
        finding = Finding(
            "illegal-instruction", f"{function} reaches {detail}, which is no instruction", mend
        )
    elif "privileged" in detail:
        mend = "A user-mode program gets SIGILL here."
        finding = Finding("illegal-instruction", f"{function} uses a privileged instruction", mend)
    else:
        finding = _missing_feature(detail, scene)
    return scene.blame(finding, stop.pc)


def _missing_feature(needed: str, scene: Scene) -> Finding:
    if "neon32" in needed and scene.image.attributes.vectors_are_mve:
        needed = "mve"
    mend = f"Choose a core that has {needed}, or test for it at run time and keep a fallback."
    if "mve" in needed or "armv8.1-m" in needed:
        what = "MVE" if "mve" in needed else "Armv8.1-M"
        mend = (
            f"armsim does not emulate {what}. Build for Cortex-M4 or M7, whose code uses the DSP extension."
        )
    elif "neon32" in needed or "arm-state" in needed:
        mend = (
            "No Cortex-M has NEON or the Arm state. Choose a Cortex-A core, "
            "or build for this one with -mthumb and its -mcpu."
        )
    lacking = scene.core
    if all(feature in scene.omitted_by for feature in needed.split(" and ")):
        lacking = f"the {scene.core} of {scene.omitted_by[needed.split()[0]]}"
        mend = f"This chip leaves {needed} out. Test for it at run time and keep a fallback."
    message = f"{scene.function} uses an instruction that needs {needed}, which {lacking} lacks"
    return Finding("illegal-instruction", message, mend)


def _bad_jump(stop: Stop, scene: Scene) -> Finding:
    instruction = scene.instruction_at(stop.pc)
    branch = instruction.branch if instruction else Branch.NONE
    link = scene.wording.link
    if branch is Branch.RETURN:
        message = f"{scene.function} returns to {stop.detail}, which is not code"
        mend = (
            f"Keep {link} from entry to return: save it before it is used, and restore it from the same slot."
        )
        finding = Finding("bad-jump", message, mend, register=link)
        if instruction and any(read.register == LINK for read in instruction.reads):
            writers = [pc for pc, found in scene.trail() if LINK in found.writes]
            mine = [pc for pc in writers if scene.name_at(pc) == scene.name_at(stop.pc) and pc < stop.pc]
            if mine:
                return scene.blame(replace(finding, label=f"overwrites {link}"), mine[-1])
    elif branch is Branch.NONE:
        mend = f"A {scene.wording.returning} is missing."
        finding = Finding("bad-jump", f"{scene.function} runs off the end of its code", mend)
    else:
        message = f"{scene.function} jumps to {stop.detail}, which is not code"
        finding = Finding("bad-jump", message, "Check the function pointer or the jump table.")
    return scene.blame(finding, stop.pc)
