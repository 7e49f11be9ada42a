"""Writes a function's DWARF entry as a C prototype.

Typedefs and enums become base types, references become pointers, and a pointer to an array or a vector
becomes a pointer to its element. A pointer to something that plain C cannot declare becomes `void *`.
"""

import re
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from armsim.calling.types import round_up
from armsim.loader.dwarf.classes import is_non_trivial
from armsim.loader.dwarf.entries import (
    TRANSPARENT,
    InexpressibleError,
    children,
    is_from_clang,
    number,
    origins,
    plain_name,
    type_entry,
    underlying,
)
from armsim.loader.dwarf.errors import DebugInfoError

_BOOLEAN, _FLOAT, _SIGNED, _SIGNED_CHAR, _UNSIGNED, _UNSIGNED_CHAR, _UTF = 2, 4, 5, 6, 7, 8, 16
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}
_INTEGERS_32 = _INTEGERS | {8: "long long"}
_FLOATS = {2: "_Float16", 4: "float", 8: "double"}
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_RECORDS = {"DW_TAG_structure_type": "struct", "DW_TAG_class_type": "struct", "DW_TAG_union_type": "union"}
_PACKINGS = (1, 2, 4, 8)  # The limits that `packed` and `#pragma pack` can put on a member's alignment.
_PLUS_UCONST = 0x23


class _Type(NamedTuple):
    """A type as C text, with what is needed to check the layout of a struct that contains it."""

    text: str
    size: int
    align: int
    bounds: str = ""  # The array bounds, which follow the name in a declaration.
    names: frozenset[str] = frozenset()  # The names of a struct's members.
    has_floats: bool = False
    # The type may be more aligned than `align` says. GCC leaves an `aligned` attribute out of DWARF when a
    # struct is aligned to its own size of two registers.
    may_hide_align: bool = False

    def declare(self, name: str) -> str:
        return f"{self.text}{'' if self.text.endswith('*') else ' '}{name}{self.bounds}"


class _Member(NamedTuple):
    name: str  # It is empty for a base class.
    type: _Type
    offset: int
    stated_align: int  # It is 0 if DWARF states no alignment.


class Rendered(NamedTuple):
    """A prototype as C text, and the facts that tell whether its arguments could be placed another way."""

    text: str
    passes_structs: bool
    passes_floats: bool
    # The DWARF offsets of the parameters' structs that would be described alike with another alignment.
    doubtful: list[int]


_VOID = _Type("void", 0, 1)


def render_prototype(function: Any, realigned: Container[int] = ()) -> Rendered | None:
    """Writes the C prototype of a function, preceded by the definitions of the structs that it uses.

    `realigned` picks from `Rendered.doubtful` the structs to declare as packed or over-aligned. The result is
    None if DWARF does not describe the parameters. Raises DebugInfoError if C cannot declare one of them.
    """
    # Only the abstract instance has every parameter, in order.
    if "DW_AT_abstract_origin" in function.attributes:
        return render_prototype(function.get_DIE_from_attribute("DW_AT_abstract_origin"), realigned)
    declared = origins(function)[-1]
    tags = [child.tag for child in children(function)]
    if "DW_TAG_unspecified_parameters" in tags or "DW_TAG_GNU_formal_parameter_pack" in tags:
        raise DebugInfoError("It is variadic.")
    parameters = [child for child in children(function) if child.tag == "DW_TAG_formal_parameter"]
    returner = function if "DW_AT_type" in function.attributes else declared
    # Assemblers and -g1 list no parameters, whatever the function takes. C++ has no DW_AT_prototyped.
    returned = type_entry(returner)
    has_result = returned is not None and returned.tag != "DW_TAG_unspecified_type"
    if not parameters and not number(declared, "DW_AT_prototyped") and not has_result:
        return None
    writer = _Writer(realigned)
    try:
        types = [writer.type_of(owner) for owner in (*parameters, returner)]
    except InexpressibleError as error:
        raise DebugInfoError(
            f"It takes or returns {error}, which armsim does not read from debug information."
        ) from None
    records = [each for each in map(underlying, parameters) if each and each.tag in _RECORDS]
    # The members of a C++ parameter pack all have the same name.
    names = [_name(each) for each in parameters]
    listed = [
        types[at].declare(name if name and names.count(name) == 1 else f"arg{at}")
        for at, name in enumerate(names)
    ]
    head = types[-1].declare(_name(declared) or "function")
    return Rendered(
        "\n".join([*writer.declarations, f"{head}({', '.join(listed) or 'void'})"]),
        passes_structs=bool(records),
        passes_floats=any(each.has_floats for each in types),
        doubtful=list(dict.fromkeys(each.offset for each in records if each.offset in writer.doubtful)),
    )


