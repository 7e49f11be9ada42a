"""Which way each conditional branch has gone, over many runs."""

from armsim.emulator.emulator import Emulator
from armsim.emulator.job import Outcome
from armsim.isa.instruction import Branch
from armsim.results.checked import MissedBranch


class Coverage:
    """Collects the branches that were taken and those that fell through. `missed` lists the one-way ones."""

    def __init__(self) -> None:
        self._taken: set[int] = set()
        self._passed: set[int] = set()

    def add(self, outcome: Outcome) -> None:
        addresses, taken = outcome.counters["address"], outcome.counters["charges"]["taken"]
        self._taken.update(addresses[taken > 0].tolist())
        self._passed.update(addresses[taken < outcome.counters["executed"]].tolist())

    def missed(self, emulator: Emulator) -> list[MissedBranch]:
        image, missed = emulator.image, []
        for address in sorted(self._taken ^ self._passed):
            instruction = emulator.code.instruction(address)
            if instruction and instruction.branch is Branch.CONDITIONAL and not image.is_runtime(address):
                place, text = image.locate(address), instruction.text(image.file_address(address))
                never = "fell through" if address in self._taken else "taken"
                missed.append(MissedBranch(place.symbol, place.offset, place.file, place.line, text, never))
        return missed
