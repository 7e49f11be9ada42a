"""Every row of the relocation table, against a real linker or by execution."""

import pytest

from armsim.errors import ArmsimError
from armsim.loader.a64_patching import RelocationTarget
from armsim.loader.elf import constants as elf
from armsim.loader.elf.a64_relocations import MARKERS, RELOCATIONS
from armsim.loader.elf.reader import open_elf
from tests.loader.support import call, link, read

LOADS = {8: "ldrb w0", 16: "ldrh w0", 32: "ldr w0", 64: "ldr x0", 128: "ldr q0"}
DIRECT = [
    *(
        f"{op} {target}"
        for op in ("b", "bl", "b.eq", "tbz x0, #3,", "ldr x0,")
        for target in ("back", "ahead")
    ),
    *("adr x0, back + 1", "adr x0, value + 3", "adrp x0, value", "adrp x0, back - 8192"),
    *("adrp x0, :pg_hi21_nc:value", "add x0, x0, :lo12:value + 5"),
    *(f"{load}, [x0, :lo12:value]" for load in LOADS.values()),
    *(
        f"movk x0, :{part}_nc:value"
        for part in ("abs_g0", "abs_g1", "abs_g2", "prel_g0", "prel_g1", "prel_g2")
    ),
    *(f"movz x0, :abs_g{n}:small" for n in range(4)),
    *(f"movz x0, :abs_g{n}_s:{target}" for n in range(3) for target in ("small", "small - 5000")),
    *(f"movz x0, :prel_g{n}:{target}" for n in range(4) for target in ("back", "ahead")),
    *(f"mov{'k' if 'nc' in g else 'z'} x0, :tprel_{g}:local" for g in ("g0", "g0_nc", "g1", "g1_nc", "g2")),
    *(f"add x0, x0, :tprel_{part}:local" for part in ("hi12", "lo12", "lo12_nc")),
    *(f"{load}, [x0, :tprel_lo12_nc:local]" for bits, load in LOADS.items() if bits < 128),
    *(
        ".xword value + 8",
        ".word value",
        ".hword small",
        ".hword back - .",
        ".word back - .",
        ".xword back - .",
    ),
]
OTHER = """.global back, ahead, value, small, local
.set small, 1234
.section .text.a, "ax"; back: nop
.section .text.z, "ax"; ahead: nop
.data; .balign 16; .skip 0x1230; value: .xword 42
.section .tdata, "awT"; .balign 16; .skip 32; local: .xword 42
"""
FROM_THREAD = "mrs x1, tpidr_el0; ldr x0, [x1, x0]"
THROUGH_GOT = [
    "ldr x0, :got:value; ldr x0, [x0]",
    "adrp x0, :got:value; ldr x0, [x0, :got_lo12:value]; ldr x0, [x0]",
    "adrp x0, _GLOBAL_OFFSET_TABLE_; ldr x0, [x0, :gotpage_lo15:value]; ldr x0, [x0]",
    f"ldr x0, :gottprel:local; {FROM_THREAD}",
    f"adrp x0, :gottprel:local; ldr x0, [x0, :gottprel_lo12:local]; {FROM_THREAD}",
    f"ldr x1, :tlsdesc:local; adr x0, :tlsdesc:local; blr x1; {FROM_THREAD}",
    "adrp x0, :tlsdesc:local; ldr x1, [x0, :tlsdesc_lo12:local]; add x0, x0, :tlsdesc_lo12:local; "
    f"blr x1; {FROM_THREAD}",
    "adrp x0, :tlsgd:local; add x0, x0, :tlsgd_lo12:local; bl __tls_get_addr; ldr x0, [x0]",
]


def kinds_in(path):
    file = open_elf(memoryview(path.read_bytes()), path.name)
    tables = (file.relocations(section) for section in file.sections if section.type == elf.SHT_RELA)
    return {kind for table in tables for kind in table["type"].tolist()} - MARKERS


def assemble(build, name, source):
    build.run("aarch64-linux-gnu-as", build.file(f"{name}.s", source), "-o", f"{name}.o")
    return build.folder / f"{name}.o"


@pytest.mark.outside
def test_direct_relocations_match_ld(build):
    code = assemble(build, "code", "\n".join([".global f", "f:", *DIRECT]))
    before = assemble(build, "before", ".global back; back: nop")
    after = assemble(build, "after", OTHER.replace("back: nop", "").replace(".text.z", ".text.ahead"))
    rows = {
        kind
        for kind, row in RELOCATIONS.items()
        if row.target is RelocationTarget.SYMBOL and row.name != "PLT32"
    }
    assert kinds_in(code) == rows  # GNU ld has no PLT32

    image, entry = link([before, code, after], "f")
    starts = {segment.name: segment.address for segment in image.segments}
    script = (
        f"SECTIONS {{ .text {starts['.text']} : {{ *(.text*) }} .data {starts['.data']} : {{ *(.data) }} }}"
    )
    build.run("aarch64-linux-gnu-ld", "-T", build.file("map.ld", script), before, code, after, "-o", "linked")
    linked, linked_entry = link([build.folder / "linked"], "f")
    size = 4 * len(DIRECT) + 4
    assert linked_entry == entry
    assert read(image, entry, size).hex(" ", 4) == read(linked, entry, size).hex(" ", 4)


@pytest.mark.outside
def test_got_relocations_reach_their_target(build):
    """A linker places and relaxes GOT entries as it likes, so these are compared by what they load."""
    functions = (f".global f{n}; f{n}: mov x9, x30; {code}; ret x9" for n, code in enumerate(THROUGH_GOT))
    paths = [assemble(build, "code", "\n".join(functions)), assemble(build, "other", OTHER)]
    assert kinds_in(paths[0]) >= {
        kind for kind, row in RELOCATIONS.items() if row.target is not RelocationTarget.SYMBOL
    }
    assert [call(paths, f"f{n}") for n in range(len(THROUGH_GOT))] == [42] * len(THROUGH_GOT)


def test_plt32(build):
    source = ".global f, g; f: .reloc ., R_AARCH64_PLT32, g; .word 0; nop; g: ret"
    image, entry = link([build.file("a.s", source)], "f", cc=build.zig_cc)
    assert read(image, entry, 4) == bytes([8, 0, 0, 0])


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("adr x0, far", "ADR_PREL_LO21 against far is out of range"),
        ("ldr q0, [x0, :lo12:far]", "not aligned to 16"),
    ],
)
def test_a_target_that_does_not_fit_is_refused(build, code, problem):
    with pytest.raises(ArmsimError, match=problem):
        link([build.file("a.s", f".global f, far; f: {code}; .bss; .skip 0x200004; far: .skip 16")], "f")
