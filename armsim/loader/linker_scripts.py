"""Linker scripts that stand in for a library, as glibc's libc.so does, by listing the real files."""

import re
from pathlib import Path

from armsim.errors import ArmsimError
from armsim.files import read_text

MAX_SCRIPT_BYTES = 16384
_FILE_LIST = re.compile(r"\b(?:INPUT|GROUP)\s*\(((?:[^()]|\([^()]*\))*)\)")


def listed_files(script: Path) -> list[Path]:
    """The files that a script's INPUT and GROUP commands name. Any other text gives an empty list."""
    text = re.sub(r"/\*.*?\*/", " ", read_text(script), flags=re.DOTALL)
    words = re.findall(r'"[^"]+"|[^\s,()"]+', " ".join(_FILE_LIST.findall(text)))
    return [_locate(word.strip('"'), script) for word in words if word != "AS_NEEDED"]


def _locate(name: str, script: Path) -> Path:
    """Finds a file that a script names, or raises ArmsimError.

    An absolute name is a path on the target system, so it is tried under each folder above the script, one of
    which is usually the sysroot, before it is tried on the host.
    """
    folder = script.absolute().parent
    if name.startswith("-l"):
        places = [folder / f"lib{name[2:]}.so", folder / f"lib{name[2:]}.a"]
    else:
        places = [root / name.lstrip("=/") for root in (folder, *folder.parents[:-1])]
        places += [folder / Path(name).name, folder / name]
    for place in places:
        try:
            place.stat()
        except OSError:
            continue
        return place
    raise ArmsimError(
        f"{script} is a linker script that names {name}, which is missing. Pass that file itself."
    )
