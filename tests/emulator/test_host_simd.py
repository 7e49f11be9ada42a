"""The host's multiply-accumulates must give Unicorn's bits, and change nothing else in a run."""

import numpy as np
import pytest

import armsim
from armsim.native import lib

FORMS = [
    "fmla v0.4s, v1.4s, v2.4s",
    "fmls v0.2s, v1.2s, v2.2s",
    "fmla v0.2d, v1.2d, v2.2d",
    "fmls v0.2d, v1.2d, v2.d[1]",
    "fmla v0.4s, v1.4s, v2.s[3]",
    "fmls v0.4s, v0.4s, v2.s[2]",
    "fmla v0.2s, v1.2s, v0.s[1]",
    "fmadd s0, s1, s2, s0",
    "fmsub d0, d0, d2, d1",
    "sdot v0.4s, v1.16b, v2.16b",
    "udot v0.2s, v1.8b, v2.8b",
    "sdot v0.4s, v1.16b, v2.4b[3]",
    "udot v0.4s, v1.16b, v2.4b[1]",
]
LOOP = """
    {prologue}
1:  ld1 {{v0.16b, v1.16b, v2.16b}}, [x1], #48
    {form}
    str q0, [x2], #16
    subs x0, x0, #1
    b.ne 1b
    msr fpcr, xzr
"""
PROTOTYPE = "void f(long n, const void *in, void *out)"
STEPS = lib.EXACT_INSTRUCTIONS  # five instructions each, so most of them run on the host


def operands(form):
    """Finite values of every magnitude, with a burst of infinities and NaNs near the end."""
    dtype = np.dtype(np.float64 if ".2d" in form or " d0" in form else np.float32)
    generator = np.random.default_rng(len(form))
    limit = np.finfo(dtype)
    count = STEPS * 48 // dtype.itemsize
    exponents = generator.integers(limit.minexp - 10, limit.maxexp // 2 - 1, count) // generator.choice(
        [1, 40], count
    )
    values = np.ldexp(generator.uniform(-1, 1, count), exponents).astype(dtype)
    values[generator.random(count) < 0.05] = 0
    edge = values[count * 3 // 4 :][:600]
    edge[:] = generator.choice([np.inf, -np.inf, 0, 1, np.nan], len(edge))
    edge.view(f"u{dtype.itemsize}")[::7] ^= 5  # payloads, and signalling NaNs
    return values


@pytest.mark.parametrize(
    "prologue", ["", "mov x9, #0x1400000; msr fpcr, x9"], ids=["ieee", "flush-and-round-up"]
)
@pytest.mark.parametrize("form", FORMS)
def test_both_paths_agree(asm, monkeypatch, form, prologue):
    kernel, inputs, seen = asm(LOOP.format(form=form, prologue=prologue), PROTOTYPE), operands(form), []
    for setting in "01":
        monkeypatch.setenv("ARMSIM_HOST_SIMD", setting)
        out = np.zeros(STEPS * 16, np.uint8)
        seen.append((kernel(STEPS, inputs, armsim.Buffer(out, output=True), cache="cold"), out.tobytes()))
    assert seen[0][0].completed
    assert seen[0] == seen[1]


def test_a_long_run_moves_to_the_host(asm):
    kernel = asm("movi v0.4s, #0\n1: fmla v0.4s, v0.4s, v0.4s; subs x0, x0, #1; b.ne 1b", "void f(long n)")
    kernel(10)
    hook = kernel._callee.emulator._hook
    assert not hook.on_host
    kernel(STEPS)
    assert hook.on_host == lib.host_simd_available()


@pytest.mark.parametrize("budget", [None, *range(STEPS * 3, STEPS * 3 + 4)])
@pytest.mark.parametrize("padding", [0, 4080], ids=["in-a-page", "across-pages"])
def test_a_row_may_be_entered_left_or_split_anywhere(asm, monkeypatch, padding, budget):
    body = f"""b 1f; .balign 4096; .skip {padding}
    1:  ld1 {{v0.16b-v3.16b}}, [x1]; tbnz x0, #2, 2f
        fmla v0.4s, v1.4s, v2.4s
    2:  fmls v3.4s, v0.4s, v2.s[1]; fmla v8.4s, v3.4s, v1.4s; sdot v4.4s, v8.16b, v1.16b
        stp q3, q4, [x2], #32; movi v8.4s, #0; add x1, x1, #48; subs x0, x0, #1; b.ne 1b"""
    kernel, inputs, seen = asm(body, PROTOTYPE), operands("fmla v0.4s"), []
    for setting in "01":
        monkeypatch.setenv("ARMSIM_HOST_SIMD", setting)
        out = np.zeros(STEPS * 32, np.uint8)
        seen.append((kernel(STEPS - 1, inputs, out, cache="cold", budget=budget), out.tobytes()))
    assert seen[0][0].completed == (budget is None)
    assert seen[0] == seen[1]
