"""What a sweep crosses, and the points that come of it."""

import math
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from numbers import Integral
from typing import Any, TypeVar

from armsim.errors import ArmsimError
from armsim.harness import notation
from armsim.shapes import Blocking, Tile

MAX_POINTS = 10_000
T = TypeVar("T")
Dimensions = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Point:
    """One combination of the values of a sweep's options. None means that the option was not given."""

    function: str | None
    tile: Tile | None
    block: Blocking | None
    layout: str | None
    shape: Dimensions
    core: str | None
    board: str | None
    cflags: str
    defines: tuple[tuple[str, str], ...]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "tile": self.tile and str(self.tile),
            "block": self.block and str(self.block),
            "shape": dict(self.shape),
            "defines": dict(self.defines),
        }


def cross(given: Mapping[str, Any]) -> list[Point]:
    """Every combination of the options' values. A point's function may still be a glob, or None."""
    if given.get("core") and given.get("board"):
        raise ArmsimError("give cores or boards, not both: a board names its own core")
    functions = _axis(given, "function", str) or [None]
    tiles, blocks = _axis(given, "tile", notation.parse_tile), _axis(given, "block", notation.parse_block)
    layouts = _axis(given, "layout", notation.parse_layout)
    sizes = _axis(given, "size", lambda text: tuple(notation.parse_size(text).items()))
    shapes = [shape for each in _values(given.get("shape")) for shape in _shapes(each)]
    flags = [_flags(each) for each in _values(given.get("cflags"))]
    macros = {name: _words(values) for name, values in notation.parse_macros(given.get("defines")).items()}
    axes: list[list[Any]] = [
        sizes or [()],
        shapes or [()],
        _axis(given, "core", str) or [None],
        _axis(given, "board", str) or [None],
        flags or [""],
        functions,
        *(axis or [None] for axis in (tiles, blocks, layouts)),
        *([(name, value) for value in values or [""]] for name, values in macros.items()),
    ]
    limit_points(math.prod(map(len, axes)))
    points = (
        Point(name, tile, block, layout, tuple(dict(size + shape).items()), core, board, flag, tuple(defines))
        for size, shape, core, board, flag, name, tile, block, layout, *defines in product(*axes)
    )
    return list(dict.fromkeys(points))


def limit_points(count: int) -> None:
    if count > MAX_POINTS:
        raise ArmsimError(
            f"this sweep has {count:,} points, and the limit is {MAX_POINTS:,}. Cross fewer values."
        )


def _values(value: Any) -> list[Any]:
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return list(value)
    return [] if value is None else [value]


def _words(value: Any) -> list[str]:
    """Commas separate values, unless they are inside brackets, as in a C++ name."""
    texts = [str(int(each) if isinstance(each, bool) else each) for each in _values(value)]
    words = (word.strip() for text in texts for word in re.split(r",(?![^(<\[]*[)>\]])", text))
    return list(dict.fromkeys(filter(None, words)))


def _axis(given: Mapping[str, Any], name: str, parse: Callable[[Any], T]) -> list[Any]:
    """The distinct values of one option, parsed. Empty if the option was not given."""
    value = given.get(name)
    values = _values(value)
    # (8, 8) is one tile and (64, 64, 32) one size, but [64, 128] is two cubes.
    whole = name in ("tile", "block") or (name == "size" and isinstance(value, tuple))
    if whole and values and all(isinstance(each, Integral) for each in values):
        values = [values]
    words = [
        word
        for each in values
        for word in (_words(os.fspath(each)) if isinstance(each, str | os.PathLike) else [each])
    ]
    if not words and value is not None and not (isinstance(value, tuple) and not value):
        raise ArmsimError(f"--{name} has no values: give one or more, or leave it out")
    return list(dict.fromkeys(map(parse, words)))


def _shapes(shape: Any) -> list[Dimensions]:
    """`h=14,c=16,32` and {"h": 14, "c": [16, 32]} are each two shapes."""
    if isinstance(shape, Mapping):
        shape = ",".join(f"{name}={','.join(_words(sizes))}" for name, sizes in shape.items())
    choices: dict[str, list[float]] = {}
    name = ""
    for word in filter(str.strip, str(shape).split(",")):
        pair = f"{name}={word}" if name and "=" not in word else word
        ((name, size),) = notation.parse_settings([pair], "--shape").items()
        choices.setdefault(name, []).append(size)
    limit_points(math.prod(map(len, choices.values())))
    return [tuple(zip(choices, sizes, strict=True)) for sizes in product(*choices.values())]


def _flags(flags: Any) -> str:
    try:
        return shlex.join(shlex.split(flags) if isinstance(flags, str) else flags)
    except (ValueError, TypeError) as error:
        raise ArmsimError(f"cannot split the compiler flags {flags!r}: {error}") from None
