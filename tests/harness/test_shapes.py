"""`check` reaches the shapes, strides and vector lengths at which a kernel goes wrong."""

import pytest

import armsim
from tests.cli.support import gemm

STRIDED = "int M, int N, int K, const float *A, {0} lda, const float *B, {0} ldb, float *C, {0} ldc"
SVE = {"cflags": "-march=armv8.2-a+sve", "core": "neoverse-v1"}


def failures(report):
    return [each for result in report.results for each in result.failures if each.finding.severity == "error"]


@pytest.mark.parametrize(
    ("condition", "shape"),
    [
        ("N % 8 == 5 && K % 8 == 7", {"m": 1, "n": 5, "k": 7}),
        ("N > 200 && K > 300", {"m": 1, "n": 201, "k": 301}),
        ("K == 777", {"m": 1, "n": 1, "k": 777}),
        ("M == 40 && N == 40 && K == 40", {"m": 40, "n": 40, "k": 40}),
        ("j > 3000", {"m": 1, "n": 3002, "k": 1}),
        ("(j & 4095) != j", {"m": 1, "n": 4097, "k": 1}),
    ],
)
@pytest.mark.outside
def test_a_gemm_that_is_wrong_only_on_special_shapes_fails_on_the_least(cli, condition, shape):
    # With the sides that the condition does not need held fixed, the tails take less time.
    fixed = {name: size for name, size in shape.items() if size == 1}
    source = cli.c(gemm(store=f"C[i * N + j] = sum + ({condition})"))
    (failure,) = failures(armsim.check(source, shape=fixed))
    assert failure.shape == shape


def test_the_tails_of_two_array_bounds_are_crossed(cli):
    source = cli.c(
        "void f(int rows, int cols, char *x) { x[rows * cols - (rows % 4 != 2 || cols % 4 != 3)] = 0; }"
    )
    (failure,) = failures(armsim.check(source, proto="void f(int rows, int cols, char x[rows][cols])"))
    assert failure.shape == {"rows": 2, "cols": 3}


def test_an_assertion_of_a_largest_size_is_a_warning(cli):
    source = cli.c(gemm(store="if (K > 900) __builtin_trap(); C[i * N + j] = sum"))
    report = armsim.check(source, shape="m=1,n=2")
    assert report.passed and [(each.rule, each.severity) for each in report.findings] == [("trap", "warning")]


@pytest.mark.parametrize(
    ("row_of_b", "words"),
    [
        ("B + p * ldb", None),
        ("B + p * ldc", "padded rows"),
        ("(float *)((char *)B + (int)(p * ldb * 4))", "2 GiB"),
    ],
)
def test_each_matrix_has_its_own_stride_and_one_is_past_2_gib(cli, row_of_b, words):
    term = f"A[i * lda + p] * ({row_of_b})[j]"
    source = cli.c(gemm(parameters=STRIDED.format("long"), term=term, store="C[i * ldc + j] = sum"))
    found = failures(armsim.check(source, size=2))
    assert all(words in each.placement for each in found) and bool(found) == bool(words)


def test_a_stride_that_its_parameter_cannot_hold_is_not_tried(cli):
    term, store = "A[i * lda + p] * B[p * ldb + j]", "C[i * ldc + j] = sum"
    assert armsim.check(cli.c(gemm(parameters=STRIDED.format("short"), term=term, store=store)), size=2)


def test_a_buffer_that_keeps_the_size_of_the_first_call_overflows(cli):
    store = (
        "static float *row; if (!row) row = malloc(4 * N); C[i * N + j] = *(volatile float *)&row[j] = sum"
    )
    found = failures(armsim.check(cli.c("#include <stdlib.h>\n" + gemm(store=store)), shape="m=1,k=1"))
    assert [(each.finding.rule, each.shape["n"]) for each in found] == [("out-of-bounds", 3)]


def test_sve_code_is_tried_at_other_vector_lengths_unless_it_has_one(cli):
    source = """#include <arm_sve.h>
    void relu(int n, const float *x, float *y) {{
        for (int i = 0; i < n; i += {}) {{
            svbool_t lanes = svwhilelt_b32(i, n);
            svst1(lanes, y + i, svmax_x(lanes, svld1(lanes, x + i), 0.0f));
        }}
    }}"""
    fixed_step = cli.c(source.format("8"))
    assert {each.vector_length for each in failures(armsim.check(fixed_step, shape="n=19", **SVE))} == {128}
    assert armsim.check(fixed_step, shape="n=19", vector_length=256, **SVE)
    assert armsim.check(cli.c(source.format("svcntw()")), shape="n=19", **SVE)
    built_for_256 = SVE | {"cflags": SVE["cflags"] + " -msve-vector-bits=256"}
    assert armsim.check(cli.c(source.format("svcntw()")), shape="n=19", **built_for_256)


def test_a_slow_but_correct_kernel_is_within_the_default_budget(cli):
    source = cli.c(gemm(store="if (!i && !j) for (volatile int t = 0; t < 1000000; t++); C[i * N + j] = sum"))
    assert armsim.run(source, size=2, cache="cold").verified


def test_a_kernel_that_pads_every_side_to_a_block_is_within_the_default_budget(cli):
    block = "if (!i && j % 64 == 0) for (volatile int t = 0; t < 64 * 64 * 64; t++);"
    assert armsim.run(
        cli.c(gemm(store=f"{block} C[i * N + j] = sum")), size="1x2053x1", cache="cold"
    ).verified


def test_a_run_that_fails_after_reading_poison_says_that_check_can_explain_it(cli):
    source = cli.assembly("ldr s0, [x1, x0, lsl #2]")
    given = {"proto": "void f(int n, const float x[n + 1])", "settings": "n=8"}
    assert any("x0" in note and "armsim check" in note for note in armsim.run(source, **given).notes)
    assert "undefined-value" in [each.rule for each in armsim.check(source, **given).findings]
    assert not armsim.run(cli.assembly("ldr s0, [x1, w0, sxtw #2]"), **given).notes


def test_a_fault_that_needs_all_three_sides_is_found(cli):
    source = cli.c(gemm(store="C[i * N + j] = sum + (M > N && N * N > K && K > M + N + 8)"))
    assert [each.finding.rule for each in failures(armsim.check(source, tile="2x2"))] == ["wrong-result"]


def test_a_kernel_with_two_limits_is_tried_on_the_sizes_that_it_takes(cli):
    spec = armsim.Convention(
        prototype="void gemm(int M, int N, int K, const float *A, const float *B, float *C)",
        bind=lambda p: armsim.Binding(
            [(p.m, p.n, p.k, p.buffer("A", p.input("A")), p.buffer("B", p.input("B")), c := p.output("C"))], c
        ),
        workload="gemm",
        legal=lambda p: p.n % 32 == 0 and p.k > 70,
    )
    source = cli.c(gemm(store="C[i * N + j] = sum + (K - N / 8 == 69)"))
    (failure,) = failures(armsim.check(source, spec=spec, shape="m=1"))
    assert failure.shape == {"m": 1, "n": 32, "k": 73}


def test_a_test_for_no_beta_that_takes_in_negative_ones_is_found(cli):
    parameters = "int M, int N, int K, const float *A, const float *B, float beta, float *C"
    store = "C[i * N + j] = beta {} 0 ? sum : sum + beta * C[i * N + j]"
    wrong, right = (cli.c(gemm(parameters=parameters, store=store.format(test))) for test in ("<=", "=="))
    assert [each.placement for each in failures(armsim.check(wrong, size=2))] == ["beta at -1"]
    assert armsim.check(right, size=2)
