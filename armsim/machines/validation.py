"""How far each built-in core's model is from silicon. `make accuracy` writes validation.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from armsim.isa.architecture import Architecture
from armsim.machines.core import Core
from armsim.machines.machine import Machine, built_in, load_core

PATH = Path(__file__).with_name("validation.toml")
ENOUGH_KERNELS = 10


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
    """None for a core with too few measurements, and for a machine that the user has changed in any way."""
    if isinstance(model, Machine) and (model.edited or not model.prefetch):
        return None
    core = _core_of(model)
    if architecture is not Architecture.A64:  # every measurement is of AArch64 code
        return None
    path, found = built_in("core").get(core.name), recorded().get("kernels", {}).get(core.name)
    return found if path and found and load_core(path) is core and found.rows >= ENOUGH_KERNELS else None


def describe_validation(model: Core | Machine, architecture: Architecture = Architecture.A64) -> str:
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
