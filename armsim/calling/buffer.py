"""Buffer and the other objects that a user can pass as a pointer, besides a plain array."""

import operator
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from armsim.errors import ArmsimError

DEFAULT_ALIGN = 64
MAX_ALIGN = 1 << 24
MAX_SIZE = 1 << 32  # The limit in bytes for one buffer, and for all those of a call together.


class Buffer:
    """An array, with a say in how it is placed and checked.

    It starts `offset` bytes past a multiple of `align`. The kernel may read `slack` bytes past its end.
    With `output`, the kernel must write every byte, and may rely on none before that.
    `buffer + n` points n bytes in.
    """

    def __init__(
        self,
        array: NDArray[Any],
        name: str | None = None,
        align: int = DEFAULT_ALIGN,
        offset: int = 0,
        slack: int = 0,
        output: bool = False,
    ) -> None:
        if not isinstance(array, np.ndarray):
            raise ArmsimError(f"a Buffer wraps a NumPy array, not {type(array).__name__}: use numpy.asarray")
        if name is not None and not isinstance(name, str):
            raise ArmsimError(f"a Buffer's name must be a string, not {type(name).__name__}")
        self.array = array
        self.name = name
        self.align = _byte_count("align", align, 1, MAX_ALIGN)
        self.offset = _byte_count("offset", offset, 0, MAX_ALIGN)
        self.slack = _byte_count("slack", slack, 0, MAX_ALIGN)
        self.output = bool(output)
        if self.align & (self.align - 1):
            raise ArmsimError(f"a Buffer's align must be a power of two, not {align}")
        if self.output and not array.flags.writeable:
            raise ArmsimError("a Buffer with output=True needs a writable array: pass a copy")

    def __add__(self, distance: SupportsIndex) -> "BufferPointer":
        return BufferPointer(self, _distance(distance))

    def __sub__(self, distance: SupportsIndex) -> "BufferPointer":
        return BufferPointer(self, -_distance(distance))

    def __repr__(self) -> str:
        return (
            f"Buffer({self.array.dtype}{list(self.array.shape)}, name={self.name!r}, align={self.align}, "
            f"offset={self.offset}, slack={self.slack}, output={self.output})"
        )


@dataclass(frozen=True, slots=True)
class BufferPointer:
    """An address `distance` bytes from a buffer's first element. It may lie outside the buffer."""

    buffer: Buffer
    distance: int

    def __add__(self, distance: SupportsIndex) -> "BufferPointer":
        return BufferPointer(self.buffer, self.distance + _distance(distance))

    def __sub__(self, distance: SupportsIndex) -> "BufferPointer":
        return BufferPointer(self.buffer, self.distance - _distance(distance))


class CodePointer(ABC):
    """A guest function that can be passed as a function pointer. The public Function is one."""

    @abstractmethod
    def _guest_address(self) -> int: ...


def _byte_count(option: str, value: object, low: int, high: int) -> int:
    if not isinstance(value, int | np.integer) or not low <= int(value) <= high:
        raise ArmsimError(
            f"a Buffer's {option} must be a number of bytes from {low} to {high}, not {value!r}"
        )
    return int(value)


def _distance(value: SupportsIndex) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ArmsimError(f"a Buffer moves by a whole number of bytes, not by {value!r}") from None
