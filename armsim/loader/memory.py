"""The guest address space while an image is being laid out and patched."""

from dataclasses import dataclass

from armsim.errors import ArmsimError
from armsim.loader.image import PAGE, Segment

FIRST_ADDRESS = 0x1000_0000
ADDRESS_LIMIT = 1 << 31
MAX_ALIGN = 1 << 21
_MAX_FILLED_BYTES = 1 << 29  # The limit for one block, not counting the zeros at its end.


def align_up(value: int, align: int) -> int:
    align = min(max(align, 1), MAX_ALIGN)
    return -(-value // align) * align


@dataclass(eq=False)
class SegmentDraft:
    """A range of guest memory that is still being filled, and will become a Segment.

    `data` starts as a view of the input file, and is copied only when it is first written, so the unrelocated
    parts of a large library are never copied. Bytes between the end of `data` and `size` are zero.
    """

    name: str
    address: int
    size: int = 0
    data: memoryview | bytearray = memoryview(b"")  # noqa: RUF009
    writable: bool = False
    executable: bool = False

    @property
    def end(self) -> int:
        return self.address + self.size

    def grow(self, size: int, align: int) -> int:
        """Extends the block by `size` bytes at the next multiple of `align`, and returns their address."""
        address = align_up(self.end, align)
        self.size = address + size - self.address
        return address

    def filled_to(self, end: int) -> bytearray:
        """The contents as a writable array, extended with zeros to reach the address `end`."""
        if end - self.address > _MAX_FILLED_BYTES:
            raise ArmsimError(
                f"{self.name} needs over {_MAX_FILLED_BYTES >> 20} MiB of initialised memory, the limit. "
                "Pass large arrays as arguments."
            )
        if not isinstance(self.data, bytearray):
            self.data = bytearray(self.data)
        self.data += bytes(max(0, end - self.address - len(self.data)))
        return self.data

    def write(self, address: int, data: bytes | bytearray | memoryview) -> None:
        if data:
            offset = address - self.address
            self.filled_to(address + len(data))[offset : offset + len(data)] = data


class ImageMemory:
    """The blocks of an image that is being linked, in order of address.

    Each new block is placed after the last one, so only the last may still grow.
    """

    def __init__(self) -> None:
        self.blocks: list[SegmentDraft] = []

    def free_address(self, align: int = PAGE) -> int:
        """Where the next block can start. A page is left unmapped before it, so that an overrun faults."""
        start = self.blocks[-1].end + PAGE if self.blocks else FIRST_ADDRESS
        return align_up(start, max(align, PAGE))

    def add(
        self, name: str, *, align: int = PAGE, writable: bool = False, executable: bool = False
    ) -> SegmentDraft:
        self.blocks.append(
            SegmentDraft(name, self.free_address(align), writable=writable, executable=executable)
        )
        return self.blocks[-1]

    def holding(self, address: int, size: int) -> SegmentDraft | None:
        return next((b for b in self.blocks if b.address <= address and address + size <= b.end), None)

    def read(self, address: int, size: int) -> bytes:
        """The bytes at an address.

        The result is cut short where the rest is zero, and is empty if unmapped.
        """
        block = self.holding(address, size)
        return bytes(block.data[address - block.address : address - block.address + size]) if block else b""

    def check_limit(self) -> None:
        for block in self.blocks:
            if block.end > ADDRESS_LIMIT:
                raise ArmsimError(
                    f"{block.name} would end at {block.end:#x}, but code and globals must lie below 2 GiB. "
                    "Link it at a lower address, or pass large arrays as arguments."
                )

    def segments(self) -> list[Segment]:
        self.check_limit()
        return [
            Segment(b.name, b.address, b.size, _frozen(b.data), b.writable, b.executable)
            for b in self.blocks
            if b.size
        ]


def _frozen(data: memoryview | bytearray) -> bytes | memoryview:
    return bytes(data) if isinstance(data, bytearray) else data
