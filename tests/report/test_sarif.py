import json
from pathlib import Path

from sarif.loader import load_sarif_file

from armsim.findings.finding import Finding
from armsim.findings.rules import RULES
from armsim.report.sarif import render_sarif, repository_root


def test_sarif_tools_reads_each_rule_level_and_place(tmp_path):
    source = str(tmp_path / "my src" / "gemm#é.S")
    clobber = Finding("callee-saved", "d8 changed", "Save it.", symbol="f", offset=4, file=source, line=41)
    gap = Finding("out-of-bounds", "reads a gap", severity="note", file=source, line=0)
    path = tmp_path / "out.sarif"
    path.write_text(json.dumps(render_sarif([(each, tmp_path / "a.o") for each in (clobber, gap)], tmp_path)))
    records = load_sarif_file(str(path)).get_records()
    assert [(each["Code"], each["Severity"], each["Location"], each["Line"]) for each in records] == [
        ("callee-saved", "error", "my%20src/gemm%23%C3%A9.S", 41),
        ("out-of-bounds", "note", "a.o", 1),
    ]
    assert records[0]["Description"] == "d8 changed\nf+0x4\nSave it."


def test_a_clean_run_lists_every_rule(tmp_path):
    (run,) = render_sarif([], tmp_path)["runs"]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == list(RULES)
    assert run["results"] == []


def test_paths_inside_the_root_are_relative_and_others_absolute(tmp_path, monkeypatch):
    (tmp_path / "repo" / "build").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "repo" / "build")
    results = [(Finding("trap", "brk"), Path(name)) for name in ("../a.o", "../../b.o")]
    (run,) = render_sarif(results, tmp_path / "repo")["runs"]
    assert [each["locations"][0]["physicalLocation"]["artifactLocation"] for each in run["results"]] == [
        {"uri": "a.o", "uriBaseId": "SRCROOT"},
        {"uri": (tmp_path / "b.o").as_uri()},
    ]


def test_the_root_is_the_nearest_repository(tmp_path):
    folder = tmp_path / "module" / "src"
    folder.mkdir(parents=True)
    assert repository_root(folder) == folder
    (tmp_path / ".git").mkdir()
    assert repository_root(folder) == tmp_path
    (tmp_path / "module" / ".git").write_text("gitdir: ../.git/modules/module")
    assert repository_root(folder) == tmp_path / "module"


def test_braces_are_doubled_and_rules_have_the_texts_that_github_requires(tmp_path):
    finding = Finding("out-of-bounds", "reads too far", instruction="ld1 {v0.4s}, [x0]")
    (run,) = render_sarif([(finding, tmp_path / "a.o")], tmp_path)["runs"]
    assert run["results"][0]["message"]["text"] == "reads too far\nld1 {{v0.4s}}, [x0]"
    for rule in run["tool"]["driver"]["rules"]:
        assert all(
            0 < len(rule[key]["text"]) <= 1024 for key in ("shortDescription", "fullDescription", "help")
        )
