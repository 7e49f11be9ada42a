"""Findings that the user has chosen not to hear of, by rule and symbol."""

import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from armsim.errors import ArmsimError
from armsim.files import read_text
from armsim.findings.finding import Finding
from armsim.findings.rules import rule_named


@dataclass(frozen=True)
class Ignores:
    """The patterns of --ignore and of pyproject.toml. They hide findings, and change nothing in the run."""

    patterns: tuple[tuple[str, str], ...] = ()  # rule, and a glob of symbols

    def kept(self, findings: Iterable[Finding], function: str) -> list[Finding]:
        """A glob may match the function under test, or the one that holds the guilty instruction."""
        return [
            finding
            for finding in findings
            if not any(
                rule == finding.rule
                and (fnmatchcase(function, glob) or fnmatchcase(finding.symbol or function, glob))
                for rule, glob in self.patterns
            )
        ]


NOTHING_IGNORED = Ignores()


def read_ignores(given: Sequence[str], folder: Path) -> Ignores:
    """`RULE` or `RULE:GLOB` patterns: those given, and those of the pyproject.toml nearest `folder`."""
    patterns = [_pattern(part, "--ignore") for text in given for part in text.split(",")]
    project = next(
        (path for each in (folder, *folder.parents) if (path := each / "pyproject.toml").is_file()), None
    )
    if project:
        patterns += [_pattern(text, f"{project}: tool.armsim.ignore") for text in _configured(project)]
    return Ignores(tuple(patterns))


def _configured(project: Path) -> list[str]:
    try:
        tools = tomllib.loads(read_text(project)).get("tool")
    except tomllib.TOMLDecodeError as error:
        raise ArmsimError(f"{project} is not valid TOML: {error}") from None
    table = tools.get("armsim", {}) if isinstance(tools, dict) else {}
    ignore = table.get("ignore", []) if isinstance(table, dict) else None
    if (
        not isinstance(ignore, list)
        or not all(isinstance(text, str) for text in ignore)
        or table.keys() - {"ignore"}
    ):
        raise ArmsimError(
            f'{project}: [tool.armsim] takes one key, a list such as ignore = ["below-stack:pixman_*"]'
        )
    return ignore


def _pattern(text: str, origin: str) -> tuple[str, str]:
    rule, _, glob = (part.strip() for part in text.partition(":"))
    return rule_named(rule.lower(), origin).name, glob or "*"
