"""Packs A or B into a micro-kernel's panels: all at once on the host, or a block at a time in guest code."""

from dataclasses import dataclass

import numpy as np

from armsim.calling.buffer import Buffer, BufferPointer
from armsim.calling.types import round_up
from armsim.errors import ArmsimError
from armsim.runtime.routines import CLEAR, COPY, TRANSPOSE
from armsim.workloads.blocked_calls import CallList
from armsim.workloads.micro_kernel import EdgePanels
from armsim.workloads.packing import panels
from armsim.workloads.problem import Array, row_stride


@dataclass(frozen=True)
class Panels:
    """The layout of a packed matrix: panels of `width` lanes, each holding the whole depth.

    A lane is a row of A or a column of B. `edge` gives the widths of the panels for the lanes that are left
    over.
    """

    width: int
    edge: EdgePanels
    group: int
    least_k: int
    header: int  # zeros before each lane's values, as where biases go
    size: int  # of an element

    def depth(self, k: int) -> int:
        return round_up(max(k, self.least_k), self.group)

    def offset(self, lane: int, k: int) -> int:
        """The bytes before the panel that starts at this lane."""
        return lane * (self.header + self.depth(k)) * self.size

    def edges(self, lanes: int) -> list[tuple[int, int]]:
        """The first lane and the width of each panel after the full ones."""
        left = lanes % self.width
        widths = [width for width in self.edge(left, self.width) if width] if left else []
        return [(lanes - left + sum(widths[:index]), width) for index, width in enumerate(widths)]

    def packed(self, matrix: Array) -> Array:
        """From K x lanes. It has a row for each panel, if all are of one width."""
        k, lanes = matrix.shape
        padded = np.pad(matrix, ((0, self.depth(k) - k), (0, 0)))
        whole = lanes - lanes % self.width
        parts = [(padded[:, :whole], self.width)] if whole else []
        parts += [(padded[:, first : first + width], width) for first, width in self.edges(lanes)]
        rows = []
        for part, width in parts:
            body = panels(part, width, self.group).reshape(-(-part.shape[1] // width), len(padded) * width)
            rows.append(np.pad(body, ((0, 0), (self.header * width, 0))))
        if all(width == self.width for _, width in parts):
            return np.concatenate(rows)
        return np.concatenate([part.ravel() for part in rows])


@dataclass(frozen=True)
class Packer:
    """Records the calls of armsim's guest routines that pack one block of `source` into `target`."""

    layout: Panels
    source: Buffer
    target: Buffer
    k_contiguous: bool  # as in A; in B the lanes are
    calls: CallList

    def pack(self, lane: int, lanes: int, start: int, k: int) -> None:
        """Add the calls that pack `lanes` lanes from `lane`, and `k` values of each from `start`."""
        layout = self.layout
        source = self._moved(self.source + 0, lane, start)
        self._panels(source, 0, lanes // layout.width, layout.width, layout.width, k)
        for first, width in layout.edges(lanes):
            self._panels(source, first, 1, width, min(width, lanes - first), k)

    def _moved(self, source: BufferPointer, lanes: int, k: int) -> BufferPointer:
        row, column = (lanes, k) if self.k_contiguous else (k, lanes)
        return source + row * row_stride(self.source) + column * self.layout.size

    def _panels(self, source: BufferPointer, first: int, count: int, width: int, lanes: int, k: int) -> None:
        """`count` panels of `width`, of which `lanes` hold values."""
        layout, stride = self.layout, row_stride(self.source)
        size, group = layout.size, layout.group
        unit, line = group * size, width * size  # the bytes of a lane's group, and of a panel's k
        groups, tail = divmod(k, group)
        if unit not in TRANSPOSE:
            raise ArmsimError(f"--block packs groups of 1, 2, 4, 8 or 16 bytes, not {unit}: change `group`")

        def each(routine: str, start: int, *numbers: int) -> None:
            def arguments(index: int) -> tuple[object, ...]:
                lane = first + index * width
                to = self.target + layout.offset(lane, k) + (layout.header + start) * line
                return (
                    (to, *numbers) if routine == CLEAR else (to, self._moved(source, lane, start), *numbers)
                )

            self.calls.repeat(routine, count, arguments)

        if layout.header:
            each(CLEAR, -layout.header, layout.header * line)
        filled = k - tail if lanes == width else 0
        if filled < layout.depth(k):
            each(CLEAR, filled, (layout.depth(k) - filled) * line)
        if self.k_contiguous:
            if groups:
                each(TRANSPOSE[unit], 0, lanes, groups, group * line, stride, 1, 0)
            if tail:
                each(COPY, k - tail, lanes, tail * size, unit, stride)
            return
        if groups and group == 1:
            each(COPY, 0, k, lanes * size, line, stride)
        elif groups:
            each(TRANSPOSE[size], 0, group, lanes, unit, stride, groups, group * line)
        if tail:
            each(TRANSPOSE[size], k - tail, tail, lanes, unit, stride, 1, 0)
