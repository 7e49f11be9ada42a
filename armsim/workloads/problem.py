"""One instance of a workload: its shape, its seeded inputs, and how they are placed."""

import math
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from armsim.calling.buffer import DEFAULT_ALIGN, MAX_SIZE, Buffer
from armsim.errors import ArmsimError
from armsim.shapes import Shape, Tile, format_shape

Array = NDArray[Any]
MAX_VALUES = 1 << 28  # counted, not sized, because references work in float64 whatever the kernel's type
# bf16 has no NumPy type: its values are held as float32, and a convention packs their top halves.
DTYPES = {
    "f32": np.float32,
    "f64": np.float64,
    "f16": np.float16,
    "bf16": np.float32,
    "i8": np.int8,
    "u8": np.uint8,
    "i16": np.int16,
    "u16": np.uint16,
}


class Expected(NamedTuple):
    """The reference's result, and how far from it each value of the kernel's may lie."""

    value: Array
    tolerance: Array | float


@dataclass(frozen=True)
class Workload:
    """A mathematical operation, such as a GEMM, whatever kernel computes it and however that is called.

    It knows the tensors' shapes, the NumPy reference, and the shapes that are worth testing. A Convention
    says how one family of kernels is called to do it.
    """

    name: str
    default_shape: Callable[[Tile | None], dict[str, int]]
    tensors: Callable[[Shape], Mapping[str, tuple[int, ...]]]  # the shape of each input and output
    reference: Callable[["Problem"], Expected]
    operations: Callable[[Shape], int]
    tails: Callable[[Tile | None], Iterable[Shape]]  # the shapes that `check` tries
    probes: Callable[[Tile | None], Iterable[Shape]]  # with no tails: one right result confirms a guess
    fault: Callable[[Shape], str | None] = lambda shape: None  # why a shape is impossible
    layout: str | None = None  # of its images, if it has any, unless a convention says otherwise
    working_values: Callable[[Shape], int] = lambda shape: 0  # that its reference holds, beside the tensors

    def check_size(self, shape: Shape) -> None:
        """Before any tensor is made. An empty one counts its other sides, which are still looped over."""
        tensors = sum(math.prod(max(1, side) for side in each) for each in self.tensors(shape).values())
        if max(tensors + self.working_values(shape), *shape.values()) > MAX_VALUES:
            raise ArmsimError(
                f"a {self.name} of {format_shape(shape)} is over the limit of {MAX_VALUES:,} values: "
                "choose a smaller size"
            )


def _no_program(name: str, *rest: object) -> None:
    raise ArmsimError(f"{name} can be called only from a convention's bind")


@dataclass(eq=False)
class Problem:
    """One instance of a workload, which a convention's `bind` turns into arguments.

    `input` makes each tensor from a seed and remembers it in `inputs`, where the reference finds it later.
    `buffer` and `output` copy arrays into the Buffers that are passed. Each dimension is an attribute too, as
    in `problem.m`.
    """

    shape: Shape
    dtype: str
    symbol: str
    tile: Tile | None = None
    workload: Workload | None = None
    settings: Mapping[str, float] = field(default_factory=dict)  # from --set
    padding: int = 0  # elements to leave between rows, where the kernel takes a stride
    element_aligned: bool = False  # place buffers at no better alignment than their elements need
    places: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # a buffer's alignment and offset
    slack: Mapping[str, int] = field(default_factory=dict)  # from --slack, in place of the convention's
    buffers: list[str] = field(default_factory=list)  # the names of those that `buffer` has made
    # Everything that `input` has made. The reference uses an optional input, such as a bias, if it is here.
    inputs: dict[str, Any] = field(default_factory=dict)
    vector_length: int = 128  # SVE's in bits; 128 on a core without it
    pointer_bytes: int = 8
    # (name, prototype, *arguments): what another function of the program returns. It is not timed.
    call: Callable[..., Any] = _no_program

    def __getattr__(self, name: str) -> int:
        if name != "shape" and name in self.shape:
            return self.shape[name]
        raise AttributeError(f"the problem has no dimension {name}")

    @property
    def layout(self) -> str | None:
        """That of the images in memory, and so of the reference. `input` always gives NHWC."""
        layout: str | None = self.inputs.get("layout", self.workload.layout if self.workload else None)
        return layout

    def input(self, name: str, shape: Sequence[int] | None = None, dtype: DTypeLike | None = None) -> Array:
        """Seeded random values. The workload knows the shapes of its own tensors."""
        if name not in self.inputs:
            generator = np.random.default_rng(zlib.crc32(name.encode()))
            kind = self._dtype(dtype)
            self.inputs[name] = _random(generator, self._shape(name, shape, kind), kind, "16" in self.dtype)
        array: Array = self.inputs[name]
        return array

    def output(
        self,
        name: str,
        shape: Sequence[int] | None = None,
        dtype: DTypeLike | None = None,
        strided: bool = False,
    ) -> Buffer:
        """A buffer that the kernel must fill, and must not read first."""
        kind = self._dtype(dtype)
        return self.buffer(name, np.zeros(self._shape(name, shape, kind), kind), output=True, strided=strided)

    def buffer(
        self,
        name: str,
        array: Array,
        *,
        output: bool = False,
        slack: int = 0,
        strided: bool = False,
        align: int | None = None,
    ) -> Buffer:
        """A copy of `array` to pass. `strided` lets its rows be padded; the kernel demands `align`."""
        if strided and self.padding:
            *rows, columns = array.shape
            copy = np.zeros((*rows, columns + self.padding), array.dtype)[..., :columns]
            copy[...] = array
        else:
            copy = np.array(array, order="C")
        offset = (align or array.itemsize) % DEFAULT_ALIGN if self.element_aligned else 0
        self.buffers.append(name)
        place = self.places.get(name, (max(align or 0, DEFAULT_ALIGN), offset))
        return Buffer(copy, name, *place, self.slack.get(name, slack), output)

    def _dtype(self, dtype: DTypeLike | None) -> np.dtype[Any]:
        return np.dtype(DTYPES[self.dtype] if dtype is None else dtype)

    def _shape(self, name: str, shape: Sequence[int] | None, dtype: np.dtype[Any]) -> tuple[int, ...]:
        if shape is None:
            tensors = self.workload.tensors(self.shape) if self.workload else {}
            if name not in tensors:
                raise ArmsimError(
                    f"{name} needs a shape: the workload's own tensors are {', '.join(tensors) or 'none'}"
                )
            shape = tensors[name]
        if math.prod(max(1, side) for side in shape) * dtype.itemsize > MAX_SIZE:
            size = "x".join(map(str, shape))
            raise ArmsimError(
                f"{name} would be {size}, over the limit of {MAX_SIZE >> 30} GiB: choose a smaller size"
            )
        return tuple(shape)


def row_stride(buffer: Buffer) -> int:
    """The bytes from one row to the next, even in an array with no elements, where NumPy gives zero."""
    array = buffer.array
    return max(array.strides[-2], array.shape[-1] * array.itemsize)


def _random(
    generator: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype[Any], coarse: bool
) -> Array:
    if dtype.kind in "iu":
        limit = np.iinfo(dtype)
        return generator.integers(
            max(limit.min + 1, -1000), min(limit.max, 1000), shape, dtype, endpoint=True
        )
    # No value is near zero, so a missing term always shows. Halves keep 16-bit sums exact for longer.
    if coarse:
        return generator.choice(np.array([-1, -0.5, 0.5, 1], dtype), shape)
    values = generator.random(shape, np.float32) * 1.5 - 0.75
    return np.asarray(values + np.copysign(np.float32(0.25), values), dtype)
