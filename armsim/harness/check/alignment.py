"""Finds the alignment that each of a kernel's buffers really needs."""

from dataclasses import replace

from armsim.emulator.job import Outcome
from armsim.harness.kernel import Kernel
from armsim.memory_checker.poison import ZERO, Poison
from armsim.native import lib
from armsim.results.checked import Alignment
from armsim.shapes import Shape
from armsim.simulation.call import Call
from armsim.simulation.options import Options

MAX_SHAPES = 8  # on which each buffer's need is confirmed
GENEROUS = 64  # more than any instruction demands


class Alignments:
    """Measures how well aligned each buffer has to be, over all the runs of a check.

    The strictest access to a buffer gives an upper bound. But a kernel may align its own pointer before such
    an access, so `needs` moves the buffer to ever worse alignments, until one of them faults.
    """

    def __init__(self, kernel: Kernel, options: Options) -> None:
        self._kernel, self._options = kernel, options
        self._least: dict[str, int] = {}  # the worst alignment at which each was placed
        self._demands: dict[str, list[tuple[tuple[bool, int], Shape]]] = {}

    def add(self, call: Call, outcome: Outcome, shape: Shape, movable: list[str]) -> None:
        for block, demand in zip(call.job.layout.blocks, outcome.demands, strict=True):
            if block.name in movable:
                placed = block.origin & -block.origin
                self._least[block.name] = min(placed, self._least.get(block.name, GENEROUS))
                self._demands.setdefault(block.name, []).append(((_faulted(outcome), demand), shape))

    def needs(self) -> dict[str, Alignment]:
        return {name: Alignment(self._need(name), least) for name, least in self._least.items()}

    def _need(self, name: str) -> int:
        # Those that faulted come first, and then the most demanding and the largest.
        ranked = sorted(self._demands[name], key=lambda each: each[0])[::-1]
        limit = max(demand for (_, demand), _ in ranked)
        shapes = dict.fromkeys(tuple(shape.items()) for (_, demand), shape in ranked if demand > 1)
        # Where it faults however it is placed, the fault is not the caller's.
        sound = [shape for shape in map(dict, list(shapes)[:MAX_SHAPES]) if not self._faults(shape, name, 0)]
        need = limit
        # An odd multiple of half the need is aligned to exactly that half.
        while (
            sound
            and need > 1
            and not any(
                self._faults(shape, name, offset)
                for shape in sound
                for offset in range(need // 2, limit, need)
            )
        ):
            need //= 2
        return need

    def _faults(self, shape: Shape, name: str, offset: int) -> bool:
        problem = replace(self._kernel.problem(shape), places={name: (GENEROUS, offset)})
        call, _ = self._kernel.prepare(problem, self._options)
        return _faulted(call.emulator.execute(call.job, Poison(ZERO)))


def _faulted(outcome: Outcome) -> bool:
    return not {lib.EVENT_ALIGNMENT, lib.EVENT_STRICT_ALIGNMENT}.isdisjoint(outcome.events["kind"].tolist())
