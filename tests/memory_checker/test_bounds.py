"""Bounds and alignment: kernels that must fail, each beside a look-alike that must pass."""

import numpy as np
import pytest

from armsim import Buffer
from tests.aapcs_checker.support import blamed, guilty, marked

AT = "void f(void *p, long offset)"
LIBC = """#include <stdlib.h>
#include <string.h>
void copy(char *to, const char *from, long n) { memcpy(to, from, n); __asm__ volatile(""); }
void tail(char *to, const char *from, long n) { memcpy(to, from, n); }
void heap(long n, long at) { volatile char *p = malloc(n); p[at] = 1; free((void *)p); }
void stale(long n) { char *volatile p = malloc(n); free(p); *(volatile char *)p = 1; }
"""


def octets(count):
    return np.zeros(count, np.uint8)


@pytest.mark.parametrize(
    ("access", "size"),
    [
        ("ldrb w2, [x0]", 1),
        ("str xzr, [x0]", 8),
        ("ldp q0, q1, [x0], #32", 32),
        ("ld1r {v0.4s}, [x0]", 4),
        ("st1 {v0.h}[3], [x0]", 2),
        ("ld3 {v0.4s-v2.4s}, [x0]", 48),
    ],
)
def test_bounds_are_exact(asm, access, size):
    function = asm(marked(f"add x0, x0, x1; >{access}"), AT)
    assert [blamed(function(octets(64), at)) for at in (0, 64 - size)] == [[], []]
    for at, words in ((-1, "1 byte before the start of p"), (65 - size, "1 byte past the end of p")):
        run = function(octets(64), at)
        assert (blamed(run), run.completed) == (guilty("out-of-bounds", "p"), True)
        assert words in run.findings[0].message


@pytest.mark.parametrize(("address", "words"), [(0, "null"), (2**54, "`check`"), (2**64 - 4, "`check`")])
def test_a_wild_address_stops_the_run(asm, address, words):
    run = asm("nop\nldr x0, [x0]", "long f(uint64_t address)")(address)
    assert (blamed(run), run.completed, run.value) == (guilty("out-of-bounds"), False, None)
    assert words in run.findings[0].mend


@pytest.mark.parametrize("offset", [-1, 64, 1 << 30, 1 << 62])
def test_a_prefetch_never_faults(asm, offset):
    function = asm("prfm pldl1keep, [x0, x1]; prfm pstl2strm, [x0, x1]", AT)
    assert blamed(function.check(octets(64), offset, strict_alignment=True)) == []


def test_slack_allows_only_reads_after_the_end(asm):
    load, store = (asm(f"nop\n{access} xzr, [x0, x1]", AT) for access in ("ldr", "str"))
    buffer = Buffer(octets(64), slack=16)
    assert blamed(load.check(buffer, 72)) == []
    for function, at in ((load, 73), (load, -1), (store, 57)):
        assert blamed(function(buffer, at)) == guilty("out-of-bounds", "p")


def test_a_gap_may_be_read_but_not_written(asm):
    load, store = (asm(f"nop\n{access} xzr, [x0, x1]", AT) for access in ("ldr", "str"))
    rows = np.zeros((4, 4), np.float32)[:, :3]
    assert [blamed(store(rows, at)) for at in (4, 5)] == [[], guilty("out-of-bounds", "p")]
    assert [finding.severity for finding in load.check(rows, 8).findings] == ["note"]


def test_const_may_not_be_written_even_with_its_own_value(asm):
    body = "ldr x1, [x0]\nstr x1, [x0]"
    assert blamed(asm(body, "void f(const void *p)")(octets(8))) == guilty("const-write", "p")
    assert blamed(asm(body, "void f(void *p)")(octets(8))) == []
    table = asm(
        marked("adrp x0, t; >str xzr, [x0, :lo12:t]"), extra=".section .rodata; .balign 8; t: .quad 1"
    )
    assert [(finding.rule, finding.line) for finding in table().findings] == [("const-write", 3)]


def test_an_unwritten_element_is_named(asm):
    function = asm("stp xzr, xzr, [x0]; str wzr, [x0, #16]", "void f(float *C)")
    (finding,) = function.check(Buffer(np.zeros((2, 3), np.float32), output=True)).findings
    assert (finding.rule, finding.buffer) == ("unwritten-output", "C")
    assert "C[1][2]" in finding.message
    assert blamed(function.check(Buffer(np.zeros(5, np.float32), output=True))) == []


