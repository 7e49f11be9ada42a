"""armsim check"""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from armsim.cli import options
from armsim.cli.command import OUTPUT, GuardedCommand
from armsim.cli.status import Status
from armsim.errors import ArmsimError, UnsupportedError

UNCONFIRMED = "armsim could only guess the call, and the guess failed: give --proto or --spec"
NOT_REPEATED = ("function", "size", "shape", "json_path", "sarif", "allow_unchecked")


@click.command("check", cls=GuardedCommand)
@options.input_options
@options.function_option("GLOB", help="The functions to check.  [default: every global one]")
@options.call_options
@options.machine_options
@click.option("--allow-unchecked", is_flag=True, help="Exit with 0 even if a function could not be called.")
@click.option("--sarif", metavar="FILE", type=OUTPUT, help="Write the findings as SARIF.")
@options.json_option
def check_command(
    function: str | None, allow_unchecked: bool, sarif: Path | None, json_path: Path | None, **given: Any
) -> Status:
    """Check kernels for correctness, over every tail, padded strides and awkward alignments."""
    from armsim.cli.output import console_beside, is_standard_output, progress_line, write_json
    from armsim.harness.check.checking import check_kernel
    from armsim.harness.kernel import Kernel
    from armsim.harness.request import read_request
    from armsim.harness.selection import is_glob, select_functions
    from armsim.harness.spec import blaming_spec
    from armsim.report import checks
    from armsim.report.sarif import render_sarif, repository_root
    from armsim.results.run import SCHEMA

    request, call_options = read_request(given), options.read_call_options(given)
    ignores = options.read_ignored(given)
    program = options.load_program(given, request, call_options.machine.core)
    call_options.fitted_to(program.library)  # a wrong core is the fault of no one function
    symbols = select_functions(
        program.library, function, request.tile, request.spec, request.workload, request.layout
    )
    alone = len(symbols) == 1 and not is_glob(function or "")
    console = console_beside(sarif if is_standard_output(sarif) else json_path)
    results, runs, unchecked = [], [], {}
    for symbol in symbols:
        name = symbol.plain_name
        try:
            with blaming_spec(given["spec"]), progress_line() as show:
                kernel = Kernel(program, symbol, request, call_options)
                checked = check_kernel(kernel, call_options, ignores=ignores, progress=show)
                failures = [replace(f, command=_command(symbol.name, f.shape)) for f in checked.failures]
                checked = replace(checked, failures=failures)
                if json_path:
                    runs.append(
                        kernel.run(kernel.problem(checked.typical_shape), call_options).to_dict()
                        | checked.to_dict()
                    )
        except ArmsimError as error:
            # What the user said of the one function that they named is theirs to fix.
            if alone and request != type(request)() and not isinstance(error, UnsupportedError):
                raise
            unchecked[name] = str(error)
            checks.print_unchecked(name, str(error), console)
            continue
        results.append(checked)
        checks.print_checked(checked, console, list_branches=len(symbols) == 1)
        if checked.guessed and not checked.failed:
            unchecked[name] = UNCONFIRMED
    if len(symbols) > 1:
        checks.print_tally(results, unchecked, console)

    skipped = [{"function": name, "reason": reason} for name, reason in unchecked.items()]
    write_json(json_path, {"schema": SCHEMA, "runs": runs, "unchecked": skipped})
    if sarif:
        found = [(finding, given["files"][0]) for checked in results for finding in checked.findings]
        write_json(sarif, render_sarif(found, repository_root(Path.cwd())))
    if any(checked.failed for checked in results):
        return Status.FINDING
    if alone and results and results[0].guessed:
        return Status.BAD_INPUT
    return Status.UNSUPPORTED if unchecked and not allow_unchecked else Status.CLEAN


def _command(symbol: str, shape: Mapping[str, int]) -> str:
    """This command, narrowed to one function and one shape."""
    from armsim.shapes import format_shape

    context = click.get_current_context()
    words = ["armsim", "check", *map(str, context.params["files"]), "--function", symbol]
    if shape:
        words += ["--shape" if "=" in format_shape(shape) else "--size", format_shape(shape)]
    for option in context.command.params:
        name = option.name or ""
        if isinstance(option, click.Option) and options.was_typed(name) and name not in NOT_REPEATED:
            for value in context.params[name] if option.multiple else [context.params[name]]:
                words += [option.opts[0]] if option.is_flag else [option.opts[0], str(value)]
    return shlex.join(words)
