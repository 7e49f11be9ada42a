"""Stack probes and the shadow call stack are legal, and the bugs that resemble them are not."""

import pytest

from tests.support import rules

FRAMES = """
#define USE(array) array[0] = n; __asm__ volatile("" : : "r"(array) : "memory"); return array[0]
__attribute__((noinline)) static int large(int n) { char a[300000]; USE(a); }
__attribute__((noinline)) static int medium(int n) { char a[9000]; USE(a); }
__attribute__((noinline)) static int variable(int n) { char a[n * 5000]; USE(a); }
int f(int n) { volatile char a[100]; a[0] = large(n) + medium(n);
    return variable(n) + a[0] + (n > 1 ? f(n - 1) : 0); }
"""
PUSH, POP = "str x30, [x18], #8", "ldr x30, [x18, #-8]!"


@pytest.mark.outside
@pytest.mark.parametrize("flag", ["-fstack-check", "-fstack-clash-protection"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(
    "cc", ["aarch64-linux-gnu-gcc", "arm-linux-gnueabihf-gcc", "arm-linux-gnueabihf-gcc -marm"]
)
def test_compilers_probes_pass(c_program, cc, level, flag):
    run = c_program(FRAMES, cc=cc, cflags=[level, flag]).function("f").check(2)
    assert (run.value, rules(run)) == (9, [])


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("sub x9, sp, #8192; str xzr, [x9]", []),
        ("sub x9, sp, #8192; str xzr, [x9]; ldr x0, [x9]", ["below-stack"]),
        ("sub x9, sp, #8192; str x19, [x9]", ["below-stack"]),
        ("sub x9, sp, #64; str xzr, [x9]", ["below-stack"]),
        ("stur xzr, [sp, #-8]", ["below-stack"]),
    ],
)
def test_only_a_probe_may_go_under_sp(asm, body, found):
    assert rules(asm(body)()) == found


@pytest.mark.parametrize(("distance", "found"), [(4096, []), (64, ["below-stack"])])
def test_only_a_probe_may_go_under_sp_in_32_bit_code(asm32, distance, found):
    assert rules(asm32(f"sub ip, sp, #{distance}; str r0, [ip, #32]")()) == found


def test_chkstk_keeps_the_arguments_and_the_size(asm):
    body = """stp x29, x30, [sp, #-16]!; mov x29, sp; mov x15, #1024; bl __chkstk; sub sp, sp, x15, lsl #4
        str x2, [sp]; ldr x0, [sp]; mov sp, x29; ldp x29, x30, [sp], #16"""
    run = asm(body, "long f(long, long, long)").check(1, 2, 3, platform="windows")
    assert (run.value, rules(run)) == (3, [])


@pytest.mark.outside
@pytest.mark.parametrize("platform", ["android", "linux"])
@pytest.mark.parametrize("cc", ["clang --target=aarch64-linux-gnu", "aarch64-linux-gnu-gcc"])
def test_compilers_shadow_call_stacks_pass(c_program, cc, platform):
    program = c_program(FRAMES, cc=cc, cflags="-O1 -fsanitize=shadow-call-stack -ffixed-x18 -fno-exceptions")
    run = program.function("f").check(2, platform=platform)
    assert (run.value, rules(run)) == (9, [])


@pytest.mark.parametrize(
    ("body", "platform", "found"),
    [
        (f"{PUSH}; mov x30, #0; {POP}", "android", []),
        (f"{PUSH}; {POP}", "apple", ["platform-register"]),
        (PUSH, "android", ["platform-register"]),
        (f"str x30, [x18], #16; {POP}; ldur x30, [x18, #-8]", "android", ["platform-register"]),
        ("str x19, [x18], #8; ldr x19, [x18, #-8]!", "android", ["platform-register"]),
        (f"{PUSH}; mov x9, x18; mov x18, #0; mov x18, x9; {POP}", "linux", ["platform-register"]),
    ],
)
def test_x18_may_only_push_and_pop_the_return_address(asm, body, platform, found):
    assert sorted(set(rules(asm(body)(platform=platform)))) == found
