"""A kernel may store its result or add it to the output, but must do the same on every shape."""

from armsim.findings.finding import Finding
from armsim.harness.kernel import Kernel
from armsim.shapes import Shape, format_shape
from armsim.simulation.options import Options
from armsim.workloads.verification import Verification

_DOES = {True: "adds its result to the output", False: "stores its result"}


class AccumulationCheck:
    """Requires a kernel to treat its output in the same way on every shape.

    Where a prototype has no beta, both storing the result and adding it to the output are accepted. But a
    kernel whose tail path does one and whose main path does the other is wrong.
    """

    def __init__(self, kernel: Kernel, options: Options) -> None:
        self._kernel, self._options = kernel, options
        self._first: tuple[bool, Shape] | None = None

    def judged(self, verdict: Verification, shape: Shape) -> Verification:
        """The verification, turned into a failure if this shape disagrees with the others."""
        if verdict.adds is None:
            return verdict
        if self._first is None:
            self._first = self._on_a_probe() or (verdict.adds, shape)
        adds, where = self._first
        if verdict.adds == adds:
            return verdict
        text = f"{_DOES[verdict.adds]} on this shape, but {_DOES[adds]} on {format_shape(where)}"
        fix = "Make every path do the same."
        return Verification(False, text, Finding("wrong-result", f"{self._kernel.name} {text}", fix))

    def _on_a_probe(self) -> tuple[bool, Shape] | None:
        """What the kernel does on a fixed shape with no tails.

        Comparing with that, and not with the first shape tried, lets one shape alone reproduce a finding.
        """
        kernel = self._kernel
        probes = list(kernel.workload.probes(kernel.tile)) if kernel.workload else []
        if not probes:
            return None
        problem = kernel.probe(probes[-1])
        if not kernel.convention.legal(problem):
            return None
        adds = kernel.trial(problem, self._options).adds
        return None if adds is None else (adds, problem.shape)
