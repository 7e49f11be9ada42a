"""32-bit inputs of every kind, and the choice of target for sources."""

import sys
from pathlib import Path

import pytest

from armsim.errors import ArmsimError
from armsim.isa.architecture import Architecture
from armsim.loader.library import open_library
from tests.loader.support import DATA, link
from tests.loader.support32 import ZIG, Guest32, call32

PROGRAM = """#include <string.h>
int table[3] = {1, 2, 3}, *pointers[] = {table, table + 2};
static int hidden[2] = {10, 20};
int *volatile to_hidden = hidden + 1;
__thread int shared = 100;
static __thread volatile int first = 200, second = 300;
__attribute__((noinline, target("arm"))) int in_arm(int x) { return x + *pointers[1]; }
__attribute__((noinline, target("thumb"))) int in_thumb(int x) { return in_arm(x + *to_hidden); }
int (*volatile indirect)(int) = in_thumb;
const char *volatile text = "four";
int f(int x, int y) { return indirect(x / y) + shared + first + second + strlen(text); }
"""
EXPECTED = 6 + 20 + 3 + 600 + 4
SCALE = "float scale(float x) { return 2 * x; }"
NEON_SUM = "#include <arm_neon.h>\nvoid f(float32x4_t *p) { *p = vaddq_f32(*p, *p); }"
MIXED = """.syntax unified
.global f; .type f, %function; .arm
f: bx lr; .word 7; .thumb; nop; bx lr
.global g; .type g, %function
g: movs r0, #9; bx lr
"""


@pytest.mark.parametrize("flags", ["-marm -fno-pic", "-mthumb -fno-pic", "-marm -fPIC", "-mthumb -fPIC -O0"])
@pytest.mark.parametrize(
    "cc", [ZIG, pytest.param("arm-linux-gnueabihf-gcc", marks=pytest.mark.outside)], ids=["zig", "gcc"]
)
def test_objects_and_archives(build, cc, flags):
    built = build.object("a.c", PROGRAM, *flags.split(), cc=cc)
    assert call32([built], "f", 20, 3) == call32([build.archive("a.a", built)], "f", 20, 3) == EXPECTED


@pytest.mark.parametrize(
    "flags",
    ["-shared", "-shared -s", "-shared --pack-dyn-relocs=relr", "-shared --pack-dyn-relocs=android", "-pie"],
)
def test_linked_files(build, flags):
    built = build.object("a.c", PROGRAM, "-fPIC", cc=ZIG)
    imports = build.object(
        "b.c", "void strlen() {} void __aeabi_idiv() {} void __tls_get_addr() {}", "-w", cc=ZIG
    )
    build.zig("ld.lld", "-shared", "-o", "imports.so", imports)
    build.zig("ld.lld", *flags.split(), "-e", "f", "-o", "linked", built, "imports.so")
    assert call32([build.folder / "linked"], "f", 20, 3) == EXPECTED


def test_a_library_without_section_headers(build):
    build.zig("ld.lld", "-shared", "-o", "a.so", build.object("a.c", PROGRAM, "-fPIC", cc=ZIG))
    data = (build.folder / "a.so").read_bytes()
    bare = build.file("bare.so", data[:32] + bytes(4) + data[36:])
    assert call32([bare], "f", 20, 3) == EXPECTED
    assert open_library([bare]).attributes.hard_float


@pytest.mark.outside
@pytest.mark.parametrize("flags", ["-static", "-static -fPIC", "-no-pie", "-pie", "-shared -fPIC"])
def test_what_gcc_links(build, flags):
    main = "#include <stdlib.h>\nint main() {} void *g(char *p, int n) { return memcpy(malloc(n), p, n); }"
    build.run(
        "arm-linux-gnueabihf-gcc", "-O2", *flags.split(), build.file("a.c", PROGRAM + main), "-o", "linked"
    )
    assert call32([build.folder / "linked"], "f", 20, 3) == EXPECTED
    image, entry = link([build.folder / "linked"], "g")
    guest = Guest32(image, {"malloc": lambda size: DATA + 100})
    guest.uc.mem_write(DATA, b"copied")
    assert guest.uc.mem_read(guest.call(entry, DATA, 6), 6) == b"copied"


