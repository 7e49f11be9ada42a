"""Saves and compares baselines. Figures travel on test reports, which xdist brings to the controller."""

import itertools
import re
from collections.abc import Generator
from fractions import Fraction
from pathlib import Path

import pytest

from armsim.errors import ArmsimError
from armsim.machines.machine import select_machine
from armsim.pytest_plugin.baseline import Baseline, SavedCall, entry_key, merge_baseline, read_baseline
from armsim.pytest_plugin.costs import explain_cycles
from armsim.pytest_plugin.failure import fail
from armsim.pytest_plugin.ids import baseline_id, project_root
from armsim.pytest_plugin.selection import split_names
from armsim.results.run import Run
from armsim.simulation.observers import OBSERVERS

DEFAULT_FILE = "armsim-baseline.json"
LISTED_CALLS = 20
BASELINES = pytest.StashKey["Baselines"]()
_CALLS = pytest.StashKey[list[tuple[SavedCall, bool]]]()  # each call, and whether it had a baseline


def configure(config: pytest.Config) -> None:
    """Check the options before any test runs."""
    try:
        cores = config.getoption("armsim_core")
        if cores and not split_names(cores):
            raise ArmsimError("--armsim-core needs a name, such as cortex-a53")
        for core in split_names(cores or []):
            select_machine(core)
        baselines = Baselines(config)
    except ArmsimError as error:
        raise pytest.UsageError(str(error)) from None
    if baselines.save or baselines.compare:
        config.stash[BASELINES] = baselines
        config.pluginmanager.register(baselines, "armsim-baselines")


class Baselines:
    """The plug-in object behind --armsim-save and --armsim-compare.

    Under xdist there is one in each process. A worker compares each call as it is made, and attaches the
    figures to the test's report. Only the controller, which receives all reports, writes the file and the
    summary.
    """

    def __init__(self, config: pytest.Config) -> None:
        self._root = project_root(config)
        self.save, self.compare = _file(config, "save", self._root), _file(config, "compare", self._root)
        threshold = config.getoption("armsim_threshold")
        self._percent = _read_percent("0%" if threshold is None else threshold)
        if threshold is not None and not self.compare:
            raise ArmsimError("--armsim-threshold has no effect without --armsim-compare: add that")
        if self.compare and not self.compare.exists():
            raise ArmsimError(f"there is no baseline {self.compare}. Make one with --armsim-save.")
        # This also protects the test file in `--armsim-save test_x.py` from being overwritten.
        if self.save and self.save.exists():
            read_baseline(self.save)
        self._old = {
            (test, entry_key(entry)): entry["cycles"]
            for test, entries in (read_baseline(self.compare) if self.compare else {}).items()
            for entry in entries
        }
        self._passed: Baseline = {}
        self._new: list[tuple[str, SavedCall]] = []
        self._compared, self._has_compared_nothing = 0, False
        self._not_passed: set[str] = set()
        self._saving = ""

    def record(self, test: pytest.Item, run: Run, number: int, *, direct: bool = False) -> None:
        """Note a test's call, and fail the test if the call is slower than its baseline."""
        if not run.completed:
            return
        entry = SavedCall(call=number, function=run.function, core=run.core, cycles=run.cycles)
        if direct:
            entry["direct"] = True
        # A baseline may also know a test by its node id, which differs where the rootdir has moved.
        keys = ((name, entry_key(entry)) for name in (baseline_id(test, self._root), test.nodeid))
        old, new = next((self._old[key] for key in keys if key in self._old), None), run.cycles
        test.stash.setdefault(_CALLS, []).append((entry, old is not None))
        if old is not None and (new - old) * 100 > old * self._percent:
            fail(
                f"{_describe(entry)} takes {new:,} cycles, {new / old - 1:.2%} over its baseline of {old:,}; "
                f"the threshold is {float(self._percent):g}%\n{explain_cycles(run)}"
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """Record the runs that the test makes through `armsim.run` or `armsim.load`."""
        numbers = itertools.count(1)

        def observe(run: Run) -> None:
            self.record(item, run, next(numbers), direct=True)

        OBSERVERS.append(observe)
        try:
            return (yield)
        finally:
            OBSERVERS.remove(observe)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.when == "teardown":
            vars(report)["armsim_calls"] = baseline_id(item, self._root), item.stash.get(_CALLS, [])
            item.stash[_CALLS] = []
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            self._not_passed.add(report.nodeid)
        if hasattr(report, "armsim_calls"):
            test, calls = report.armsim_calls
            self._compared += sum(was_compared for _, was_compared in calls)
            self._new += [(test, entry) for entry, was_compared in calls if not was_compared]
            if report.nodeid not in self._not_passed:
                self._passed[test] = [entry for entry, _ in calls]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config = session.config
        if hasattr(config, "workerinput") or config.getoption("collectonly"):
            return
        if self.compare and not self._compared and session.exitstatus == pytest.ExitCode.OK:
            self._has_compared_nothing = True
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if not self.save:
            return
        count = sum(map(len, self._passed.values()))
        try:
            if count:
                merge_baseline(self.save, self._passed)
            self._saving = f"calls saved to {self.save}: {count}"
        except ArmsimError as error:
            self._saving = f"ERROR: {error}"
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        terminalreporter.section("armsim")
        write = terminalreporter.write_line
        if self.compare:
            new = sorted(self._new, key=lambda call: call[0])
            write(f"calls compared with {self.compare}: {self._compared}")
            if self._has_compared_nothing:
                example = next((f" It knows tests such as {test}." for test, _ in self._old), "")
                write(f"FAILED: no call was compared, so no regression could have shown.{example}", red=True)
            if new:
                write(f"calls with no baseline: {len(new)}. Add them with --armsim-save.", yellow=True)
            shown = new if terminalreporter.verbosity > 0 else new[:LISTED_CALLS]
            for test, entry in shown:
                write(f"  {test}: {_describe(entry)}")
            if len(shown) < len(new):
                write(f"  and {len(new) - len(shown)} more, which -v lists")
        if self._saving:
            write(self._saving)


def _describe(entry: SavedCall) -> str:
    kind = "direct call" if entry.get("direct") else "call"
    return f"{entry['function']} on {entry['core']} ({kind} {entry['call']})"


def _file(config: pytest.Config, option: str, root: Path) -> Path | None:
    name: str | None = config.getoption(f"armsim_{option}")
    if name is None:
        return None
    path = config.invocation_params.dir / Path(name).expanduser() if name else root / DEFAULT_FILE
    if path.is_dir() or path.suffix == ".py" or "::" in name:
        raise ArmsimError(f"--armsim-{option} took {name} for its file. Put tests before the option.")
    return path


def _read_percent(text: str) -> Fraction:
    if not re.fullmatch(r"\d*\.?\d+%|0", text):
        raise ArmsimError(f"--armsim-threshold takes a percentage such as 2%, not {text!r}")
    return Fraction(text.removesuffix("%"))
