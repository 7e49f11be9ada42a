"""The ids under which a baseline knows tests.

They are pytest's node ids, which start from its rootdir. But pytest chooses that folder before it has loaded
this plug-in, and so takes the FILE of `--armsim-compare FILE` for a test's path. A baseline outside the
project would then move the rootdir and change every id. This module chooses the folder again by pytest's
documented rules, from the test paths alone.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pytest

# The files that configure pytest, each with the text that it must hold in order to count.
_CONFIGURATION = dict.fromkeys(("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"), b"")
_CONFIGURATION |= {"pyproject.toml": b"[tool.pytest", "tox.ini": b"[pytest]", "setup.cfg": b"[tool:pytest]"}


def project_root(config: pytest.Config) -> Path:
    if config.getoption("rootdir") or config.getoption("inifilename"):
        return config.rootpath
    start = config.invocation_params.dir
    named = (
        os.path.normpath(start / word.partition("::")[0]) for word in config.getoption("file_or_dir") or ()
    )
    folders = [path if path.is_dir() else path.parent for path in map(Path, named) if path.exists()] or [
        start
    ]
    common = Path(os.path.commonpath(folders))
    found = (
        *_holding([common], _CONFIGURATION),
        *_holding([common], {"pyproject.toml": b""}),
        *_holding([common], {"setup.py": b""}),
        *_holding(folders, _CONFIGURATION),
        *_holding(folders, {"pyproject.toml": b""}),
    )
    with_start = Path(os.path.commonpath([start, common]))
    return found[0] if found else common if with_start == with_start.parent else with_start


def baseline_id(test: pytest.Item, root: Path) -> str:
    chain = test.listchain()
    file = max((n for n, node in enumerate(chain) if isinstance(node, pytest.File)), default=len(chain) - 2)
    return "::".join([os.path.relpath(test.path, root), *(node.name for node in chain[file + 1 :])])


def _holding(folders: Sequence[Path], files: Mapping[str, bytes]) -> Iterator[Path]:
    """Each of the folders and their ancestors that has one of the files, nearest first."""
    for folder in (each for start in folders for each in (start, *start.parents)):
        paths = {folder / name: text for name, text in files.items()}
        if any(os.access(path, os.R_OK) and text in path.read_bytes() for path, text in paths.items()):
            yield folder
