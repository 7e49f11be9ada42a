import pytest

from tests.support import assembly_source_a32


@pytest.fixture
def failures(pytester, project):
    """Runs each line as a test, and gives its failure's text, which is empty if it passed."""

    def run(*bodies):
        project("".join(f"def test_{n}(arm):\n    {body}\n" for n, body in enumerate(bodies)))
        reports = pytester.inline_run().getreports("pytest_runtest_logreport")
        texts = [report.longreprtext for report in reports if report.when == "call"]
        assert len(texts) == len(bodies)
        assert not any("armsim/" in text for text in texts), texts
        return texts

    return run


@pytest.fixture
def outcomes(failures):
    """Checks that each line fails with the given words, or passes if there are none."""

    def check(cases):
        for (body, words), text in zip(cases.items(), failures(*cases), strict=True):
            assert words in text if words else not text, f"{body}\n{text}"

    return check


def test_a_finding_fails_the_test_and_names_both_lines(failures):
    (text,) = failures("kernel(arm, 'clobber')()")
    assert text.startswith("error[callee-saved]: clobber returns with d8 changed\n  suite/kernels.s:4 ")
    assert text.endswith("suite/test_it.py:5: kernel(arm, 'clobber')()")


def test_ignoring_and_expecting(outcomes):
    outcomes(
        {
            "kernel(arm, 'clobber').check()": "d8 changed",
            "kernel(arm, 'clobber', ignore='callee-saved:clob*')()": "",
            "kernel(arm, 'clobber')(ignore=['callee-saved'])": "",
            "kernel(arm, 'clobber')(ignore='callee-saved:other')": "d8 changed",
            "kernel(arm, 'clobber')(ignore='calee-saved')": "Did you mean callee-saved",
            "assert kernel(arm, 'clobber')(expect='callee-saved').errors": "",
            "kernel(arm, 'saves')(expect='callee-saved')": "expected callee-saved from saves",
            "kernel(arm, 'clobber')(expect='trap')": "d8 changed",
            "kernel(arm, 'saves')(expect='nothing')": "is not a rule",
        }
    )


def test_the_project_s_ignores_apply(pytester, outcomes):
    pytester.makepyprojecttoml('[tool.armsim]\nignore = ["callee-saved"]')
    outcomes({"kernel(arm, 'clobber')()": "", "kernel(arm, 'stop')()": "error[trap]"})


def test_loading(outcomes):
    value = "open('v.s', 'w').write('.global f; f: mov x0, {0}; ret\\n'); "
    value += "assert arm.function('v.s', 'f', 'int f(void)')().value == {0}"
    outcomes(
        {
            "assert arm.load('kernels.s')._loaded is arm.load(['suite/kernels.s'])._loaded": "",
            "assert arm.load('kernels.s')._loaded is not arm.load('kernels.s', cflags='-g0')._loaded": "",
            value.format(1): "",
            value.format(2): "",
            "kernel(arm, 'forward', 'void (*g)(void)')(kernel(arm, 'stop'))": "error[trap]",
            "arm.load('absent.s')": "absent.s",
            "arm.load('kernels.s', flags='-g')": "Did you mean cflags",
            "kernel(arm, 'spin', 'long n')()": "ArmsimError",
        }
    )


def test_assert_preserved(outcomes):
    cases = {
        ("saves", "v8-v15, x19-x28, d8, q10, sp, x9, v16-v31"): "",
        ("saves", "q8"): "saves writes q8",
        ("saves_whole", "q8, v8-v23"): "",
        ("clobber", "v8-v15"): "d8 changed",
        ("clobber", "d9-d15"): "",
        ("scratch", "x9"): "scratch writes x9",
        ("scratch", "V16-V31"): "scratch writes v20",
        ("stop", "x19"): "did not return",
    } | {("saves", name): "is not a register" for name in ("x31", "v15-v8", "x1-v3", "r4", "")}
    body = "arm.assert_preserved(kernel(arm, {!r})(ignore='callee-saved,trap'), {!r})"
    writeback = "arm.assert_preserved(kernel(arm, 'read', 'void *p')(np.zeros(8)), 'x0')"
    outcomes({body.format(*case): words for case, words in cases.items()} | {writeback: "read writes x0"})


