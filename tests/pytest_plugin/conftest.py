import pytest

# pytester unloads the modules that an in-process run imports, and NumPy cannot be loaded twice.
import armsim.pytest_plugin.fixture  # noqa: F401
from tests.support import ROOT

KERNELS = """\
.macro function name; .global \\name; .type \\name, %function; \\name:
.endm
function clobber
    movi v8.4s, #0
    ret
function saves
    stp d8, d9, [sp, #-16]!; movi v8.4s, #0; ldp d8, d9, [sp], #16; ret
.variant_pcs saves_whole
function saves_whole
    str q8, [sp, #-16]!; movi v8.4s, #0; ldr q8, [sp], #16; ret
function scratch
    mov x9, sp; movi v20.4s, #0; ret
function spin
1:  subs x0, x0, #1; b.gt 1b; ret
function read
    ldr x1, [x0], #8; ret
function forward
    br x0
function stop
    brk #0
"""
HEADER = """\
import os, armsim, numpy as np, pytest
def kernel(arm, name, parameters="void", **options):
    return arm.function("kernels.s", name, f"void f({parameters})", **options)
"""


@pytest.fixture
def project(pytester, monkeypatch):
    """Writes a test file beside the kernels. The plug-in is named, so it need not be installed."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "armsim.pytest_plugin")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    pytester.makeini("[pytest]\naddopts = --strict-markers")
    folder = pytester.mkdir("suite")
    (folder / "kernels.s").write_text(KERNELS)
    return lambda tests: (folder / "test_it.py").write_text(HEADER + tests)
