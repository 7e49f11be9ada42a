"""A command that refuses, before it does any work, to write over its own input."""

import os
from pathlib import Path
from typing import Any

import click

from armsim.errors import ArmsimError

# These two are alike, but must be separate objects: GuardedCommand tells them apart by identity.
PATH = click.Path(path_type=Path, allow_dash=True)
OUTPUT = click.Path(path_type=Path, allow_dash=True)


class GuardedCommand(click.Command):
    """Checks each parameter whose type is OUTPUT against every other word on the command line."""

    def invoke(self, context: click.Context) -> Any:
        from armsim.files import refuse_overwrite

        outputs, inputs = {}, []
        for parameter in self.params:
            value = context.params.get(parameter.name or "")
            if parameter.type is not OUTPUT:
                # Any string may name an input: click does not know that a machine file, or an argument of
                # the guest under `exec`, is a path.
                words = value if isinstance(value, tuple) else [value]
                inputs += [Path(word) for word in words if isinstance(word, str | Path)]
            elif value is not None and str(value) != "-":
                outputs[parameter.opts[0]] = value
        writers: dict[str, str] = {}
        for option, path in outputs.items():
            refuse_overwrite(option, path, inputs)
            first = writers.setdefault(os.path.realpath(path), option)
            # Two outputs may share a device or a pipe, such as /dev/null. Unlike pathlib's tests, these do
            # not raise for a path that cannot be examined, which is reported when it is written.
            if first != option and (os.path.isfile(path) or not os.path.exists(path)):  # noqa: PTH110, PTH113
                raise ArmsimError(f"{first} and {option} would both write {path}. Give each its own file.")
        return super().invoke(context)
