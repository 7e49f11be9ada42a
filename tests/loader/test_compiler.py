import shlex
import time

import pytest

from armsim.errors import ArmsimError
from armsim.loader.toolchain import compiler
from armsim.loader.toolchain.compiler import compile_source, zig_command
from tests.loader.support import call


@pytest.fixture(autouse=True)
def only_zig(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("ARMSIM_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("ARMSIM_CC", raising=False)


def keep(path, **options):
    """Cache a source. One that is saved in the very tick in which the compiler starts is not cached."""
    (path.parent / "cache").mkdir(exist_ok=True)
    time.sleep(0.03)
    compile_source(path, **options)
    assert any((path.parent / "cache" / "objects").iterdir())


def wrapper(build, script):
    """A compiler that is a shell script, in which $CC is a real one."""
    path = build.file(
        "cc", f"#!/bin/bash\ncd {build.folder}\nCC=({shlex.join(zig_command(is_cpp=False))})\n{script}"
    )
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize(
    ("name", "headers"),
    [("a.c", "string.h stdlib.h math.h stdio.h assert.h"), ("a.cpp", "algorithm cmath cstring cstdint")],
)
def test_standard_headers(build, name, headers):
    source = "".join(f"#include <{header}>\n" for header in headers.split()) + "long f() { return MR; }"
    assert call([build.file(name, source)], "f", defines={"MR": 8}) == 8


@pytest.mark.parametrize("name", ["a.s", "a.S"])
def test_assembly_may_use_extensions(build, name):
    source = """sdot v0.4s, v1.16b, v2.16b; fmla v0.8h, v1.8h, v2.8h; smmla v0.4s, v1.16b, v2.16b
    bfdot v0.4s, v1.8h, v2.8h; ptrue p0.s; ldadd x0, x1, [x2]\n"""
    assert compile_source(build.file(name, source)).startswith(b"\x7fELF")


def test_cache_follows_headers_and_flags(build, monkeypatch):
    build.file("my #1 header.h", "#define V 1")
    path = build.file("-a $b.c", '#include "my #1 header.h"\nlong f(void) { return V + W; }')
    keep(path, cflags=["-DW=0"])
    with monkeypatch.context() as patch:
        patch.delattr(compiler, "_run")
        assert call([path], "f", cflags=["-DW=0"]) == 1
    build.file("my #1 header.h", "#define V 2")
    assert [call([path], "f", cflags=[f"-DW={w}"]) for w in (0, 10)] == [2, 12]


def test_cache_sees_a_header_that_shadows_another_or_that_is_only_looked_for(build):
    (build.folder / "inc").mkdir()
    build.file("inc/v.h", "#define V 1")
    source = '#include "v.h"\n#if __has_include("w.h")\n#define V 3\n#endif\nlong f(void) { return V; }'
    path, flags = build.file("a.c", source), [f"-I{build.folder}/inc"]
    for value, header in enumerate(["v.h", "w.h"], 2):
        keep(path, cflags=flags)
        build.file(header, "#define V 2")
        assert call([path], "f", cflags=flags) == value


@pytest.mark.parametrize("saved", ["a.c", "v.h"])
def test_cache_keeps_nothing_that_was_saved_in_mid_compile(build, saved):
    build.file("v.h", "#define V 1")
    path = build.file("a.c", '#include "v.h"\nlong f(void) { return V; }')
    build.file("next", "#define V 2" if saved == "v.h" else "long f(void) { return 2; }")
    cc = wrapper(build, f'"${{CC[@]}}" "$@"; [ -s next ] && echo "$(<next)" >{saved} && : >next; exit 0')
    time.sleep(0.03)
    assert [call([path], "f", cc=cc) for _ in range(2)] == [1, 2]


def test_cache_sees_what_a_wrapper_really_runs(build, monkeypatch):
    path = build.file("a.c", "long f(void) { return (char)-1; }")
    cc = wrapper(build, 'exec "${CC[@]}" $EXTRA "$@"')
    keep(path, cc=cc)
    monkeypatch.setenv("EXTRA", "-fsigned-char")
    assert call([path], "f", cc=cc) % 2**64 == 2**64 - 1


def test_inline_assembly_that_includes_a_file_is_never_stale(build):
    path = build.file("a.c", f'asm(".global f; f: .include \\"{build.folder}/body.inc\\"; ret");')
    for value in (1, 2):
        build.file("body.inc", f"mov x0, #{value}\n")
        time.sleep(0.03)
        assert call([path], "f") == value


def test_assembler_includes_are_never_stale(build):
    path = build.file("a.s", f'.global f\nf:\n.include "{build.folder}/body.inc"\nret\n')
    for value in (1, 2):
        build.file("body.inc", f"mov x0, #{value}\n")
        assert call([path], "f") == value


def test_a_damaged_or_unwritable_cache_is_harmless(build, monkeypatch):
    path = build.file("a.c", "long f(void) { return 5; }")
    keep(path)
    (entry,) = (build.folder / "cache" / "objects").iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    assert call([path], "f") == 5
    monkeypatch.setenv("ARMSIM_CACHE_DIR", str(path))
    assert call([path], "f") == 5


def test_failures_name_their_cause(build, monkeypatch):
    path = build.file("a.c", "int f(void) { return nonsense; }")
    for cc, message in {None: "undeclared identifier", "no-such-cc": "cannot run", "cc 'a": "quotes"}.items():
        with pytest.raises(ArmsimError, match=message):
            compile_source(path, cc=cc)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(ArmsimError, match=r'pip install "armsim\[cc\]"'):
        compile_source(path)
