"""Opens a file, and says what it is when it is not Arm ELF."""

import errno
import mmap
import stat
from pathlib import Path

from armsim.errors import ArmsimError
from armsim.loader.elf import ET_REL, ElfFile

MAX_FILE_BYTES = 4 << 30
_MAP_FROM_BYTES = 4 << 20  # a smaller file is copied, so that it may be rebuilt while in use

_AARCH64, _ARM = 183, 40
_MACHINES = {
    3: "32-bit x86",
    8: "MIPS",
    20: "PowerPC",
    21: "PowerPC",
    22: "s390",
    62: "x86-64",
    243: "RISC-V",
}
_REBUILD = "Build it with aarch64-linux-gnu-gcc or clang --target=aarch64-linux-gnu, or pass the source file."
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")
_COFF = (b"MZ", b"\x64\xaa", b"\x64\x86", b"\x4c\x01", b"\x41\xa6")
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


def read_file(path: Path) -> bytes | mmap.mmap:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            what = "a directory" if stat.S_ISDIR(status.st_mode) else "not a regular file"
            raise ArmsimError(f"{path} is {what}. Pass an object, a library, an executable or a source file.")
        if status.st_size == 0:
            raise ArmsimError(f"{path} is empty. Build or copy it again.")
        if status.st_size > MAX_FILE_BYTES:
            raise ArmsimError(
                f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GiB. Strip it, or pass a part."
            )
        with path.open("rb") as file:
            if status.st_size < _MAP_FROM_BYTES:
                return file.read()
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        fix = "Raise `ulimit -v`, or strip the file" if error.errno == errno.ENOMEM else "Check the path"
        raise ArmsimError(f"cannot read {path}: {error.strerror}. {fix}.") from None


def open_elf(data: memoryview, origin: str) -> ElfFile:
    if problem := _problem(bytes(data[:20])):
        raise ArmsimError(f"{origin} {problem}")
    file = ElfFile.parse(data, origin)
    if file.kind == ET_REL and b"__gnu_lto_slim\0" in file.symbols.strings:
        raise ArmsimError(
            f"{origin} holds GCC's LTO bytecode and no machine code. "
            "Build it without -flto, or add -ffat-lto-objects."
        )
    return file


def _problem(head: bytes) -> str | None:
    if head.startswith(_BITCODE):
        return "is LLVM bitcode for LTO, not machine code. Build it without -flto or -emit-llvm."
    if head.startswith(_MACH_O):
        return f"is a Mach-O file, and armsim reads only ELF. {_REBUILD}"
    if head.startswith(_COFF):
        return f"is a Windows PE or COFF file, and armsim reads only ELF. {_REBUILD}"
    if not b"\x7fELF".startswith(head[:4]):
        return (
            "is not an ELF file or an archive. Pass a .o, .a, .so, executable, .c, .cpp, .s or .S file, "
            "or load a flat image as raw."
        )
    if len(head) < 20:
        return "is truncated: it ends inside its ELF header. Build or copy it again."
    big_endian = head[5] == 2
    machine = int.from_bytes(head[18:20], "big" if big_endian else "little")
    if machine not in (_AARCH64, _ARM):
        name = _MACHINES.get(machine, f"ELF machine {machine}")
        return f"is built for {name}, not AArch64 or 32-bit Arm. {_REBUILD}"
    if big_endian:
        return "is big-endian, and armsim runs only little-endian code. Build it with -mlittle-endian."
    if machine == _ARM:
        return None if head[4] == 1 else "is damaged: its class is not 32-bit. Build or copy it again."
    if head[4] != 2:
        return "is a 32-bit (ILP32) ELF file. Build it with -mabi=lp64."
    return None
