"""A copy of armsim whose extension is built with GCC's AddressSanitizer and UBSan, and checks invariants."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[2]
# bounds-strict also sees an overrun from a struct's last array. float-cast-overflow is not in `undefined`.
SANITIZERS = "-fsanitize=address,undefined,bounds-strict,float-cast-overflow -fno-sanitize-recover=all"
EMIT = "from build_native import ffi; ffi.emit_c_code('native.c')"
# Capstone would be loaded with RTLD_DEEPBIND, which AddressSanitizer does not support. Zig needs no preload.
START = "import os; del os.RTLD_DEEPBIND, os.environ['LD_PRELOAD']; import devtools.fuzz.__main__"


def build_sanitized(folder: Path) -> None:
    for name in ("armsim", "devtools"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    shutil.copy(ROOT / "build_native.py", folder)
    subprocess.run([sys.executable, "-c", EMIT], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    # Not through setuptools, whose flags may define signed overflow and so hide it.
    command = ["gcc", "-std=c11", "-O1", "-g", "-ffp-contract=off", "-shared", "-fPIC", *SANITIZERS.split()]
    command += ["-DARMSIM_INVARIANTS"]  # see armsim/invariant.h
    command += ["-Iarmsim", f"-I{sysconfig.get_path('include')}", "native.c", "-o", "armsim/_native.abi3.so"]
    subprocess.run(command, cwd=folder, check=True)


def run_sanitized(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    """The fuzzers, in the copy that was built in `folder`."""
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    settings = {
        "LD_PRELOAD": runtime,
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "PYTHONMALLOC": "malloc",  # so that small buffers handed to C have red zones too
        "PYTHONPATH": str(folder),
    }
    command = [sys.executable, "-c", START, *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | settings)
