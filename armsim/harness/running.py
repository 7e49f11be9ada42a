"""One run of one kernel: `armsim run`, `armsim.run` and each point of a sweep."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from armsim.errors import ArmsimError
from armsim.findings.ignores import Ignores, read_ignores
from armsim.harness import spelling
from armsim.harness.guesses import settle_guess
from armsim.harness.kernel import Kernel
from armsim.harness.request import read_request
from armsim.harness.selection import choose_function, find_function
from armsim.harness.spec import blaming_spec
from armsim.harness.spelling import Factors, File, Pairs
from armsim.results.run import Run
from armsim.simulation.callee import LoadedLibrary
from armsim.simulation.observers import observed
from armsim.simulation.options import CallOptions, Options, read_options
from armsim.simulation.program import open_files
from armsim.workloads.convention import Convention
from armsim.workloads.request import Request


def run(
    files: File | Sequence[File],
    function: str | int | None = None,
    *,
    tile: Factors | None = None,
    size: Factors | None = None,
    block: Factors | None = None,
    workload: str | None = None,
    shape: Pairs | None = None,
    layout: str | None = None,
    dtype: Any = None,
    proto: str | None = None,
    settings: Pairs | None = None,
    spec: File | Convention | None = None,
    place: Pairs | None = None,
    slack: Pairs | None = None,
    ignore: str | Sequence[str] = (),
    raw: bool = False,
    cc: str | None = None,
    cflags: str | Sequence[str] = (),
    defines: Pairs | None = None,
    **call_options: Unpack[CallOptions],
) -> Run:
    """`armsim run`: make a kernel's arguments, run it and check its result."""
    spec_path = None if spec is None or isinstance(spec, Convention) else spelling.paths([spec])[0]
    given = {
        "tile": spelling.factors(tile),
        "size": spelling.factors(size),
        "block": spelling.factors(block),
        "workload": workload,
        "shape": spelling.pairs(shape),
        "layout": layout,
        "dtype": spelling.dtype_name(dtype),
        "proto": proto,
        "settings": spelling.pairs(settings),
        "spec": spec_path,
        "place": spelling.pairs(place),
        "slack": spelling.pairs(slack),
    }
    request = request_with(given, spec if isinstance(spec, Convention) else None)
    options, ignores = read_options(**call_options), read_ignores(spelling.pairs(ignore), Path.cwd())
    macros = spelling.shape_macros(request.tile, request.block) | spelling.macros(defines)
    loaded = LoadedLibrary(open_files(files, raw, cc, cflags, macros, options.machine.core))
    with blaming_spec(spec_path):
        done = run_kernel(loaded, None if function is None else str(function), request, options, ignores)
    return observed(done)


def request_with(given: Mapping[str, Any], convention: Convention | None) -> Request:
    """A request whose spec may already be loaded."""
    if convention and given.get("proto"):
        raise ArmsimError("give --spec or --proto, not both: a spec has its own prototype")
    request = read_request(given)
    return replace(request, spec=convention) if convention else request


def run_kernel(
    loaded: LoadedLibrary, function: str | None, request: Request, options: Options, ignores: Ignores
) -> Run:
    library = loaded.library
    symbol = (
        find_function(library, function)
        if function
        else choose_function(library, request.tile, request.spec, request.workload, request.layout)
    )
    kernel = Kernel(loaded, symbol, request, options)
    done = kernel.run(kernel.problem(kernel.default_shape | kernel.asked_shape), options)
    done = settle_guess(kernel, done, replace(options, progress=None))
    return without_ignored(done, ignores)


def without_ignored(done: Run, ignores: Ignores) -> Run:
    kept = ignores.kept(done.findings, done.function)
    if ignored := len(done.findings) - len(kept):
        return replace(done, findings=kept, notes=(*done.notes, f"Findings ignored on request: {ignored}."))
    return done
