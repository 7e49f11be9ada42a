"""Reads the GNU property note, in which an AArch64 file says what branch protection its code has.

The layout is from the Linux Extensions to the gABI, and the property is from Arm's ELF for AArch64.
"""

import struct
from collections.abc import Iterator

from armsim.loader.elf.reader import ElfFile
from armsim.loader.memory import align_up

_PT_GNU_PROPERTY = 0x6474E553
_NT_GNU_PROPERTY_TYPE_0 = 5
_AARCH64_FEATURE_1_AND = 0xC000_0000
_FEATURE_1_BTI = 1
_NOTE, _PROPERTY = struct.Struct("<III4s"), struct.Struct("<III")


def claims_bti(file: ElfFile) -> bool:
    """A linked file is judged by its program header, since that is all that the system's loader reads."""
    if file.headers:
        headers = (header for header in file.headers if header.type == _PT_GNU_PROPERTY)
        notes = [file.data[header.offset : header.offset + header.file_size] for header in headers]
    else:
        notes = [file.contents(s) for s in file.sections if file.section_name(s) == ".note.gnu.property"]
    return any(features & _FEATURE_1_BTI for data in notes for features in _feature_words(data))


def _feature_words(notes: memoryview) -> Iterator[int]:
    while len(notes) >= _NOTE.size:
        _, size, kind, owner = _NOTE.unpack_from(notes)
        properties, notes = notes[_NOTE.size : _NOTE.size + size], notes[_NOTE.size + align_up(size, 8) :]
        while (kind, owner) == (_NT_GNU_PROPERTY_TYPE_0, b"GNU\0") and len(properties) >= _PROPERTY.size:
            name, size, value = _PROPERTY.unpack_from(properties)
            if name == _AARCH64_FEATURE_1_AND:
                yield value
            properties = properties[8 + align_up(size, 8) :]
