"""The functions that armsim supplies must act as glibc's and libgcc's do, and be checked as the kernel is."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import armsim
from armsim.emulator.libc import exact
from tests.support import rules, source_file

GUEST = Path(__file__).parent / "guests" / "imports.c"
A64, A32 = "aarch64-linux-gnu", "arm-linux-gnueabihf"
QEMU = {A64: "qemu-aarch64", A32: "qemu-arm"}


def text(value):
    return np.frombuffer(value, np.uint8).copy()


def under_qemu(target, folder, *inputs, cpu="max"):
    subprocess.run([f"{target}-gcc", "-static", *inputs, "-lm", "-o", folder / "program"], check=True)
    return subprocess.run(
        [QEMU[target], "-cpu", cpu, folder / "program"], check=True, capture_output=True
    ).stdout


@pytest.mark.outside
@pytest.mark.parametrize(
    ("target", "compiler"),
    [
        (A64, f"{A64}-gcc -O0 -fno-builtin"),
        (A64, f"{A64}-gcc -O2 -D_FORTIFY_SOURCE=2"),
        (A64, f"clang --target={A64} -O2"),
        (A32, f"{A32}-gcc -O0 -fno-builtin -marm"),
        (A32, f"{A32}-gcc -O2 -D_FORTIFY_SOURCE=2"),
        (A32, f"clang --target={A32} -O2"),
    ],
)
def test_results_match_glibc(target, compiler, tmp_path):
    built = tmp_path / "imports.o"
    subprocess.run([*compiler.split(), "-w", "-c", "-DWITH_MAIN", GUEST, "-o", built], check=True)
    written = np.zeros(1 << 16, np.uint8)
    run = armsim.load(built).function("everything", "long f(char *)").check(written, board="rpi4")
    assert run.findings == []
    ours, theirs = written[: run.value].tobytes(), under_qemu(target, tmp_path, built)
    assert [
        pair for pair in zip(ours.split(b"\n"), theirs.split(b"\n"), strict=True) if len({*pair}) > 1
    ] == []


@pytest.mark.outside
@pytest.mark.parametrize("core", ["cortex-a53", "cortex-a72"])
def test_hwcaps_match_qemus_model_of_the_core(core, asm, tmp_path):
    source = '#include <sys/auxv.h>\n#include <stdio.h>\nint main() { printf("%lu", getauxval(16)); }'
    expected = int(under_qemu(A64, tmp_path, source_file(tmp_path, source, ".c"), cpu=core))
    event_stream = 4  # which qemu does not provide
    assert asm("b getauxval", "long f(long)")(16, core=core).value == expected | event_stream


@pytest.mark.parametrize(
    ("name", "first", "second", "found"),
    [
        ("strcmp", b"abc\0", b"abc\0", []),
        ("strcmp", b"abc", b"abd", []),
        ("strcmp", b"abc", b"abc\0", ["out-of-bounds"]),
        ("strcpy", b"1234", b"abc\0", []),
        ("strcpy", b"123", b"abc\0", ["out-of-bounds"]),
        ("strcat", b"1\0..", b"abc\0", ["out-of-bounds"]),
        ("strpbrk", b"abc", b"c\0", []),
        ("sprintf", b"12", b"%%!\0", ["out-of-bounds"]),
        ("puts", b"abc", b"\0", ["out-of-bounds"]),
        ("longjmp", bytes(8), b"\0", ["trap"]),
        ("_ZSt20__throw_length_errorPKc", b"\0", b"\0", ["trap"]),
    ],
)
def test_bad_arguments_are_findings(asm, name, first, second, found):
    assert rules(asm(f"b {name}", "void f(char *, char *)")(text(first), text(second))) == found


def test_output_becomes_a_note(asm, capfd):
    run = asm("b printf", "int f(const char *, int, double)")(text(b"%d %.1f\n\0"), 3, 2.5)
    assert (run.value, run.notes, capfd.readouterr().out) == (6, ("The kernel printed '3 2.5\\n'.",), "")


def test_a_rounding_mode_that_is_left_behind_is_found(asm):
    function = asm("b fesetround", "int f(int)")
    assert (rules(function(0)), rules(function(1 << 22))) == ([], ["fp-control"])


def test_a_register_is_still_checked_after_longjmp(asm):
    body = """stp x0, x30, [sp, #-16]!; bl _setjmp; cbnz w0, 1f; ldr x0, [sp]; mov w1, #5; bl longjmp
        1: ldp x1, x30, [sp], #16"""
    run = asm(body, "int f(void *)")(np.zeros(40))
    assert (run.value, rules(run)) == (5, [])
    assert rules(asm(body + "; mov x19, #0", "int f(void *)")(np.zeros(40))) == ["callee-saved"]


@pytest.mark.outside
@pytest.mark.parametrize("cc", [f"{A64}-g++", f"clang++ --target={A64}"])
def test_statics_and_call_once_in_cpp(cc, source_folder):
    source = """#include <iostream>
        #include <mutex>
        #include <vector>
        static std::once_flag flag;
        static int next(int n) { static std::vector<int> v(n);
            std::call_once(flag, [] { v.at(2) += 10; }); return ++v[2]; }
        extern "C" int f(int n) { next(n); return next(0); }"""
    function = armsim.load(source_file(source_folder, source, ".cpp"), cc=cc).function("f", "int f(int)")
    run = function.check(3)
    assert (run.value, rules(run), run.notes) == (12, [], ())
    assert "throws std::out_of_range" in function(2).findings[0].message


def test_exact_rounding_agrees_with_numpy():
    values = np.random.default_rng(1).normal(size=500) * 2.0 ** np.arange(-250, 250)
    for kind, dtype in (("e", np.float16), ("f", np.float32), ("d", np.float64)):
        for value in (*values, 0.0, -0.0, np.inf, 65520.0, 2049.0):
            with np.errstate(over="ignore"):
                expected = dtype(value)
            assert exact.encode(value, exact.FORMATS[kind]) == expected.tobytes()
            assert exact.decode(expected.tobytes(), exact.FORMATS[kind]) == float(expected)


@pytest.mark.outside
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_cpp_librarys_templates_are_not_taken_for_kernels(level, source_folder):
    source = """#include <vector>
        void relu(int n, const float *x, float *y) {
            static std::vector<float> zero(1);
            for (int i = 0; i < n; i++) y[i] = x[i] < 0 ? zero[0] : x[i];
        }"""
    assert armsim.run(source_file(source_folder, source, ".cpp"), cc=f"{A64}-g++", cflags=level).verified