class _Writer:
    """Turns DWARF types into C text, and collects in `declarations` the struct definitions that they need."""

    def __init__(self, realigned: Container[int]) -> None:
        self.declarations: list[str] = []
        self.doubtful: set[int] = set()
        self._realigned = realigned
        # Each struct's type, or the reason that it cannot be declared.
        self._records: dict[tuple[Any, int], _Type | str] = {}
        self._tags: set[str] = set()

    def type_of(self, owner: Any, *, pointed_to: bool = False) -> _Type:
        """The type that the entry `owner` refers to."""
        entry = type_entry(owner)
        if entry is None:
            return _VOID
        if entry.tag == "DW_TAG_const_type":
            inner = self.type_of(entry, pointed_to=pointed_to)
            if inner.text.endswith("*"):
                return inner._replace(text=f"{inner.text}const") if pointed_to else inner
            is_plain = pointed_to and not re.search(r"^const [^*]*$|\*const$", inner.text)
            return inner._replace(text=f"const {inner.text}") if is_plain else inner
        if entry.tag in TRANSPARENT:
            return self.type_of(entry, pointed_to=pointed_to)
        if entry.tag in _POINTERS:
            size = entry.cu["address_size"]
            return _Type(self.type_of(entry, pointed_to=True).declare("*"), size, size)
        if entry.tag == "DW_TAG_array_type" and pointed_to:
            return self.type_of(entry, pointed_to=True)
        try:
            if entry.tag == "DW_TAG_array_type":
                return self._array(entry)
            if entry.tag in _RECORDS:
                return self._record(entry, _name(entry) or _name(owner) * (owner.tag == "DW_TAG_typedef"))
            if entry.tag == "DW_TAG_enumeration_type" and "DW_AT_type" in entry.attributes:
                return self.type_of(entry)
            return _scalar(entry)
        except InexpressibleError:
            if pointed_to:
                return _VOID
            raise

    def _array(self, entry: Any) -> _Type:
        if "DW_AT_GNU_vector" in entry.attributes:
            raise InexpressibleError("a vector")
        element, bounds, total = self.type_of(entry), "", 1
        for dimension in children(entry):
            count = number(dimension, "DW_AT_count") or number(dimension, "DW_AT_upper_bound", -1) + 1
            if count <= 0:
                raise InexpressibleError("an array of unknown length")
            bounds, total = f"{bounds}[{count}]", total * count
        return element._replace(size=element.size * total, bounds=bounds + element.bounds)

    def _record(self, entry: Any, name: str) -> _Type:
        # An offset alone is not unique, since type units have a section of their own.
        key = entry.stream, entry.offset
        if key not in self._records:
            # This stands while the members are read, so that a pointer back to the struct becomes `void *`.
            self._records[key] = f"{name or 'a struct'}, which holds itself"
            try:
                self._records[key] = self._declare_record(entry, name)
            except InexpressibleError as error:
                self._records[key] = str(error)
        record = self._records[key]
        if isinstance(record, str):
            raise InexpressibleError(record)
        return record

    def _members(self, entry: Any, name: str) -> list[_Member]:
        members: list[_Member] = []
        for child in children(entry):
            is_base = child.tag == "DW_TAG_inheritance"
            if "DW_AT_bit_size" in child.attributes:
                raise InexpressibleError(f"a struct with bit-fields ({name})")
            if is_base and number(child, "DW_AT_virtuality"):
                raise InexpressibleError(f"a class with a virtual base ({name})")
            if is_base and _is_empty(underlying(child)):
                continue
            if is_base or _is_field(child):
                label = "" if is_base else _name(child) or f"member{len(members)}"
                members.append(
                    _Member(label, self.type_of(child), _offset(child), number(child, "DW_AT_alignment"))
                )
        return members

    def _declare_record(self, entry: Any, name: str) -> _Type:
        """Adds the definition of a struct, class or union, and returns its type.

        DWARF gives the members' offsets but not the attributes that led to them. So the natural alignments
        are tried, and then each degree of packing, and the first that reproduces the offsets and the size is
        used. Raises InexpressibleError if none does.
        """
        keyword = _RECORDS[entry.tag]
        members = self._members(entry, name or keyword)
        if not members:
            problem = "an undefined" if number(entry, "DW_AT_declaration") else "an empty"
            raise InexpressibleError(f"{problem} class ({name or keyword})")
        names = [each for member in members for each in ([member.name] if member.name else member.type.names)]
        natural = [max(member.type.align, member.stated_align) for member in members]
        packings = [[m.stated_align or min(m.type.align, limit) for m in members] for limit in _PACKINGS]
        fitting = [aligns for aligns in (natural, *packings) if _fits(entry, members, aligns)]
        if not fitting or len(set(names)) < len(names):
            raise InexpressibleError(f"a type that C would lay out differently ({name or keyword})")
        tag = name if name and name not in self._tags else f"{name or keyword}_{len(self._tags)}"
        self._tags.add(tag)
        # A struct starts in an even register only if it is aligned to a pair of registers. So it is doubtful
        # when alignments on both sides of that limit give the same layout.
        aligns, pair = fitting[0], 2 * entry.cu["address_size"]
        if max(aligns) >= pair and (looser := [each for each in fitting if max(each) < pair]):
            self.doubtful.add(entry.offset)
            aligns = looser[0] if entry.offset in self._realigned else aligns
        raised = [pair if m.type.may_hide_align else align for m, align in zip(members, aligns, strict=True)]
        may_rise = max(fitting[0]) < pair <= max(raised) and _fits(entry, members, raised)
        if may_rise:
            self.doubtful.add(entry.offset)
            aligns = raised if entry.offset in self._realigned else aligns
        is_packed = any(align < member.type.align for member, align in zip(members, aligns, strict=True))
        whole = max(number(entry, "DW_AT_alignment"), *aligns)
        attributes = ["packed"] * is_packed + [f"aligned({whole})"] * (whole > max(aligns))
        attributes += ["non_trivial"] * _has_non_trivial_part(entry)
        body = " ".join(
            f"_Alignas({align}) " * (align > (1 if is_packed else member.type.align))
            + f"{member.type.declare(member.name).rstrip()};"
            for member, align in zip(members, aligns, strict=True)
        )
        marks = f"__attribute__(({', '.join(attributes)})) " if attributes else ""
        self.declarations.append(f"{keyword} {marks}{tag} {{ {body} }};")
        size, has_floats = number(entry, "DW_AT_byte_size"), any(each.type.has_floats for each in members)
        may_hide_align = whole < pair and (may_rise or size == pair) and not is_from_clang(entry)
        return _Type(f"{keyword} {tag}", size, whole, "", frozenset(names), has_floats, may_hide_align)


