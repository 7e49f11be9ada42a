"""The loop nest of Goto and BLIS around a micro-kernel.

    for each NC columns, for each KC of the depth: pack B
        for each MC rows: pack A
            for each NR columns, for each MR rows: call the kernel

With no blocking, the host packs both matrices and only the last line is left.
"""

from collections.abc import Iterator
from functools import cache, cached_property, partial

import numpy as np

from armsim.calling.buffer import Buffer, BufferPointer
from armsim.calling.types import round_up
from armsim.errors import ArmsimError
from armsim.runtime.routines import ADD, COPY
from armsim.shapes import Blocking
from armsim.workloads.blocked_calls import Arguments, CallList, check_entries
from armsim.workloads.blocked_panels import Packer, Panels
from armsim.workloads.convention import Binding
from armsim.workloads.micro_kernel import MicroKernel, TileCall
from armsim.workloads.problem import Array, Problem, row_stride

PANEL_ALIGN = 16
_SUMS = {"i": np.int32, "u": np.uint32}


def bind_micro_kernel(micro: MicroKernel, problem: Problem, block: Blocking | None = None) -> Binding:
    nest = _Nest(micro, problem, block)
    nest.walk()
    return Binding(nest.calls.entries, nest.c)


def stored_input(problem: Problem, name: str) -> Array:
    """An input as memory holds it: of bf16 values, the top halves."""
    matrix = problem.input(name)
    return (matrix.view(np.uint32) >> 16).astype(np.uint16) if problem.dtype == "bf16" else matrix


def _pieces(total: int, step: int) -> Iterator[tuple[int, int]]:
    """The start and size of each step through `total`. A depth of 0 still gets one, to scale C by beta."""
    return ((start, min(step, total - start)) for start in range(0, max(total, 1), max(step, 1)))


def _whole(total: int, step: int) -> int:
    return total // max(step, 1)


