"""Helpers for walking DWARF entries and reading their attributes."""

from collections.abc import Iterator
from typing import Any

# These tags wrap another type without changing how it is laid out or passed.
TRANSPARENT = ("DW_TAG_typedef", "DW_TAG_volatile_type", "DW_TAG_restrict_type", "DW_TAG_atomic_type")
_ORIGINS = ("DW_AT_abstract_origin", "DW_AT_specification")


class InexpressibleError(Exception):
    """A type cannot be declared in a prototype. The message is a noun phrase, such as "a vector"."""


def children(parent: Any) -> Iterator[Any]:
    """The direct children of an entry.

    Unlike pyelftools' iter_children, this only moves forwards, so a damaged sibling link cannot make it loop.
    """
    offset, depth = parent.offset + parent.size, int(parent.has_children)
    while depth:
        entry = parent.cu.get_DIE_from_refaddr(offset)
        offset += entry.size
        if entry.is_null():
            depth -= 1
            continue
        if depth == 1:
            yield entry
        if "DW_AT_sibling" in entry.attributes:
            offset = max(offset, entry.get_DIE_from_attribute("DW_AT_sibling").offset)
        elif entry.has_children:
            depth += 1


def origins(entry: Any) -> list[Any]:
    """The entry, followed by the chain of entries from which it inherits attributes.

    An out-of-line copy of an inline function refers to its abstract instance, and a method's definition
    refers to its declaration. The last in the list is the original declaration.
    """
    link = next((name for name in _ORIGINS if name in entry.attributes), None)
    return [entry, *origins(entry.get_DIE_from_attribute(link))] if link else [entry]


def type_entry(owner: Any) -> Any:
    """The entry of the type of `owner`, or None for void. A stub for a type in a type unit is followed."""
    if "DW_AT_type" not in owner.attributes:
        return None
    entry = _follow(owner, "DW_AT_type")
    return _follow(entry, "DW_AT_signature") if "DW_AT_signature" in entry.attributes else entry


def _follow(entry: Any, attribute: str) -> Any:
    """pyelftools looks for type units only in .debug_types, but DWARF 5 has them in .debug_info."""
    link = entry.attributes[attribute]
    if link.form == "DW_FORM_ref_sig8":
        for unit in entry.dwarfinfo.iter_CUs():
            if unit.header.get("type_signature") == link.value:
                return unit.get_DIE_from_refaddr(unit.cu_offset + unit["type_offset"])
    return entry.get_DIE_from_attribute(attribute)


def underlying(owner: Any) -> Any:
    """The type of `owner` without typedefs and qualifiers."""
    entry = type_entry(owner)
    return underlying(entry) if entry and entry.tag in (*TRANSPARENT, "DW_TAG_const_type") else entry


def is_from_clang(entry: Any) -> bool:
    producer = entry.cu.get_top_DIE().attributes.get("DW_AT_producer")
    return producer is not None and b"clang" in producer.value


def plain_name(entry: Any) -> bytes:
    """The entry's name without template arguments. It is empty if the entry has no name."""
    name = entry.attributes.get("DW_AT_name")
    return bytes(name.value.partition(b"<")[0]) if name else b""


def number(entry: Any, attribute: str, default: int = 0) -> int:
    """The value of an integer attribute, or `default` if it is absent or is not an integer."""
    found = entry.attributes.get(attribute)
    return found.value if found and isinstance(found.value, int) else default


def address_ranges(entry: Any) -> list[tuple[int, int]]:
    """The address ranges that a function, an inlined call or a unit covers."""
    attributes = entry.attributes
    if "DW_AT_high_pc" in attributes:
        low, high = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
        return [(low, high.value if high.form.startswith("DW_FORM_addr") else low + high.value)]
    if "DW_AT_ranges" not in attributes:
        return []
    unit_start = entry.cu.get_top_DIE().attributes.get("DW_AT_low_pc")
    base, ranges = unit_start.value if unit_start else 0, []
    for item in entry.dwarfinfo.range_lists().get_range_list_at_offset(
        attributes["DW_AT_ranges"].value, entry.cu
    ):
        if hasattr(item, "base_address"):
            base = item.base_address
        else:
            start = 0 if item.is_absolute else base
            ranges.append((start + item.begin_offset, start + item.end_offset))
    return ranges
