"""Runs a 32-bit image in bare Unicorn."""

import shlex

from unicorn import UC_ARCH_ARM, UC_HOOK_CODE, UC_MODE_ARM, UC_MODE_THUMB, Uc, arm_const

from armsim.loader.image import PAGE
from armsim.loader.toolchain.compiler import zig_command
from tests.loader.support import DATA, RETURN, STACK, link

ZIG = shlex.join(zig_command(is_cpp=False, triple="armv7a-linux-gnueabihf"))


def processor(microcontroller=False):
    uc = Uc(UC_ARCH_ARM, UC_MODE_THUMB if microcontroller else UC_MODE_ARM)
    if microcontroller:
        uc.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M7)
    else:
        uc.reg_write(arm_const.UC_ARM_REG_FPEXC, 1 << 30)
    return uc


class Guest32:
    """`served` maps an import's name to a function of r0. Those reached are listed in `reached`."""

    def __init__(self, image, served=None):
        self.microcontroller = image.attributes.profile == "M"
        self.uc = uc = processor(self.microcontroller)
        self.reached = []
        for segment in image.segments:
            start = segment.address // PAGE * PAGE
            uc.mem_map(start, -(-(segment.address + segment.size - start) // PAGE) * PAGE)
            uc.mem_write(segment.address, bytes(segment.data))
        for start in (STACK - 0x10000, DATA, self.return_address & ~1):
            uc.mem_map(start, 0x10000)
        if not self.microcontroller:
            self["c13_c0_3"] = image.thread_pointer

        def serve(_uc, address, _size, _data):
            name = image.imports[address]
            self.reached.append(name)
            if name in (served or {}):
                self["r0"] = served[name](self["r0"])

        uc.hook_add(UC_HOOK_CODE, serve, begin=min(image.imports), end=max(image.imports))

    @property
    def return_address(self):
        return STACK + 0x10001 if self.microcontroller else RETURN  # a Cortex-M cannot execute at RETURN

    def __getitem__(self, register):
        return self.uc.reg_read(getattr(arm_const, f"UC_ARM_REG_{register.upper()}"))

    def __setitem__(self, register, value):
        self.uc.reg_write(getattr(arm_const, f"UC_ARM_REG_{register.upper()}"), value)

    def call(self, entry, *arguments):
        for number, argument in enumerate(arguments[:4]):
            self[f"r{number}"] = argument % (1 << 32)
        sp, end = STACK - 64, self.return_address & ~1
        self.uc.mem_write(sp, b"".join(word.to_bytes(4, "little") for word in arguments[4:]))
        self["sp"], self["lr"] = sp, self.return_address
        self.uc.emu_start(entry, end, count=100_000)
        assert (self["pc"], self["sp"]) == (end, sp)
        return self["r0"]


def call32(paths, name, *arguments, **options):
    image, entry = link(paths, name, **options)
    return Guest32(image).call(entry, *arguments)
