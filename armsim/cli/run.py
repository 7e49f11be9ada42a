"""armsim run"""

from dataclasses import replace
from typing import Any

import click

from armsim.cli import options
from armsim.cli.command import OUTPUT, GuardedCommand
from armsim.cli.status import Status


@click.command("run", cls=GuardedCommand)
@options.input_options
@options.function_option("NAME", help="A symbol, a C++ name or an address.")
@options.call_options
@options.machine_options
@options.report_options
@click.option("--timeline", is_flag=True, help="Draw a few iterations of the hottest loop, cycle by cycle.")
@click.option("--trace", metavar="FILE", type=OUTPUT, help="Write a memory trace for `armsim replay`.")
@options.json_option
def run_command(function: str | None, **given: Any) -> Status:
    """Run one kernel: check it, time it and count its cache misses."""
    from armsim.cli.output import console_beside, instruction_counter, present, progress_line
    from armsim.harness.request import read_request
    from armsim.harness.running import run_kernel
    from armsim.harness.spec import blaming_spec

    request, call_options = read_request(given), options.read_call_options(given)
    ignores = options.read_ignored(given)
    program = options.load_program(given, request, call_options.machine.core)
    with blaming_spec(given["spec"]), progress_line() as show:
        watched = replace(call_options, progress=instruction_counter(show, call_options.cache == "warm"))
        run = run_kernel(program, function, request, watched, ignores)

    present(run, given, console_beside(given["json_path"]))
    if run.errors:
        return Status.FINDING
    return Status.BAD_INPUT if run.workload_result and run.workload_result.guessed else Status.CLEAN