def test_firmware_runs_on_a_cortex_m(build):
    source = "int base = 5; int wanted(int); int f(int x) { return wanted(x) + base; }"
    built = build.object("a.c", source + " int wanted(int x) { return x * base; }", "-mcpu=cortex-m4")
    build.zig(
        "ld.lld", "--image-base=0", "-Ttext=0x8000000", "-Tdata=0x20000000", "-e", "f", "-o", "a.elf", built
    )
    assert call32([build.folder / "a.elf"], "f", 3) == 20
    image, entry = link([build.file("b.c", source)], "f", cpu="cortex-m4")
    assert Guest32(image, {"wanted": lambda x: x + 1}).call(entry, 3) == 9


def test_states_and_addresses(build):
    library = open_library([build.file("a.s", MIXED)])
    f, g = library.functions()
    assert [(each.address, each.size, each.thumb) for each in (f, g)] == [(0, 12, False), (12, 4, True)]
    assert [(run.code.hex(), run.thumb) for run in library.code_runs(f)] == [
        ("1eff2fe1", False),
        ("00bf7047", True),
    ]
    assert library.find(12) == library.find(13) == g
    assert [library.find(address).thumb for address in (0, 8, 10)] == [False, True, True]
    image, entry = library.link(g)
    assert (entry % 2, image.symbol(entry + 1), image.is_public_entry(entry - 1)) == (1, ("g", 2), True)


@pytest.mark.parametrize(
    "cc", [ZIG, pytest.param("arm-none-eabi-gcc", marks=pytest.mark.outside)], ids=["zig", "gcc"]
)
def test_lines_and_prototypes(build, cc):
    source = "struct s { char c; float *p; long long n; };\nint f(int x) { return x; }\n"
    source += "long long g(struct s *s, unsigned long n) { return s->n + n; }"
    library = open_library([build.file("a.c", source)], cc=cc, cflags=["-mthumb", "-ffunction-sections"])
    for line, name in ((2, "f"), (3, "g")):
        image, entry = library.link(library.find(name))
        location = image.locate(entry - 1)
        assert (location.symbol, Path(location.file).name, location.line) == (name, "a.c", line)
    assert library.declared_prototype(library.find("g")) == (
        "struct s { char c; float *p; long long n; };\nlong long g(struct s *s, unsigned int n)"
    )


@pytest.mark.parametrize(
    ("flags", "core", "profile", "hard_float", "fpu"),
    [
        ("-mthumb", None, "A", True, "VFPv4"),
        ("-march=armv7-a -mfloat-abi=softfp", None, "A", False, "VFPv4"),
        ("-mfpu=vfpv3-d16", None, "A", True, "VFPv3-D16"),
        ("--target=armv7a-linux-gnueabi -mfloat-abi=soft", None, "A", False, ""),
        ("--target=arm-linux-gnueabihf", None, "A", True, "VFPv4"),
        ("", "cortex-m4", "M", True, "VFPv4-D16"),
        ("-mthumb", "cortex-m7", "M", True, "FPv5-D16"),
        ("-mcpu=cortex-m4", "cortex-m7", "M", True, "VFPv4-D16"),
        ("-mcpu=cortex-m3", None, "M", False, ""),
        ("-mcpu=cortex-m7 -mfloat-abi=soft", None, "M", False, ""),
        ("-march=armv7e-m -mfpu=fpv4-sp-d16", None, "M", True, "VFPv4-D16"),
    ],
)
@pytest.mark.parametrize(
    "installed", [False, pytest.param(True, marks=pytest.mark.outside)], ids=["zig", "gcc"]
)
def test_flags_and_core_choose_the_target(
    build, monkeypatch, installed, flags, core, profile, hard_float, fpu
):
    if not installed:
        monkeypatch.setenv("PATH", "")
    source = build.file("a.c", "#include <math.h>\n#include <stdint.h>\n#include <string.h>\n" + SCALE)
    library = open_library([source], cflags=flags.split(), cpu=core)
    found = library.attributes
    assert library.architecture is Architecture.A32
    assert (found.profile, found.hard_float, found.fpu) == (profile, hard_float, fpu)


