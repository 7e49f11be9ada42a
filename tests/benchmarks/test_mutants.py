"""The mutator makes single changes that really run, and mutants are classed by what they do."""

from random import Random
from unittest.mock import patch

import pytest

from armsim.harness.invocation import read_invocation
from armsim.harness.kernel import Kernel
from armsim.isa.decoder import decode
from benchmarks.mutants.__main__ import figures
from benchmarks.mutants.differential import Difference, Differential
from benchmarks.mutants.mutations import Mutant, applied, draw_mutants, mutations
from benchmarks.mutants.scoring import Result, verdict_on
from tests.support import assembly_source, source_file

RELU = """movi v1.2s, #0
1: ldr s0, [x1], #4; prfm pldl1keep, [x1, #64]; fmax s0, s0, s1; str s0, [x2], #4; subs w0, w0, #1; b.gt 1b"""
LOAD = 0xF9400441  # ldr x1, [x2, #8]


def texts(word, kind):
    return {decode(each).text(0) for each in mutations(word, frozenset())[kind]}


@pytest.fixture(scope="module")
def relu(tmp_path_factory):
    source = source_file(tmp_path_factory.mktemp("relu"), assembly_source(RELU), ".s")
    given = read_invocation(source, {"proto": "void f(int n, const float *x, float *y)", "workload": "relu"})
    kernel = Kernel(given.loaded, given.loaded.library.find("f"), given.request, given.options)
    with patch("benchmarks.mutants.differential.NAN_SHARE", 0.3):  # So few calls might otherwise hold no NaN.
        return kernel, given.options, Differential(kernel, given.options, seed=0, calls=60)


def test_each_kind_changes_one_thing():
    assert {"ldr x0, [x2, #8]", "ldr x1, [x3, #8]"} <= texts(LOAD, "register")
    assert "ldr x0, [x3, #8]" not in texts(LOAD, "register")
    assert {"ldr x1, [x2, #0x10]", "ldr x1, [x2, #0x18]"} <= texts(LOAD, "immediate")
    assert all(decode(each).memory.offset <= 40 for each in mutations(LOAD, frozenset())["immediate"])
    assert "str x1, [x2, #8]" in texts(LOAD, "operation")
    assert {"b.ge 0x8", "b.le 0x8"} <= texts(0x5400004C, "condition")  # of b.gt


def test_mutants_are_seeded_distinct_and_of_executed_code(relu):
    code = relu[2].executed()
    first, second = (list(draw_mutants(code, frozenset(), Random(5))) for _ in range(2))
    assert first == second and len(set(first)) == len(first) > 100
    assert len(code) == 8 and all(code[each.address] != each.word for each in first)


@pytest.mark.parametrize(
    ("index", "flipped", "text", "difference", "verdict"),
    [
        (3, 1 << 12, "fmin s0, s0, s1", Difference.REAL, "killed"),
        (1, 1 << 9, "ldr s0, [x17], #4", Difference.REAL, "killed"),
        (1, 1 << 3, "ldr s8, [x1], #4", Difference.REAL, "killed"),
        (6, 0b0110, "b.ge -0x14", Difference.REAL, "killed"),
        (3, 1 << 13, "fmaxnm s0, s0, s1", Difference.ON_NAN, "survived"),
        (0, 1 << 5, "movi v1.2s, #1", Difference.REAL, "survived"),  # a denormal in place of zero
        (2, 1 << 10, "prfm pldl1keep, [x1, #0x48]", Difference.NONE, "survived"),
    ],
)
def test_a_mutant_runs_in_place_of_the_original_for_a_while(relu, index, flipped, text, difference, verdict):
    kernel, options, differential = relu
    emulator, address = kernel.function.emulator, kernel.function.entry + 4 * index
    word = emulator.code.word(address) ^ flipped
    assert decode(word).text(0) == text
    with applied(emulator, Mutant(address, word, "any")):
        pass  # Nothing runs between this change and the next.
    assert differential.compare(address)[0] is Difference.NONE
    with applied(emulator, Mutant(address + 4, emulator.code.word(address + 4), "any")):
        pass
    with applied(emulator, Mutant(address, word, "any")):
        assert (differential.compare(address)[0], verdict_on(kernel, options)) == (difference, verdict)
    assert differential.compare(address)[0] is Difference.NONE


def test_only_an_error_on_a_wrong_mutant_counts_as_a_kill():
    results = [
        Result("register", Difference.REAL, each, "")
        for each in ("killed", "warned", "not checked", "survived")
    ]
    results += [Result("register", each, "killed", "") for each in (Difference.NONE, Difference.ROUNDING)]
    text = figures({"Some": results})
    assert "| Some | 6 | 1 | 1 | 0 | 4 | 1 | 1 | 1 | 1 | 25.0% |" in text and "kills 2 of 5" in text
