from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import armsim
from armsim.findings.finding import Finding
from armsim.results.workload_result import WorkloadResult
from armsim.shapes import Tile

KERNELS = Path(__file__).parents[2] / "kernels"
PROTOTYPE = "void f(int M, int N, int K, const float *A, const float *B, float *C)"
# Loads one word from each cache line of a buffer. Its source, path and symbol all look like markup.
HOSTILE_SOURCE = """\
    .global "<img src=x>[bold]"
    .type "<img src=x>[bold]", %function
"<img src=x>[bold]":
1:  ldr w2, [x0], #64 // </td><script>alert(1)</script> {{ 7 * 7 }} \x1b[2J
    subs x1, x1, #1
    b.ne 1b
    fmov d8, x1
    ret
"""


@pytest.fixture(scope="session")
def run_gemm():
    function = armsim.load(KERNELS / "gemm.c").function("gemm_8x8", PROTOTYPE)

    def run(m, n, k, **options):
        arrays = [np.ones(shape, np.float32) for shape in ((m, k), (k, n), (m, n))]
        workload_result = WorkloadResult(
            workload="gemm",
            shape={"m": m, "n": n, "k": k},
            dtype="f32",
            tile=Tile(8, 8),
            convention="the DWARF prototype",
            prototype=PROTOTYPE,
            calls=1,
            verified=True,
            verdict="matches NumPy",
            operations=2 * m * n * k,
        )
        return replace(
            function(m, n, k, *arrays, **{"core": "cortex-a53", "cache": "cold"} | options),
            workload_result=workload_result,
        )

    return run


@pytest.fixture(scope="session")
def gemm(run_gemm):
    return run_gemm(32, 128, 96)


@pytest.fixture(scope="session")
def stopped(run_gemm):
    return run_gemm(32, 32, 32, budget=1000)


@pytest.fixture(scope="session")
def bare(tmp_path_factory):
    """A run with no workload_result, buffer, loop or source line."""
    path = tmp_path_factory.mktemp("bare") / "ret.bin"
    path.write_bytes(bytes.fromhex("c0035fd6"))
    return armsim.load(path, raw=True).function(0, "void f(void)")()


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    path = tmp_path_factory.mktemp("hostile") / "<u>[red]&.s"
    path.write_text(HOSTILE_SOURCE)
    function = armsim.load(path).function("<img src=x>[bold]", "void f(const char *data, long lines)")
    run = function(armsim.Buffer(np.zeros(4096, np.int8), name=r"<s>$\bad$"), 64, cache="cold")
    forged = Finding("trap", "one\nPASS \x1b[2J", symbol="\x9b1m", offset=0)
    return replace(run, findings=[*run.findings, forged], notes=("<script>[/]\x07:smile:",))
