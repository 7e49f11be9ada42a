"""Reads the values of options, whether typed on a command line or passed from Python.

Each function takes the option's text or the matching Python value, such as "8x12" or (8, 12), and gives one
checked value.
"""

import os
import re
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from armsim.errors import ArmsimError
from armsim.machines.memory import parse_bytes
from armsim.shapes import Blocking, Tile

File = str | os.PathLike[str]
Factors = str | int | Iterable[int]  # "8x8" or (8, 8)
Pairs = str | Mapping[str, Any] | Iterable[str]  # "h=56,w=56" or {"h": 56, "w": 56}

MAX_FACTOR = 10**12
MAX_TILE = 1024
_BY = re.compile(r"\s*[x\u00d7*]\s*", re.IGNORECASE)
_DTYPES = {"fp32": "f32", "float": "f32", "float32": "f32", "fp64": "f64", "double": "f64", "float64": "f64"}
_DTYPES |= {"fp16": "f16", "half": "f16", "float16": "f16", "bfloat16": "bf16"}
_DTYPES |= {"int8": "i8", "s8": "i8", "uint8": "u8"}


def parse_paths(files: File | Iterable[File]) -> list[Path]:
    try:
        return [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    except TypeError:
        raise ArmsimError(f"files must be a path or a list of paths, not {files!r}") from None


def parse_tile(value: Factors) -> Tile:
    factors = _factors(value)
    if len(factors) != 2 or not all(1 <= factor <= MAX_TILE for factor in factors):
        raise ArmsimError(
            f"--tile {value!r} is not a tile: write MRxNR, such as 8x12, with each from 1 to {MAX_TILE}"
        )
    return Tile(*factors)


def parse_size(value: Factors) -> dict[str, int]:
    """`MxNxK`, or one number for a cube."""
    factors = _factors(value)
    if len(factors) not in (1, 3):
        raise ArmsimError(f"--size {value!r} is not a size: write MxNxK, such as 64x48x32")
    return dict(zip("mnk", factors * (3 // len(factors)), strict=True))


def parse_block(value: Factors) -> Blocking:
    factors = _factors(value)
    if len(factors) != 3 or not all(factors):
        raise ArmsimError(f"--block {value!r} is not a blocking: write MCxNCxKC, such as 64x256x128")
    return Blocking(*factors)


def parse_layout(text: object) -> str:
    layout = str(text).strip().lower()
    if layout not in ("nhwc", "nchw"):
        raise ArmsimError(f"unknown --layout {text!r}: choose nhwc or nchw")
    return layout


def parse_dtype(dtype: object) -> str:
    """A name such as f32 or float, or one of NumPy's types or dtypes."""
    text = str(getattr(dtype, "__name__", dtype))
    name = _DTYPES.get(text.strip().lower(), text.strip().lower())
    if name not in _DTYPES.values():
        raise ArmsimError(
            f"unknown --dtype {text!r}: choose from {', '.join(dict.fromkeys(_DTYPES.values()))}"
        )
    return name


def parse_settings(pairs: Pairs, option: str) -> dict[str, float]:
    """`name=number` pairs. Names are put in lower case."""
    settings = {}
    for name, value, shown in _pairs(pairs):
        number = _number(value)
        if not name.isidentifier() or number is None:
            hint = ". Only a sweep's --shape and -D take lists" * (_number(name) is not None)
            raise ArmsimError(f"{option} {shown!r} is not NAME=NUMBER, such as n=37{hint}")
        settings[name.lower()] = number
    return settings


def parse_places(pairs: Pairs) -> dict[str, tuple[int, int]]:
    """`NAME=ALIGN` or `NAME=ALIGN+OFFSET`, in bytes. From Python, the two may be a tuple."""
    places = {}
    for name, value, shown in _pairs(pairs):
        parts = value if isinstance(value, tuple) else str(value).removesuffix("+").split("+")
        align, offset, *rest = (parse_bytes(str(part)) for part in (*parts, 0, 0))
        if align is None or offset is None or len(rest) > 2 or not parts:
            raise ArmsimError(f"--place {shown!r} is not NAME=ALIGN[+OFFSET], such as B=16K+192")
        places[name] = align, offset
    return places


def parse_slack(pairs: Pairs) -> dict[str, int]:
    slack = {}
    for name, value, shown in _pairs(pairs):
        if (count := parse_bytes(str(value))) is None:
            raise ArmsimError(f"--slack {shown!r} is not NAME=BYTES, such as A=16")
        slack[name] = count
    return slack


def parse_domain(pairs: Pairs) -> dict[str, tuple[float, float]]:
    """`NAME=LOW:HIGH`. From Python, the two may be a tuple."""
    domain = {}
    for name, value, shown in _pairs(pairs):
        ends = [_number(end) for end in (value if isinstance(value, tuple | list) else str(value).split(":"))]
        if len(ends) != 2 or ends[0] is None or ends[1] is None or not ends[0] <= ends[1]:
            raise ArmsimError(f"--domain {shown!r} is not NAME=LOW:HIGH, such as X=-10:10")
        domain[name] = ends[0], ends[1]
    return domain


def parse_macros(defines: Pairs | None) -> dict[str, Any]:
    """`NAME=VALUE`, or as for a compiler, `NAME` for `NAME=1`. A value may hold commas."""
    if isinstance(defines, Mapping):
        named = dict(defines)
    else:
        parts = (text.partition("=") for text in as_texts(defines))
        named = {name.strip(): value if equals else "1" for name, equals, value in parts}
    for name in named:
        if not str(name).isidentifier():
            raise ArmsimError(f"-D {name!r} is not a macro's name: write NAME=VALUE, such as UNROLL=4")
    return {name: int(value) if isinstance(value, bool) else value for name, value in named.items()}


def shape_macros(tile: Tile | None, block: Blocking | None) -> dict[str, int]:
    """MR and NR, and MC, NC and KC, for source files."""
    return {name.upper(): size for each in (tile, block) if each for name, size in each._asdict().items()}


def as_texts(value: object) -> list[str]:
    """The values of an option that may be given once, several times or not at all."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(map(str, value))
    return [] if value is None else [str(value)]


def _factors(value: object) -> list[int]:
    """Empty unless every factor is a whole number from 0 up."""
    parts = _BY.split(value.strip()) if isinstance(value, str) else value
    factors = []
    for part in parts if isinstance(parts, Iterable) else [parts]:
        is_digits = isinstance(part, str) and re.fullmatch(r"[0-9]{1,12}", part.strip())
        if not is_digits and (not isinstance(part, Integral) or isinstance(part, bool)):
            return []
        factors.append(int(str(part)))
    return factors if all(0 <= factor < MAX_FACTOR for factor in factors) else []


def _pairs(pairs: Pairs) -> list[tuple[str, object, str]]:
    """Each name and value, and how to show the pair in a message. In text, commas separate pairs."""
    if isinstance(pairs, Mapping):
        return [(str(name).strip(), value, f"{name}={value}") for name, value in pairs.items()]
    texts = (pair.strip() for text in as_texts(pairs) for pair in text.split(",") if pair.strip())
    return [(text.partition("=")[0].strip(), text.partition("=")[2].strip(), text) for text in texts]


def _number(value: object) -> float | None:
    if isinstance(value, Real) and not isinstance(value, bool):
        return int(value) if isinstance(value, Integral) else float(value)
    text = str(value)
    for read in (int, lambda digits: int(digits, 0), float, lambda digits: float(digits.removesuffix("f"))):
        try:
            return read(text)
        except ValueError:
            continue
    return None
