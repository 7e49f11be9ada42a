"""Finds the variables that DWARF places in a function's stack frame."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from armsim.loader.dwarf.call_frames import Cursor
from armsim.loader.dwarf.entries import address_ranges, children, number, origins, underlying

_SCOPES = ("DW_TAG_lexical_block", "DW_TAG_inlined_subroutine")
_VARIABLES = ("DW_TAG_variable", "DW_TAG_formal_parameter")
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
# These are the DW_OP_* codes.
_REG0, _BREG0, _FBREG, _CALL_FRAME_CFA = 0x50, 0x70, 0x91, 0x9C
_REGISTERS = range(_REG0, _REG0 + 32)

# A DWARF register number, or None for the canonical frame address, and an offset from it.
Place = tuple[int | None, int]


class StackVariable(NamedTuple):
    name: str
    base: int | None  # With `offset`, this is a Place.
    offset: int
    size: int | None  # It is None where DWARF does not give a constant.
    is_array: bool
    scope: list[tuple[int, int]]  # Ranges of addresses, as offsets from the function's entry.


def stack_variables(function: Any, entry: int) -> list[StackVariable]:
    """Those of a function and of all that is inlined into it."""
    frame_base = next(_places(function, "DW_AT_frame_base", None), None)
    found, scopes = [], [(function, address_ranges(function))]
    for scope, ranges in scopes:
        for child in children(scope):
            if child.tag in _SCOPES:
                scopes.append((child, address_ranges(child)))
            elif child.tag in _VARIABLES:
                relative = [(low - entry, high - entry) for low, high in ranges]
                places = dict.fromkeys(_places(child, "DW_AT_location", frame_base))
                found += [_variable(child, place, relative, len(places) == 1) for place in places]
    return found


def _variable(entry: Any, place: Place, scope: list[tuple[int, int]], stays: bool) -> StackVariable:
    declarations = origins(entry)
    names = (each.attributes["DW_AT_name"].value for each in declarations if "DW_AT_name" in each.attributes)
    name = next(names, b"").decode(errors="replace")
    kind = next((underlying(each) for each in declarations if "DW_AT_type" in each.attributes), None)
    is_array = (
        kind is not None and kind.tag == "DW_TAG_array_type" and "DW_AT_GNU_vector" not in kind.attributes
    )
    return StackVariable(name, *place, _size(kind), is_array and stays and bool(name), scope)


def _size(kind: Any) -> int | None:
    if kind is None:
        return None
    if size := number(kind, "DW_AT_byte_size"):
        return size
    if kind.tag in _POINTERS:
        return int(kind.cu["address_size"])
    if kind.tag != "DW_TAG_array_type":
        return None
    lengths = [_length(each) for each in children(kind)]
    return (math.prod(lengths) * (_size(underlying(kind)) or 0) if lengths else 0) or None


def _length(subrange: Any) -> int:
    """The length of one dimension, or 0 if it is computed at run time."""
    for name, extra in (("DW_AT_count", 0), ("DW_AT_upper_bound", 1 - number(subrange, "DW_AT_lower_bound"))):
        bound = subrange.attributes.get(name)
        if bound and ("data" in bound.form or bound.form == "DW_FORM_implicit_const"):
            return max(0, int(bound.value) + extra)
    return 0


def _places(entry: Any, attribute: str, frame_base: Place | None) -> Iterator[Place]:
    """The places in a location, or in a list of them, that are a register plus a constant and no more."""
    location = entry.attributes.get(attribute)
    if location is None:
        return
    if isinstance(location.value, list):
        expressions = [location.value]
    else:
        # Lists are slow to read, and the many that belong to scalars in registers say nothing of the frame.
        types = (underlying(each) for each in origins(entry) if "DW_AT_type" in each.attributes)
        kind, lists = next(types, None), entry.dwarfinfo.location_lists()
        if kind is None or kind.tag in (*_POINTERS, "DW_TAG_base_type") or lists is None:
            return
        items = lists.get_location_list_at_offset(location.value, entry)
        expressions = [item.loc_expr for item in items if hasattr(item, "loc_expr")]
    for expression in expressions:
        if place := _place(bytes(expression), attribute == "DW_AT_frame_base", frame_base):
            yield place


def _place(expression: bytes, is_frame_base: bool, frame_base: Place | None) -> Place | None:
    opcode, *operand = expression or b"\0"
    if is_frame_base and not operand:
        return (
            (None, 0) if opcode == _CALL_FRAME_CFA else (opcode - _REG0, 0) if opcode in _REGISTERS else None
        )
    # The operand must be one LEB128 number, in which only the last byte has its top bit clear.
    if not operand or operand[-1] & 0x80 or not all(byte & 0x80 for byte in operand[:-1]):
        return None
    offset = Cursor(expression, 1).leb128(signed=True)
    if opcode == _FBREG and frame_base:
        return frame_base[0], frame_base[1] + offset
    return (opcode - _BREG0, offset) if _BREG0 <= opcode < _BREG0 + 32 else None
