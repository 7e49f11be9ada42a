"""The driver around a micro-kernel. The rules are tested with their checkers."""

import numpy as np
import pytest

from armsim.simulation.options import read_options
from tests.support import rules


def drive(function, calls):
    return function._callee.prepare(calls, read_options()).run()


def test_the_driver_passes_float_and_stack_arguments(asm):
    prototype = f"void f(float *sum, {'long, ' * 7}long last, float x)"
    body = "ldr x1, [sp]; scvtf s1, x1; ldr s2, [x0]; fmadd s2, s0, s1, s2; str s2, [x0]"
    total = np.zeros(1, np.float32)
    assert rules(drive(asm(body, prototype), [(total, *[0] * 7, n, n / 2) for n in (1, 2, 3)])) == []
    assert total[0] == 7


def test_kernel_cycles_leave_out_the_driver(asm):
    function = asm("1: mul x1, x0, x0; subs x0, x0, #1; b.ne 1b", "void f(long n)")
    run = drive(function, [(500,)] * 4)
    assert run.kernel_cycles == sum(row.cycles for row in run.profile.rows if row.symbol == "f") < run.cycles
    assert run.kernel_cycles == pytest.approx(4 * function(500).cycles, rel=0.05)
    assert [loop.iterations for loop in run.loops] == [2000]
