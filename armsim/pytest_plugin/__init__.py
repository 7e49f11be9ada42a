"""The pytest plug-in. Every project's test run imports this file, so the rest of armsim is imported late."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from armsim.pytest_plugin.fixture import Arm


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("armsim", "Arm kernels").addoption
    add("--armsim-core", metavar="A,B", action="append", help="Run each test that uses arm on these cores.")
    for name, text in (
        ("save", "Save the cycles of each call in"),
        ("compare", "Fail calls that are slower than in"),
    ):
        text += " FILE (default: armsim-baseline.json in the rootdir)."
        add(f"--armsim-{name}", metavar="FILE", nargs="?", const="", help=text)
    add("--armsim-threshold", metavar="PERCENT", help="The slowdown to allow, such as 2%% (default: 0%%).")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "armsim(cores=[...], ignore=[...]): the cores to run on, and the findings to let pass"
    )
    if any(
        config.getoption(f"armsim_{name}") is not None for name in ("core", "save", "compare", "threshold")
    ):
        from armsim.pytest_plugin.session import configure

        configure(config)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "_armsim_core" in metafunc.fixturenames:
        from armsim.pytest_plugin.selection import parametrize_cores

        parametrize_cores(metafunc)


@pytest.fixture
def _armsim_core() -> None:
    """The default core, unless the test is parametrised over cores."""


@pytest.fixture
def arm(request: pytest.FixtureRequest, _armsim_core: str | None) -> "Arm":
    """Loads Arm kernels, and fails the test on any error finding in a call."""
    from armsim.pytest_plugin.fixture import Arm

    return Arm(request.node, _armsim_core)
