"""Finds the layout that a layer's kernel really uses, by running it with each candidate on small shapes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from armsim.simulation.callee import Callee
from armsim.simulation.options import Options
from armsim.workloads.inferred.plain_layer import PlainLayer
from armsim.workloads.packing import tile_in_name
from armsim.workloads.problem import Problem, Workload
from armsim.workloads.request import Request
from armsim.workloads.requirements import nearest_allowed
from armsim.workloads.values import CONFIRMING
from armsim.workloads.verification import verify

LIKELIEST = 6  # only these are tried on the last shape, which is the largest
BUDGET, INSTRUCTIONS_PER_OPERATION = 10**6, 1000


def first_that_verifies(
    function: Callee,
    name: str,
    workload: Workload,
    candidates: Sequence[PlainLayer],
    request: Request,
    options: Options,
) -> PlainLayer | None:
    """The first candidate with which the kernel gives the right result on some shape, if any does."""
    tile = request.tile or tile_in_name(name)
    probes, tried = list(workload.probes(tile)), set()
    for values, probe in product(CONFIRMING, probes):
        for index, layer in enumerate(candidates[:LIKELIEST] if probe is probes[-1] else candidates):
            shape = layer.candidate.adapted(probe)
            shape = dict(nearest_allowed(request.requirements, shape, request.settings, ()) or shape)
            problem = Problem(
                shape,
                layer.dtype,
                name,
                tile,
                workload,
                request.settings,
                values=values,
                tolerance=options.tolerance,
            )
            if (key := (values, index, *shape.values())) in tried or not layer.legal(problem):
                continue
            tried.add(key)
            assert layer.bind
            workload.check_size(shape)
            binding = layer.bind(problem)
            budget = BUDGET + INSTRUCTIONS_PER_OPERATION * workload.operations(shape)
            outcome = function.prepare(
                binding.calls, replace(options, budget=budget, progress=None, reference=None)
            ).run_plainly()
            if outcome.stop:  # Other values will not make it return.
                tried |= {(other, *key[1:]) for other in CONFIRMING}
            elif verify(name, layer, problem, binding).verified:
                return layer
    return None
