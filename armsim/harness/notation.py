"""Tiles, sizes and settings as people type them."""

import re
from collections.abc import Iterable

from armsim.errors import ArmsimError
from armsim.machines.memory import parse_bytes
from armsim.shapes import Blocking, Tile

MAX_TILE = 1024
_BY = re.compile(r"\s*[x\u00d7*]\s*", re.IGNORECASE)
_DTYPES = {"fp32": "f32", "float": "f32", "float32": "f32", "fp64": "f64", "double": "f64", "float64": "f64"}
_DTYPES |= {"fp16": "f16", "half": "f16", "float16": "f16", "bfloat16": "bf16"}
_DTYPES |= {"int8": "i8", "s8": "i8", "uint8": "u8"}


def _factors(text: str) -> list[int]:
    parts = _BY.split(text.strip())
    return [int(part) for part in parts] if all(re.fullmatch(r"[0-9]{1,12}", part) for part in parts) else []


def parse_tile(text: str) -> Tile:
    factors = _factors(text)
    if len(factors) != 2 or not all(1 <= factor <= MAX_TILE for factor in factors):
        raise ArmsimError(
            f"--tile {text!r} is not a tile: write MRxNR, such as 8x12, with each from 1 to {MAX_TILE}"
        )
    return Tile(*factors)


def parse_size(text: str) -> dict[str, int]:
    """`MxNxK`, or one number for a cube."""
    factors = _factors(text)
    if len(factors) not in (1, 3):
        raise ArmsimError(f"--size {text!r} is not a size: write MxNxK, such as 64x48x32")
    return dict(zip("mnk", factors * (3 // len(factors)), strict=True))


def parse_block(text: str) -> Blocking:
    factors = _factors(text)
    if len(factors) != 3 or not all(factors):
        raise ArmsimError(f"--block {text!r} is not a blocking: write MCxNCxKC, such as 64x256x128")
    return Blocking(*factors)


def parse_layout(text: str) -> str:
    if text.strip().lower() not in ("nhwc", "nchw"):
        raise ArmsimError(f"unknown --layout {text!r}: choose nhwc or nchw")
    return text.strip().lower()


def parse_dtype(text: str) -> str:
    name = _DTYPES.get(text.strip().lower(), text.strip().lower())
    if name not in _DTYPES.values():
        raise ArmsimError(
            f"unknown --dtype {text!r}: choose from {', '.join(dict.fromkeys(_DTYPES.values()))}"
        )
    return name


def _pairs(texts: Iterable[str]) -> list[str]:
    return [pair for text in texts for pair in text.split(",") if pair.strip()]


def parse_settings(texts: Iterable[str], option: str) -> dict[str, float]:
    """`name=number` pairs, alone or with commas between them. Names are put in lower case."""
    settings = {}
    for pair in _pairs(texts):
        name, _, value = (part.strip() for part in pair.partition("="))
        number = _number(value)
        if not name.isidentifier() or number is None:
            hint = ". Only a sweep's --shape and -D take lists" * (_number(name) is not None)
            raise ArmsimError(f"{option} {pair.strip()!r} is not NAME=NUMBER, such as n=37{hint}")
        settings[name.lower()] = number
    return settings


def parse_places(texts: Iterable[str]) -> dict[str, tuple[int, int]]:
    """`NAME=ALIGN` or `NAME=ALIGN+OFFSET`, in bytes."""
    places = {}
    for pair in _pairs(texts):
        name, _, place = pair.partition("=")
        align, _, offset = place.partition("+")
        sizes = parse_bytes(align), parse_bytes(offset or "0")
        if sizes[0] is None or sizes[1] is None:
            raise ArmsimError(f"--place {pair.strip()!r} is not NAME=ALIGN[+OFFSET], such as B=16K+192")
        places[name.strip()] = sizes[0], sizes[1]
    return places


def parse_slack(texts: Iterable[str]) -> dict[str, int]:
    slack = {}
    for pair in _pairs(texts):
        name, _, size = pair.partition("=")
        if (count := parse_bytes(size)) is None:
            raise ArmsimError(f"--slack {pair.strip()!r} is not NAME=BYTES, such as A=16")
        slack[name.strip()] = count
    return slack


def _number(text: str) -> float | None:
    for read in (int, lambda digits: int(digits, 0), float, lambda digits: float(digits.removesuffix("f"))):
        try:
            return read(text)
        except ValueError:
            continue
    return None
