"""Reads what the user has said about a call from the options that say it."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from armsim.errors import ArmsimError
from armsim.harness import notation
from armsim.harness.spec import load_spec
from armsim.workloads.convention import Convention
from armsim.workloads.request import Request
from armsim.workloads.requirements import parse_requirement

T = TypeVar("T")


def read_request(given: Mapping[str, Any], *, load: bool = True) -> Request:
    """Any option may be left out. Without `load`, the spec is left for a sweep's worker to load."""

    def parsed(name: str, parse: Callable[[Any], T]) -> T | None:
        return None if given.get(name) is None else parse(given[name])

    def pairs(name: str) -> notation.Pairs:
        return () if given.get(name) is None else given[name]

    spec = given.get("spec")
    if spec and given.get("proto"):
        raise ArmsimError("give --spec or --proto, not both: a spec has its own prototype")
    path = None if spec is None or isinstance(spec, Convention) else notation.parse_paths([spec])[0]
    size = parsed("size", notation.parse_size) or {}
    return Request(
        spec=(load_spec(path) if path else spec) if load else None,
        spec_path=path,
        reference=parsed("reference", str),
        requirements=tuple(map(parse_requirement, notation.as_texts(given.get("require")))),
        prototype=given.get("proto"),
        tile=parsed("tile", notation.parse_tile),
        block=parsed("block", notation.parse_block),
        workload=given.get("workload"),
        layout=parsed("layout", notation.parse_layout),
        dtype=parsed("dtype", notation.parse_dtype),
        shape={**size, **notation.parse_settings(pairs("shape"), "--shape")},
        settings=notation.parse_settings(pairs("settings"), "--set"),
        places=notation.parse_places(pairs("place")),
        domain=notation.parse_domain(pairs("domain")),
        slack=notation.parse_slack(pairs("slack")),
    )
