"""Preserved registers, x18 and FPCR: kernels that must fail, each beside a look-alike that must pass."""

import numpy as np
import pytest

from armsim.simulation.options import read_options
from tests.aapcs_checker.support import ENTER, LEAVE, blamed, bug_line, guilty, marked

PUSH, POP = "stp x19, x20, [sp, #-16]!", "ldp x19, x20, [sp], #16"
VECTOR_PCS = "__attribute__((aarch64_vector_pcs)) void f(void)"


@pytest.mark.parametrize("register", [*(f"x{n}" for n in range(19, 30)), *(f"d{n}" for n in range(8, 16))])
def test_a_preserved_register_must_be_restored(asm, register):
    write = f"{'mov' if register[0] == 'x' else 'movi'} {register}, #0"
    assert blamed(asm(f"nop\n{write}\nnop")()) == guilty("callee-saved", register)
    assert blamed(asm(f"str {register}, [sp, #-16]!; {write}; ldr {register}, [sp], #16")()) == []


def test_scratch_registers_and_upper_halves_are_free(asm):
    writes = [f"mov x{n}, #0" for n in range(19)] + [f"mov v{n}.d[1], xzr" for n in range(8, 16)]
    writes += [f"movi v{n}.4s, #0" for n in (*range(8), *range(16, 32))]
    assert blamed(asm("; ".join(writes)).check()) == []


@pytest.mark.parametrize(
    ("body", "register", "label"),
    [
        ("str w19, [sp, #-16]!; mov x19, #1; >ldr w19, [sp], #16", "x19", "restores the wrong value"),
        ("str s8, [sp, #-16]!; movi d8, #0; >ldr s8, [sp], #16", "d8", "restores the wrong value"),
        (f"{PUSH}; mov x19, #1; >ldr x19, [sp, #8]; add sp, sp, #16", "x19", "restores the wrong value"),
        (f"{PUSH}; str xzr, [sp]; >{POP}", "x19", "restores the wrong value"),
        (
            "sub sp, sp, #16; mov x9, sp; str d8, [x9]; movi d8, #0; >ldr s8, [x9]; add sp, sp, #16",
            "d8",
            "restores the wrong value",
        ),
        (f"{PUSH}; mov x19, #1; {POP}; >mov x19, #2", "x19", "not undone on this path"),
        (f"{PUSH}; >mov x19, #1; add x19, x19, #1; add sp, sp, #16", "x19", "not undone on this path"),
        (f"nop; >mov x19, #1; {PUSH}; {POP}", "x19", "first write"),
        ("mov v8.d[1], xzr; >mov v8.b[7], wzr", "d8", "first write"),
        ("nop; >mov w19, w19", "x19", "first write"),
        ("nop; >ld1 {v5.2d-v8.2d}, [sp]", "d8", "first write"),
        ("movi v0.2d, #0; >fadd v8.4s, v8.4s, v0.4s", "d8", "first write"),
        (f"{ENTER}; bl saver; >mov x19, #1; {LEAVE}", "x19", "first write"),
    ],
)
def test_each_way_to_lose_a_register_is_told_apart(asm, body, register, label):
    run = asm(marked(body), extra=f".type saver, %function; saver: {PUSH}; {POP}; ret")()
    assert (blamed(run), run.findings[0].label) == (guilty("callee-saved", register), label)


@pytest.mark.parametrize(
    "body",
    [
        "mov x9, x19; mov x19, #0; mov x19, x9",
        "fmov x9, d8; movi v8.4s, #0; fmov d8, x9",
        "add x19, x19, #8; sub x19, x19, #8",
        "cmp x19, x20",
    ],
)
def test_a_register_may_be_kept_anywhere(asm, body):
    assert blamed(asm(body).check()) == []


def test_a_clobber_on_one_tail_path(asm):
    function = asm(marked(f"{PUSH}; {POP}; tbz w0, #0, 1f; >mov x20, #0; 1:"), "void f(int n)")
    assert [blamed(function(n)) for n in (4, 5)] == [[], guilty("callee-saved", "x20")]


@pytest.mark.parametrize(
    ("code", "clobber", "register"), [("mov x21, #0", "x21", "x21"), ("movi v9.4s, #0", "v9", "d9")]
)
def test_inline_assembly_needs_its_clobber(c_program, register, clobber, code):
    source = f"""void bad(void) {{
        __asm__ volatile("{code}"); // bug
    }}
    void good(void) {{ __asm__ volatile("{code}" ::: "{clobber}"); }}"""
    program = c_program(source)
    run = program.function("bad")()
    line = bug_line(source)
    assert blamed(run) == [("callee-saved", register, line), ("asm-clobber", clobber, line)]
    assert f'"{clobber}"' in run.findings[0].mend
    assert blamed(program.function("good").check()) == []


