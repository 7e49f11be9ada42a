import numpy as np
import pytest

from armsim.errors import ArmsimError
from armsim.workloads.complex_gemm import COMPLEX_GEMM
from armsim.workloads.conv2d import CONV2D
from armsim.workloads.gemm import GEMM
from armsim.workloads.problem import Problem
from armsim.workloads.windows import PADDING, output_size, tap_pixels


def problem_of(workload, dtype="f32", **shape):
    return Problem(workload.default_shape(None) | shape, dtype, "f", workload=workload)


def test_a_box_filter_counts_the_taps_inside_the_image():
    problem = problem_of(CONV2D, h=3, w=3, c=1, k=1)
    problem.inputs |= {"X": np.ones((1, 3, 3, 1)), "F": np.ones((1, 3, 3, 1))}
    assert CONV2D.reference(problem).value[0, :, :, 0].tolist() == [[4, 6, 4], [6, 9, 6], [4, 6, 4]]


@pytest.mark.parametrize("window", [{}, {"stride": 2}, {"dilation": 2, "pad": 3}, {"r": 1, "s": 2, "pad": 0}])
def test_the_table_of_taps_agrees_with_the_reference(window):
    problem = problem_of(CONV2D, n=2, h=5, w=4, c=3, k=2, **window)
    pixels = tap_pixels(problem.shape)
    taps = np.where(pixels[..., None] == PADDING, 0, problem.input("X").reshape(-1, 3)[pixels])
    product = taps.reshape(len(taps), -1) @ problem.input("F").reshape(2, -1).T
    np.testing.assert_allclose(CONV2D.reference(problem).value.reshape(-1, 2), product, atol=1e-5)


def test_a_stride_of_zero_is_refused():
    with pytest.raises(ArmsimError, match="at least 1"):
        output_size(problem_of(CONV2D, stride=0).shape)


def test_integer_sums_are_exact_and_requantised_ones_within_one():
    problem = problem_of(GEMM, "i8", m=1, n=2, k=1)
    problem.inputs |= {"A": np.int8([[13]]), "B": np.int8([[7, 100]]), "A_zero_point": 3}
    value, tolerance, *_ = GEMM.reference(problem)
    assert value.tolist() == [[70, 1000]] and not np.any(tolerance)
    problem.inputs |= {"scale": 0.11, "output_zero_point": 5, "max": 99}
    value, tolerance, *_ = GEMM.reference(problem)
    assert (value.tolist(), tolerance) == ([[13, 99]], 1)


def test_the_complex_product_is_numpys():
    problem = problem_of(COMPLEX_GEMM, "f64", m=2, n=3, k=4)
    problem.inputs["complex_alpha"] = 2 - 1j
    a, b = (problem.input(name).view(complex) for name in "AB")
    np.testing.assert_allclose(COMPLEX_GEMM.reference(problem).value.view(complex), (2 - 1j) * a @ b)
