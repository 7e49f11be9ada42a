"""Finds the functions that a program's start-up code would call before main, in the order of their calls."""

from collections.abc import Iterator

from armsim.loader.elf import constants as elf
from armsim.loader.elf.layout import LinkLayout
from armsim.loader.elf.reader import ElfFile, Section

_LAST_PRIORITY = 65535  # The largest N in __attribute__((constructor(N))).


def find_constructors(layout: LinkLayout) -> list[int]:
    """Their guest addresses, read from memory that has been relocated.

    A library is initialised before the files that come ahead of it, which are the ones that may depend on it.
    The objects come last, as one program, in which a section's name may give its priority.
    """
    resolution = layout.resolution
    groups = [*([file] for file in reversed(resolution.linked)), resolution.objects]
    # The first three items are the sort key: every .preinit_array goes first, then each group by priority.
    # The sort is stable, so sections of equal priority keep the order of their files.
    tables = [
        (section.type != elf.SHT_PREINIT_ARRAY, group, priority, _entries(layout, file, index, section))
        for group, files in enumerate(groups)
        for file in files
        for index, section in enumerate(file.sections)
        if (priority := _priority(file, section)) is not None
    ]
    return [address for *_, entries in sorted(tables, key=lambda table: table[:3]) for address in entries]


def _priority(file: ElfFile, section: Section) -> int | None:
    """Lower runs earlier. It is None for a section that lists no constructors."""
    if not section.flags & elf.SHF_ALLOC or section.is_code:
        return None
    stem, _, suffix = file.section_name(section).removeprefix(".").partition(".")
    # The name also counts, since .ctors, the older form of .init_array, has no section type of its own.
    if section.type not in (elf.SHT_INIT_ARRAY, elf.SHT_PREINIT_ARRAY) and stem not in (
        "ctors",
        "init_array",
    ):
        return None
    if not suffix.isdecimal():  # Constructors with no priority run after all that have one.
        return _LAST_PRIORITY + 1
    # Priority N is written .init_array.N, but .ctors.(65535 - N), because .ctors is run backwards.
    return _LAST_PRIORITY - int(suffix) if stem == "ctors" else int(suffix)


def _entries(layout: LinkLayout, file: ElfFile, index: int, section: Section) -> Iterator[int]:
    """The addresses that one section lists, in the order of their calls."""
    # An object's sections are placed one by one, while a linked file is moved as a whole, by its bias.
    start = (
        layout.sections[file].get(index, 0)
        if file.kind == elf.ET_REL
        else section.address + layout.biases[file]
    )
    data, word = layout.memory.read(start, section.size), layout.word_bytes
    words = [int.from_bytes(data[at : at + word], "little") for at in range(0, len(data), word)]
    # A .ctors section is run backwards, and is bracketed by the words -1 and 0.
    ordered = reversed(words) if file.section_name(section).startswith(".ctors") else words
    return (address for address in ordered if 0 < address < (1 << 8 * word) - 1)
