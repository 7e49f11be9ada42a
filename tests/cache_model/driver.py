"""Drives the native hierarchy with no emulator."""

from armsim.cache_model.model import LEVELS, CacheModel
from armsim.machines.machine import select_machine
from armsim.native import ffi, lib

LINE, PAGE = 64, 4096
OWNER = lib.FIRST_BUFFER_OWNER


class Driver:
    """Unless `after` says otherwise, accesses come far apart in time, so that none waits for another."""

    def __init__(self, core, **geometry):
        self.model, self.cycle = CacheModel(select_machine(core, **geometry)), 0

    def access(
        self,
        address,
        transfer=lib.TRANSFER_LOAD,
        size=4,
        owner=OWNER,
        after=1000,
        level=1,
        non_temporal=False,
    ):
        """The misses by level, then by class. `delay` is then the cycles that it took beyond a hit."""
        self.cycle += after
        misses = ffi.new("Misses *")
        request = ffi.new("MemoryRequest *", {"cycle": self.cycle, "horizon": self.cycle, "misses": misses})
        access = ffi.new("Access *", (address, size, transfer, owner, level, non_temporal))
        lib.hierarchy_access(self.model.native, access, request)
        self.delay = request.ready - self.cycle
        return {name: list(misses.counts[level]) for name, level in LEVELS.items()}

    def misses(self, line, level="L1D", **how):
        return any(self.access(line * LINE, **how)[level])

    def wait(self, line, **how):
        self.access(line * LINE, **how)
        return self.delay

    def counts(self, level="L1D"):
        return self.model.counts().caches[level]

    def totals(self):
        return self.model.counts().to_dict()
