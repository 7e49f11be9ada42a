"""Landing pads in code that claims BTI."""

import subprocess

import pytest

import armsim
from tests.aapcs_checker.support import blamed, guilty, marked
from tests.support import assembly_source, rules, source_file

NOTE = '.section .note.gnu.property, "a"; .balign 8; .word 4, 16, 5; .asciz "GNU"; .word 0xc0000000, 4, {}, 0'
BTI, ONLY_PAC = NOTE.format(1), NOTE.format(2)
PADS = ("nop", "bti", "bti c", "bti j", "bti jc", "paciasp; autiasp", "pacibsp; autibsp")
ACCEPTED = {
    "blr x9": {"bti c", "bti jc", "paciasp; autiasp", "pacibsp; autibsp"},
    "br x9": {"bti j", "bti jc"},
    "br x16": set(PADS[2:]),
    "br x17": set(PADS[2:]),
    "ret x9": set(PADS),
}


def landing(branch, pad):
    return f"bti c; mov x10, x30; adr {branch.split()[1]}, 1f; {branch}; 1: >{pad}; mov x30, x10"


@pytest.mark.parametrize("branch", ACCEPTED)
def test_each_kind_of_branch_needs_its_own_pad(asm, branch):
    found = {pad: blamed(asm(marked(landing(branch, pad)), extra=BTI)()) for pad in PADS}
    assert found == {pad: [] if pad in ACCEPTED[branch] else guilty("branch-target") for pad in PADS}


@pytest.mark.parametrize(("pad", "passes"), [("nop", False), ("bti j", False), ("bti c", True)])
def test_a_public_entry_needs_a_pad_for_calls(asm, pad, passes):
    run = asm(marked(f">{pad}"), extra=BTI)()
    assert blamed(run) == ([] if passes else guilty("branch-target"))
    assert run.completed


@pytest.mark.parametrize("note", ["", ONLY_PAC])
def test_code_that_does_not_claim_bti_needs_no_pads(asm, note):
    assert rules(asm("adr x9, 1f; br x9; 1: nop", extra=note)()) == []


@pytest.mark.parametrize(
    ("binding", "expected"), [("", []), (".global g; .hidden g", []), (".global g", ["branch-target"])]
)
def test_only_a_public_function_needs_a_pad_for_a_direct_call(asm, binding, expected):
    extra = f"{binding}; .type g, %function; g: ret; {BTI}"
    assert rules(asm("bti c; mov x9, x30; bl g; mov x30, x9", extra=extra)()) == expected


def test_armsim_calls_a_hidden_function_without_needing_a_pad(asm):
    assert rules(asm("nop", extra=f".hidden f; {BTI}")()) == []


@pytest.mark.outside
@pytest.mark.parametrize("branch", ["blr x9", "br x9", "br x16"])
def test_qemu_faults_on_the_same_pads_in_a_linked_program(tmp_path, branch):
    start = f".global _start; _start: bti c; bl f; mov x0, #0; mov x8, #93; svc #0; {BTI}"
    for pad in PADS[:5]:
        source = source_file(tmp_path, assembly_source(marked(landing(branch, pad)), start), ".s")
        program = source.with_suffix("")
        subprocess.run(["aarch64-linux-gnu-gcc", "-nostdlib", "-static", source, "-o", program], check=True)
        faults = (
            subprocess.run(
                ["qemu-aarch64", "-cpu", "max", program], capture_output=True, cwd=tmp_path
            ).returncode
            != 0
        )
        run = armsim.load(program).function("f", "void f(void)")()
        assert rules(run) == ["branch-target"] * faults
