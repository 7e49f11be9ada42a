"""Call frame information against the real frame."""

import subprocess

import pytest

import armsim
from tests.aapcs_checker.support import ENTER, LEAVE, blamed, guilty, marked
from tests.support import assembly_source, rules, source_file

HELPER = (
    ".type g, %function; g: ret; .size g, 4; .type OUTLINED_FUNCTION_0, %function; OUTLINED_FUNCTION_0: ret"
)
SAVED = f"{ENTER}; .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8"
GROW, SHRINK = "sub sp, sp, #32", "add sp, sp, #32"
WRONG = {
    "too small": (f"{GROW}; .cfi_def_cfa_offset 16; >nop; {SHRINK}", "sp"),
    "too large": (f"{GROW}; .cfi_def_cfa_offset 48; >nop; {SHRINK}", "sp"),
    "no directives": (f"{GROW}; >nop; {SHRINK}", "sp"),
    "second push": (f"{SAVED}; {GROW}; >nop; {SHRINK}; {LEAVE}; .cfi_def_cfa_offset 0", "sp"),
    "late at a call": (f"{ENTER}; >bl g; .cfi_def_cfa_offset 16; .cfi_offset x30, -8; {LEAVE}", "sp"),
    "epilogue": (f"{GROW}; .cfi_def_cfa_offset 32; {SHRINK}; .cfi_def_cfa_offset 16; >nop", "sp"),
    "state not restored": (
        f"{GROW}; .cfi_def_cfa_offset 32; b 1f; {SHRINK}; .cfi_def_cfa_offset 0; ret; 1: >nop; {SHRINK}",
        "sp",
    ),
    "frame pointer reused": (
        f"{SAVED}; mov x29, sp; .cfi_def_cfa x29, 16; nop; mov x29, #5; >nop; {LEAVE}",
        "x29",
    ),
    "return address": (f"{ENTER}; .cfi_def_cfa_offset 16; .cfi_offset x30, -16; >nop; {LEAVE}", "x30"),
    "return address not described": (f"{ENTER}; .cfi_def_cfa_offset 16; bl g; >nop; {LEAVE}", "x30"),
    "wrong holder": ("mov x9, x30; .cfi_register x30, x10; >nop", "x30"),
    "swapped": (
        "stp d8, d9, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset d8, -8; >nop; add sp, sp, #16",
        "d8",
    ),
    "save not described": (
        "str x19, [sp, #-16]!; .cfi_def_cfa_offset 16; mov x19, #1; >ldr x19, [sp], #16",
        "x19",
    ),
}
RIGHT = {
    "exact": f"{SAVED}; bl g; {LEAVE}; .cfi_restore x30; .cfi_restore x29; .cfi_def_cfa_offset 0",
    "synchronous": f"{GROW}; stp x29, x30, [sp, #16]; add x29, sp, #16; .cfi_def_cfa x29, 16; "
    f".cfi_offset x29, -16; .cfi_offset x30, -8; bl g; ldp x29, x30, [sp, #16]; nop; {SHRINK}",
    "shrink-wrapped": f"b 1f; {SAVED}; bl g; {LEAVE}; 1: nop",
    "remembered": f"{GROW}; .cfi_def_cfa_offset 32; b 1f; .cfi_remember_state; {SHRINK}; "
    f".cfi_def_cfa_offset 0; ret; .cfi_restore_state; 1: {SHRINK}; .cfi_def_cfa_offset 0",
    "expression": f"{GROW}; .cfi_escape 0x0f, 2, 0x8f, 32; nop; {SHRINK}; .cfi_def_cfa sp, 0",
    "signed": f"paciasp; .cfi_negate_ra_state; {SAVED}; bl g; {LEAVE}; autiasp",
    "in a register": "mov x9, x30; .cfi_register x30, x9; bl g; mov x30, x9",
    "outlined": "str x30, [sp, #-16]!; bl OUTLINED_FUNCTION_0; ldr x30, [sp], #16",
    "local subroutine": f"{SAVED}; bl 1f; b 2f; 1: nop; ret; 2: {LEAVE}",
}


def source(body, sections=".eh_frame"):
    return assembly_source(
        f".cfi_sections {sections}; .cfi_startproc; {marked(body)}; ret; .cfi_endproc", HELPER
    )


def run_file(path):
    return armsim.load(path).function("f", "void f(void)")()


@pytest.mark.parametrize("case", WRONG)
def test_wrong_cfi_is_a_warning(source_folder, case):
    body, register = WRONG[case]
    run = run_file(source_file(source_folder, source(body), ".s"))
    assert blamed(run) == guilty("unwind-info", register)
    assert run.findings[0].severity == "warning"


@pytest.mark.parametrize("case", RIGHT)
def test_what_compilers_emit_passes(source_folder, case):
    assert rules(run_file(source_file(source_folder, source(RIGHT[case]), ".s"))) == []


def test_code_without_cfi_passes(asm):
    assert rules(asm(f"{GROW}; nop; {SHRINK}")()) == []


@pytest.mark.parametrize(("size", "slot", "expected"), [(8, -4, []), (4, -4, ["sp"]), (8, -8, ["lr"])])
def test_32_bit_code(asm32, size, slot, expected):
    body = f"push {{r4, lr}}; .cfi_def_cfa_offset {size}; .cfi_offset lr, {slot}; nop; pop {{r4, pc}}"
    run = asm32(f".cfi_sections .debug_frame; .cfi_startproc; {body}; .cfi_endproc")()
    assert [finding.register for finding in run.findings] == expected


@pytest.mark.outside
@pytest.mark.parametrize("sections", [".eh_frame", ".debug_frame"])
@pytest.mark.parametrize("flags", ["-c", "-c -gz", "-shared", "-shared -s", "-static -Wl,-ef"])
def test_each_kind_of_file(tmp_path, sections, flags):
    path = source_file(tmp_path, source(WRONG["too small"][0], sections), ".s")
    subprocess.run(
        ["aarch64-linux-gnu-gcc", "-nostdlib", *flags.split(), path, "-o", tmp_path / "f"], check=True
    )
    is_stripped = (sections, flags) == (".debug_frame", "-shared -s")
    assert rules(run_file(tmp_path / "f")) == ([] if is_stripped else ["unwind-info"])
