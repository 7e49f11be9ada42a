"""The values that fill whatever the ABI and the arguments leave unspecified.

A correct kernel gives the same result whatever they are. Running it again with another pattern shows whether
it does, and poisoning only some sources shows which one it depends on.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

NAN = 0x7FF5_7FF5_7FF5_7FF5  # a NaN in every floating-point format, and no valid address
ZERO = 0
NEGATIVE = 0xC1A9_B35B_C2D7_B96E  # finite and negative in every format
POSITIVE = 0x5A4A_6C82_5B0A_6E9B  # finite and large in every format, so that it wins a maximum


class Source(NamedTuple):
    """One thing whose value a kernel may not rely on.

    A "register" holds no argument at entry, and an "after_call" register is one that a callee may have
    changed; `name` is the register's id. An "argument" is the unused rest of an argument's register or stack
    slot; `name` is its place, such as "x0". An "output" is a buffer before it is written, and "padding" is
    the bytes around and between its elements; `name` is the buffer's. The "stack" and the "heap" have no
    name.
    """

    kind: Literal["register", "argument", "after_call", "output", "padding", "stack", "heap"]
    name: int | str = ""


@dataclass(frozen=True)
class Poison:
    """The choice of poison for one run. `pattern` fills `sources`, or every source if that is None. The
    others are zero.
    """

    pattern: int = NAN
    sources: frozenset[Source] | None = None

    def word(self, source: Source) -> int:
        return self.pattern if self.sources is None or source in self.sources else ZERO

    def bytes(self, source: Source, count: int) -> bytes:
        return (self.word(source).to_bytes(8, "little") * (count // 8 + 1))[:count]

    def fill(self, source: Source, memory: NDArray[np.uint8]) -> None:
        """Repeat the pattern through `memory`, which starts at an aligned address."""
        whole = len(memory) // 8 * 8
        memory[:whole].view(np.uint64)[:] = self.word(source)
        if whole < len(memory):
            memory[whole:] = np.frombuffer(self.bytes(source, len(memory) - whole), np.uint8)
