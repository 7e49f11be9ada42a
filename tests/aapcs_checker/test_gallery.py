"""Each kernel in kernels/bugs is caught by the command in its header."""

import json
import re
import shlex
from pathlib import Path

import pytest

from armsim.cli.main import main
from armsim.findings.rules import RULES
from tests.support import KERNELS, ROOT

GALLERY = {re.match(r"// ([\w-]+):", path.read_text())[1]: path for path in KERNELS.glob("bugs/*.[Sc]")}
# These show at no instruction, or at any in a loop.
UNPLACED = ("unwritten-output", "wrong-result", "budget")


@pytest.mark.parametrize("rule", RULES)
def test_the_command_in_the_header_finds_its_rule_alone(rule, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    text = GALLERY[rule].read_text()
    (command,) = re.findall(r"^// +armsim (.*)", text, re.MULTILINE)
    assert main([*shlex.split(command), "--json", "-"]) == 1
    report = json.loads(capsys.readouterr().out)
    findings = [finding for run in report.get("runs", [report]) for finding in run["findings"]]
    assert {finding["rule"] for finding in findings} == {rule}
    assert not (RULES[rule].stops_run and report.get("runs", [report])[0]["completed"])
    if rule not in UNPLACED:
        assert Path(findings[0]["file"]).name == GALLERY[rule].name
        assert "the bug" in text.splitlines()[findings[0]["line"] - 1]


def test_the_manual_has_every_rule_and_its_kernel():
    manual = (ROOT / "docs/rules.md").read_text()
    assert GALLERY.keys() == RULES.keys()
    assert [
        rule for rule, path in GALLERY.items() if f"error[{rule}]" not in manual or path.name not in manual
    ] == []
