"""armsim diff"""

from pathlib import Path

import click

from armsim.cli import options
from armsim.cli.command import PATH, GuardedCommand
from armsim.cli.status import Status


@click.command("diff", cls=GuardedCommand)
@click.argument("old", metavar="OLD.json", type=PATH)
@click.argument("new", metavar="NEW.json", type=PATH)
@click.option(
    "--fail-above", metavar="PERCENT", help="Exit with 1 if cycles grew by more, or the new run is wrong."
)
@options.json_option
def diff_command(old: Path, new: Path, fail_above: str | None, json_path: Path | None) -> Status:
    """Compare two runs saved with --json, by cycles, stall cause, loop and buffer."""
    from armsim.cli.output import console_beside, write_json
    from armsim.report.comparisons import print_comparison
    from armsim.tuning.comparison import compare, parse_limit, read_run

    limit = None if fail_above is None else parse_limit(fail_above)
    comparison = compare(read_run(old), read_run(new), limit)
    write_json(json_path, comparison.to_dict())
    print_comparison(comparison, console_beside(json_path))
    return Status.FINDING if comparison.failed else Status.CLEAN