@pytest.mark.parametrize(("prototype", "extra"), [(VECTOR_PCS, ""), ("void f(void)", ".variant_pcs f")])
@pytest.mark.parametrize(
    ("write", "register"),
    [("mov v8.d[1], xzr", "q8"), ("movi v15.4s, #0", "q15"), ("movi v23.4s, #0", "q23")],
)
def test_the_vector_pcs_preserves_more(asm, prototype, extra, write, register):
    assert blamed(asm(f"nop\n{write}", prototype, extra)()) == guilty("callee-saved", register)
    saved = f"str {register}, [sp, #-16]!; {write}; movi v24.4s, #0; ldr {register}, [sp], #16"
    assert blamed(asm(saved, prototype, extra).check()) == []


@pytest.mark.parametrize("body", [f"{ENTER}; movi d0, #0; >bl expf; {LEAVE}", "movi d0, #0; >b expf"])
def test_a_vector_function_answers_for_an_ordinary_callee(asm, c_program, body):
    run = asm(marked(body), VECTOR_PCS).check()
    assert blamed(run) == [("callee-saved", f"q{n}", 3) for n in range(8, 24)]
    source = "float expf(float); __attribute__((aarch64_vector_pcs)) float f(float x) { return expf(x) + x; }"
    assert blamed(c_program(source).function("f").check(1.0)) == []


@pytest.mark.parametrize("platform", ["linux", "android", "apple", "windows"])
def test_x18_is_reserved_even_if_restored(asm, c_program, platform):
    reserved = platform != "linux"
    run = asm(marked("mov x9, x18; >mov w18, #1; mov x18, x9"))(platform=platform)
    assert blamed(run) == guilty("platform-register", "x18") * reserved
    assert blamed(asm("mov x9, x18").check(platform=platform)) == []
    inline = c_program('void f(void) { __asm__ volatile("mov x18, #0" ::: "x18"); }').function("f")
    assert blamed(inline(platform=platform)) == [("platform-register", "x18", 1)] * reserved


@pytest.mark.parametrize(
    ("bit", "name"), [(22, "the rounding mode"), (24, "flush-to-zero"), (25, "default NaN")]
)
def test_fpcr_must_come_back(asm, bit, name):
    change = f"mrs x9, fpcr; orr x10, x9, #{1 << bit}; >msr fpcr, x10"
    run = asm(marked(change))()
    assert blamed(run) == guilty("fp-control", "fpcr")
    assert name in run.findings[0].message
    assert blamed(asm(marked(f"{change}; msr fpcr, x9")).check()) == []


def test_a_constant_does_not_restore_fpcr(asm):
    run = asm(marked("mov x9, #1 << 24; msr fpcr, x9; >msr fpcr, xzr"))()
    assert blamed(run) == guilty("fp-control", "fpcr")


def test_fpsr_is_free(asm):
    assert blamed(asm("movi d0, #0; fdiv d0, d0, d0; mov x9, #1 << 27; msr fpsr, x9").check()) == []


def drive(function, calls):
    return function._callee.prepare(calls, read_options()).run()


@pytest.mark.parametrize(
    ("damage", "register"),
    [
        ("mov x19, #0", "x19"),
        ("mov x28, #0", "x28"),
        ("movi d8, #0", "d8"),
        ("sub sp, sp, #16", "sp"),
        ("mov x9, #1 << 24; msr fpcr, x9", "fpcr"),
    ],
)
def test_the_driver_hides_no_clobber(asm, damage, register):
    function, done = asm(f"str x0, [x1]; cbz x0, 1f; {damage}; 1:", "void f(long, long *)"), np.ones(3, int)
    run = drive(function, [(n % 2, done[n:]) for n in range(3)])
    assert [(finding.register, finding.count) for finding in run.findings] == [(register, 1)]
    assert done.tolist() == [0, 1, 0]
    assert blamed(drive(function, [(0, done)] * 3)) == []


def test_two_clobbers_do_not_cancel(asm):
    (finding,) = drive(asm("mvn x20, x20"), [(), ()]).findings
    assert (finding.register, finding.count) == ("x20", 2)
