"""32-bit argument placement against real compilers, by the method of test_aapcs64.py."""

import random
import subprocess

import numpy as np
import pytest
from unicorn import arm_const as arm

from armsim.calling.layout import lay_out
from armsim.calling.platforms import APPLE, LINUX
from armsim.calling.prototype import parse_prototype
from armsim.errors import ArmsimError
from armsim.isa.architecture import Architecture
from armsim.loader.toolchain.compiler import zig_command
from tests.calling import test_aapcs64 as wide
from tests.calling.test_aapcs64 import BASE, CODE, OUT, SLOT, STACK
from tests.loader.support32 import processor

HARD = LINUX.for_target(Architecture.A32, hard_float=True)
INTEGERS = [name.replace("__int128", "long long") for name in wide.INTEGERS]
FLOATS = ["float", "double", "float", "long double", "float32x2_t", "int16x8_t", "float32x4x2_t", "v4"]
FLOATS += ["float _Complex", "double _Complex"]
DECLARATIONS = wide.DECLARATIONS.replace("__int128", "long long")
ZIG = zig_command(is_cpp=False, triple="armv7a-linux-gnueabihf")


def call(uc, entry, layout, rng):
    frame = layout.frames[0]
    uc.mem_write(STACK, rng.randbytes(2048))
    for first, given, size, count in (arm.UC_ARM_REG_R0, frame.x, 4, 4), (arm.UC_ARM_REG_D0, frame.v, 8, 8):
        for number in range(count):
            data = (given.get(number, b"") + rng.randbytes(size))[:size]
            uc.reg_write(first + number, int.from_bytes(data, "little"))
    for offset, data in frame.stack:
        assert offset + len(data) <= frame.stack_size
        uc.mem_write(STACK + offset, data)
    uc.reg_write(arm.UC_ARM_REG_SP, STACK)
    uc.reg_write(arm.UC_ARM_REG_LR, OUT)
    uc.emu_start(entry, OUT, count=10_000)
    return layout.result(
        lambda number: uc.reg_read(arm.UC_ARM_REG_R0 + number),
        lambda number: uc.reg_read(arm.UC_ARM_REG_D0 + number).to_bytes(8, "little"),
        uc.mem_read,
        lambda number: b"",
    )


@pytest.mark.parametrize(("abi", "short_enums"), [("hard", False), ("softfp", True)])
@pytest.mark.parametrize(
    "compiler", [ZIG, pytest.param(["arm-none-eabi-gcc"], marks=pytest.mark.outside)], ids=["zig", "gcc"]
)
def test_callees_find_their_arguments(compiler, abi, short_enums, tmp_path):
    rng, platform = random.Random(1), LINUX.for_target(Architecture.A32, abi == "hard", short_enums)
    source = "".join(f"#include <{name}.h>\n" for name in ("arm_neon", "stdbool", "stddef")) + DECLARATIONS
    cases = []
    for index in range(150):
        text, returned = wide.random_prototype(rng, f"f{index}", INTEGERS, FLOATS, most=rng.choice([4, 24]))
        prototype, leaves = parse_prototype(DECLARATIONS + text, platform), []
        arguments = [wide.random_value(rng, p.type, p.name, leaves) for p in prototype.parameters]
        stores = "".join(
            f"*(volatile __typeof__({path}) *){OUT + SLOT * slot} = {path};\n"
            for slot, (path, _) in enumerate(leaves)
        )
        source += f"{text} {{\n{stores}return p{returned}; }}\n"
        cases.append((text, prototype, arguments, leaves, returned))
    (tmp_path / "callees.c").write_text(source)
    flags = ["-O1", "-march=armv7-a", "-mfpu=neon", f"-mfloat-abi={abi}", "-ffreestanding", "-w"]
    flags.append("-fshort-enums" if short_enums else "-fno-short-enums")
    subprocess.run([*compiler, *flags, "-c", "callees.c", "-o", "callees.o"], cwd=tmp_path, check=True)
    code, symbols = wide.read_object((tmp_path / "callees.o").read_bytes())

    uc = processor()
    uc.mem_map(CODE, 16 << 20)
    uc.mem_write(CODE, code)
    for text, prototype, arguments, leaves, returned in cases:
        result = call(
            uc, CODE + symbols[prototype.name], lay_out(prototype, [arguments], platform, BASE), rng
        )
        for slot, (path, expected) in enumerate(leaves):
            assert uc.mem_read(OUT + SLOT * slot, len(expected)) == expected, f"{path} of\n{text}"
        assert wide.matches(result, arguments[returned]), text


def test_a_frame_names_its_registers():
    prototype = parse_prototype("void f(__fp16 a, double b, float c, char d, long long e, int g)", HARD)
    frame = lay_out(prototype, [[1, 2, 3, 4, 5, 6]], HARD, BASE).kernel_frame
    assert frame.names == {
        "s0": "a",
        "s1": "c",
        "s2": "b",
        "s3": "b",
        "r0": "d",
        "r2": "e",
        "r3": "e",
        "sp+0": "g",
    }
    assert frame.v[0] == np.float16(1).tobytes() + bytes(2) + np.float32(3).tobytes()


def test_pointers_in_memory_take_four_bytes():
    text = "struct s { float *p; size_t n; }; void f(struct s *s, float **table)"
    array = np.zeros(2, np.float32)
    layout = lay_out(parse_prototype(text, HARD), [[{"p": array, "n": 7}, [None, array, 9]]], HARD, BASE)
    record, data, table = layout.blocks
    for block, expected in ((record, [data.address, 7]), (table, [0, data.address, 9])):
        block.copy_in(memory := np.zeros(block.size, np.uint8))
        assert memory.view(np.uint32).tolist() == expected


@pytest.mark.parametrize(
    ("text", "argument", "message"),
    [
        ("void f(void *p)", 1 << 32, "32-bit word"),
        ("typedef struct { __fp16 a, b; } S; void f(S s)", {"a": 1}, "GCC passes .* clang"),
        ("void f(__int128 n)", 1, "has no type __int128"),
        ("void f(svbool_t p)", [True] * 16, "has no type svbool_t"),
    ],
)
def test_what_32_bits_cannot_pass(text, argument, message):
    with pytest.raises(ArmsimError, match=message):
        lay_out(parse_prototype(text, HARD), [[argument]], HARD, BASE)


def test_apple_has_no_32_bit_form():
    assert APPLE.for_target(Architecture.A64, hard_float=True) is APPLE
    with pytest.raises(ArmsimError, match="only for AArch64"):
        APPLE.for_target(Architecture.A32, hard_float=True)
