"""Attributes and standard type names in typed prototypes."""

import subprocess

import pytest

from armsim.calling import aapcs32
from armsim.calling.platforms import APPLE, LINUX
from armsim.calling.prototype import parse_prototype
from armsim.errors import ArmsimError
from armsim.isa.architecture import Architecture
from tests.support import ZIG_CC

HARD = LINUX.for_target(Architecture.A32, hard_float=True)
SOFT = LINUX.for_target(Architecture.A32, hard_float=False)
NAMES = [
    f"{sign}int{kind}{bits}_t"
    for sign in ("", "u")
    for kind in ("", "_least", "_fast")
    for bits in (8, 16, 32, 64)
]
NAMES += ["intmax_t", "uintmax_t", "intptr_t", "uintptr_t", "size_t", "ptrdiff_t", "wchar_t"]


@pytest.mark.parametrize(
    ("compiler", "platform"),
    [
        ([*ZIG_CC, "aarch64-linux-gnu"], LINUX),
        ([*ZIG_CC, "arm-linux-gnueabihf"], HARD),
        ([*ZIG_CC, "aarch64-macos"], APPLE),
        pytest.param(["aarch64-linux-gnu-gcc"], LINUX, marks=pytest.mark.outside),
        pytest.param(["arm-linux-gnueabihf-gcc"], HARD, marks=pytest.mark.outside),
    ],
)
def test_standard_names_have_the_compilers_size_and_sign(compiler, platform, tmp_path):
    source = "#include <stddef.h>\n#include <stdint.h>\n"
    for name in NAMES:
        ctype = parse_prototype(f"{name} f(void)", platform).result
        source += f'_Static_assert(sizeof({name}) == {ctype.size}, "size");'
        source += f'_Static_assert((({name})-1 < 0) == {int(ctype.kind == "signed")}, "sign");\n'
    widest = parse_prototype("max_align_t f(void)", platform).result
    source += f'_Static_assert(sizeof(max_align_t) == {widest.size}, "size");'
    source += f'_Static_assert(_Alignof(max_align_t) == {widest.align}, "");'
    (tmp_path / "a.c").write_text(source)
    subprocess.run([*compiler, "-c", "a.c", "-o", "a.o"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("text", "platform", "expected"),
    [
        ('__attribute__((pcs("aapcs"))) float f(int n, float x)', HARD, "r1"),
        ('[[gnu::pcs("aapcs")]] float f(int n, float x);', HARD, "r1"),
        ('float f(int n, float x) __attribute__((__pcs__("aapcs-vfp")));', SOFT, "s0"),
        ('float f(float (*g)(float) __attribute__((pcs("aapcs"))), float x)', HARD, "s0"),
        ('typedef float (*t)(float) __attribute__((pcs("aapcs"))); float f(t g, float x)', HARD, "s0"),
        ("struct [[gnu::packed]] s { long long a; }; void f(int n, struct s x)", HARD, "r1"),
        ("typedef struct { long long a; } __packed s; void f(int n, s x)", HARD, "r1"),
        ("struct alignas(8) s { int a; }; void f(int n, s x)", HARD, "r1"),
        ("struct s { [[gnu::aligned(8)]] int a; }; void f(int n, s x)", HARD, "r2"),
        (
            "struct __attribute__((non_trivial)) s { float a; }; struct t { s a[1]; }; t f(int n, t x)",
            HARD,
            "r2",
        ),
    ],
)
def test_attributes_move_arguments(text, platform, expected):
    assert aapcs32.label(aapcs32.place(parse_prototype(text, platform)).arguments[1].pieces[0]) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("struct s { int a, b __attribute__((aligned(8))); }; void f(s x)", "declare that one by itself"),
        ("__attribute__((swiftcall)) void f(int x)", "swiftcall"),
        ('__attribute__((pcs("atpcs"))) void f(int x)', "atpcs"),
    ],
)
def test_what_cannot_be_followed_is_refused(text, cause):
    with pytest.raises(ArmsimError, match=cause):
        parse_prototype(text)