def _fits(record: Any, members: Sequence[_Member], aligns: Sequence[int]) -> bool:
    """Whether members with these alignments would have the offsets and the total size that DWARF gives."""
    end = 0
    for member, align in zip(members, aligns, strict=True):
        if member.offset != (0 if record.tag == "DW_TAG_union_type" else round_up(end, align)):
            return False
        end = max(end, member.offset + member.type.size)
    return round_up(end, max(number(record, "DW_AT_alignment"), *aligns)) == number(record, "DW_AT_byte_size")


def _offset(member: Any) -> int:
    """A member's offset in bytes. DWARF 2 gives it as an expression: one operator and a ULEB128 number."""
    location = member.attributes.get("DW_AT_data_member_location")
    if location and isinstance(location.value, list) and location.value[0] == _PLUS_UCONST:
        return sum((byte & 0x7F) << 7 * at for at, byte in enumerate(location.value[1:]))
    return number(member, "DW_AT_data_member_location")


def _is_field(entry: Any) -> bool:
    return entry.tag == "DW_TAG_member" and "DW_AT_declaration" not in entry.attributes


def _bases(record: Any) -> list[Any]:
    return [underlying(child) for child in children(record) if child.tag == "DW_TAG_inheritance"]


def _is_empty(record: Any) -> bool:
    has_fields = number(record, "DW_AT_declaration") or any(map(_is_field, children(record)))
    return not has_fields and all(map(_is_empty, _bases(record)))


def _has_non_trivial_part(record: Any) -> bool:
    """Whether the class or one of its empty bases is non-trivial.

    Members and other bases appear in the declaration, and carry their own mark. An empty base is left out of
    it, so its mark has to go on the derived class.
    """
    return is_non_trivial(record) or any(
        _has_non_trivial_part(base) for base in _bases(record) if _is_empty(base)
    )


def _scalar(entry: Any) -> _Type:
    size, name = number(entry, "DW_AT_byte_size"), _name(entry)
    encoding = _SIGNED if entry.tag == "DW_TAG_enumeration_type" else number(entry, "DW_AT_encoding")
    integers = _INTEGERS if entry.cu["address_size"] == 8 else _INTEGERS_32
    if encoding == _FLOAT and size in _FLOATS:
        text = name if name in ("__bf16", "__fp16") else _FLOATS[size]
    elif encoding in (_SIGNED, _UNSIGNED) and size == 16:
        text = "__int128" if encoding == _SIGNED else "unsigned __int128"
    elif encoding == _BOOLEAN or name == "char":
        text = "_Bool" if encoding == _BOOLEAN else name
    elif encoding in (_SIGNED, _SIGNED_CHAR) and size in integers:
        text = "signed char" if size == 1 else integers[size]
    elif encoding in (_UNSIGNED, _UNSIGNED_CHAR, _UTF) and size in integers:
        text = f"unsigned {integers[size]}"
    else:
        raise InexpressibleError(f"the type {name or entry.tag}")
    return _Type(text, size, max(size, 1), has_floats=encoding == _FLOAT)


def _name(entry: Any) -> str:
    """The entry's name as a C identifier; empty if it has none."""
    return re.sub(r"\W+", "_", plain_name(entry).decode(errors="replace"), flags=re.ASCII)
