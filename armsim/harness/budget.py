"""The default budget, which must tell a loop that never ends from a kernel that is only slow."""

from armsim.calling.types import round_up
from armsim.shapes import Shape
from armsim.workloads.problem import Workload

LEAST_BUDGET = 5 * 10**7
# These leave room for an unoptimised build. An operation of a product is half a multiply-add, whereas one of
# an activation may be a whole exp.
INSTRUCTIONS_PER_OPERATION = {"product": 100, "pooling": 200, "activation": 3000, "softmax": 3000}
# A kernel may also pad its matrices or channels with zeros to a fixed block, and work through all of that.
PADDED_SIDE, INSTRUCTIONS_PER_PADDED_OPERATION = 64, 20


def default_budget(workload: Workload, shape: Shape, repeats: int = 1) -> int:
    """`repeats` is how many times over the way in which it is called makes the kernel do the work."""
    shape = {name: max(1, size) for name, size in shape.items()}
    padded = {name: round_up(shape[name], PADDED_SIDE) for name in workload.lengths if name in "mnkc"}
    return (
        LEAST_BUDGET
        + INSTRUCTIONS_PER_OPERATION[workload.arithmetic] * workload.operations(shape) * repeats
        + INSTRUCTIONS_PER_PADDED_OPERATION * workload.operations(shape | padded)
    )
