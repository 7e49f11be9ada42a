"""Python values, spelt as the command line's options are."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from armsim.errors import ArmsimError
from armsim.shapes import Blocking, Tile

File = str | os.PathLike[str]
Factors = str | int | Iterable[int]  # "8x8" or (8, 8)
Pairs = str | Mapping[str, Any] | Iterable[str]  # "h=56,w=56" or {"h": 56, "w": 56}


def paths(files: File | Iterable[File]) -> list[Path]:
    try:
        return [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    except TypeError:
        raise ArmsimError(f"files must be a path or a list of paths, not {files!r}") from None


def factors(value: Factors | None) -> str | None:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return "x".join(map(str, value))
    return None if value is None else str(value)


def pairs(value: Pairs | None) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return tuple(
            f"{name}={'+'.join(map(str, item)) if isinstance(item, tuple) else item}"
            for name, item in value.items()
        )
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    return () if value is None else (str(value),)


def dtype_name(dtype: Any) -> str | None:
    """NumPy's types and dtypes go by their names."""
    return None if dtype is None else str(getattr(dtype, "__name__", dtype))


def macros(defines: Pairs | None) -> dict[str, Any]:
    """`NAME=VALUE`, or as for a compiler, `NAME` for `NAME=1`."""
    if isinstance(defines, Mapping):
        named = dict(defines)
    else:
        parts = (text.partition("=") for text in pairs(defines))
        named = {name.strip(): value if equals else "1" for name, equals, value in parts}
    for name in named:
        if not str(name).isidentifier():
            raise ArmsimError(f"-D {name!r} is not a macro's name: write NAME=VALUE, such as UNROLL=4")
    return {name: int(value) if isinstance(value, bool) else value for name, value in named.items()}


def shape_macros(tile: Tile | None, block: Blocking | None) -> dict[str, int]:
    """MR and NR, and MC, NC and KC, for source files."""
    return {name.upper(): size for each in (tile, block) if each for name, size in each._asdict().items()}
