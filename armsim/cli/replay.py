"""armsim replay"""

from pathlib import Path
from typing import Any

import click

from armsim.cli import options
from armsim.cli.command import PATH, GuardedCommand


@click.command("replay", cls=GuardedCommand)
@click.argument("trace", type=PATH)
@options.machine_options
@options.json_option
def replay_command(trace: Path, json_path: Path | None, **given: Any) -> None:
    """Run an armsim, Dinero or Valgrind lackey trace through any caches, without emulating.

    An armsim trace brings its own machine and --cache as the defaults; the others start cold.
    """
    from armsim.cli.output import console_beside, write_json
    from armsim.machines.machine import built_in
    from armsim.report.replay import print_replay, replay_dict
    from armsim.tracing.replay import describe_trace, replay

    recorded = describe_trace(trace)
    if not options.was_typed("cache"):
        given["cache"] = "warm" if recorded and recorded.warm else "cold"
    if recorded and not given["core"] and not given["board"]:
        if recorded.core not in built_in("core") or recorded.board not in built_in("board"):
            raise click.UsageError("the trace was recorded on a machine file: give --core or --board")
        given["board"] = recorded.board
    chosen = options.read_call_options(given)
    replayed = replay(trace, chosen.machine, chosen.cache == "warm")
    write_json(json_path, replay_dict(replayed))
    print_replay(replayed, str(trace), console_beside(json_path))