def test_assert_preserved_in_32_bit_code(pytester, outcomes):
    (pytester.path / "suite" / "small.s").write_text(
        assembly_source_a32(
            "push {r4}; mov r4, #0; pop {r4}; mov r7, r4; vmov.i32 q4, #0; vmov.i32 d17, #0", "thumb"
        )
    )
    cases = {
        "r4-r6, r8-r11, q5-q7, d10, s20-s31, sp, lr, fpscr, r0, q9": "",
        "r4-r11": "r7 changed",
        "q4-q7": "q4 changed",
        "d9": "q4 changed",
        "s16": "q4 changed",
        "q8": "f writes q8",
    } | dict.fromkeys(("x19", "q16", "r15"), "such as r4-r11")
    body = "arm.assert_preserved(arm.function('small.s', 'f', 'void f(void)')(ignore='callee-saved'), {!r})"
    outcomes({body.format(names): words for names, words in cases.items()})


def test_cortex_m_code_gets_its_default_core(pytester, outcomes):
    (pytester.path / "suite" / "small.s").write_text(
        assembly_source_a32("nop", "thumb", target=".cpu cortex-m4")
    )
    outcomes({"assert arm.function('small.s', 'f', 'void f(void)')().core == 'cortex-m4'": ""})


def test_budgets(failures):
    spin = "run = kernel(arm, 'spin', 'long n')(500); "
    read = "run = kernel(arm, 'read', 'void *p')(np.zeros(8), cache='cold'); "
    exact, slow, within, missed, unknown = failures(
        spin + "arm.assert_cycles(run, at_most=run.cycles)",
        spin + "arm.assert_cycles(run, at_most=100)",
        read + "arm.assert_misses(run, 'L1D', at_most=1)",
        read + "arm.assert_misses(run, 'L1D', at_most=0)",
        read + "arm.assert_misses(run, 'L9', at_most=0)",
    )
    assert exact == within == ""
    assert "cycles, over its budget of 100\n  stalls: " in slow
    assert "hottest loop: suite/kernels.s:14" in slow and "500 iterations" in slow
    assert "takes 1 L1D misses, over its budget of 0\n  by buffer: p 1\n  stalls: " in missed
    assert "no cache named L9" in unknown


def test_cores(pytester, project):
    project("""
def test_any(arm):
    assert kernel(arm, "saves")().core == arm.core
    assert kernel(arm, "saves")(board="rpi3").core == "cortex-a53"
    assert kernel(arm, "saves", core="a73")().core == "cortex-a73"
@pytest.mark.armsim(cores=["a53", "cortex-a76"], ignore="callee-saved")
def test_both(arm, request):
    assert kernel(arm, "clobber")().core in request.node.name
@pytest.mark.armsim(cores="cortex-a76")
def test_big(arm): pass
""")

    def passed(*options):
        return [report.head_line for report in pytester.inline_run(*options).listoutcomes()[0]]

    assert passed() == ["test_any", "test_both[cortex-a53]", "test_both[cortex-a76]", "test_big[cortex-a76]"]
    assert passed("--armsim-core", "a53") == ["test_any[cortex-a53]", "test_both[cortex-a53]"]
    assert len(passed("--armsim-core", "a53,a76")) == 5


@pytest.mark.parametrize(
    ("marker", "words"), [("cores=['a5x']", "a5x"), ("core='a53'", "takes cores="), ("cores=[]", "is empty")]
)
def test_a_bad_marker_is_an_error(pytester, project, marker, words):
    project(f"@pytest.mark.armsim({marker})\ndef test_it(arm): pass")
    result = pytester.runpytest()
    result.assert_outcomes(errors=1)
    assert words in result.stdout.str() and "armsim/" not in result.stdout.str()
