"""armsim's trace file: a header, compressed chunks, and a description at the end. See docs/traces.md."""

import json
import os
import struct
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import BinaryIO

from armsim.errors import ArmsimError
from armsim.native import ffi, lib

MAGIC = b"armsim trace\n"
VERSION = 1
_HEADER = struct.Struct(f"<{len(MAGIC)}sH")
_CHUNK = struct.Struct("<II")  # compressed bytes, and records
_FOOTER = struct.Struct("<I4s")  # the description's bytes, and a mark
_END = b"\nend"


@dataclass(frozen=True)
class Description:
    """What a trace file says about the run that it came from."""

    function: str
    core: str
    board: str
    warm: bool  # the run reported a second pass, which made these same accesses
    records: int
    owners: list[str]  # the name of each owner number


class TraceWriter:
    """Writes a trace file. The hook adds records to `native`.

    Call `flush` whenever that is full and once at the end, and then `finish`. A file that was not finished
    reads as truncated.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.native = ffi.new("TraceWriter *")
        self.records = 0
        file.write(_HEADER.pack(MAGIC, VERSION))

    def flush(self) -> None:
        """Write the records so far as one compressed chunk, and start the next."""
        native = self.native
        lib.trace_end_chunk(native)
        data = zlib.compress(ffi.buffer(native.bytes, native.length))
        self._file.write(_CHUNK.pack(len(data), native.records) + data)
        self.records += native.records
        lib.trace_start_chunk(native)

    def finish(self, description: Description) -> None:
        text = json.dumps(asdict(description)).encode()
        self._file.write(text + _FOOTER.pack(len(text), _END))


class TraceReader:
    """Reads a trace file, which must be seekable. Any damage raises an ArmsimError that names the file."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self._name = file, name
        try:
            file.seek(0)
            _, version = _HEADER.unpack(file.read(_HEADER.size))
            if version != VERSION:
                raise ArmsimError(
                    f"{name} is a trace of version {version}; this armsim reads {VERSION}. Upgrade armsim."
                )
            footer = file.seek(-_FOOTER.size, os.SEEK_END)
            length, mark = _FOOTER.unpack(file.read())
            self._end = footer - length
            if mark != _END or self._end < _HEADER.size:
                raise self.damaged()
            file.seek(self._end)
            self.description = Description(**json.loads(file.read(length)))
        except (struct.error, ValueError, TypeError, RecursionError):
            raise self.damaged() from None
        texts = self.description.function, self.description.core, self.description.board
        owners = self.description.owners
        if not isinstance(owners, list) or not all(isinstance(text, str) for text in (*texts, *owners)):
            raise self.damaged()

    def chunks(self) -> Iterator[tuple[bytes, int]]:
        """Yield each chunk's decompressed bytes, and the number of records that they encode."""
        position, total = self._file.seek(_HEADER.size), 0
        while position < self._end:
            length, records = _CHUNK.unpack(self._file.read(_CHUNK.size))
            position += _CHUNK.size + length
            if position > self._end or records > lib.CHUNK_RECORDS:
                raise self.damaged()
            inflater = zlib.decompressobj()
            try:
                data = inflater.decompress(self._file.read(length), lib.CHUNK_BYTES + 1)
            except zlib.error:
                raise self.damaged() from None
            if not inflater.eof:
                raise self.damaged()
            total += records
            yield data, records
        if total != self.description.records:
            raise self.damaged()

    def damaged(self) -> ArmsimError:
        return ArmsimError(
            f"{self._name} is truncated or damaged. Copy it again, or record it again with --trace."
        )
