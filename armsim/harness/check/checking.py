"""Runs one kernel over the shapes and placements at which kernels go wrong."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from armsim.errors import ArmsimError
from armsim.findings.finding import Finding, fold_key
from armsim.findings.ignores import NOTHING_IGNORED, Ignores
from armsim.harness.check.accumulation import AccumulationCheck
from armsim.harness.check.alignment import Alignments
from armsim.harness.check.coverage import Coverage
from armsim.harness.guesses import is_confirmed, rules_out_other_layouts, with_doubt
from armsim.harness.kernel import Kernel
from armsim.memory_checker.poison import ZERO, Poison
from armsim.results.checked import Alignment, Checked, Failure, MissedBranch
from armsim.shapes import Shape
from armsim.simulation.options import Options
from armsim.simulation.undefined import examine
from armsim.workloads.inferred.from_prototype import extents_of
from armsim.workloads.inferred.plain_layer import PlainLayer
from armsim.workloads.tails import LENGTHS

SLOW_RULES = ("undefined-value", "budget")  # each takes many runs, or a long one
MAX_SLOW_FAILURES = 24
MAX_SHRINKS = 20  # sizes tried in each dimension
QUICK_SHAPES = 20
UNKNOWN_WORK_BUDGET = 10**7


class Placement(NamedTuple):
    words: str
    variation: dict[str, Any]


PLAIN = Placement("", {})
AWKWARD = Placement("padded rows and buffers at element alignment", {"padding": 3, "element_aligned": True})
NO_BETA = Placement("beta at 0", {"settings": {"beta": 0}})
LARGE_LOGITS = Placement("inputs near 100, whose exp overflows", {"settings": {"input offset": 100}})
SMALL_LOGITS = Placement("inputs near -120, whose exp underflows", {"settings": {"input offset": -120}})


def check_kernel(
    kernel: Kernel,
    options: Options,
    quick: bool = False,
    ignores: Ignores = NOTHING_IGNORED,
    progress: Callable[[str], None] = lambda _: None,
) -> Checked:
    """Raises if the kernel cannot be called at all."""
    trials, shapes = _Trials(kernel, options), _legal_shapes(kernel)
    if quick:
        shapes = shapes[:: -max(1, len(shapes) // QUICK_SHAPES)][::-1]
    tried = failing = 0
    while tried < len(shapes) and failing < MAX_SLOW_FAILURES:
        # Every shape is placed awkwardly, and every third in the other ways too.
        placements = trials.placements if tried % 3 == 0 else [AWKWARD]
        found = [finding for placement in placements for finding in trials.attempt(shapes[tried], placement)]
        failing += any(finding.rule in SLOW_RULES for finding in ignores.kept(found, kernel.name))
        tried += 1
        progress(f"{kernel.name}: shape {tried} of {len(shapes)}")
    small = set(trials.first)
    if kernel.workload and not quick and trials.completed and not trials.wrong:
        trials.attempt_as_run_would()
    heeded = [key for key, failure in trials.first.items() if ignores.kept([failure.finding], kernel.name)]
    ignored = len(trials.first) - len(heeded)
    failures = [trials.smallest(key) if key in small else trials.first[key] for key in heeded]
    alignments = trials.alignments.needs()
    failures = [_with_alignment(failure, alignments) for failure in failures]

    guessed = kernel.guessed and not trials.confirmed and not is_confirmed(kernel, options)
    if guessed:
        failures = [replace(failure, finding=with_doubt(failure.finding, kernel)) for failure in failures]
    failures.sort(key=lambda failure: (failure.finding.severity != "error", _size(failure.shape)))
    return Checked(
        function=kernel.name,
        symbol=kernel.symbol.name,
        failures=failures,
        shapes=tried,
        shapes_left=len(shapes) - tried,
        verified=None if trials.right + trials.wrong == 0 else not trials.wrong,
        completed=trials.completed,
        guessed=guessed,
        ignored=ignored,
        alignments=alignments,
        missed_branches=trials.missed_branches(),
        typical_shape=failures[0].shape if failures else shapes[tried - 1],
    )


class _Trials:
    def __init__(self, kernel: Kernel, options: Options) -> None:
        self._kernel = kernel
        self._options = (
            options if kernel.workload else replace(options, budget=options.budget or UNKNOWN_WORK_BUDGET)
        )
        self._coverage, self._accumulation = Coverage(), AccumulationCheck(kernel, self._options)
        self.alignments = Alignments(kernel, self._options)
        self.placements = (
            [PLAIN, AWKWARD, NO_BETA] if "beta" in kernel.parameter_names() else [PLAIN, AWKWARD]
        )
        if isinstance(kernel.convention, PlainLayer) and kernel.convention.workload == "softmax":
            self.placements += [LARGE_LOGITS, SMALL_LOGITS]
        self.first: dict[object, Failure] = {}
        self.right = self.wrong = 0
        self.completed, self.confirmed = True, False

    def attempt(self, shape: Shape, placement: Placement) -> list[Finding]:
        problem = self._kernel.problem(shape, **placement.variation)
        call, binding = self._kernel.prepare(problem, self._options)
        examination = examine(call)
        outcome = examination.outcome
        self._coverage.add(outcome)
        self.alignments.add(call, outcome, shape, problem.buffers)
        call.deliver(outcome)
        verdict = self._kernel.verdict(outcome.stop is None, problem, binding, outcome.value)
        if not _is_empty(shape):
            verdict = self._accumulation.judged(verdict, shape)
        findings = examination.merged_with(call.findings(outcome)) + (
            [verdict.finding] if verdict.finding else []
        )
        # Nothing says that a kernel whose call was only guessed must take empty matrices.
        if self._kernel.guessed and _is_empty(shape):
            return self._record([_if_empty_is_allowed(finding) for finding in findings], shape, placement)
        self.right += verdict.verified is True
        self.confirmed |= verdict.verified is True and rules_out_other_layouts(self._kernel, shape)
        self.wrong += verdict.verified is False
        self.completed &= outcome.stop is None
        return self._record(findings, shape, placement)

    def attempt_as_run_would(self) -> None:
        """Whatever `run` finds, `check` must find too. Its shape is large, so it gets no reruns."""
        kernel = self._kernel
        if _is_legal(kernel, shape := kernel.default_shape | kernel.asked_shape):
            problem = kernel.problem(shape)
            call, binding = kernel.prepare(problem, self._options)
            outcome = call.emulator.execute(call.job, Poison(ZERO))
            call.deliver(outcome)
            verdict = kernel.verdict(outcome.stop is None, problem, binding, outcome.value)
            self.wrong += verdict.verified is False
            self._record([*call.findings(outcome), *filter(None, [verdict.finding])], shape, PLAIN)

    def smallest(self, key: object) -> Failure:
        """Shrink a failure one dimension at a time. `first` keeps the least shape that shows each fault."""
        for name in self.first[key].shape if not self._kernel.asked_shape else ():
            shape = self.first[key].shape
            for size in range(1, min(shape[name], MAX_SHRINKS)):
                if self._shows(key, {**shape, name: size}):
                    break
        self._shows(key, self.first[key].shape)
        return self.first[key]

    def missed_branches(self) -> list[MissedBranch]:
        return self._coverage.missed(self._kernel.function.emulator)

    def _shows(self, key: object, shape: Shape) -> bool:
        return _is_legal(self._kernel, shape) and any(
            key in map(fold_key, self.attempt(shape, placement)) for placement in self.placements
        )

    def _record(self, findings: list[Finding], shape: Shape, placement: Placement) -> list[Finding]:
        for finding in findings:
            known = self.first.get(fold_key(finding))
            rank = _is_empty(shape), _size(shape), len(placement.words)
            if not known or rank < (_is_empty(known.shape), _size(known.shape), len(known.placement)):
                self.first[fold_key(finding)] = Failure(finding, shape, placement.words)
        return findings


def _with_alignment(failure: Failure, alignments: Mapping[str, Alignment]) -> Failure:
    """Say which alignment would do, where the fault is in how the buffer starts."""
    finding = failure.finding
    need = alignments.get(finding.buffer or "")
    if finding.rule != "alignment" or not need or need.needed <= need.promised:
        return failure
    fix = (
        f"It runs with {finding.buffer} aligned to {need.needed} bytes, but its convention promises only "
        f"{need.promised}. Any row stride must keep that alignment too. "
        f"Drop the demand, or declare it with align={need.needed} in a --spec file."
    )
    return replace(failure, finding=replace(finding, mend=fix))


def _if_empty_is_allowed(finding: Finding) -> Finding:
    if finding.severity != "error":
        return finding
    return replace(finding, severity="warning", mend=f"This matters only if a size may be 0. {finding.mend}")


def _is_empty(shape: Shape) -> bool:
    return any(size == 0 for name, size in shape.items() if name != "pad")


def _size(shape: Shape) -> tuple[int, int]:
    return math.prod(max(size, 1) for size in shape.values()), sum(shape.values())


def _is_legal(kernel: Kernel, shape: Shape) -> bool:
    return kernel.convention.legal(kernel.problem(shape))


def _legal_shapes(kernel: Kernel) -> list[Shape]:
    """Smallest first. The dimensions that the user gave are held fixed."""
    asked = kernel.asked_shape
    held = [dict(shape) | asked for shape in _shapes(kernel)]
    if isinstance(kernel.convention, PlainLayer):  # what is tied to a given dimension follows it
        held = [kernel.convention.candidate.pinned(shape) | asked for shape in held]
    distinct = {tuple(shape.items()) for shape in held}
    shapes: list[Shape] = [shape for shape in map(dict, sorted(distinct)) if _is_legal(kernel, shape)]
    if not shapes:
        limits = kernel.convention.limits or "give one with --size or --shape"
        raise ArmsimError(f"{kernel.name} takes none of the shapes to be tried: {limits}")
    return sorted(shapes, key=lambda shape: (_is_empty(shape), _size(shape)))


def _shapes(kernel: Kernel) -> Iterator[Shape]:
    default = kernel.default_shape
    if kernel.workload:
        tails = ({**default, **shape} for shape in kernel.workload.tails(kernel.tile))
        convention = kernel.convention
        yield from map(convention.candidate.adapted, tails) if isinstance(convention, PlainLayer) else tails
        return
    # With no workload, each dimension takes every length in turn, while the others stay small and odd.
    free = [name for name in extents_of(kernel.function.prototype) if name not in kernel.request.settings]
    base = dict.fromkeys(free, 5) | default
    yield base
    yield from ({**base, name: length} for name in base for length in LENGTHS)
