"""Keeps workers' answers between sweeps."""

import ast
import json
import re

import numpy as np

from armsim.disk_cache import DiskCache, digest
from armsim.tuning.jobs import PACKAGE, Answer, Job, fingerprint

# What a spec may import and still depend on nothing but its own text.
_PURE_MODULE = re.compile(
    r"__future__|armsim|collections|dataclasses|enum|fractions|functools|itertools|math|numpy|operator|re"
    r"|struct|typing"
)
# The names through which Python's built-in functions and those modules reach a file or another module.
_READER = re.compile(
    r"open\w*|eval|exec|getattr|__import__|__builtins__|load\w*|genfromtxt|fromfile|fromregex|memmap"
    r"|DataSource|run|check|sweep|\*"
)


class AnswerCache:
    """A job's key covers its code, spec, machine and options. This adds the armsim that would run it."""

    def __init__(self, enabled: bool) -> None:
        self.enabled, self._disk = enabled, DiskCache("sweeps")
        native = (path.read_bytes() for path in sorted(PACKAGE.glob("_native*")) if path.is_file())
        self._simulator = digest([fingerprint().encode(), np.__version__.encode(), *native])

    def load(self, job: Job) -> Answer | None:
        text = self._disk.load(self._key(job)) if self.enabled else None
        return dict(json.loads(text)) if text else None

    def store(self, job: Job, answer: Answer) -> None:
        if self.enabled and not answer.get("transient"):
            self._disk.store(self._key(job), json.dumps(answer).encode())

    def _key(self, job: Job) -> str:
        return digest([self._simulator.encode(), job.key.encode()])


def is_self_contained(spec_source: str) -> bool:
    """Whether a spec's text is all that it depends on. No key can cover the files that one reads."""
    try:
        nodes = list(ast.walk(ast.parse(spec_source)))
    except (SyntaxError, ValueError, RecursionError):
        return False
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)}
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    names |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    names |= {node.name for node in nodes if isinstance(node, ast.alias)}
    is_pure = all(_PURE_MODULE.fullmatch(module.partition(".")[0]) for module in modules)
    return is_pure and not any(map(_READER.fullmatch, names))
