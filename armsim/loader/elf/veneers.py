"""The code that a linker puts between a 32-bit branch and a target that it cannot reach."""

from collections.abc import Iterable

from armsim.isa.architecture import Architecture
from armsim.loader.a32_patching import far_jump
from armsim.loader.elf.reader import ElfFile
from armsim.loader.image import CodeRegion
from armsim.loader.memory import ImageMemory, SegmentDraft

_SPACING = 12


class Veneers:
    """The veneers of one link. Each is a short jump that can reach any address in either state.

    They must be placed near the code before it is known how many are needed. So the constructor reserves room
    for one for each relocation, and `finish` shrinks that to those that were made.
    """

    def __init__(self, memory: ImageMemory, objects: Iterable[ElfFile]) -> None:
        """Reserves a block at the current end of `memory`, if any of the objects is 32-bit code."""
        files = (file for file in objects if file.architecture is Architecture.A32)
        room = _SPACING * sum(len(file.relocations(s)) for file in files for s in file.relocation_sections)
        self._block = SegmentDraft("veneers", memory.free_address(), room, executable=True)
        if room:
            memory.blocks.append(self._block)
        self._addresses: dict[tuple[int, bool], int] = {}
        self._labels: dict[str, int] = {}

    def address(self, name: str, target: int, thumb: bool) -> int:
        """The address of a veneer to `target`, for a caller in Thumb or Arm state.

        It is made on first use.
        """
        if (target, thumb) not in self._addresses:
            address = self._addresses[target, thumb] = self._block.address + _SPACING * len(self._addresses)
            self._block.write(address, far_jump(target, thumb))
            self._labels[f"__{name}_from_{'thumb' if thumb else 'arm'}"] = address
        return self._addresses[target, thumb]

    def finish(self, unit: int) -> list[CodeRegion]:
        self._block.size = _SPACING * len(self._addresses)
        region = CodeRegion(self._block.address, self._block.end, unit, labels=self._labels)
        return [region] if self._labels else []
