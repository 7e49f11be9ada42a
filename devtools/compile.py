"""`python -m devtools.compile SOURCE OBJECT`, with the cross compiler that armsim would choose."""

import sys
from pathlib import Path

from armsim.loader.toolchain.compiler import compile_source

if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    target.write_bytes(compile_source(source, cc=None, cflags=(), defines=None))
