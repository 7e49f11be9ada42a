"""Reads the bytes of an input file, whatever its format."""

import errno
import mmap
import stat
from pathlib import Path

from armsim.errors import ArmsimError
from armsim.files import read_text

MAX_FILE_BYTES = 4 << 30
_MAP_FROM_BYTES = 4 << 20  # a smaller file is copied, so that it may be rebuilt while in use


def read_file(path: Path) -> bytes | mmap.mmap:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            what = "a directory" if stat.S_ISDIR(status.st_mode) else "not a regular file"
            raise ArmsimError(f"{path} is {what}. Pass an object, a library, an executable or a source file.")
        if status.st_size == 0:
            raise ArmsimError(f"{path} is empty. Build or copy it again.")
        if status.st_size > MAX_FILE_BYTES:
            raise ArmsimError(
                f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GiB. Strip it, or pass a part."
            )
        with path.open("rb") as file:
            if status.st_size < _MAP_FROM_BYTES:
                return file.read()
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        fix = "Raise `ulimit -v`, or strip the file" if error.errno == errno.ENOMEM else "Check the path"
        raise ArmsimError(f"cannot read {path}: {error.strerror}. {fix}.") from None


def read_source(path: Path) -> str:
    """The text of a source file, which has the limits of any other input and not those of a settings file."""
    read_file(path)  # This refuses a directory, a pipe or an empty file in the same words as for an object.
    return read_text(path, limit=None)
