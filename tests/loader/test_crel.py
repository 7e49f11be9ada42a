"""An object with CREL relocations must link to the same bytes as one with the usual kind."""

import pytest

from armsim.errors import ArmsimError
from tests.loader.support import link

CREL = "-Wa,--crel,--allow-experimental-crel"
SOURCE = """
int table[300] = {1}, *ends[] = {table + 299, table + 2, table - 1};
__thread int counter;
int missing(int);
__attribute__((noinline)) static int helper(int i) { return table[i] + table[200]; }
int tail(int i) { return missing(i + 1); }
int f(int i) { return helper(i) + *ends[i] + missing(counter++) + "text"[i]; }
"""
ARM = "--target=armv7a-linux-gnueabihf"


@pytest.mark.parametrize(
    "flags", ["-fPIC", "-fno-pic", f"{ARM} -fPIC", f"{ARM} -fno-pic", f"{ARM} -mthumb -fPIC"]
)
def test_the_image_is_the_same(build, flags):
    def contents(*more):
        path = build.object("a.c", SOURCE, "-ffunction-sections", *flags.split(), *more, cc=build.zig_cc)
        assert (b".crel.text" in path.read_bytes()) == bool(more)
        return [(segment.address, bytes(segment.data)) for segment in link([path], "f")[0].segments]

    assert contents(CREL) == contents()


def test_an_unknown_kind_of_relocation_section_is_refused(build):
    data = build.object("a.c", SOURCE, CREL, cc=build.zig_cc).read_bytes()
    path = build.file("b.o", data.replace(b"\x14\0\0\x40", b"\x15\0\0\x40"))
    with pytest.raises(ArmsimError, match=r"relocations in \.crel\.text, a section of type 0x40000015"):
        link([path], "f")
