"""Builds small inputs, and runs an image in bare Unicorn so that the loader is tested by itself."""

import shlex
import subprocess

from unicorn import UC_ARCH_ARM64, UC_HOOK_CODE, UC_MODE_ARM, Uc, arm64_const

from armsim.loader.image import PAGE
from armsim.loader.library import open_library
from armsim.loader.toolchain.compiler import compile_source, zig_command

STACK, DATA, RETURN = 0x9000_0000, 0xA000_0000, 0xB000_0000
GCC = "aarch64-linux-gnu-gcc"


class Builder:
    def __init__(self, folder):
        self.folder = folder
        self.zig_cc = shlex.join(zig_command(is_cpp=False))

    def file(self, name, contents):
        path = self.folder / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def object(self, name, source, *cflags, cc=None):
        path = self.file(name, source)
        return self.file(path.stem + ".o", compile_source(path, cc=cc, cflags=cflags))

    def run(self, *command):
        subprocess.run(command, cwd=self.folder, check=True)

    def zig(self, tool, *arguments):
        self.run(zig_command(is_cpp=False)[0], tool, *arguments)

    def archive(self, name, *members, flags="rcs"):
        self.zig("ar", "--format=gnu", flags, name, *(member.name for member in members))
        return self.folder / name

    def shared(self, name, source, *flags):
        self.zig("ld.lld", "-shared", *flags, "-o", name, self.object(f"{name}.c", source, "-fPIC"))
        return self.folder / name


class Guest:
    """`served` maps an import's name to a function of x0. Those reached are listed in `reached`."""

    def __init__(self, image, served=None):
        self.uc = uc = Uc(UC_ARCH_ARM64, UC_MODE_ARM)
        self.reached = []
        for segment in image.segments:
            start = segment.address // PAGE * PAGE
            uc.mem_map(start, -(-(segment.address + segment.size - start) // PAGE) * PAGE)
            uc.mem_write(segment.address, bytes(segment.data))
        for start in (STACK - 0x10000, DATA, RETURN):
            uc.mem_map(start, 0x10000)
        self["tpidr_el0"] = image.thread_pointer

        def serve(_uc, address, _size, _data):
            name = image.imports[address]
            self.reached.append(name)
            if name in (served or {}):
                self["x0"] = served[name](self["x0"])

        uc.hook_add(UC_HOOK_CODE, serve, begin=min(image.imports), end=max(image.imports))

    def __getitem__(self, register):
        return self.uc.reg_read(getattr(arm64_const, f"UC_ARM64_REG_{register.upper()}"))

    def __setitem__(self, register, value):
        self.uc.reg_write(getattr(arm64_const, f"UC_ARM64_REG_{register.upper()}"), value)

    def call(self, entry, *arguments):
        for number, argument in enumerate(arguments):
            self[f"x{number}"] = argument
        self["sp"], self["lr"] = STACK, RETURN
        self.uc.emu_start(entry, RETURN, count=100_000)
        assert (self["pc"], self["sp"]) == (RETURN, STACK)
        return self["x0"]


def link(paths, name, **options):
    library = open_library(paths, **options)
    return library.link(library.find(name))


def call(paths, name, *arguments, **options):
    image, entry = link(paths, name, **options)
    return Guest(image).call(entry, *arguments)


def read(image, address, size):
    segment = next(s for s in image.segments if s.address <= address < s.address + s.size)
    return bytes(segment.data[address - segment.address :][:size]).ljust(size, b"\0")
