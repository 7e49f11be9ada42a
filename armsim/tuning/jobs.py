"""What is sent to a worker, and what comes back."""

import os
import pickle
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from armsim.disk_cache import digest
from armsim.findings.ignores import Ignores
from armsim.version import __version__
from armsim.workloads.request import Request

PACKAGE = Path(__file__).parent.parent
# {"run": Run.to_dict()} or {"kernels": [...]}; or {"status": ..., "error": message}, and "transient" if
# another try might end otherwise.
Answer = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """One point of a sweep, complete enough to run on a host that has none of the user's files.

    `code`, `spec` and `machine` are names in `Assets`, since they are large and many jobs share them. Each
    name is a digest of the content, so two jobs with the same `key` must give the same answer.
    """

    code: str
    spec: str | None
    machine: str
    function: str | None
    request: Request  # without its spec, which the worker loads
    options: Mapping[str, Any]  # of the call, apart from the machine
    ignores: Ignores
    is_survey: bool = False  # It asks which functions there are, and runs none.
    # The client's working directory, which need not be the worker's. Advice gives source paths from there.
    folder: str = field(default_factory=os.getcwd)

    @property
    def assets(self) -> list[str]:
        return [name for name in (self.code, self.spec, self.machine) if name]

    @property
    def key(self) -> str:
        return digest([repr(self).encode()])


class Assets(dict[str, bytes]):
    """Pickled code, specs and machines, each named by a digest of its content."""

    def add(self, value: object, content: Iterable[bytes]) -> str:
        name = digest(content)
        if name not in self:
            self[name] = pickle.dumps(value)
        return name


def failure(message: str, status: str = "error", transient: bool = False) -> Answer:
    """The answer of a job that gave no run. A `transient` failure is not cached, since it may not recur."""
    return {"status": status, "error": message, "transient": transient}


@cache
def fingerprint() -> str:
    """armsim's version and a digest of its code and machines, which a checkout may have edited."""
    files = sorted(path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".toml", ".txt"))
    return f"{__version__}+{digest(path.read_bytes() for path in files)[:12]}"
