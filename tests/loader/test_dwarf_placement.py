"""Functions called through their DWARF must find their arguments, so the compiler is the oracle."""

import pytest

import armsim
from armsim.errors import ArmsimError

SOURCE = """
typedef long long i64;
struct Aligned { alignas(16) long a; long b; };
struct alignas(16) Whole { long a, b; };
typedef long raised __attribute__((aligned(16)));
struct ByTypedef { raised a; long b; };
typedef i64 lowered __attribute__((aligned(4)));
struct Lowered { lowered a; };
struct Plain { i64 a; };
struct __attribute__((packed)) Packed { i64 a; };
#pragma pack(push, 4)
struct Pragma { i64 a; };
#pragma pack(pop)
struct alignas(2 * sizeof(long)) Pair { long a, b; };
struct HoldsPair { Pair p; };
struct Longs { long a, b; };
struct HoldsLongs { Longs p; };
struct Nested { Packed p; };
struct __attribute__((packed)) Odd { char c; int a; };
union Union { i64 a; double d; };
struct Floats { alignas(16) float a; float b, c, d; };
struct Owner { int a; ~Owner() { asm(""); } };
struct Copier { float a; Copier(const Copier &other) : a(other.a) {} };
struct Defaulted { int a; Defaulted(const Defaulted &) = default; ~Defaulted() = default; };
struct Pinned { int a; Pinned(const Pinned &) = delete; };
struct Movable { int a; Movable(const Movable &) = delete; Movable(Movable &&) = default; };
template <class T> struct Box { T a; Box(const Box &other) : a(other.a) {} };
typedef Box<int> Boxed;
struct Holder { Owner p; };
struct Empty {};
struct Guard { ~Guard() { asm(""); } };
struct OnEmpty : Empty { float a; };
struct OnGuard : Guard { int a; };
struct Derived : Plain { int b; };
struct Bits { int a : 3; };
#define TAKE(T, member) int take_##T(int pad, T x, int last) { return pad * 100 + (int)x.member * 10 + last; }
extern "C" {
Owner give_owner(int a) { return Owner{a}; }
int take_Empty(Empty, int last) { return last; }
TAKE(Bits, a)
#ifdef __arm__
#define BASE __attribute__((pcs("aapcs")))
#else
#define BASE
#endif
BASE float base_pcs(int n, float x) { return x + n; }
BASE float base_result(int n) { return n; }
float usual_pcs(int n, float x) { return x - n; }
float usual_result(int n) { return -n; }
"""
FLAT = "Aligned Whole ByTypedef Lowered Plain Packed Pragma Odd Union Floats Owner Copier Defaulted Pinned"
FLAT += " Movable Boxed OnEmpty OnGuard Derived"
CASES = dict.fromkeys(FLAT.split(), "a") | dict.fromkeys(
    ["Nested", "Holder", "HoldsPair", "HoldsLongs"], "p.a"
)
HARD = ["-march=armv7-a", "-mfpu=neon", "-mfloat-abi=hard"]
BUILDS = [
    pytest.param("zig", ["--target=aarch64-linux-gnu"], id="clang-64"),
    pytest.param("zig", ["--target=armv7a-linux-gnueabihf", *HARD], id="clang-32"),
    pytest.param("aarch64-linux-gnu-g++", [], id="gcc-64", marks=pytest.mark.outside),
    pytest.param("arm-none-eabi-g++", [*HARD, "-mthumb"], id="gcc-32", marks=pytest.mark.outside),
]


@pytest.mark.parametrize("level", ["-O0", "-O2", "-O2 -gdwarf-4"])
@pytest.mark.parametrize(("cc", "flags"), BUILDS)
def test_callees_find_their_arguments(build, cc, flags, level):
    source = SOURCE + "".join(f"TAKE({name}, {member})\n" for name, member in CASES.items()) + "}"
    flags = [*flags, *level.split(), "-fno-exceptions", "-fno-rtti"]
    program = armsim.load(build.object("a.cpp", source, *flags, cc=build.zig_cc if cc == "zig" else cc))

    def call(name, *arguments):
        try:
            return program.function(name)(*arguments).value
        except ArmsimError as error:
            return str(error)

    values = {"a": {"a": 2}, "p.a": {"p": {"a": 2}}}
    got = {name: call(f"take_{name}", 1, values[member], 3) for name, member in CASES.items()}
    assert got == dict.fromkeys(CASES, 123)
    assert call("give_owner", 7) == {"a": 7}
    assert (call("base_pcs", 1, 2.5), call("usual_pcs", 1, 2.5)) == (3.5, 1.5)
    assert (call("base_result", 4), call("usual_result", 4)) == (4, -4)
    assert "bit-fields (Bits)" in call("take_Bits")
    assert "an empty class (Empty)" in call("take_Empty")


# Each body leaves less evidence of where `x` is than TAKE does. With `pad` 1, it must give the number.
BODIES = {
    "ignores": ("return pad + 4;", 5),
    "calls": ("return opaque(pad) + 4;", 5),
    "high_half": ("return x.a >> 32;", 7),
    "branches": ("if (pad != 1) return opaque(0); return x.a + (x.a >> 32);", 9),
    "loops": ("int sum = 0; while (opaque(pad--)) sum += x.a; return sum;", 2),
    "forwards": ("return low_half(pad, x);", 2),
}


@pytest.mark.parametrize("level", ["-O0", "-O2", "-Os", "-O2 -fno-var-tracking"])
@pytest.mark.parametrize(("cc", "flags"), [BUILDS[1], BUILDS[3]])
def test_a_struct_is_ordinary_unless_something_points_to_packing(build, cc, flags, level):
    source = """
    struct Plain { long long a; };
    struct __attribute__((packed)) Packed { long long a; };
    #define APART __attribute__((noinline))
    APART int opaque(int n) { asm volatile("" : "+r"(n)); return n; }
    APART int low_half(int, Plain x) { return x.a; }
    APART int low_half(int, Packed x) { return x.a; }
    """
    expected = {}
    for struct in ("Plain", "Packed"):
        for name, (body, value) in BODIES.items():
            source += f'extern "C" int {name}_{struct}(int pad, {struct} x) {{ {body} }}\n'
            expected[f"{name}_{struct}"] = value
    level = level.removesuffix(" -fno-var-tracking") if cc == "zig" else level
    path = build.object("a.cpp", source, *flags, *level.split(), cc=build.zig_cc if cc == "zig" else cc)
    program = armsim.load(path)
    assert {name: program.function(name)(1, {"a": 7 << 32 | 2}).value for name in expected} == expected


def test_many_structs_that_could_be_packed_are_passed_as_ordinary_ones(build):
    source = "".join(f"struct s{n} {{ long long a; }};" for n in range(8))
    source += f"int f(int pad, {', '.join(f'struct s{n} x{n}' for n in range(8))}) {{ return x0.a + x7.a; }}"
    path = build.object("a.c", source, "--target=armv7a-linux-gnueabihf", cc=build.zig_cc)
    assert armsim.load(path).function("f")(0, *({"a": 1 << n} for n in range(8))).value == 129
