"""Decides whether a mutant differs from its original, by running both on the same random calls.

It uses none of the shapes, families of values, references or tolerances of `check`. It does share the
emulator, and the convention that turns a shape into a call.
"""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from armsim.calling.layout import Block
from armsim.emulator.job import CallJob, Outcome
from armsim.harness.check.shapes import ShapePlanner
from armsim.harness.kernel import Kernel
from armsim.memory_checker.poison import NAN, NEGATIVE, POSITIVE, ZERO, Poison
from armsim.native import lib
from armsim.shapes import Shape, format_shape
from armsim.simulation.options import Options
from armsim.workloads.problem import Problem, Workload
from armsim.workloads.values import USUAL, Array, Tensor, ValueFamily

CALLS = 1000
MOST_OPERATIONS, MOST_VALUES, MOST_PIXELS = 150_000, 8000, 150  # in one call
NAN_SHARE = 0.04  # of the calls
ROUNDING_ULPS = 4  # of the largest value in the output
_WINDOW = {"r": (1, 5), "s": (1, 5), "stride": (1, 3), "pad": (0, 2), "dilation": (1, 2), "n": (1, 2)}
# These raw events are no harm in themselves. Any other is a stray access, or a breach of the ABI.
_HARMLESS = {
    lib.EVENT_POISON_READ,
    lib.EVENT_UNWRITTEN_READ,
    lib.EVENT_SLACK_READ,
    lib.EVENT_GAP,
    lib.EVENT_ARGUMENT_READ,
}


class Difference(IntEnum):
    """How a mutant differs from its original, from the least to the most."""

    NONE = 0
    ROUNDING = 1
    ON_NAN = 2  # only when an input is NaN
    REAL = 3


@dataclass(frozen=True)
class _RandomValues(ValueFamily):
    seed: int = 0
    has_nans: bool = False

    def draw(self, generator: Generator, tensor: Tensor) -> Array:
        generator = np.random.default_rng([self.seed, int(generator.integers(2**32))])
        if tensor.role not in ("data", "weights") or (tensor.dtype.kind != "f" and tensor.dtype.itemsize > 1):
            return USUAL.draw(generator, tensor)  # Only the workload knows what cannot overflow.
        if tensor.dtype.kind != "f":
            # Libraries' contracts differ on the most negative weight.
            limits = np.iinfo(tensor.dtype)
            low = max(limits.min, -limits.max) if tensor.role == "weights" else limits.min
            ends = (
                generator.integers(low, limits.max, 2, endpoint=True) if self.seed % 2 else (low, limits.max)
            )
            return generator.integers(min(ends), max(ends), tensor.shape, tensor.dtype, endpoint=True)
        scale = 2 ** generator.uniform(-3, 2 if tensor.arithmetic == "product" else 7)
        values = generator.normal(generator.choice([0, 0, -2, 2]), 1, tensor.shape) * scale
        values *= generator.random(tensor.shape) >= generator.choice([0, 0, 0.3])
        if self.has_nans:
            values[generator.random(tensor.shape) < 0.05] = np.nan
        return values.astype(tensor.dtype)


class _Sample(NamedTuple):
    """One call, and what the original did with it."""

    words: str
    job: CallJob
    poison: Poison
    has_nans: bool
    executed: frozenset[int]
    state: object
    memory: list[bytes]


