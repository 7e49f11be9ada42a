"""Where a served function finds its scalar arguments, and leaves its result."""

from typing import Any

import numpy as np

from armsim.aapcs_checker.standards import Standard
from armsim.calling.types import round_up
from armsim.emulator.engine import Engine
from armsim.isa.instruction import V0


class ArgumentReader:
    """For one call, whose arguments all fit in registers. Floats of one call are all of one size."""

    def __init__(self, engine: Engine, standard: Standard, hard_float: bool) -> None:
        self._engine, self._hard_float = engine, hard_float
        self._word, self._packs_floats = standard.integer_bytes, standard.vector_bytes == 8
        self._integers = self._float_bytes = 0
        self.long, self.size = np.dtype(f"<i{self._word}"), np.dtype(f"<u{self._word}")

    def take(self, dtype: np.dtype[Any]) -> Any:
        """The next argument, as a NumPy scalar."""
        if dtype.kind == "f" and self._hard_float:
            number, offset = divmod(self._float_bytes, 8)
            self._float_bytes += dtype.itemsize if self._packs_floats else 8
            data = self._engine.read_vector(V0 + number)[offset:]
        else:
            count = -(-dtype.itemsize // self._word)
            first = round_up(self._integers, count)  # a pair starts in an even register
            self._integers = first + count
            words = map(self._engine.read_register, range(first, first + count))
            data = b"".join(word.to_bytes(self._word, "little") for word in words)
        return np.frombuffer(data, dtype, 1)[0]

    def take_size(self) -> int:
        """The next argument, which is a size or a pointer."""
        return int(self.take(self.size))

    def give(self, value: Any, dtype: np.dtype[Any]) -> None:
        data = np.array(value, dtype).tobytes()
        if dtype.kind == "f" and self._hard_float:
            self._engine.write_register(V0, int.from_bytes(data, "little"))
            return
        for number, start in enumerate(range(0, len(data), self._word)):
            self._engine.write_register(number, int.from_bytes(data[start : start + self._word], "little"))


def saturated(value: float, dtype: np.dtype[Any]) -> int:
    """A float as Arm converts it to an integer type: towards zero, and NaN to 0."""
    limits = np.iinfo(dtype)
    return max(limits.min, min(int(np.nan_to_num(float(value))), limits.max))
