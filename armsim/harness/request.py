"""What the user has said about a call."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from armsim.errors import ArmsimError
from armsim.harness import notation
from armsim.harness.spec import load_spec
from armsim.workloads.request import Request

T = TypeVar("T")


def read_request(given: Mapping[str, Any]) -> Request:
    """From the command line's options, by their names. Any may be left out."""

    def parsed(name: str, parse: Callable[[str], T]) -> T | None:
        return None if given.get(name) is None else parse(str(given[name]))

    if given.get("spec") and given.get("proto"):
        raise ArmsimError("give --spec or --proto, not both: a spec has its own prototype")
    size = parsed("size", notation.parse_size) or {}
    return Request(
        spec=parsed("spec", lambda path: load_spec(Path(path))),
        prototype=given.get("proto"),
        tile=parsed("tile", notation.parse_tile),
        block=parsed("block", notation.parse_block),
        workload=given.get("workload"),
        layout=parsed("layout", notation.parse_layout),
        dtype=parsed("dtype", notation.parse_dtype),
        shape={**size, **notation.parse_settings(given.get("shape", ()), "--shape")},
        settings=notation.parse_settings(given.get("settings", ()), "--set"),
        places=notation.parse_places(given.get("place", ())),
        slack=notation.parse_slack(given.get("slack", ())),
    )
