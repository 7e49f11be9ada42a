"""Reads what a 32-bit file was built for from its .ARM.attributes section.

Tags and values are those of "Addenda to, and Errata in, the ABI for the Arm Architecture" (addenda32).
"""

import io
from collections.abc import Iterator
from typing import TypeAlias

from armsim.isa.architecture import Architecture
from armsim.loader.elf import constants as elf
from armsim.loader.elf.reader import ElfFile
from armsim.loader.object_file import StatedAttributes

_Tags: TypeAlias = dict[int, int | str]

_FILE, _RAW_NAME, _CPU_NAME, _CPU_ARCH, _PROFILE, _FP_ARCH = 1, 4, 5, 6, 7, 10
_NUMBER_MODEL, _ENUM_SIZE, _VFP_ARGS, _COMPATIBILITY = 23, 26, 28, 32
_SMALLEST_ENUMS, _BASE_ARGS, _HARD_ARGS = 1, 0, 1
_SOFT_FLAG, _HARD_FLAG = 0x200, 0x400  # These are in the ELF header's flags, in a linked file.
_PROFILES: dict[object, str] = {ord("A"): "A", ord("M"): "M", ord("R"): "R"}
_ARCHES: dict[object, str] = {
    **dict(enumerate(("v4", "v4T", "v5T", "v5TE", "v5TEJ", "v6", "v6KZ", "v6T2", "v6K", "v7"), 1)),
    **dict(enumerate(("v6-M", "v6S-M", "v7E-M", "v8-A", "v8-R", "v8-M.base", "v8-M.main"), 11)),
    **dict(enumerate(("v8.1-A", "v8.2-A", "v8.3-A", "v8.1-M.main", "v9-A"), 18)),
}
_FPUS: dict[object, str] = dict(
    enumerate(("VFPv1", "VFPv2", "VFPv3", "VFPv3-D16", "VFPv4", "VFPv4-D16", "FP-Armv8", "FPv5-D16"), 1)
)


def read_attributes(file: ElfFile) -> StatedAttributes:
    """A tag whose value is 0 counts as absent, which is the ABI's default for every tag."""
    tags = _read_tags(file)

    def name_of(tag: int, names: dict[object, str]) -> str | None:
        return names.get(tags[tag], "") if tags.get(tag) else None

    return StatedAttributes(
        hard_float=_passes_in_vfp(file, tags),
        profile=name_of(_PROFILE, _PROFILES),
        cpu=str(tags.get(_CPU_NAME, "")).lower() or None,
        arch=name_of(_CPU_ARCH, _ARCHES),
        fpu=name_of(_FP_ARCH, _FPUS),
        short_enums=tags[_ENUM_SIZE] == _SMALLEST_ENUMS if tags.get(_ENUM_SIZE) else None,
        from_compiler=_NUMBER_MODEL in tags,  # Compilers always write this tag, and assemblers do not.
    )


def _passes_in_vfp(file: ElfFile, tags: _Tags) -> bool | None:
    """Whether the file passes floats in VFP registers, or None if it does not say.

    An absent Tag_ABI_VFP_args means core registers, but only in a file that states a floating-point number
    model. Hand-written assembly states neither.
    """
    if not tags:
        return {_HARD_FLAG: True, _SOFT_FLAG: False}.get(file.flags & (_HARD_FLAG | _SOFT_FLAG))
    arguments = tags.get(_VFP_ARGS, _BASE_ARGS if tags.get(_NUMBER_MODEL) else None)
    return arguments == _HARD_ARGS if arguments in (_BASE_ARGS, _HARD_ARGS) else None


def _read_tags(file: ElfFile) -> _Tags:
    """The public tags that apply to the whole file."""
    tags: _Tags = {}
    for section in file.sections if file.architecture is Architecture.A32 else ():
        if section.type == elf.SHT_ARM_ATTRIBUTES:
            for _, part in _parts(file, bytes(file.contents(section))[1:], 0):
                vendor, _, scopes = part.partition(b"\0")
                for scope, body in _parts(file, scopes, 1) if vendor == b"aeabi" else ():
                    tags.update(_pairs(body) if scope[0] == _FILE else ())
    return tags


def _parts(file: ElfFile, data: bytes, head: int) -> Iterator[tuple[bytes, bytes]]:
    """Splits data into subsections, and yields the first `head` bytes and the body of each.

    A subsection is those bytes, then its whole length in 32 bits, then the body.
    """
    while data:
        length = int.from_bytes(data[head : head + 4], "little")
        if not head + 4 <= length <= len(data):
            raise file.damaged("its build attributes have an impossible length")
        yield data[:head], data[head + 4 : length]
        data = data[length:]


def _pairs(body: bytes) -> Iterator[tuple[int, int | str]]:
    """The tags and values of a subsection.

    A tag is a ULEB128 number, and decides if its value is a string.
    """
    stream = io.BytesIO(body)

    def number() -> int:
        value = 0
        for shift in range(0, 64, 7):
            byte = int.from_bytes(stream.read(1), "little")
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        return value

    while tag := number():
        if tag == _COMPATIBILITY:
            number()
        if tag in (_RAW_NAME, _CPU_NAME, _COMPATIBILITY) or (tag > _COMPATIBILITY and tag % 2):
            yield tag, b"".join(iter(lambda: stream.read(1).strip(b"\0"), b"")).decode(errors="replace")
        else:
            yield tag, number()