class _Nest:
    """Builds the list of calls that multiply two whole matrices with a micro-kernel.

    Nothing runs here. `walk` goes through the loop nest and records each call of the kernel, or of one of
    armsim's packing and merging routines, for a driver in guest code to make. The packing is thus timed with
    the kernel.
    """

    def __init__(self, micro: MicroKernel, problem: Problem, block: Blocking | None) -> None:
        assert problem.tile
        self.micro, self.problem, self.calls = micro, problem, CallList()
        self.mr, self.nr = problem.tile
        whole = problem.m, problem.n, problem.k
        self.block = Blocking(*map(min, block or whole, whole))
        check_entries(self._least_entries(packs=block is not None))
        self.reads_c = bool(micro.accumulates or micro.beta)
        self.constant = cache(self._constant)

        a, b = stored_input(problem, "A"), stored_input(problem, "B")
        a_edge, b_edge = micro.edge_panels
        self.a_panels = Panels(self.mr, a_edge, micro.group, micro.least_k, 0, a.itemsize)
        self.b_panels = Panels(self.nr, b_edge, micro.group, micro.least_k, micro.header, b.itemsize)
        self.pack_a = self.pack_b = None
        if not micro.packs_a:
            self.a = problem.buffer("A", a, slack=micro.slack, strided=True)
        elif block:
            self.pack_a = self._packer("A", a, self.a_panels, self.block.mc)
            self.a = self.pack_a.target
        else:
            self.a = self._panel_buffer("A", self.a_panels.packed(a.T))
        if block:
            self.pack_b = self._packer("B", b, self.b_panels, self.block.nc)
        self.b = self.pack_b.target if self.pack_b else self._panel_buffer("B", self.b_panels.packed(b))
        self._make_c()
        # Where the walk has got to: the corner of the block, and its part of the depth.
        self.top = self.left = self.start = self.k = 0

    def walk(self) -> None:
        problem, (mc, nc, kc) = self.problem, self.block
        for left, n in _pieces(problem.n, nc):
            for start, k in _pieces(problem.k, kc):
                with self.calls.foreseeing(_whole(problem.n - left, nc) * _whole(problem.k - start, kc)):
                    if self.pack_b:
                        self.pack_b.pack(left, n, start, k)
                    for top, m in _pieces(problem.m, mc):
                        self.top, self.left, self.start, self.k = top, left, start, k
                        with self.calls.foreseeing(_whole(problem.m - top, mc)):
                            self._block(m, n)

    def _block(self, m: int, n: int) -> None:
        if self.pack_a:
            self.pack_a.pack(self.top, m, self.start, self.k)
        height, width = self._strip_size()
        for j, columns in _pieces(n, width):
            for i, rows in _pieces(m, height):
                with self.calls.foreseeing(_whole(m - i, height) * _whole(n - j, width)):
                    self._strip(i, j, rows, columns)

    def _least_entries(self, packs: bool) -> int:
        """A lower bound on the length of the list, so that too long a one is refused before it is made."""
        problem, (mc, nc, kc), (height, width) = self.problem, self.block, self._strip_size()
        if not problem.m * problem.n * problem.k:
            return 0

        def strips(total: int, block: int, step: int) -> int:
            return total // block * -(-block // step) + -(-(total % block) // step)

        down, across, deep = -(-problem.m // mc), -(-problem.n // nc), -(-problem.k // kc)
        packings = across * (1 + down * self.micro.packs_a) if packs else 0
        return deep * (strips(problem.m, mc, height) * strips(problem.n, nc, width) + packings)

    def _panel_buffer(self, name: str, array: Array) -> Buffer:
        return self.problem.buffer(name, array, slack=self.micro.slack, align=PANEL_ALIGN)

    def _packer(self, name: str, matrix: Array, layout: Panels, lanes: int) -> Packer:
        shape = -(-lanes // layout.width), layout.offset(layout.width, self.block.kc) // layout.size
        source = self.problem.buffer(name, matrix, strided=True)
        # Ones, so that padding left uncleared would spoil the product.
        target = self._panel_buffer(f"packed_{name}", np.ones(shape, matrix.dtype))
        return Packer(layout, source, target, name == "A", self.calls)

    def _make_c(self) -> None:
        micro, problem = self.micro, self.problem
        is_integer = problem.dtype[0] in _SUMS
        self.alpha: float = 1
        self.beta: float = int(self.reads_c)
        if micro.alpha:
            self.alpha = problem.inputs["alpha"] = problem.settings.get("alpha", 1 if is_integer else 1.5)
        if micro.beta:
            self.beta = problem.settings.get("beta", 1 if is_integer else 0.5)
        problem.inputs["beta"] = self.beta
        c = problem.input("C", dtype=micro.sums or _SUMS.get(problem.dtype[0]))
        self.c = problem.buffer("C", c.T if micro.column_major else c, output=not self.beta, strided=True)
        self.size = c.itemsize
        self.ldc = row_stride(self.c) // self.size
        if micro.column_major:
            self.c.array = self.c.array.T

    def _constant(self, name: str, *values: float) -> Buffer:
        return self.problem.buffer(name, np.array(values, self.c.array.dtype))

    def _strip_size(self) -> tuple[int, int]:
        """The part of a block that one call makes, or one innermost loop of calls."""
        mc, nc, _ = self.block
        return {"tile": (mc, self.nr), "row": (self.mr, nc), "block": (mc, nc)}[self.micro.covers]

    @cached_property
    def _scratch(self) -> Buffer:
        shape = tuple(map(round_up, self._strip_size(), (self.mr, self.nr)))
        zeros = np.zeros(shape[::-1] if self.micro.column_major else shape, self.c.array.dtype)
        return self.problem.buffer("scratch_C", zeros, align=PANEL_ALIGN)

    def _at(self, corner: BufferPointer, stride: int, i: int, j: int) -> BufferPointer:
        return corner + (j * stride + i if self.micro.column_major else i * stride + j) * self.size

    def _strip(self, i: int, j: int, m: int, n: int) -> None:
        """Compute one strip of C. Partial tiles, and sums that the kernel would overwrite, go through
        scratch.
        """
        direct = m if self.micro.edges else 0 if n % self.nr else m - m % self.mr
        if self.micro.dense or (self.start and not self.reads_c):
            direct = 0
        c = self._at(self.c + 0, self.ldc, self.top + i, self.left + j)
        if direct:
            self._compute(i, j, direct, n, c, self.ldc)
        if direct == m:
            return
        c, m = self._at(c, self.ldc, direct, 0), m - direct
        stride = self._scratch.array.shape[1]
        if self.micro.dense:
            stride = self.mr if self.micro.column_major else self.nr
        if self.reads_c and (self.start or self.beta):
            self._merge(COPY, c, m, n, stride, to_c=False)
        self._compute(i + direct, j, m, n, self._scratch + 0, stride)
        self._merge(self._adder() if self.start and not self.reads_c else COPY, c, m, n, stride, to_c=True)

    def _adder(self) -> str:
        dtype = self.c.array.dtype.name
        if dtype not in ADD:
            raise ArmsimError(
                f"{self.problem.symbol} overwrites its {dtype} tile, so parts of K cannot be added up: "
                f"give --block a KC of {self.problem.k}"
            )
        return ADD[dtype]

    def _compute(self, i: int, j: int, m: int, n: int, c: BufferPointer, ldc: int) -> None:
        micro = self.micro
        lda = 0 if micro.packs_a else row_stride(self.a) // self.a_panels.size
        b = self.b + self.b_panels.offset(j, self.k)
        depth, beta = self.b_panels.depth(self.k), int(self.reads_c) if self.start else self.beta

        def arguments(row: int, rows: int) -> Arguments:
            if micro.packs_a:
                a = self.a + self.a_panels.offset(i + row, self.k)
            else:
                a = self.a + ((self.top + i + row) * lda + self.start) * self.a_panels.size
            to = c + row * self.nr * self.size if micro.dense else self._at(c, ldc, row, 0)
            sizes = (rows, n) if micro.edges else (round_up(rows, self.mr), round_up(n, self.nr))
            given = micro.arguments(
                TileCall(*sizes, depth, a, b, to, lda, ldc, self.mr, self.nr, self.alpha, beta, self.constant)
            )
            if not isinstance(given, tuple | list):
                raise ArmsimError("a MicroKernel's arguments must return a tuple, as in (t.k, t.a, ...)")
            return given

        self.calls.cover(None, m, self.mr if micro.covers == "tile" else m, arguments)

    def _merge(self, routine: str, c: BufferPointer, m: int, n: int, stride: int, to_c: bool) -> None:
        """Move m x n values between C and the scratch buffer, where dense tiles lie one after another."""
        across = round_up(n, self.nr)

        def arguments(i: int, rows: int, j: int, columns: int) -> Arguments:
            ends = [
                (self._at(c, self.ldc, i, j), self.ldc * self.size),
                (self._scratch + (i * across + j * self.mr) * self.size, stride * self.size),
            ]
            (to, to_stride), (source, source_stride) = ends if to_c else ends[::-1]
            lines, length = (columns, rows) if self.micro.column_major else (rows, columns)
            return to, source, lines, length * self.size, to_stride, source_stride

        if not self.micro.dense:
            self.calls.call(routine, *arguments(0, m, 0, n))
        elif n <= self.nr:
            self.calls.cover(routine, m, self.mr, lambda i, rows: arguments(i, rows, 0, n))
        else:
            for i, rows in _pieces(m, self.mr):
                self.calls.cover(routine, n, self.nr, partial(arguments, i, rows))
