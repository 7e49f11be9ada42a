"""The baseline file: for each test id, the cycles of its calls."""

import json
from pathlib import Path
from typing import NotRequired, TypedDict

from armsim.errors import ArmsimError
from armsim.files import read_text, updating, write_text

SCHEMA = 1


class SavedCall(TypedDict):
    call: int  # from 1, within the test
    function: str
    core: str
    cycles: int
    direct: NotRequired[bool]  # A call made without the fixture. Those are numbered apart from the rest.


_KINDS = {"call": int, "function": str, "core": str, "cycles": int}
Baseline = dict[str, list[SavedCall]]


def entry_key(entry: SavedCall) -> tuple[int, str, str, bool]:
    return entry["call"], entry["function"], entry["core"], bool(entry.get("direct"))


def read_baseline(path: Path) -> Baseline:
    damaged = f"{path} is damaged, or is not an armsim baseline. Restore it, or name another file."
    try:
        data = json.loads(read_text(path))
    except (ValueError, RecursionError):
        raise ArmsimError(damaged) from None
    if not isinstance(data, dict) or "schema" not in data:
        raise ArmsimError(damaged)
    if data["schema"] != SCHEMA:
        fix = "Upgrade armsim, or name another file."
        raise ArmsimError(f"{path} has schema {data['schema']!r}, and this armsim reads {SCHEMA}. {fix}")
    tests = data.get("tests")
    if not isinstance(tests, dict) or not all(
        isinstance(entries, list) and all(map(_is_entry, entries)) for entries in tests.values()
    ):
        raise ArmsimError(damaged)
    return tests


def merge_baseline(path: Path, measured: Baseline) -> None:
    """Replace the entries of the measured tests, and keep the rest."""
    with updating(path):
        merged = (read_baseline(path) if path.exists() else {}) | measured
        tests = {test: entries for test, entries in sorted(merged.items()) if entries}
        write_text(path, json.dumps({"schema": SCHEMA, "tests": tests}, indent=1) + "\n")


def _is_entry(entry: object) -> bool:
    return (
        isinstance(entry, dict)
        and all(type(entry.get(key)) is kind for key, kind in _KINDS.items())
        and entry["cycles"] > 0
    )
