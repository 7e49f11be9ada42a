"""An image: linked code and data at their guest addresses."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePath

from armsim.isa.architecture import Architecture
from armsim.loader.attributes import Attributes
from armsim.loader.object_file import ObjectFile

PAGE = 4096
STUB_SPACING = 64


@dataclass(frozen=True)
class Segment:
    """Bytes to map. No two segments share a page, though `address` need not start one."""

    name: str
    address: int
    size: int
    data: bytes | memoryview  # the rest of `size` is zero
    writable: bool
    executable: bool


@dataclass(frozen=True)
class Location:
    """Where a guest address lies in the user's files. Each part is None where unknown."""

    symbol: str | None  # as the symbol table spells it
    offset: int | None  # from that symbol
    file: str | None
    line: int | None


@dataclass(frozen=True)
class Region:
    """Guest addresses that came from one place: a section of an object, a linked file or a runtime source."""

    start: int
    end: int
    unit: int
    object_file: ObjectFile | None = None  # None for what armsim supplies
    position: int = 0  # of `start` in the object_file
    labels: dict[str, int] = field(default_factory=dict)  # the addresses of armsim's own routines
    source: str = ""  # of those routines, in armsim/runtime


@dataclass(eq=False, repr=False)
class Image:
    segments: list[Segment]
    # Imports that neither the inputs nor the guest runtime define, by the address of the stub that stands
    # for each. A stub is one `ret` or Thumb `bx lr`, in a segment of stubs alone, named "imports".
    imports: dict[int, str]
    thread_pointer: int  # the value of tpidr_el0 or TPIDRURO
    notes: list[str]  # what the user should know, such as constructors that were not run
    _regions: list[Region]  # in order of address
    _public: set[int]
    architecture: Architecture = Architecture.A64
    attributes: Attributes = field(default_factory=Attributes)

    def __post_init__(self) -> None:
        self._starts = [region.start for region in self._regions]

    def add_code(self, region: Region, public: Iterable[int]) -> None:
        """Code that a running program has mapped. It takes the place of any that was there."""
        kept = [old for old in self._regions if old.end <= region.start or old.start >= region.end]
        self._regions = sorted([*kept, region], key=lambda each: each.start)
        self._public.update(public)
        self.__post_init__()

    def runtime_address(self, name: str) -> int:
        """The address of a routine in armsim/runtime. The 32-bit ones are Thumb code, so bit 0 is set."""
        address = next(region.labels[name] for region in self._regions if name in region.labels)
        return address | (self.architecture is Architecture.A32)

    def guest_address(self, object_file: ObjectFile, position: int) -> int | None:
        for region in self._regions:
            if (
                region.object_file is object_file
                and 0 <= position - region.position < region.end - region.start
            ):
                return region.start + position - region.position
        return None

    def is_driver(self, address: int) -> bool:
        """Whether the address is in the runtime's driver.S."""
        return self._region(address).source == "driver"

    def is_packing(self, address: int) -> bool:
        """Whether the address is in the runtime's pack.S."""
        return self._region(address).source == "pack"

    def is_runtime(self, address: int) -> bool:
        """Whether the address is in any runtime code or import stub."""
        region = self._region(address)
        return region.object_file is None and region is not _NOWHERE

    def unit(self, address: int) -> int:
        """A number for the object, library, runtime source or stubs that the address is in; -1 for none."""
        return self._region(address).unit

    def is_public_entry(self, address: int) -> bool:
        """Whether a routine starts here whose callers in other units may rely on nothing but the AAPCS."""
        return address in self._public

    def symbol(self, address: int) -> tuple[str, int] | None:
        """The name around an address, and the offset from it. Reads no DWARF."""
        region = self._region(address)
        if region.object_file:
            return region.object_file.functions.enclosing(region.position + address - region.start)
        if (stub := address - address % STUB_SPACING) in self.imports:
            return self.imports[stub], address - stub
        before = [(name, address - start) for name, start in region.labels.items() if start <= address]
        return min(before, key=lambda label: label[1], default=None)

    def locate(self, address: int) -> Location:
        region = self._region(address)
        debug = region.object_file and region.object_file.debug
        file, line = (debug and debug.line(region.position + address - region.start)) or (None, None)
        symbol, offset = self.symbol(address) or (None, None)
        return Location(symbol, offset, file, line)

    def file_address(self, address: int) -> int:
        """The address as objdump shows it for the file that it came from."""
        region = self._region(address)
        position = region.position + address - region.start
        return region.object_file.functions.file_address(position) if region.object_file else position

    def file_name(self, address: int) -> str:
        """Without its folder; empty outside any file."""
        object_file = self._region(address).object_file
        return PurePath(object_file.origin).name if object_file else ""

    def place_in_file(self, address: int) -> str:
        """A name for stripped code, as in libc.so.6+0x9a180."""
        return f"{self.file_name(address)}+{self.file_address(address):#x}"

    def _region(self, address: int) -> Region:
        region = self._regions[bisect_right(self._starts, address) - 1]
        return region if region.start <= address < region.end else _NOWHERE


_NOWHERE = Region(0, 0, -1)
