"""The 32-bit runtime, run on Unicorn's Cortex-M."""

import random
import struct

import numpy as np
import pytest
from unicorn import UC_HOOK_MEM_READ, UC_HOOK_MEM_WRITE, UC_MEM_WRITE

from armsim.isa.architecture import Architecture
from armsim.isa.instruction import V0
from armsim.loader.library import open_library
from armsim.runtime.records import DRIVER, END, call_record
from tests.loader.support import DATA
from tests.loader.support32 import Guest32

SIZES = [*range(40), 63, 64, 65, 300]
PRESERVED = [f"r{n}" for n in range(4, 12)]
NOISE = random.Random(1).randbytes(2048)
TARGET = """
int sum(int a, int b, int c, int *total, int d, int e, float p, float q, double r) {
    return *total += a + 2*b + 3*c + 4*d + 5*e + p + 2*q + 3*r;
}
int first(int a) { return a; }
"""


class Runtime(Guest32):
    """Calls a routine on noise, records the bytes touched, and checks alignment and preserved registers."""

    def __init__(self, library):
        self.entries = {symbol.name: library.link(symbol)[1] for symbol in library.functions()}
        self.image = library.link(library.find("sum"))[0]
        super().__init__(self.image, {"malloc": lambda size: DATA if size < 1000 else 0})
        self.uc.hook_add(UC_HOOK_MEM_READ | UC_HOOK_MEM_WRITE, self.touch, begin=DATA, end=DATA + 0xFFFF)

    def touch(self, _uc, access, address, size, _value, _data):
        assert address % min(size, 4) == 0
        (self.written if access == UC_MEM_WRITE else self.read).update(range(address, address + size))

    def run(self, name, *arguments, memory=NOISE):
        self.read, self.written = set(), set()
        self.uc.mem_write(DATA, bytes(memory))
        for value, register in enumerate(PRESERVED):
            self[register] = value + 1000
        result = self.call(self.image.runtime_address(name), *arguments)
        assert [self[register] - 1000 for register in PRESERVED] == list(range(len(PRESERVED)))
        self.memory = self.uc.mem_read(DATA, len(memory))
        return result

    def wide(self, name, first, second):
        """Arguments and results in the pairs r1:r0 and r3:r2."""
        self.run(name, first, first >> 32, second, second >> 32, memory=b"")
        return self["r1"] << 32 | self["r0"], self["r3"] << 32 | self["r2"]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("runtime") / "target.c"
    path.write_text(TARGET)
    return open_library([path], cpu="cortex-m7")


@pytest.fixture
def runtime(library):
    return Runtime(library)


def span(start, size):
    return set(range(DATA + start, DATA + start + size))


def operands(bits, signed):
    rng = random.Random(bits)
    values = [0, 1, 2, (1 << bits - 1) - 1, 1 << bits - 1, (1 << bits) - 1]
    values += [rng.getrandbits(rng.randint(1, bits)) * rng.choice([1, -1]) % (1 << bits) for _ in range(14)]
    values = [value - (value >> bits - 1 << bits) * signed for value in values]
    return [(a, b) for a in values for b in values if b]


def divided(a, b, bits):
    quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return quotient % (1 << bits), (a - quotient * b) % (1 << bits)


@pytest.mark.parametrize(
    ("name", "distance"),
    [
        *((name, distance) for name in ("memcpy", "__aeabi_memcpy") for distance in (500, 501)),
        *(("memmove", distance) for distance in (-20, -4, -1, 0, 1, 4, 20)),
        ("__aeabi_memmove4", 4),
    ],
)
def test_copies(runtime, name, distance):
    for size in SIZES:
        for start in range(500, 504):
            to = start + distance
            assert runtime.run(name, DATA + to, DATA + start, size) == DATA + to
            assert runtime.memory == NOISE[:to] + NOISE[start : start + size] + NOISE[to + size :]
            assert (runtime.read, runtime.written) == (span(start, size), span(to, size))


def test_fills(runtime):
    for size in SIZES:
        for start in (0, 1, 3):
            calls = [
                ("memset", 0x1AB, size),
                ("__aeabi_memset", size, 0xAB),
                ("bzero", size),
                ("__aeabi_memclr", size),
            ]
            for name, *rest in calls:
                assert runtime.run(name, DATA + start, *rest) == DATA + start
                assert runtime.memory[start : start + size] == (b"\xab" if "set" in name else b"\0") * size
                assert runtime.written == span(start, size)


def test_comparisons_and_lengths(runtime):
    for size in (0, 1, 17):
        for differing in range(size + 1):
            memory = bytearray(NOISE[:64] * 2)
            memory[differing] ^= 0x80
            expected = memory[differing] - memory[64 + differing] if differing < size else 0
            assert runtime.run("memcmp", DATA, DATA + 64, size, memory=memory) == expected % (1 << 32)
            assert runtime.read <= span(0, size) | span(64, size)
        assert runtime.run("strlen", DATA, memory=b"a" * size + b"\0b") == size
        assert runtime.read == span(0, size + 1)


