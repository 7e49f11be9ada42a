"""Chooses among the prototypes that a function's DWARF types allow.

No compiler records that a struct is packed, and GCC omits `pcs` and some `aligned` attributes, yet they all
move arguments. So the arguments of each candidate prototype are placed. A candidate is dropped if it
contradicts where DWARF says that the parameters are on entry, or the registers that the code uses. The most
ordinary of those that remain is chosen.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from elftools.dwarf.dwarf_expr import DWARFExprParser

from armsim.calling import aapcs32, aapcs64
from armsim.calling.aapcs64 import ArgumentLocation, ArgumentPlacement, Piece
from armsim.calling.platforms import Platform
from armsim.calling.prototype import parse_prototype
from armsim.errors import ArmsimError
from armsim.loader.dwarf.entries import children, is_from_clang, number, origins
from armsim.loader.dwarf.errors import DebugInfoError
from armsim.loader.dwarf.prototypes import Rendered, render_prototype
from armsim.loader.dwarf.register_use import Register, RegisterUse

_MAX_DOUBTFUL_STRUCTS = 6
_CLANG_PCS = {0xC3: "aapcs", 0xC4: "aapcs-vfp"}
# The values of DW_AT_calling_convention that leave arguments where the AAPCS puts them. 0xc9 and 0xca are
# clang's preserve_most and preserve_all.
_PLACED_AS_USUAL = {0, 1, 0xC9, 0xCA, *_CLANG_PCS}
_CALL_FRAME_CFA = [0x9C]
_ENTRY_VALUE = (0xA3, 0xF3)  # DW_OP_entry_value and its GNU forerunner: a length follows, then an expression.
_FIRST_REGISTER_OPERATION = 0x50  # DW_OP_reg0
_FIRST_V, _FIRST_S, _FIRST_D = 64, 64, 256  # DWARF's numbers for v0, s0 and d0.


class _Candidate(NamedTuple):
    text: str
    pcs: str | None
    placement: ArgumentPlacement


class _KnownLocation(NamedTuple):
    """DWARF's word that byte `start` of a parameter is in a register, or at an offset from sp.

    `parameter` is an index, and `bank` and `number` are as in a Piece.
    """

    parameter: int
    start: int
    bank: str
    number: int
    # A register location that is not in a location list may hold only after the first instructions have run.
    holds_on_entry: bool = True


def choose_prototype(
    function: Any, entry: int, platform: Platform, register_use: Callable[[], RegisterUse]
) -> str | None:
    """The C prototype of the function whose code starts at the DWARF address `entry`.

    It is None if DWARF lists no parameters whatever the function takes, as for assembly. Raises
    DebugInfoError if no prototype agrees with DWARF's own account of where the arguments are.
    """
    plain = render_prototype(function)
    if plain is None:
        return None
    conventions = _conventions(function, plain, platform)
    if not plain.passes_structs and len(conventions) == 1:
        return _with_pcs(plain.text, conventions[0])
    try:
        candidates = list(_candidates(function, plain, conventions, platform))
    except ArmsimError as error:
        raise DebugInfoError(f"The prototype in its debug information cannot be used: {error}") from None
    locations = list(_known_locations(function, entry, platform))
    certain = [known for known in locations if known.holds_on_entry]
    fitting = [each for each in candidates if all(_agrees(each.placement, known) for known in certain)]
    if not fitting and plain.passes_structs:
        raise DebugInfoError(
            "Its debug information has its arguments in other places than their types imply."
        )
    fitting = fitting or candidates
    if len({each.placement for each in fitting}) > 1:
        use = register_use()
        use = use._replace(read_first=use.read_first | set(_passed_on(function)))
        fitting = [each for each in fitting if _suits(each.placement, use, platform)] or fitting
        for known in locations:
            if not known.holds_on_entry and known.bank == "x" and known.number in use.copies:
                source = known._replace(number=use.copies[known.number])
                fitting = [each for each in fitting if _agrees(each.placement, source)] or fitting
    # Nearly all structs have their natural alignment, and nearly all code follows its file's float ABI. The
    # candidates are in that order, so an unusual one is chosen only when the evidence rules out the others.
    return fitting[0].text


def _conventions(function: Any, plain: Rendered, platform: Platform) -> list[str | None]:
    """The `pcs` attributes that the function may have, likeliest first. None stands for no attribute."""
    stated = max(number(each, "DW_AT_calling_convention") for each in origins(function))
    if stated not in _PLACED_AS_USUAL:
        raise DebugInfoError(f"It does not follow the AAPCS: its DW_AT_calling_convention is {stated:#x}.")
    if platform.pointer_bytes == 8:
        return [None]
    if stated in _CLANG_PCS:
        return [_CLANG_PCS[stated]]
    if not plain.passes_floats or is_from_clang(function):
        return [None]
    return [None, "aapcs" if platform.hard_float else "aapcs-vfp"]


def _with_pcs(text: str, pcs: str | None) -> str:
    return f'{text} __attribute__((pcs("{pcs}")))' if pcs else text


def _candidates(
    function: Any, plain: Rendered, conventions: Sequence[str | None], platform: Platform
) -> Iterator[_Candidate]:
    """Each combination of a convention and a set of realigned structs, with the most ordinary first."""
    doubtful = plain.doubtful
    counts: Sequence[int] = range(len(doubtful) + 1)
    if len(doubtful) > _MAX_DOUBTFUL_STRUCTS:  # The subsets are too many to try, so try the likely ones.
        counts = (0, 1, len(doubtful))
    place = aapcs64.place if platform.pointer_bytes == 8 else aapcs32.place
    for pcs in conventions:
        for count in counts:
            for realigned in combinations(doubtful, count):
                text = _with_pcs((render_prototype(function, realigned) or plain).text, pcs)
                try:
                    yield _Candidate(text, pcs, place(parse_prototype(text, platform)))
                except ArmsimError:
                    if pcs == conventions[0]:
                        raise


def _agrees(placement: ArgumentPlacement, known: _KnownLocation) -> bool:
    location = placement.arguments[known.parameter]
    if location.indirect:  # DWARF describes the caller's copy, wherever that is, and not the pointer to it.
        return True
    for bank, place, start, stop in location.pieces:
        if start <= known.start < stop:
            return (known.bank, known.number) == (bank, place + (known.start - start) * (bank == "sp"))
    return False


def _suits(placement: ArgumentPlacement, use: RegisterUse, platform: Platform) -> bool:
    """Whether the code could have been compiled for this placement.

    It must read no register or stack slot in which nothing is passed, and the register that holds the result
    must be either written or passed in.
    """
    is_32_bit = platform.pointer_bytes == 4

    def registers(pieces: Sequence[Piece], per_register: int) -> set[tuple[str, int]]:
        return {(bank, at // per_register if bank == "v" else at) for bank, at, _, _ in pieces}

    result = placement.result or ArgumentLocation(())
    passed = [piece for each in (*placement.arguments, *[result] * result.indirect) for piece in each.pieces]
    given = registers(passed, 2 if is_32_bit else 1)
    returned = set() if result.indirect else registers(result.pieces[:1], 1)
    if any(offset >= placement.stack_size for offset in use.stack_read):
        return False
    return use.read_first <= given and (use.written is None or returned <= given | use.written)


def _known_locations(function: Any, entry: int, platform: Platform) -> Iterator[_KnownLocation]:
    """The locations of the parameters, where DWARF gives them as plain registers or stack slots."""
    parser = DWARFExprParser(function.cu.structs)
    frame_base = function.attributes.get("DW_AT_frame_base")
    counts_from_entry = frame_base is not None and frame_base.value == _CALL_FRAME_CFA
    chain = origins(function)
    declared = next(each for each in chain if "DW_AT_abstract_origin" not in each.attributes)
    order = [each.offset for each in children(declared) if each.tag == "DW_TAG_formal_parameter"]
    for child in children(function):
        if child.tag != "DW_TAG_formal_parameter" or "DW_AT_location" not in child.attributes:
            continue
        indexes = [order.index(each.offset) for each in origins(child) if each.offset in order]
        expression, is_listed = _location_at(child, entry)
        start, operations = 0, []
        for operation in [*parser.parse_expr(expression), None] if indexes else ():
            if operation is not None and operation.op_name == "DW_OP_bit_piece":
                break
            if operation is not None and operation.op_name != "DW_OP_piece":
                operations.append(operation)
                continue
            if len(operations) == 1:
                name, arguments = operations[0].op_name, operations[0].args
                if name == "DW_OP_fbreg" and counts_from_entry and arguments[0] >= 0:
                    yield _KnownLocation(indexes[0], start, "sp", arguments[0])
                elif name.startswith("DW_OP_reg"):
                    register = arguments[0] if arguments else int(name.removeprefix("DW_OP_reg"))
                    if place := _argument_register(register, platform):
                        yield _KnownLocation(indexes[0], start, *place, holds_on_entry=is_listed)
            start, operations = start + (operation.args[0] if operation else 0), []


def _passed_on(function: Any) -> Iterator[Register]:
    """The core registers whose values on entry, according to DWARF, the function passes to another.

    A function that only forwards its arguments has no instruction that reads them, so this is the one sign.
    """
    sites = (child for child in children(function) if child.tag.endswith("_call_site"))
    for parameter in (each for site in sites for each in children(site)):
        value = parameter.attributes.get("DW_AT_call_value") or parameter.attributes.get(
            "DW_AT_GNU_call_site_value"
        )
        if value and len(value.value) == 3 and value.value[0] in _ENTRY_VALUE:
            register = value.value[2] - _FIRST_REGISTER_OPERATION
            if 0 <= register < (8 if function.cu["address_size"] == 8 else 4):
                yield "x", register


def _location_at(parameter: Any, entry: int) -> tuple[list[int], bool]:
    """The expression that holds on entry, and whether it is from a location list."""
    value = parameter.attributes["DW_AT_location"].value
    if isinstance(value, list):
        return value, False
    lists = parameter.dwarfinfo.location_lists()
    base = number(parameter.cu.get_top_DIE(), "DW_AT_low_pc")
    for item in lists.get_location_list_at_offset(value, parameter) if lists else ():
        if hasattr(item, "base_address"):
            base = item.base_address
        elif (item.begin_offset + (0 if item.is_absolute else base)) & ~1 == entry:
            return item.loc_expr, True
    return [], False


def _argument_register(register: int, platform: Platform) -> tuple[str, int] | None:
    """A DWARF register number as the bank and number of a Piece, or None if it carries no arguments."""
    if platform.pointer_bytes == 8:
        banks = [("x", 0, 8, 1), ("v", _FIRST_V, 8, 1)]
    else:
        banks = [("x", 0, 4, 1), ("v", _FIRST_S, 16, 1), ("v", _FIRST_D, 8, 2)]
    for bank, first, count, scale in banks:
        if 0 <= register - first < count:
            return bank, (register - first) * scale
    return None
