import shlex
from pathlib import Path

import pytest

import armsim
from armsim.loader.toolchain.compiler import zig_command

KERNELS = Path(__file__).parents[2] / "kernels"
FILES = sorted(path.name for path in KERNELS.glob("gemm*"))
ZIG = shlex.join(zig_command(is_cpp=False))
COMPILERS = [
    pytest.param(ZIG, id="zig"),
    pytest.param("aarch64-linux-gnu-gcc", marks=pytest.mark.outside),
    pytest.param("clang --target=aarch64-linux-gnu", marks=pytest.mark.outside),
]


def cycles(file, function, core, **options):
    run = armsim.run(KERNELS / file, function, size="48x48x64", core=core, **options)
    assert run.verified and not run.findings
    return run.kernel_cycles


@pytest.mark.outside
@pytest.mark.parametrize("cc", COMPILERS)
@pytest.mark.parametrize("file", FILES)
def test_each_is_verified_and_clean(cli, file, cc):
    flags = "-std=c11 -Wall -Wextra -Werror" if file.endswith(".c") else ""
    fewer = [] if "gcc" in cc else ["--shape", "m=17,k=11"]
    result = cli("check", KERNELS / file, "--cc", cc, "--cflags", flags, *fewer, "--json", "-")
    runs = result.json["runs"]
    assert result.status == 0 and {run["verified"] for run in runs} == {True}
    assert [each for run in runs for each in run["findings"]] == []


@pytest.mark.parametrize("function", ["gemm_blocked", "gemm_packed"])
def test_blocks_need_not_be_multiples_of_the_tile(function):
    run = armsim.run(KERNELS / "gemm_blocked.c", function, tile="8x12", block="19x26x7", size="45x59x23")
    assert run.verified and not run.findings


@pytest.mark.parametrize("cc", COMPILERS)
def test_only_the_largest_tile_spills_its_sums(cc):
    spills = {
        tile: armsim.run(KERNELS / "gemm.c", f"gemm_{tile}", size="48x48x64", cc=cc).loops[0].spills
        for tile in ("4x4", "4x16", "8x8", "8x12", "12x8", "16x16")
    }
    assert spills.pop("16x16") >= 32 and max(spills.values()) <= 2


@pytest.mark.parametrize("cc", COMPILERS)
def test_dependent_fmlas_are_kept_apart(cc):
    run = armsim.run(KERNELS / "gemm.c", "gemm_8x8", size="48x48x64", core="cortex-a53", cc=cc)
    assert run.stalls["dependency"] < 0.1 * run.cycles


def test_the_a53_schedule_is_faster_there_and_only_there():
    def gain(core):
        plain, split = (cycles("gemm_8x12.S", f"gemm_packed_tile_8x12{end}", core) for end in ("", "_a53"))
        return plain / split

    assert gain("cortex-a53") > 1.1 > 1 > gain("cortex-a76")


def test_narrower_types_are_faster():
    assert 2 * cycles("gemm_int8.c", "gemm_int8_sdot", "a76") < cycles("gemm_int8.c", "gemm_int8_mlal", "a76")
    assert 1.5 * cycles("gemm_fp16.c", None, "a76") < cycles("gemm.c", "gemm_8x8", "a76")


def test_the_kernel_without_sdot_runs_on_a_core_without_it():
    assert cycles("gemm_int8.c", "gemm_int8_mlal", "cortex-a53")
    run = armsim.run(KERNELS / "gemm_int8.c", "gemm_int8_sdot", size="16", core="cortex-a53")
    assert [finding.rule for finding in run.errors] == ["illegal-instruction"]


def test_the_readme_lists_every_file():
    text = (KERNELS / "README.md").read_text()
    assert [path.name for path in KERNELS.glob("*.[cS]") if f"`{path.name}`" not in text] == []
