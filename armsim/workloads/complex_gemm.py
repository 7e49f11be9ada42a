"""C = alpha * A B + beta * C on complex numbers, each held as its real and imaginary parts side by side."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from armsim.shapes import Shape
from armsim.workloads.gemm import GEMM
from armsim.workloads.problem import Expected, Problem
from armsim.workloads.products import centred, product_with_epilogue


def _tensors(shape: Shape) -> Mapping[str, tuple[int, ...]]:
    m, n, k = shape["m"], shape["n"], shape["k"]
    return {"A": (m, 2 * k), "B": (k, 2 * n), "C": (m, 2 * n)}


def _reference(problem: Problem) -> Expected:
    """As a real product, in which each value of B becomes a 2x2 block."""
    b = centred(problem, "B").view(np.complex128) * problem.inputs.get("complex_alpha", 1)
    blocks = np.stack([b, 1j * b], axis=1).view(np.float64).reshape(2 * problem.k, 2 * problem.n)
    return product_with_epilogue(problem, centred(problem, "A"), blocks)


COMPLEX_GEMM = replace(
    GEMM,
    name="complex-gemm",
    tensors=_tensors,
    reference=_reference,
    operations=lambda shape: 4 * GEMM.operations(shape),
    depth=lambda shape: 2 * shape["k"],
)
