"""The sample layers are right, and clean, from every compiler."""

import sys
from pathlib import Path

import pytest

KERNELS = Path(__file__).parents[2] / "kernels"
FUNCTIONS = {
    "conv_direct": 2,
    "conv_im2col": 1,
    "conv_indirect": 1,
    "depthwise": 1,
    "pool": 2,
    "activation": 4,
}
COMPILERS = [
    pytest.param(f"{sys.executable} -m ziglang cc -target aarch64-linux-gnu -fno-sanitize=all", id="zig"),
    pytest.param("aarch64-linux-gnu-gcc", marks=pytest.mark.outside, id="gcc"),
    pytest.param("clang --target=aarch64-linux-gnu", marks=pytest.mark.outside, id="clang"),
]


@pytest.mark.outside
@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_is_verified_and_clean(cli, name, compiler):
    flags = f"-std=c11 -Wall -Wextra -Werror -include {KERNELS / 'kernels.h'}"
    fewer = ["--shape", "c=3,k=9"] if name.startswith("conv") and "zig" in compiler else []
    result = cli("check", KERNELS / f"{name}.c", "--cc", compiler, "--cflags", flags, *fewer, "--json", "-")
    assert result.status == 0, result.err
    runs = result.json["runs"]
    assert [run["verified"] for run in runs] == [True] * FUNCTIONS[name]
    assert [each for run in runs for each in run["findings"] if each["severity"] != "note"] == []


def test_a_run_shows_the_extra_memory_of_each_method(cli):
    def heap(name):
        result = cli.run(KERNELS / f"{name}.c", "--layout", "nhwc", "--shape", "h=8,c=16,k=8", size=None)
        return result.json["memory"]["heap_bytes"]

    taps = 8 * 8 * 3 * 3
    assert [heap(name) for name in ("conv_direct", "conv_indirect", "conv_im2col")] == [
        0,
        taps * 8 + 64,
        taps * 64,
    ]


def test_the_workload_chooses_the_function(cli):
    result = cli.run(KERNELS / "pool.c", "--workload", "avgpool", "--shape", "h=6,c=4", size=None)
    assert result.json["function"] == "average_pool"
