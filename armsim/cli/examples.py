"""armsim examples"""

from pathlib import Path

import click

from armsim.cli.command import PATH


@click.command("examples")
@click.argument("folder", metavar="DIR", type=PATH)
def examples_command(folder: Path) -> None:
    """Copy the sample kernels, notebooks, traces, tests and CI workflow into DIR."""
    import shlex

    from armsim.samples import copy_samples

    count = copy_samples(folder)
    click.echo(f"Wrote {count} files. README.md says what they are. To start:\n")
    click.echo(f"  cd {shlex.quote(click.format_filename(folder))}")
    click.echo("  armsim run kernels/gemm.c --tile 8x8 --report")