def test_calloc_and_checked_forms(runtime):
    assert runtime.run("calloc", 7, 11) == DATA
    assert (runtime.memory[:77], runtime.written) == (bytes(77), span(0, 77))
    assert runtime.run("calloc", 100, 100) == runtime.run("calloc", 1 << 31, 2) == 0
    runtime.run("__memcpy_chk", DATA, DATA + 100, 8, 8)
    assert runtime.written == span(0, 8)
    runtime.run("__memcpy_chk", DATA, DATA + 100, 9, 8)
    assert (runtime.written, runtime.reached[-1]) == (set(), "__chk_fail")


@pytest.mark.parametrize("sign", ["", "u"])
def test_division(runtime, sign):
    for a, b in operands(32, not sign):
        assert (runtime.run(f"__aeabi_{sign}idivmod", a, b), runtime["r1"]) == divided(a, b, 32)
    for a, b in operands(64, not sign):
        assert runtime.wide(f"__aeabi_{sign}ldivmod", a, b) == divided(a, b, 64)
    assert runtime.run(f"__aeabi_{sign}idiv", 45, 7) == 6
    runtime.run(f"__aeabi_{sign}idiv", 1, 0)
    runtime.wide(f"__aeabi_{sign}ldivmod", 1, 0)
    assert runtime.reached == ["__aeabi_idiv0", "__aeabi_ldiv0"]


def test_long_shifts_and_products(runtime):
    for value in (0x1234_5678_9ABC_DEF1, -0x1234_5678_9ABC_DEF1):
        for n in range(64):
            for name, expected in {
                "llsl": value << n,
                "llsr": value % 2**64 >> n,
                "lasr": value >> n,
            }.items():
                assert runtime.wide(f"__aeabi_{name}", value, n)[0] == expected % 2**64
    for a, b in operands(64, True):
        assert runtime.wide("__aeabi_lmul", a, b)[0] == a * b % 2**64


@pytest.mark.parametrize("dtype", ["int32", "float16", "float32", "float64"])
def test_rows_are_added_copied_and_cleared(runtime, dtype):
    both = np.random.default_rng(1).integers(-99, 99, (2, 4, 8)).astype(dtype)
    arguments = DATA, DATA + both[0].nbytes, 3, 5 * both.itemsize, both.strides[1], both.strides[1]
    for name, kept in ((f"armsim_add_{dtype}", 1), ("armsim_copy_rows", 0)):
        runtime.run(name, *arguments, memory=both.tobytes())
        expected = both.copy()
        expected[0, :3, :5] = kept * both[0, :3, :5] + both[1, :3, :5]
        assert np.array_equal(np.frombuffer(runtime.memory, dtype), expected.ravel())
    runtime.run("armsim_clear", DATA, size := 5 * both.itemsize)
    assert runtime.memory == bytes(size) + NOISE[size:]


@pytest.mark.parametrize("size", [1, 2, 4, 8, 16])
def test_transposes(runtime, size):
    runtime.run(f"armsim_transpose_{size}", DATA + 1024, DATA, 3, 5, 3 * size, 7 * size, 2, 15 * size)
    source = np.frombuffer(NOISE, f"V{size}", 42).reshape(2, 3, 7)[:, :, :5]
    assert runtime.memory[1024 : 1024 + 30 * size] == source.transpose(0, 2, 1).tobytes()
    assert runtime.written == span(1024, 30 * size)


def test_driver(runtime):
    def arguments(a, e):
        registers = {n: struct.pack("<i", value) for n, value in enumerate((a, 2, 3))}
        registers |= {
            3: struct.pack("<I", DATA + 2000),
            V0: struct.pack("<2f", 6, 7),
            V0 + 1: struct.pack("<d", 8),
        }
        return registers, struct.pack("<2i", 4, e)

    def drive(*records):
        return runtime.run(DRIVER, DATA, memory=(b"".join(records) + END).ljust(2048, b"\0"))

    target, once = runtime.entries["sum"], 1 + 4 + 9 + 16 + 25 + 6 + 14 + 24
    full = call_record(target, arguments(1, 5), architecture=Architecture.A32)
    thrice = call_record(target, arguments(1, 5), 3, arguments(0, 7), Architecture.A32)
    bare = call_record(runtime.entries["first"], ({0: b"c\0\0\0"}, b""), architecture=Architecture.A32)
    assert drive(full, bare) == 99
    assert drive(full, bare, full) == 2 * once
    assert drive(thrice, full) == 4 * once + 3 * (-1 + 5 * 2)
