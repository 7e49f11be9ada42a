"""Runs compilers, and leaves none behind when armsim is interrupted."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from armsim.errors import ArmsimError

_running: set["subprocess.Popen[bytes]"] = set()


def run_compiler(command: Sequence[str]) -> "subprocess.CompletedProcess[bytes]":
    """Runs a command to its end and captures its output. The caller checks the exit status."""
    try:
        # In a process group of its own, the driver can be stopped together with the programs that it starts.
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, process_group=0
        )
    except OSError as error:
        raise ArmsimError(
            f"cannot run the compiler {Path(command[0])}: {error.strerror}. Check --cc or ARMSIM_CC."
        ) from None
    with process:
        try:
            _running.add(process)
            output, errors = process.communicate()
        finally:
            _running.discard(process)
            _stop(process)
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def stop_compilers() -> None:
    """Stops the compilers that other threads are waiting for, since only the main thread sees Ctrl-C."""
    for process in list(_running):
        _stop(process)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError):
            # Unlike SIGKILL, this lets GCC delete its temporary files.
            os.killpg(process.pid, signal.SIGTERM)
