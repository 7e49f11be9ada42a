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
from armsim.workloads.values import ACTIVATION_RANGE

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
# These are x times a gate from 0 to 1, so that an error in the gate grows with x.
_GATED = ("gelu", "hardswish")
EXACT = [name for name, (_, tolerance) in _FUNCTIONS.items() if not tolerance]


def _activation(name: str, problem: Problem) -> Expected:
    function, tolerance = _FUNCTIONS[name]
    x = problem.input("X").astype(np.float64)
    value = clamped(problem, function(x))
    if not tolerance:
        return Expected(value, 0)
    rounding = 4 * EPSILON.get(problem.dtype, 0) * (1 + np.abs(value))
    if name not in _GATED:
        return Expected(value, tolerance + rounding)
    beyond = np.maximum(np.abs(x) - ACTIVATION_RANGE, 0) * max(APPROXIMATE, EPSILON.get(problem.dtype, 0))
    return Expected(value, tolerance + rounding + beyond, peak=2 * np.abs(x))


def _softmax(problem: Problem) -> Expected:
    logits = problem.input("X").astype(np.float64)
    highest = logits.max(-1, keepdims=True)
    powers = np.exp(logits - highest)
    value = powers / powers.sum(-1, keepdims=True)
    # A kernel that scales the scores by log2(e) before it subtracts their maximum rounds each of them once.
    scaling = np.minimum(1, 2 * EPSILON["f32"] * np.abs(highest))
    relative = APPROXIMATE + scaling + EPSILON[problem.dtype] * (16 + math.sqrt(problem.n))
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
        arithmetic="activation",
        lengths="n",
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
    arithmetic="softmax",
    lengths="mn",
)
