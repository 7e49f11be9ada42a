"""Y[i] = f(X[i]), and the softmax of each row. Each element counts as one operation."""

import math
from collections.abc import Callable
from functools import partial
from itertools import cycle

import numpy as np

from armsim.shapes import Shape
from armsim.workloads.problem import Array, Expected, Problem, Workload
from armsim.workloads.products import EPSILON, clamped
from armsim.workloads.tails import LENGTHS

APPROXIMATE = 1e-4  # room for a polynomial in place of exp
# Each function, and its tolerance. That of GELU admits the usual form with tanh.
_FUNCTIONS: dict[str, tuple[Callable[[Array], Array], float]] = {
    "relu": (lambda x: np.maximum(x, 0), 0),
    "relu6": (lambda x: np.clip(x, 0, 6), 0),
    "clamp": (lambda x: x, 0),
    "sigmoid": (lambda x: (1 + np.tanh(x / 2)) / 2, APPROXIMATE),
    "tanh": (np.tanh, APPROXIMATE),
    "gelu": (lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2, 1e-3),
    "hardswish": (lambda x: x * np.clip(x + 3, 0, 6) / 6, 1e-5),
}
EXACT = [name for name, (_, tolerance) in _FUNCTIONS.items() if not tolerance]


def _activation(name: str, problem: Problem) -> Expected:
    function, tolerance = _FUNCTIONS[name]
    value = clamped(problem, function(problem.input("X").astype(np.float64)))
    rounding = 4 * EPSILON.get(problem.dtype, 0) * (1 + np.abs(value))
    return Expected(value, tolerance + rounding if tolerance else 0)


def _softmax(problem: Problem) -> Expected:
    logits = problem.input("X").astype(np.float64)
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    value = powers / powers.sum(-1, keepdims=True)
    relative = APPROXIMATE + EPSILON[problem.dtype] * (16 + math.sqrt(problem.n))
    return Expected(value, relative * (value + 0.01 / problem.n))


def _fault(shape: Shape) -> str | None:
    return next((f"{name} must be at least 1" for name, size in shape.items() if size < 1), None)


ACTIVATIONS = [
    Workload(
        name,
        lambda tile: {"n": 4096},
        lambda shape: dict.fromkeys("XY", (shape["n"],)),
        partial(_activation, name),
        lambda shape: shape["n"],
        lambda tile: [{"n": length} for length in LENGTHS],
        lambda tile: [{"n": 192}],
        _fault,
    )
    for name in _FUNCTIONS
]
SOFTMAX = Workload(
    "softmax",
    lambda tile: {"m": 8, "n": 1000},
    lambda shape: dict.fromkeys("XY", (shape["m"], shape["n"])),
    _softmax,
    lambda shape: shape["m"] * shape["n"],
    lambda tile: [{"m": rows, "n": length} for rows, length in zip(cycle((1, 2, 5)), LENGTHS)],
    lambda tile: [{"m": 4, "n": 192}],
    _fault,
)
