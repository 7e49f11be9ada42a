import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from armsim import disk_cache
from tests.support import ROOT

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"

# Returns n, after a loop of n * STEPS iterations.
COUNTER = """
#ifndef STEPS
#define STEPS 1
#endif
.global f; .type f, %function
f: mov x1, STEPS; mul x1, x1, x0
1: subs x1, x1, 1; b.gt 1b
ret
.size f, . - f
"""
SPEC = """
{}
import armsim

def bind(problem):
    {}
    return armsim.Binding([(problem.n,)])

convention = armsim.Convention(prototype="long f(long n)", bind=bind, shape={{"n": 10}})
"""


@pytest.fixture(autouse=True)
def fresh_answers(tmp_path, monkeypatch):
    """Each test has its own cache of answers, but shares that of compiled objects."""
    usual = disk_cache.cache_directory
    monkeypatch.setattr(
        disk_cache,
        "cache_directory",
        lambda purpose: tmp_path / "answers" if purpose == "sweeps" else usual(purpose),
    )
    return tmp_path / "answers"


def counter(statement=None):
    """Writes a kernel and a spec whose `bind` runs `statement`."""
    imports = "import os, signal, time; from pathlib import Path" if statement else ""
    Path("f.S").write_text(COUNTER)
    Path("spec.py").write_text(SPEC.format(imports, statement or "pass"))
    return {"files": "f.S", "spec": "spec.py"}


@contextmanager
def dask_cluster(tmp_path_factory, workers):
    """The address and processes of a scheduler and its workers on loopback, each in an empty folder."""
    from distributed import Client

    with ExitStack() as stack:
        processes = []

        def start(*arguments):
            folder = tmp_path_factory.mktemp("node")
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *LOOPBACK],
                cwd=folder,
                env=os.environ | {"PYTHONPATH": str(ROOT), "ARMSIM_CC": "none", "ARMSIM_CACHE_DIR": "cache"},
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
            return folder

        file = start("scheduler", "--port", "0", "--scheduler-file", "address.json") / "address.json"
        while not (file.exists() and file.read_text().endswith("}")):
            assert processes[0].poll() is None
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        for _ in range(workers):
            start("worker", address, "--nthreads", "1", "--no-nanny")
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield address, processes
