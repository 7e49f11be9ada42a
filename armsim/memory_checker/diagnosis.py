"""Turns the bounds checker's events into findings."""

from collections.abc import Sequence

import numpy as np

from armsim.calling.layout import Block
from armsim.findings.context import DiagnosticContext, Event
from armsim.findings.finding import Finding
from armsim.memory_checker.regions import Region
from armsim.native import lib

NEARBY = 1 << 24  # an unmapped address this close to a buffer is described from that buffer
KINDS = frozenset(
    {
        lib.EVENT_OUT_OF_BOUNDS,
        lib.EVENT_UNMAPPED,
        lib.EVENT_CONST_WRITE,
        lib.EVENT_GAP,
        lib.EVENT_ALIGNMENT,
        lib.EVENT_STRICT_ALIGNMENT,
    }
)


def describe_access(event: Event, context: DiagnosticContext, regions: Sequence[Region]) -> Finding:
    """Word an event whose kind is in KINDS. `regions` is the list that its `subject` indexes."""
    address, size = event.value % 2**64, event.extra & lib.ACCESS_SIZE
    writes = bool(event.extra & lib.ACCESS_WRITES)
    doing = f"{context.function} {'writes' if writes else 'reads'}"
    known = event.kind != lib.EVENT_UNMAPPED and event.subject < len(regions)
    region = regions[event.subject] if known else _nearest(regions, address)
    if event.kind in (lib.EVENT_ALIGNMENT, lib.EVENT_STRICT_ALIGNMENT):
        finding = _misaligned(event, doing, region, context)
    elif region is None:
        message = f"{doing} {_bytes(size)} at {address:#x}, which is not mapped"
        finding = Finding("out-of-bounds", message, _wild_pointer_fix(address, context))
    elif event.kind == lib.EVENT_CONST_WRITE:
        what = "read-only" if region.kind == "segment" else "const"
        message = f"{doing} to {region.name}, which is {what}, at byte {address - region.start}"
        fix = "Store somewhere else, or drop the const if the function may change it."
        finding = Finding("const-write", message, fix, buffer=region.name)
    elif event.kind == lib.EVENT_GAP:
        message = f"{doing} the gap between the elements of {region.name}, at byte {address - region.start}"
        if writes:
            fix = "Those bytes are not part of the array. Store only the columns that remain in the tail."
        else:
            fix = "That is harmless unless the result depends on it, which `check` tests."
        finding = Finding("out-of-bounds", message, fix, "error" if writes else "note", buffer=region.name)
    else:
        finding = _outside(doing, writes, address, size, region, bool(event.extra & lib.ACCESS_FREED))
    return context.blame(finding, event.pc, event.caller)


def describe_unwritten(block: Block, region: Region, context: DiagnosticContext) -> Finding | None:
    """A finding if `block` is an output with bytes that the run never stored, and otherwise None."""
    if not block.output or region.states is None:
        return None
    unwritten = np.flatnonzero(region.states & lib.BYTE_UNWRITTEN)
    if not len(unwritten):
        return None
    first = element_at(block, block.address + int(unwritten[0]))
    message = f"{context.function} leaves {_bytes(len(unwritten))} of {block.name} unwritten, from {first}"
    fix = "Every byte of an output must be stored. Check the tail loops."
    return Finding("unwritten-output", message, fix, buffer=block.name)


def element_at(block: Block, address: int) -> str:
    """Name the element at `address`, such as `C[3][7]`, or its byte offset if the strides make that
    ambiguous.
    """
    offset, index = address - block.origin, []
    if list(block.strides) != sorted(block.strides, reverse=True) or min(block.strides, default=0) <= 0:
        return f"byte {address - block.address}"
    for stride in block.strides:
        place, offset = divmod(offset, stride)
        index.append(place)
    return block.name + "".join(f"[{place}]" for place in index)


def describe_overrun(offset: int, size: int, name: str, capacity: int) -> str:
    """How far an access of `size` bytes, at `offset` in an object of `capacity` bytes, lies outside it."""
    if offset < 0:
        return f"{_bytes(-offset)} before the start of {name}"
    return f"{_bytes(offset + size - capacity)} past the end of {name}, which has {_bytes(capacity)}"


def _bytes(count: int) -> str:
    return f"{count:,} byte{'s' * (count != 1)}"


def _wild_pointer_fix(address: int, context: DiagnosticContext) -> str:
    if address < 4096:
        return "The pointer is null. Check the arguments, and that the prototype is right."
    return context.terms.wild_pointer(address)


def _nearest(regions: Sequence[Region], address: int) -> Region | None:
    """The buffer or heap block from which an unmapped address probably strayed, if any is near enough."""

    def distance(region: Region) -> int:
        return max(region.start - address, address - region.start - region.size)

    nearest = min(
        (region for region in regions if region.kind in ("buffer", "heap")), key=distance, default=None
    )
    return nearest if nearest and distance(nearest) < NEARBY else None


def _outside(doing: str, writes: bool, address: int, size: int, region: Region, freed: bool) -> Finding:
    """Word an access outside a region. `freed` says that it was a freed heap block at the time."""
    name = region.name
    message = f"{doing} {describe_overrun(address - region.start, size, name, region.size)}"
    fix = "Check the loop bounds and the tail."
    if freed:
        message, fix = f"{doing} {name} after it was freed", "Free it only after its last use."
    elif address >= region.start:
        if region.slack and region.kind == "buffer":
            fix += f" Its slack allows only reads, of up to {_bytes(region.slack)}."
        elif not writes and region.kind == "buffer":
            fix += " If callers must allow for this over-read, declare it: "
            fix += f"--slack {name}=BYTES, or Buffer(..., slack=BYTES)."
    return Finding("out-of-bounds", message, fix, buffer=name)


def _misaligned(event: Event, doing: str, region: Region | None, context: DiagnosticContext) -> Finding:
    needed, address = event.extra >> lib.NEEDED_ALIGNMENT_SHIFT, event.value % 2**64
    where = f"{region.name} at byte {address - region.start}" if region else f"{address:#x}"
    message = f"{doing} {where}, an address that is {address % needed} modulo {needed}"
    if event.kind == lib.EVENT_ALIGNMENT:
        fix = f"{context.terms.misaligned_access} Align the data to {needed} bytes."
    else:
        fix = context.terms.strict_access.format(needed)
    return Finding("alignment", message, fix, buffer=region.name if region else None)
