from functools import partial

import pytest

import armsim
from tests.machines.toy import write_toy
from tests.support import assembly_source, assembly_source_a32, source_file
from tests.tuning.support import dask_cluster


@pytest.fixture(scope="session")
def source_folder(request, tmp_path_factory):
    """It outlives the test run, unless pytest's cache is switched off."""
    cache = getattr(request.config, "cache", None)
    return cache.mkdir("sources") if cache else tmp_path_factory.mktemp("sources")


@pytest.fixture(scope="session")
def asm(source_folder):
    """Makes a Function of a few lines of assembly. `extra` follows it: helpers, or data."""

    def build(body, prototype="void f(void)", extra=""):
        path = source_file(source_folder, assembly_source(body, extra), ".s")
        return armsim.load(path).function("f", prototype)

    return build


@pytest.fixture(scope="session", params=["arm", "thumb"])
def asm32(request, source_folder):
    """As `asm`, for 32-bit code. A test that uses it runs once in each state."""

    def build(body, prototype="void f(void)", extra=""):
        path = source_file(source_folder, assembly_source_a32(body, request.param, extra), ".s")
        return armsim.load(path).function("f", prototype)

    build.state = request.param
    return build


@pytest.fixture(scope="session")
def c_program(source_folder):
    """Makes a Program of C text."""

    def build(source, **load_options):
        return armsim.load(source_file(source_folder, source, ".c"), **load_options)

    return build


@pytest.fixture
def toy(tmp_path):
    """Writes a toy core and its board, with any changes, and gives the core's path."""
    return partial(write_toy, tmp_path)


@pytest.fixture(scope="session")
def scheduler(tmp_path_factory):
    """The address of a Dask cluster. Its users are in the xdist group "dask", so that it starts only once."""
    with dask_cluster(tmp_path_factory, workers=2) as (address, _):
        yield address
