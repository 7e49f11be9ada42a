"""Hands a file's DWARF sections to pyelftools, and finds the .dwo files of code built with -gsplit-dwarf."""

import io
import os
from collections.abc import Mapping
from inspect import signature
from pathlib import Path
from typing import Any

from elftools.dwarf.die import DIE, AttributeValue
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

from armsim.loader.dwarf.errors import DebugInfoError
from armsim.loader.formats import open_object
from armsim.loader.input_files import read_file
from armsim.loader.object_file import ObjectFile

# pyelftools lacks the GNU forms of split DWARF 4. They mean the same as DW_FORM_addrx and DW_FORM_strx,
# which are spelt here in two bytes so that the abbreviations keep their offsets.
_GNU_FORMS = {b"\x81\x3e": b"\x9b\x00", b"\x82\x3e": b"\x9a\x00"}


def open_dwarf(file: ObjectFile) -> Any:
    """pyelftools' DWARFInfo for a file."""
    return _dwarf_info(file, file.dwarf_sections())


def split_unit(file: ObjectFile, skeleton: Any) -> Any:
    """The unit that holds the entries for `skeleton`: the one in its .dwo file, or else itself.

    With split DWARF, the main file keeps only a skeleton of each unit, which names the .dwo file. That is
    looked for where it was built and then beside the input, and must have the same id as the skeleton.
    """
    attributes = skeleton.get_top_DIE().attributes
    name = attributes.get("DW_AT_dwo_name") or attributes.get("DW_AT_GNU_dwo_name")
    if name is None:
        return skeleton
    home = attributes.get("DW_AT_comp_dir")
    recorded = Path(os.fsdecode(home.value if home else b""), os.fsdecode(name.value))
    folder = Path(file.origin).parent
    places = [recorded, folder / os.fsdecode(name.value), folder / recorded.name]
    existing = [place for place in places if os.path.isfile(place)]  # noqa: PTH113 (a bad name is no file)
    for place in existing:
        unit = _open_split(open_object(memoryview(read_file(place)), str(place)), skeleton)
        if _split_id(unit) == _split_id(skeleton):
            return unit
    raise DebugInfoError(
        f"Its debug information was split into {recorded}, which is "
        f"{'from another build' if existing else 'missing'}: put the right one beside the input, "
        "or build without -gsplit-dwarf."
    )


def _split_id(unit: Any) -> int:
    return int(
        unit["dwo_id"] if unit["version"] >= 5 else unit.get_top_DIE().attributes["DW_AT_GNU_dwo_id"].value
    )


def _open_split(file: ObjectFile, skeleton: Any) -> Any:
    """Opens the unit in a .dwo file, lending it the tables that stay in the skeleton's file."""
    own, outer = skeleton.get_top_DIE().attributes, skeleton.dwarfinfo
    sections = file.dwarf_sections(split=True)
    sections["addr"] = outer.debug_addr_sec.stream.getvalue()
    if skeleton["version"] >= 5:  # Each table starts after its section's header.
        wide = skeleton.structs.dwarf_format == 64
        bases = {"str_offsets": 8 + 8 * wide, "rnglists": 12 + 8 * wide, "loclists": 12 + 8 * wide}
        bases["addr"] = own["DW_AT_addr_base"].value
    else:
        bases = {"str_offsets": 0, "addr": own["DW_AT_GNU_addr_base"].value}
        for form, standard in _GNU_FORMS.items():
            sections["abbrev"] = sections["abbrev"].replace(form, standard)
        if outer.debug_ranges_sec:
            start = own["DW_AT_GNU_ranges_base"].value if "DW_AT_GNU_ranges_base" in own else 0
            sections["ranges"] = outer.debug_ranges_sec.stream.getvalue()[start:]
        sections.pop("loc", None)  # Its location lists are in a GNU format that pyelftools cannot read.
    dwarf = _dwarf_info(file, sections)
    units = [unit for unit in dwarf.iter_CUs() if unit.header.get("unit_type") != "DW_UT_split_type"]
    unit = units[0]
    unit.structs.Dwarf_dw_form.setdefault("DW_FORM_strx", unit.structs.the_Dwarf_uleb128)
    # pyelftools wants the bases on the unit's first entry, and offers no way to inherit them from a skeleton.
    top = DIE(unit, dwarf.debug_info_sec.stream, unit.cu_die_offset)
    for table, base in bases.items():
        name = f"DW_AT_{table}_base"
        top.attributes[name] = AttributeValue(name, "DW_FORM_sec_offset", base, base, 0, 0)
    if "DW_AT_low_pc" in own:
        top.attributes["DW_AT_low_pc"] = own["DW_AT_low_pc"]._replace(form="DW_FORM_addr")
    unit._dielist.insert(0, top)
    unit._diemap.insert(0, unit.cu_die_offset)
    top._translate_indirect_attributes()
    return unit


def _dwarf_info(file: ObjectFile, contents: Mapping[str, bytes]) -> Any:
    sections: dict[str, Any] = {
        name: None for name in signature(DWARFInfo).parameters if name.endswith("_sec")
    }
    for name, data in contents.items():
        sections[f"debug_{name}_sec"] = DebugSectionDescriptor(io.BytesIO(data), name, 0, len(data), 0)
    return DWARFInfo(config=DwarfConfig(True, "AArch64", file.architecture.pointer_bytes), **sections)
