import pytest

from armsim.shapes import Tile
from armsim.workloads.gemm import GEMM
from devtools import libraries
from tests.cli.support import gemm

XNNPACK = "xnn_f32_gemm_minmax_ukernel_6x8__aarch64_neonfma_ld64"


@pytest.mark.outside
@pytest.mark.parametrize("size", ["1x1x1", "13x23x7"])
@pytest.mark.parametrize(
    ("library", "function", "tile"),
    [(libraries.xnnpack, XNNPACK, "6x8"), (libraries.openblas_archive, "sgemm_kernel_CORTEXA53", "8x8")],
)
def test_shipped_kernels_are_verified(cli, library, function, tile, size):
    result = cli.run(library(), "--function", function, "--tile", tile, size=size)
    assert (result.status, result.json["verified"]) == (0, True)


def test_the_tile_sets_a_micro_kernels_panel_widths(cli):
    parameters = "long M, long N, long K, float alpha, const float *A, const float *B, float *C, long ldc"
    term = "A[i / 2 * 2 * K + p * 2 + i % 2] * B[j / 4 * 4 * K + p * 4 + j % 4]"
    path = cli.object(gemm("sgemm_kernel", parameters, "C[j * ldc + i] += alpha * sum", term=term))
    cli.run(path).assert_refused("panel widths", "--tile")
    assert [cli.run(path, "--tile", tile, size="8").status for tile in ("2x4", "4x2")] == [0, 1]


def test_a_library_kernel_refuses_another_tile_and_an_empty_size(cli):
    path = cli.object(f"void {XNNPACK}(void) {{}}")
    cli.run(path, "--tile", "8x8").assert_refused("--tile 6x8")
    cli.run(path, size="0x8x8").assert_refused("at least 1")


def test_the_default_size_is_a_multiple_of_the_tile():
    shape = GEMM.default_shape(Tile(6, 12))
    assert shape["m"] % 6 == shape["n"] % 12 == 0
