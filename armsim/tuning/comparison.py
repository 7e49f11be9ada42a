"""Compares two saved runs."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path, PurePath
from typing import Any

from armsim.errors import ArmsimError
from armsim.files import read_text
from armsim.results.run import SCHEMA
from armsim.tuning.ranking import shape_text

RunData = Mapping[str, Any]
_CONDITIONS = ("core", "board", "workload", "shape", "dtype", "cache")
_NAME = str, type(None)
_PLACE = int, type(None)
_MISSES = {str: {"misses": int}}
# What a comparison reads. A key of `str` stands for every key.
_FORM = {
    "function": str,
    "core": str,
    "cycles": int,
    "instructions": int,
    "completed": bool,
    "verified": (bool, type(None)),
    "shape": (dict, type(None)),
    "stalls": {str: int},
    "caches": _MISSES,
    "buffers": {str: {"caches": _MISSES}},
    "loops": [{"symbol": _NAME, "file": _NAME, "line": _PLACE, "offset": _PLACE, "cycles": int}],
    "findings": [{"rule": str, "severity": str, "message": str}],
}


@dataclass(frozen=True)
class Change:
    """One figure of the old run and of the new."""

    name: str
    old: int | None  # None: that run has no such thing
    new: int | None

    @property
    def delta(self) -> int:
        return (self.new or 0) - (self.old or 0)

    @property
    def percent(self) -> float | None:
        return 100 * self.delta / self.old if self.old and self.new is not None else None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"delta": self.delta, "percent": self.percent}


@dataclass(frozen=True)
class Comparison:
    """How a new run differs from an old one. It can fail only if the user gave a `limit`."""

    functions: tuple[str, str]
    cycles: Change
    instructions: Change
    groups: dict[str, list[Change]]  # stalls, loops, caches and buffers
    warnings: list[str]
    faults: list[str]  # why the new run's cycles cannot be trusted
    limit: float | None  # percent

    @property
    def regressed(self) -> bool:
        return self.limit is not None and 100 * self.cycles.delta > self.limit * (self.cycles.old or 0)

    @property
    def failed(self) -> bool:
        return self.limit is not None and (self.regressed or bool(self.faults))

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": SCHEMA,
            "functions": list(self.functions),
            "cycles": self.cycles.to_dict(),
            "instructions": self.instructions.to_dict(),
            **{name: [change.to_dict() for change in group] for name, group in self.groups.items()},
            **{key: getattr(self, key) for key in ("warnings", "faults", "regressed", "failed")},
            "fail_above_percent": self.limit,
        }


def parse_limit(text: str) -> float:
    try:
        limit = float(text.strip().removesuffix("%"))
    except ValueError:
        limit = math.nan
    if not 0 <= limit < math.inf:
        raise ArmsimError(f"--fail-above {text!r} is not a percentage: write one such as 2%")
    return limit


def read_run(path: Path) -> RunData:
    fix = "Save one with `armsim run --json FILE`."
    try:
        run = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise ArmsimError(f"{path} is not JSON: {error}. {fix}") from None
    schema = run.get("schema") if isinstance(run, dict) else None
    if isinstance(schema, int) and schema > SCHEMA:
        raise ArmsimError(f"{path} has schema {schema}, and this armsim reads {SCHEMA}. Upgrade armsim.")
    if schema == SCHEMA and "runs" in run:
        raise ArmsimError(f"{path} holds a sweep or a check, not one run. {fix}")
    for key in _misfits(run, {"schema": int} | _FORM, ""):
        raise ArmsimError(f"{path} is not a saved run: {key or 'its top level'} is missing or wrong. {fix}")
    return dict(run)


def _misfits(value: Any, form: Any, key: str) -> Iterator[str]:
    """The keys at which a JSON value lacks the structure that `form` describes."""
    fits = isinstance(value, type(form) if isinstance(form, dict | list) else form)
    if not fits:
        yield key
    elif isinstance(form, list):
        for index, item in enumerate(value):
            yield from _misfits(item, form[0], f"{key}[{index}]")
    elif isinstance(form, dict):
        for name, inner in (dict.fromkeys(value, form[str]) if str in form else form).items():
            yield from _misfits(value.get(name, ...), inner, f"{key}.{name}".lstrip("."))
    elif form is int and not 0 <= value < 2**64:
        yield key


def compare(old: RunData, new: RunData, limit: float | None = None) -> Comparison:
    warnings = [
        f"the runs differ in {key}: {_condition(old, key)}, then {_condition(new, key)}"
        for key in _CONDITIONS
        if old.get(key) != new.get(key)
    ]
    warnings += [f"the old run is no sound baseline: {fault}" for fault in _faults(old)[:1]]
    faults = _faults(new)
    if old["verified"] and new["verified"] is None:
        faults.append("its result was not checked, though the old run's was")
    groups = {
        "stalls": _changes(old["stalls"], new["stalls"]),
        "loops": _loop_changes(old, new),
        "caches": _changes(_misses(old), _misses(new)),
        "buffers": [
            each for each in _changes(_buffer_misses(old), _buffer_misses(new)) if each.old or each.new
        ],
    }
    cycles, instructions = (Change(key, old[key], new[key]) for key in ("cycles", "instructions"))
    return Comparison(
        (old["function"], new["function"]), cycles, instructions, groups, warnings, faults, limit
    )


def _condition(run: RunData, key: str) -> str:
    return (shape_text(run[key]) if key == "shape" else str(run.get(key) or "")) or "none"


def _faults(run: RunData) -> list[str]:
    faults = [f"{each['rule']}: {each['message']}" for each in run["findings"] if each["severity"] == "error"]
    if not faults and not run["completed"]:
        return ["the call did not return"]
    return faults or (["its result differs from the reference"] if run["verified"] is False else [])


def _changes(old: Mapping[str, int], new: Mapping[str, int]) -> list[Change]:
    return [Change(name, old.get(name), new.get(name)) for name in {**old, **new}]


def _misses(owner: RunData) -> dict[str, int]:
    return {level: counts["misses"] for level, counts in owner["caches"].items()}


def _buffer_misses(run: RunData) -> dict[str, int]:
    return {
        f"{name} {level}": misses
        for name, buffer in run["buffers"].items()
        for level, misses in _misses(buffer).items()
    }


def _loop_changes(old: RunData, new: RunData) -> list[Change]:
    """Pair the loops of two runs, and give the change in each.

    Offsets shift with any edit, and lines with most. So the loops of a function are paired in order if there
    are as many as before, and otherwise first by line and then by cost.
    """
    before, after = _loops_by_symbol(old), _loops_by_symbol(new)
    changes = []
    for symbol in {**before, **after}:
        olds, news = before.get(symbol, []), after.get(symbol, [])
        pairs: list[tuple[RunData | None, RunData | None]] = []
        # With as many loops as before, their order says more than lines, which may now be another loop's.
        for loop in list(olds) if len(olds) != len(news) else ():
            if twin := next((each for each in news if loop["line"] and _line(each) == _line(loop)), None):
                pairs.append((loop, twin))
                olds.remove(loop)
                news.remove(twin)
        if len(olds) != len(news):  # the costliest are the likeliest to be the same loop
            olds, news = (sorted(loops, key=lambda loop: -loop["cycles"]) for loops in (olds, news))
        while olds or news:
            pairs.append((olds.pop(0) if olds else None, news.pop(0) if news else None))
        for first, second in pairs:
            name = " -> ".join(dict.fromkeys(_loop_name(loop) for loop in (first, second) if loop))
            changes.append(Change(name, *(loop["cycles"] if loop else None for loop in (first, second))))
    return sorted(changes, key=lambda change: (-abs(change.delta), -(change.new or 0)))


def _loops_by_symbol(run: RunData) -> dict[str, list[RunData]]:
    """The function that was run goes by one name, so that it may be renamed between the runs."""
    loops: dict[str, list[RunData]] = {}
    for loop in sorted(run["loops"], key=lambda loop: (loop["offset"] or 0, _loop_name(loop))):
        # Clones are numbered afresh by each build. Stripped code has only its place.
        symbol = (
            re.sub(r"\..*", "", loop["symbol"]) if loop["symbol"] else _loop_name(loop).rpartition("+")[0]
        )
        loops.setdefault("" if symbol == run["function"] else symbol, []).append(loop)
    return loops


def _line(loop: RunData) -> str:
    return f"{PurePath(loop['file'] or '').name}:{loop['line']}"


def _loop_name(loop: RunData) -> str:
    if loop["file"]:
        return _line(loop)
    return f"{loop['symbol']}+{loop['offset'] or 0:#x}" if loop["symbol"] else str(loop.get("place"))
