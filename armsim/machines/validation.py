"""How far each built-in core's model is from silicon. `make accuracy` writes validation.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from armsim.isa.architecture import Architecture
from armsim.machines.core import Core
from armsim.machines.machine import Machine, built_in, load_core

PATH = Path(__file__).with_name("validation.toml")
ENOUGH_KERNELS = 10  # A core that was measured on fewer is reported as not validated.


@dataclass(frozen=True)
class Validation:
    """The error of the model's cycles against silicon, over `rows` measurements."""

    rows: int
    mean_error_percent: float
    p90_error_percent: float


@cache
def recorded() -> dict[str, dict[str, Validation]]:
    """The figures in validation.toml, keyed by the set of measurements and then by core or board."""
    sets = tomllib.loads(PATH.read_text(encoding="utf-8"))
    return {
        title: {name: Validation(**table) for name, table in group.items()} for title, group in sets.items()
    }


def validation_of(model: Core | Machine, architecture: Architecture = Architecture.A64) -> Validation | None:
    """The recorded error, or None if it does not apply or rests on too few measurements.

    It does not apply to AArch32 code, or to a machine that the user has changed, if only with --no-prefetch.
    """
    if isinstance(model, Machine) and (model.edited or not model.prefetch):
        return None
    core = _core_of(model)
    if architecture is not Architecture.A64:  # every measurement is of AArch64 code
        return None
    path, found = built_in("core").get(core.name), recorded().get("kernels", {}).get(core.name)
    # A user's core may have a built-in name. Built-in cores are cached, so identity tells the two apart.
    return found if path and found and load_core(path) is core and found.rows >= ENOUGH_KERNELS else None


def describe_validation(model: Core | Machine, architecture: Architecture = Architecture.A64) -> str:
    """The line of a report that says how far its cycles can be trusted."""
    # A microcontroller runs nothing but AArch32, so its message need not name the architecture.
    if architecture is Architecture.A32 and not _core_of(model).is_microcontroller:
        return "AArch32 timing is not validated against silicon"
    found = validation_of(model)
    if found is None:
        return "not validated against silicon"
    return (
        f"{found.mean_error_percent:.1f}% mean error against silicon, {found.p90_error_percent:.1f}% at the "
        f"90th percentile, on {found.rows} kernels that also served to calibrate it"
    )


def _core_of(model: Core | Machine) -> Core:
    return model.core if isinstance(model, Machine) else model
