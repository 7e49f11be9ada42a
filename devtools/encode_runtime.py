"""Assembles armsim/runtime/*/*.S, and writes each one's machine code as text beside it."""

import shlex

from armsim.isa.architecture import Architecture
from armsim.loader.elf import constants as elf
from armsim.loader.elf.reader import open_elf
from armsim.loader.toolchain.compiler import compile_source, zig_command
from armsim.runtime.encodings import SOURCES, folder

_BRANCHES = (282, 283, 10, 30)  # the relocations of b and bl, in A64 and in Thumb
_UNIT_BYTES = {Architecture.A64: 4, Architecture.A32: 2}


def encode(architecture: Architecture, source: str) -> str:
    path, unit = folder(architecture) / f"{source}.S", _UNIT_BYTES[architecture]
    # Assemblers differ in the Thumb encodings that they pick, so this is always the same one.
    thumb_cc = shlex.join([*zig_command(is_cpp=False, triple="thumbv7em-none-eabihf"), "-mcpu=cortex-m4"])
    compiled = compile_source(path, cc=thumb_cc if architecture is Architecture.A32 else None)
    file = open_elf(memoryview(compiled), path.name)
    index, text = next((index, section) for index, section in enumerate(file.sections) if section.is_code)
    functions = list(file.symbols.select((file.symbols.types == elf.STT_FUNC) & file.symbols.is_defined))
    branches = {}
    for section in file.relocation_sections:
        if section.info == index:
            for offset, kind, symbol, addend in file.relocations(section).tolist():
                if kind not in _BRANCHES or addend:
                    raise SystemExit(f"{path.name}+{offset:#x}: only b and bl may refer to another file")
                branches[offset] = f" {file.symbols[symbol].name}"
    lines = [f"# Generated from {path.name} by `python -m devtools.encode_runtime`."]
    code = file.contents(text)
    for at in range(0, len(code), unit):
        lines += [f"{symbol.name}:" for symbol in functions if symbol.value == at]
        lines.append(f"    {bytes(code[at : at + unit])[::-1].hex()}{branches.get(at, '')}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for architecture, names in SOURCES.items():
        for name in names:
            (folder(architecture) / f"{name}.txt").write_text(encode(architecture, name))
