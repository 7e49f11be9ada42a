"""The reference for sums of products, and how far rounding may move them."""

import numpy as np

from armsim.workloads.problem import Array, Expected, Problem

EPSILON = {"f64": 2.0**-52, "f32": 2.0**-23, "bf16": 2.0**-23, "f16": 2.0**-10}
EXACT_F16_SUM = 512  # sums of quarters up to here need no rounding in fp16


def centred(problem: Problem, name: str) -> Array:
    """An input as real numbers, less its zero point if it has one."""
    return np.asarray(problem.input(name).astype(np.float64) - problem.inputs.get(f"{name}_zero_point", 0))


def clamped(problem: Problem, value: Array) -> Array:
    return np.asarray(np.clip(value, problem.inputs.get("min", -np.inf), problem.inputs.get("max", np.inf)))


def requantised(sums: Array, multiplier: Array, shift: Array) -> Array:
    """sums * multiplier * 2^(shift - 31), rounded twice as CMSIS-NN does: halves up, then away from zero."""
    left, right = (np.maximum(amount, 0).astype(np.int64) for amount in (shift, -shift))
    high = ((sums.astype(np.int64) << left) * multiplier + (1 << 30)) >> 31
    return np.asarray(np.sign(high) * ((np.abs(high) + (1 << right >> 1)) >> right))


def product_with_epilogue(problem: Problem, a: Array, b: Array) -> Expected:
    return apply_epilogue(problem, a @ b, b)


def apply_epilogue(problem: Problem, sums: Array, b: Array) -> Expected:
    """The reference's last step: apply whichever of alpha, beta, bias, scale and clamps are among the inputs.

    `b` is the operand that `sums` were summed down, whose length and size set the tolerance.
    """
    inputs = problem.inputs
    alpha = inputs.get("alpha", 1)
    value = alpha * sums
    addends = [inputs["beta"] * inputs["C"]] if inputs.get("beta") else []
    addends += [inputs["bias"]] if "bias" in inputs else []
    for addend in addends:
        value = value + addend.astype(np.float64)
    tolerance: Array | float
    if "multiplier" in inputs:
        value = requantised(value, inputs["multiplier"], inputs["shift"]) + inputs["output_zero_point"]
        tolerance = 0
    elif "scale" in inputs:  # requantisation, where libraries round in ways that differ by one
        value, tolerance = np.rint(value * inputs["scale"]) + inputs.get("output_zero_point", 0), 1
    else:
        # K roundings, each of a partial sum, add up like a random walk. The margin is about tenfold.
        depth = len(b)
        exact = problem.dtype not in EPSILON or (problem.dtype == "f16" and _are_exact_in_f16(sums, b))
        walk = 0 if exact else 2 * abs(alpha) * depth * max(1, np.abs(b).max(initial=0))
        epsilon = EPSILON.get(inputs.get("output_dtype", problem.dtype), 0)
        tolerance = epsilon * (walk + 4 * (np.abs(value) + 2))
    return Expected(clamped(problem, value), tolerance)


def _are_exact_in_f16(sums: Array, b: Array) -> bool:
    """In any order, no partial sum exceeds that of the terms of one sign. No input exceeds 1."""
    return bool(np.abs(b).sum(0).max(initial=0) + np.abs(sums).max(initial=0) <= 2 * EXACT_F16_SUM)