class Differential:
    """Runs the original kernel once on each of many random calls, for any number of mutants to be held to."""

    def __init__(self, kernel: Kernel, options: Options, seed: int, calls: int = CALLS) -> None:
        self._kernel, self._planner = kernel, ShapePlanner(kernel)
        self._emulator, self._random = kernel.function.emulator, np.random.default_rng(seed)
        self._samples = [self._sample(options) for _ in range(calls)]

    def executed(self) -> dict[int, int]:
        """The words that the original executed, by address, without those of armsim's own runtime."""
        code, image = self._emulator.code, self._emulator.image
        addresses = frozenset[int]().union(*(sample.executed for sample in self._samples))
        return {address: code.word(address) or 0 for address in addresses if not image.is_runtime(address)}

    def compare(self, address: int) -> tuple[Difference, str]:
        """The worst difference that a change at `address` has made, and the first call that shows it."""
        worst = Difference.NONE, ""
        for sample in (sample for sample in self._samples if address in sample.executed):
            difference = self._difference(sample)
            if difference is Difference.REAL and not sample.has_nans:
                return difference, sample.words
            if (difference := min(difference, Difference.ON_NAN)) > worst[0]:
                worst = difference, sample.words
        return worst

    def _difference(self, sample: _Sample) -> Difference:
        outcome = self._emulator.execute(sample.job, sample.poison)
        if _state(outcome) != sample.state:
            return Difference.REAL
        blocks = zip(sample.job.layout.blocks, sample.memory, outcome.memory, strict=True)
        return max(_block_difference(block, old, new.tobytes()) for block, old, new in blocks)

    def _sample(self, options: Options) -> _Sample:
        random = self._random
        values = _RandomValues("", seed=int(random.integers(2**32)), has_nans=random.random() < NAN_SHARE)
        problem = self._problem(values)
        job = self._kernel.prepare(problem, options)[0].job
        poison = Poison((NAN, NEGATIVE, POSITIVE, ZERO)[random.integers(4)])
        outcome = self._emulator.execute(job, poison)
        return _Sample(
            f"{format_shape(problem.shape)} padding={problem.padding} {dict(problem.settings) or ''}".strip(),
            replace(job, budget=10 * outcome.instructions + 10**6),
            poison,
            values.has_nans,
            frozenset(outcome.counters["address"].tolist()),
            _state(outcome),
            [memory.tobytes() for memory in outcome.memory],
        )

    def _problem(self, values: ValueFamily) -> Problem:
        kernel, random, workload = self._kernel, self._random, self._kernel.workload
        assert workload
        while True:
            shape = dict(kernel.default_shape)
            for name in (name for name in _WINDOW if workload.layout and name in shape):
                if random.random() < 0.5:
                    shape[name] = int(random.integers(*_WINDOW[name], endpoint=True))
            for name in workload.lengths:
                longest = random.choice([0.9, 12, 40, 600], p=[0.01, 0.44, 0.45, 0.1])
                shape[name] = int(random.uniform(min(1, longest), longest + 0.1))
            shape = dict(self._planner.fitted(shape))
            if self._planner.is_legal(shape) and _is_small(workload, shape):
                break
        scalars = sorted({"alpha", "beta"} & kernel.parameter_names())
        return kernel.problem(
            shape,
            values=values,
            padding=int(random.choice([0, int(random.integers(1, 20))])),
            element_aligned=random.random() < 0.5,
            settings={name: int(random.integers(-1, 3)) for name in scalars if random.random() < 0.5},
        )


def _is_small(workload: Workload, shape: Shape) -> bool:
    return (
        workload.operations(shape) <= MOST_OPERATIONS
        and sum(map(math.prod, workload.tensors(shape).values())) <= MOST_VALUES
        and shape.get("h", 1) * shape.get("w", 1) <= MOST_PIXELS
    )


def _state(outcome: Outcome) -> object:
    """Whether the call returned, with what, and the kinds of harm that it did on the way."""
    return outcome.stop is None, repr(outcome.value), set(outcome.events["kind"].tolist()) - _HARMLESS


def _block_difference(block: Block, before: bytes, after: bytes) -> Difference:
    if before == after:
        return Difference.NONE
    memories = [np.frombuffer(data, np.uint8).copy() for data in (before, after)]
    with np.errstate(all="ignore"):
        old, new = (block.view(memory).astype(np.float64) for memory in memories)
        if block.dtype.kind == "f":
            limit = (
                ROUNDING_ULPS
                * float(np.finfo(block.dtype).eps)
                * np.abs(old[np.isfinite(old)]).max(initial=0)
            )
        else:
            limit = block.dtype.itemsize == 1  # Only a requantised output is rounded.
        is_close = np.allclose(old, new, rtol=0, atol=float(limit), equal_nan=True)
    for memory in memories:  # What is left is the padding between the rows.
        block.view(memory)[...] = 0
    return Difference.ROUNDING if is_close and np.array_equal(memories[0], memories[1]) else Difference.REAL
