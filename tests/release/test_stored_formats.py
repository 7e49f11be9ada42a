"""What users stored must open whole in every later release. Never regenerate the samples."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from armsim.errors import ArmsimError
from armsim.machines.machine import load_board, load_core
from armsim.pytest_plugin.baseline import merge_baseline, read_baseline
from armsim.tracing.container import MAGIC
from tests.support import KERNELS

STORED = Path(__file__).with_name("version_1")
RUN = json.loads((STORED / "run.json").read_text())


def test_a_run_compares_with_a_new_one(cli):
    cli("run", KERNELS / "bugs/clobber_d8.S", "--size", "24", "--core", "cortex-a53", "--json", "new.json")
    result = cli("diff", STORED / "run.json", "new.json", "--json", "-").json
    assert result["cycles"]["old"] == RUN["cycles"]
    assert result["instructions"]["delta"] == 0
    assert {each["name"]: each["old"] for each in result["stalls"]} == RUN["stalls"]
    assert sorted(each["old"] for each in result["loops"]) == sorted(each["cycles"] for each in RUN["loops"])


def test_a_trace_gives_the_counts_of_its_run(cli):
    result = cli("replay", STORED / "run.trace", "--l1d", "1K,2,64,lru", "--no-prefetch", "--json", "-").json
    assert (result["function"], result["board"], result["cache"]) == ("gemm_clobber_d8", "rpi3", "cold")
    for name in "ABC":
        replayed, stored = (each["buffers"][name]["caches"]["L1D"] for each in (result, RUN))
        assert (replayed["accesses"], replayed["misses"]) == (stored["accesses"], stored["misses"])
        assert stored["misses"] > 0


def test_a_baseline_keeps_its_entries_when_it_is_added_to(tmp_path):
    path = Path(shutil.copy(STORED / "baseline.json", tmp_path))
    stored = json.loads(path.read_text())["tests"]
    added = {"test_new": [{"call": 1, "function": "f", "core": "cortex-a53", "cycles": 7}]}
    merge_baseline(path, added)
    assert len(stored) == 5 and read_baseline(path) == stored | added


def assert_holds(loaded, stored, key=""):
    if isinstance(stored, dict):
        for name, item in stored.items():
            assert_holds(loaded[name] if isinstance(loaded, dict) else getattr(loaded, name), item, name)
    elif isinstance(stored, list):
        for pair in zip(loaded, stored, strict=True):
            assert_holds(*pair, key)
    else:
        assert loaded == stored, key


@pytest.mark.parametrize(
    "name", ["in-order-core", "out-of-order-core", "extended-core", "board", "microcontroller"]
)
def test_a_machine_file_keeps_every_figure(name):
    path = STORED / f"{name}.toml"
    stored = tomllib.loads(path.read_text())
    loaded = load_core(path) if name.endswith("core") else load_board(path)
    for group in stored.pop("costs", {}).values():
        entries = {key: entry for key, entry in group.items() if key not in ("source", "grade")}
        assert_holds(loaded.cost_entries, entries)
    assert_holds(loaded, {key: item for key, item in stored.items() if key not in ("format", "extends")})


def test_a_stored_core_times_a_kernel_on_its_stored_board(cli):
    call = (KERNELS / "bugs/clobber_d8.S", "--core")
    plain, slower = (cli.run(*call, STORED / f"{name}-core.toml").json for name in ("in-order", "extended"))
    assert (plain["board"], slower["board"]) == ("rpi3", "board")
    assert plain["unpriced_instructions"] == slower["unpriced_instructions"] == {}


@pytest.mark.parametrize(
    ("name", "old", "new", "command"),
    [
        ("run.json", b'"schema": 1', b'"schema": 2', ("diff", STORED / "run.json")),
        ("run.trace", MAGIC + b"\1", MAGIC + b"\2", ("replay",)),
        ("board.toml", b"format = 1", b"format = 2", ("machines",)),
    ],
)
def test_a_later_version_is_refused_by_name(cli, name, old, new, command):
    Path(name).write_bytes((STORED / name).read_bytes().replace(old, new, 1))
    cli(*command, name).assert_refused(name, " 2", "this armsim reads")


def test_a_later_baseline_is_not_overwritten(tmp_path):
    later = (STORED / "baseline.json").read_text().replace('"schema": 1', '"schema": 2')
    (path := tmp_path / "baseline.json").write_text(later)
    with pytest.raises(ArmsimError, match=r"schema 2.*Upgrade armsim"):
        merge_baseline(path, {})
    assert path.read_text() == later
