"""The one on-disk cache, which holds compiled objects and the results of sweeps."""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from armsim.errors import ArmsimError
from armsim.files import replacing

MAX_BYTES = 256 << 20  # in each of the cache's folders
_BLOCK_BYTES = 4096  # a file takes at least this much of the disk

# By folder, how many more bytes this process may write before it has to measure the folder again.
_allowance: dict[Path, int] = {}


def cache_directory(purpose: str) -> Path:
    """A folder, perhaps not yet made, for things that can be made again."""
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("ARMSIM_CACHE_DIR") or Path(base) / "armsim") / purpose


def digest(parts: Iterable[bytes | memoryview]) -> str:
    """A name for a sequence of byte strings. Moving a byte from one part to the next changes it."""
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


class DiskCache:
    """A folder of byte strings, each stored under a key that `digest` made.

    The cache never raises: an entry that is damaged, missing or impossible to write is only a miss. Several
    processes may share it. When it outgrows MAX_BYTES, the entries that were used longest ago are deleted.
    """

    def __init__(self, purpose: str) -> None:
        self._folder = cache_directory(purpose)

    def load(self, key: str) -> bytes | None:
        path = self._folder / key
        try:
            checksum, _, data = path.read_bytes().partition(b"\n")
        except OSError:
            return None
        with suppress(OSError):  # A read-only cache still serves its entries.
            os.utime(path)
        return data if checksum == _checksum(key, data) else None

    def store(self, key: str, data: bytes) -> None:
        with suppress(ArmsimError), replacing(self._folder / key) as file:
            file.write(_checksum(key, data) + b"\n" + data)
        _allowance[self._folder] = _allowance.get(self._folder, 0) - len(data) - _BLOCK_BYTES
        if _allowance[self._folder] < 0:
            # Listing the folder after every entry would make a long sweep take quadratic time.
            _allowance[self._folder] = MAX_BYTES // 8
            self._shrink_to(MAX_BYTES - MAX_BYTES // 8)

    def _shrink_to(self, limit: int) -> None:
        entries = []
        for folder, _, names in os.walk(self._folder):
            # ARMSIM_CACHE_DIR may name a folder that also holds the user's own files.
            for path in (Path(folder, name) for name in names if re.fullmatch("[0-9a-f]{64}", name)):
                with suppress(OSError):
                    status = path.stat()
                    entries.append((status.st_mtime_ns, status.st_size + _BLOCK_BYTES, path))
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > limit:
                with suppress(OSError):
                    path.unlink()


def _checksum(key: str, data: bytes) -> bytes:
    return digest([key.encode(), data]).encode()