@pytest.mark.parametrize(("name", "line"), [("copy", 3), ("tail", 4)])
@pytest.mark.parametrize("size", [3, 17, 200])
def test_an_overrun_in_memcpy_is_placed_at_the_call(c_program, name, line, size):
    copy = c_program(LIBC).function(name)
    assert blamed(copy.check(Buffer(octets(size), offset=1), octets(size), size, strict_alignment=True)) == []
    assert blamed(copy(octets(size - 1), octets(size), size)) == [("out-of-bounds", "to", line)]
    assert blamed(copy(octets(size), octets(size - 1), size)) == [("out-of-bounds", "from", line)]


def test_malloc_blocks(c_program):
    program = c_program(LIBC)
    outside = [("out-of-bounds", "a malloc block", 5)]
    assert [blamed(program.function("heap")(5, at)) for at in (-1, 0, 4, 5)] == [outside, [], [], outside]
    assert "after it was freed" in program.function("stale")(5).findings[0].message


def test_repeats_fold_but_different_faults_do_not(asm):
    body = "mov x2, #5; 1: ldr x1, [x0, #8]; ldr x1, [x0, #16]; subs x2, x2, #1; b.ne 1b"
    run = asm(f"{body}\nldr x1, [x0, #-8]\nstr x1, [x0, #8]", "void f(void *p)")(octets(8))
    assert [(finding.line, finding.count) for finding in run.findings] == [(2, 10), (3, 1), (4, 1)]


@pytest.mark.parametrize(
    "access", ["ldxr x2, [x0]", "ldar x2, [x0]", "stlr xzr, [x0]", "ldadd xzr, x2, [x0]", "ldxp x2, x3, [x0]"]
)
def test_ordered_accesses_fault_when_misaligned(asm, access):
    function = asm(marked(f"add x0, x0, x1; >{access}"), AT)
    run = function(octets(64), 4)
    assert (blamed(run), run.completed) == (guilty("alignment", "p"), False)
    assert blamed(function(octets(64), 16)) == []


@pytest.mark.parametrize(
    ("access", "needed"),
    [("ldr q0, [x0]", 16), ("ld1 {v0.4s}, [x0]", 4), ("stp xzr, xzr, [x0]", 8), ("ldrh w2, [x0]", 2)],
)
def test_other_accesses_fault_only_under_strict_alignment(asm, access, needed):
    function = asm(marked(f"add x0, x0, x1; >{access}"), AT)
    assert blamed(function(octets(64), needed // 2)) == []
    assert blamed(function(octets(64), needed // 2, strict_alignment=True)) == guilty("alignment", "p")
    assert blamed(function(octets(64), needed, strict_alignment=True)) == []


@pytest.mark.parametrize(("offset", "crossings"), [(48, 0), (49, 1)])
def test_a_line_crossing_is_only_counted(asm, offset, crossings):
    run = asm("add x0, x0, x1; ld1 {v0.16b}, [x0]", AT)(octets(128), offset, strict_alignment=True)
    assert (blamed(run), sum(row.crossings for row in run.profile.rows)) == ([], crossings)


HEAP_STORIES = """
void *malloc(unsigned long), free(void *);
__attribute__((noinline)) void poke(volatile char *p, int at) { p[at] = 1; }
void overrun_then_free(int n) { char *p = malloc(n); poke(p, n); free(p); }
void stale_then_reused(int n) { char *volatile p = malloc(n); free(p); poke(p, 0); p = malloc(n); }
void both(int n) { char *volatile p = malloc(n); poke(p, n); free(p); *(volatile char *)p = 0; }
"""
PAST, STALE = "past the end of a malloc block", "after it was freed"


@pytest.mark.parametrize(
    ("name", "expected"),
    [("overrun_then_free", [PAST]), ("stale_then_reused", [STALE]), ("both", [PAST, STALE])],
)
def test_an_access_is_described_by_the_heap_of_its_time(c_program, name, expected):
    findings = c_program(HEAP_STORIES).function(name)(40).findings
    assert len(findings) == len(expected)
    assert all(words in finding.message for words, finding in zip(expected, findings, strict=True))