@pytest.mark.parametrize(
    "installed", [False, pytest.param(True, marks=pytest.mark.outside)], ids=["zig", "gcc"]
)
def test_assembly_and_objects_choose_the_target(build, monkeypatch, installed):
    if not installed:
        monkeypatch.setenv("PATH", "")
    source = build.file("a.c", SCALE)
    neon = build.file("b.S", ".syntax unified\nf: vsdot.s8 q0, q1, q2; vfma.f32 q8, q9, q10; sdiv r0, r0, r1")
    assert open_library([source, neon]).architecture is Architecture.A32
    assert open_library([neon]).attributes.hard_float
    assert not open_library([neon], cflags=["-mfloat-abi=softfp"]).attributes.hard_float
    micro = build.file("c.s", ".syntax unified\n.cpu cortex-m7\n.thumb\nf: smlad r0, r0, r1, r2")
    assert open_library([source, micro]).attributes.profile == "M"
    soft = build.object("d.c", "int g;", "-mcpu=cortex-m4", "-mfloat-abi=soft", "-fshort-enums")
    attributes = open_library([soft, source]).attributes
    assert (attributes.profile, attributes.hard_float, attributes.short_enums) == ("M", False, True)
    assert open_library([source]).architecture is Architecture.A64


@pytest.mark.parametrize(
    ("name", "text", "flags", "profile", "hard_float"),
    [
        ("a.S", "f: sdot v0.4s, v1.16b, v2.16b; ptrue p0.s", "", "A", True),
        ("a.S", ".syntax unified\nf: vsdot.s8 q0, q1, q2", "", "A", True),
        ("a.S", ".syntax unified\n.cpu cortex-m4\n.thumb\nf: smlad r0, r0, r1, r2", "", "M", True),
        ("a.c", SCALE, "-mcpu=cortex-m7", "M", True),
        ("a.c", SCALE, "-mcpu=cortex-m4 -mfloat-abi=soft", "M", False),
        ("a.c", SCALE, "-mcpu=cortex-m4+nofp", "M", False),
        ("a.c", NEON_SUM, "-mfpu=neon", "A", True),
        ("a.c", NEON_SUM, "-mfloat-abi=softfp", "A", False),
    ],
)
def test_zig_cc_is_given_the_target_in_its_own_words(build, name, text, flags, profile, hard_float):
    library = open_library(
        [build.file(name, text)], cc=f"{sys.executable} -m ziglang cc", cflags=flags.split()
    )
    assert library.architecture is (Architecture.A64 if "ptrue" in text else Architecture.A32)
    assert (library.attributes.profile, library.attributes.hard_float) == (profile, hard_float)
    assert "nofp" not in flags or not library.attributes.fpu


def test_files_that_do_not_belong_together_are_refused(build):
    hard = build.object("hard.c", "float scale(float); float f(float x) { return scale(x); }", "-mthumb")
    soft = build.object("soft.c", SCALE, "-mfloat-abi=soft")
    wide = build.object("wide.c", SCALE)
    with pytest.raises(ArmsimError, match=r"hard.o passes floats in VFP registers, but .*soft.o in core"):
        open_library([hard, soft])
    with pytest.raises(ArmsimError, match=r"hard.o is 32-bit Arm code, but .*wide.o is AArch64"):
        open_library([wide, hard])
    for other, message in ((soft, "same -mfloat-abi"), (wide, "is AArch64")):
        with pytest.raises(ArmsimError, match=message):
            link([build.archive(f"{other.stem}.a", hard, other)], "f")


def test_an_even_address_past_a_stripped_thumb_function_is_arm_code(build):
    source = ".thumb; .global f; .type f, %function; f: nop; nop; bx lr; nop; .size f, 8; .arm; bx lr"
    code = build.object("a.s", source, "--target=armv7a-linux-gnueabihf", cc=build.zig_cc)
    build.zig("ld.lld", "-shared", "-s", code, "-o", "a.so")
    library = open_library([build.folder / "a.so"])
    start = library.find("f").address
    assert [library.find(start + offset).thumb for offset in (0, 4, 8, 9)] == [True, True, False, True]
