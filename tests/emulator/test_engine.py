"""What armsim relies on Unicorn to do. An upgrade that changes any of it fails here."""

import signal
import subprocess
import sys

import numpy as np
import pytest

import armsim
from armsim.emulator import a64, engine
from armsim.isa.instruction import SP, V0
from armsim.loader.image import Image
from armsim.native import ffi, lib
from tests.support import KERNELS, ROOT, rules

COUNTDOWN = "1: subs x0, x0, #1; b.ne 1b", "void f(long n)"
ENDLESS = """
import signal, sys, armsim
signal.signal(signal.SIGINT, signal.default_int_handler)
spin = armsim.load(sys.argv[1], raw=True).function(0, "void f(void)")
try:
    spin(budget=10**15, progress=lambda count: count == 1 << 20 and print("running", flush=True))
except KeyboardInterrupt:
    print("interrupted, then", spin(budget=5).instructions)
"""


def test_ctrl_c_ends_an_endless_run(tmp_path):
    image = tmp_path / "spin.bin"
    image.write_bytes((0x14000000).to_bytes(4, "little"))  # b .
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS, image],
        cwd=ROOT,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as child:
        try:
            assert child.stdout.readline() == "running\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60) == ("interrupted, then 5\n", "")
        finally:
            child.kill()


def test_progress_hears_of_each_tick(asm):
    counts = []
    asm(*COUNTDOWN)(lib.TICK_INSTRUCTIONS + 1, cache="cold", progress=counts.append)
    assert counts == [lib.TICK_INSTRUCTIONS, 2 * lib.TICK_INSTRUCTIONS]


def test_an_error_in_progress_reaches_the_caller(asm):
    function = asm(*COUNTDOWN)
    with pytest.raises(ZeroDivisionError):
        function(10**8, progress=lambda count: count / 0)
    assert function(3).instructions == 7


def test_registers_are_found_in_the_cpu_struct():
    thread = ffi.new("Thread *")
    hook = ffi.new("Hook *", {"thread": thread})
    guest = engine.Engine(hook, a64.A64(Image([], {}, 0, [], [], set())))
    assert hook.thread.registers.x != ffi.NULL
    values = {0: 1, 30: 2**64 - 1, SP: 4096, V0: 2**127 + 3, V0 + 31: 2**64 + 5}
    for register, value in values.items():
        guest.write_register(register, value)
    hook.thread.registers.x = hook.thread.registers.v = ffi.NULL
    assert {register: guest.read_register(register) for register in values} == values


@pytest.mark.parametrize(
    ("source", "name"), [("gemm.c", "gemm_8x8"), ("bugs/clobber_d8.S", "gemm_clobber_d8")]
)
def test_the_slow_register_path_gives_the_same_run(monkeypatch, source, name):
    def multiply():
        prototype = "void f(int, int, int, const float *A, const float *B, float *C)"
        a, c = np.arange(81, dtype=np.float32), np.zeros(81, np.float32)
        return armsim.load(KERNELS / source).function(name, prototype)(9, 9, 9, a, a, c), c.tolist()

    quick = multiply()
    monkeypatch.setattr(a64, "find_registers", lambda *_: None)
    assert multiply() == quick


def test_the_hook_sees_registers_written_earlier_in_the_block(asm):
    run = asm("add x0, x0, #64; ldr x1, [x0]", "void f(void *p)")(np.zeros(8))
    assert rules(run) == ["out-of-bounds"]


def test_a_stop_takes_effect_before_the_instruction(asm):
    data = np.zeros(3, int)
    asm("mov x1, #1; str x1, [x0]; str x1, [x0, #8]; str x1, [x0, #16]", "void f(long *p)")(data, budget=2)
    assert data.tolist() == [1, 0, 0]


def test_waits_do_not_halt_the_engine(asm):
    assert asm("yield; wfe; mov x0, #3", "int f(void)")().value == 3


def test_an_encoding_that_aborts_the_translator_is_harmless(asm):
    function = asm("cbz x0, 1f; .inst 0x2e400c00; 1:", "void f(long reach)")
    assert [rules(function(reach)) for reach in (0, 1)] == [[], ["illegal-instruction"]]


def test_data_beside_code_is_not_patched_with_it(asm):
    assert asm("ldr w0, 1f", "uint32_t f(void)", extra="1: wfi")().value == 0xD503207F


def test_a_store_to_code_changes_nothing_that_runs(asm):
    function = asm("adr x1, 1f; ldr w0, [x1]; str wzr, [x1]; b 1f; 1: nop", "uint32_t f(void)")
    for _ in range(2):
        run = function()
        assert (run.value, rules(run)) == (0xD503201F, ["const-write"])


def test_code_runs_across_pages(asm):
    assert asm("mov x0, #0; .rept 2500; add x0, x0, #1; .endr", "int f(void)")().value == 2500


def test_dc_zva_clears_the_block_that_the_decoder_expects(asm):
    data = np.ones(256, np.uint8)
    run = asm("add x0, x0, #70; dc zva, x0; mrs x0, dczid_el0", "int f(void *p)")(data)
    assert (4 << run.value, np.flatnonzero(data == 0).tolist()) == (64, list(range(64, 128)))


def test_floating_point_is_exact_with_the_inexact_flag_preset(asm):
    fused = asm("fmadd s0, s0, s1, s2", "float f(float, float, float)")
    assert fused(1 + 2**-12, 1 + 2**-12, -(1 + 2**-11)).value == 2**-24
    assert fused(2**-100, 2**-40, 0).value == 2**-140


def test_fpcr_starts_afresh(asm):
    function = asm(
        "mrs x0, fpcr; mov x1, #1 << 24; msr fpcr, x1; cbz x2, 1f; brk #0; 1:", "long f(long, long, long)"
    )
    assert not function(0, 0, 1).completed
    assert function(0, 0, 0).value == 0


def test_a_reservation_does_not_outlive_its_call(asm):
    function = asm(
        "cbz x1, 1f; ldxr x0, [x0]; ret; 1: stxr w1, xzr, [x0]; mov w0, w1", "int f(long *p, long load)"
    )
    before = function(np.zeros(1, int), 0, cache="cold")
    function(np.zeros(1, int), 1)
    assert function(np.zeros(1, int), 0, cache="cold") == before
