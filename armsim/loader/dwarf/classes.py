"""Whether a C++ class is "non-trivial for the purposes of calls", in the words of the Itanium C++ ABI."""

from collections.abc import Sequence
from typing import Any

from armsim.loader.dwarf.entries import InexpressibleError, children, number, plain_name, underlying

_PASS_BY_REFERENCE, _PASS_BY_VALUE = 4, 5
_DEFAULTED_IN_CLASS = 1
_REFERENCES = ("DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")


def is_non_trivial(record: Any) -> bool:
    """Whether a class's own special member functions make calls pass it by address.

    Clang states this in DWARF. For GCC it is worked out from the ABI's rules: the class is non-trivial if it
    has a virtual function or base, a user-provided destructor or copy or move constructor, or only deleted
    copy and move constructors. The caller must look at members and bases as well.
    """
    if (stated := number(record, "DW_AT_calling_convention")) in (_PASS_BY_REFERENCE, _PASS_BY_VALUE):
        return stated == _PASS_BY_REFERENCE
    copiers, assigns_by_move, in_doubt = [], False, False
    for child in children(record):
        if number(child, "DW_AT_virtuality"):
            return True
        if child.tag != "DW_TAG_subprogram" or number(child, "DW_AT_artificial"):
            continue
        name = child.attributes["DW_AT_name"].value if "DW_AT_name" in child.attributes else b""
        parameters = [
            each
            for each in children(child)
            if each.tag == "DW_TAG_formal_parameter" and not number(each, "DW_AT_artificial")
        ]
        reference = _reference_to(record, parameters)
        is_provided = number(child, "DW_AT_defaulted") != _DEFAULTED_IN_CLASS and not _is_deleted(child)
        if name.startswith(b"~") and is_provided:
            return True
        if name == plain_name(record) and reference and len(parameters) > 1:
            # It is a copy constructor if the other parameters have defaults, which DWARF does not record.
            in_doubt = True
        elif name == plain_name(record) and reference:
            if is_provided:
                return True
            copiers.append(child)
        assigns_by_move |= name == b"operator=" and reference == "DW_TAG_rvalue_reference_type"
    if all(map(_is_deleted, copiers)) and (copiers or assigns_by_move):
        return True
    if in_doubt:
        name = plain_name(record).decode(errors="replace")
        raise InexpressibleError(f"a class that may or may not have a copy constructor ({name})")
    return False


def _is_deleted(function: Any) -> bool:
    return bool(number(function, "DW_AT_deleted"))


def _reference_to(record: Any, parameters: Sequence[Any]) -> str | None:
    """The tag of the first parameter's type, if that is a reference to the class itself."""
    first = underlying(parameters[0]) if parameters else None
    if first is None or first.tag not in _REFERENCES or (target := underlying(first)) is None:
        return None
    return str(first.tag) if target.offset == record.offset else None
