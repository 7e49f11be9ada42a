"""Runs jobs on a Dask cluster.

Each of Dask's threads hands its jobs to a process of its own, so that threads do not wait for the
interpreter's lock, and a point that crashes takes no other work on the cluster with it.
"""

import logging
import threading
import time
import uuid
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

from armsim.errors import ArmsimError
from armsim.tuning.jobs import Answer, Job, failure, fingerprint
from armsim.tuning.local import Worker

CONNECT_SECONDS = 10
WORKER_SECONDS = 60  # how long to wait for the first worker
REPLACEMENT_SECONDS = 20  # how long to wait for another, after the last one was lost
POLL_SECONDS = 1.0
_FIX = "Install the same armsim on the scheduler and on every worker."
# What Dask's client raises when its scheduler has gone. Its own exceptions derive from these.
_DISCONNECTED = (OSError, RuntimeError, CancelledError)

_workers: dict[tuple[str, int], Worker] = {}  # on a Dask worker: by sweep and thread


class ClusterError(ArmsimError):
    """The cluster was lost during a sweep. `rows` lists every point, with the results of those that ran."""

    def __init__(self, message: str, rows: Sequence[Mapping[str, Any]] = ()) -> None:
        super().__init__(message)
        self.rows = list(rows)


def run_on_cluster(
    jobs: Sequence[Job], assets: Mapping[str, bytes], address: str
) -> Generator[tuple[Job, Answer], None, None]:
    """Answers, as they come. Closing the generator cancels the rest."""
    with _without_dask_logs(), _connect(address) as client:
        _check_workers(client, address)
        sweep, futures = uuid.uuid4().hex, {}
        try:
            # As tasks, unlike scattered data, the scheduler can send them again if a worker is lost.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                shared = {
                    name: client.submit(bytes, assets[name], key=f"armsim-asset-{name}")
                    for name in {name for job in jobs for name in job.assets}
                }
            for job in jobs:
                arguments = sweep, fingerprint(), job, *(shared[name] for name in job.assets)
                futures[client.submit(_run, *arguments, key=f"armsim-point-{sweep}-{job.key}")] = job
            for future, answer in _answers(client, list(futures), address):
                yield futures[future], answer
        except _DISCONNECTED:
            raise ClusterError(f"the scheduler at {address} has stopped answering. Start it again.") from None
        finally:
            with suppress(*_DISCONNECTED):
                if client.status == "running" and client.nthreads(callback_timeout=POLL_SECONDS):
                    client.cancel(list(futures))
                    client.run(_release, sweep, on_error="ignore", callback_timeout=CONNECT_SECONDS)


def _answers(client: Any, futures: list[Any], address: str) -> Iterator[tuple[Any, Answer]]:
    """Dask would wait for ever for a cluster with no workers, so this watches the cluster as it waits."""
    from distributed import KilledWorker

    finished: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    waiting, last_seen = len(futures), time.monotonic()
    while waiting:
        try:
            future = finished.get(timeout=POLL_SECONDS)
        except Empty:
            if client.status != "running":
                raise ConnectionError from None
            if client.nthreads(callback_timeout=CONNECT_SECONDS):
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > REPLACEMENT_SECONDS:
                raise ClusterError(
                    f"the cluster has lost all its workers. Start some with `dask worker {address}`."
                ) from None
            continue
        try:
            answer = dict(future.result(timeout=CONNECT_SECONDS))
        except TimeoutError:  # The result was lost with its worker, and is to be computed again.
            future.add_done_callback(finished.put)
            continue
        except KilledWorker as error:
            answer = failure(str(error), transient=True)
        waiting, last_seen = waiting - 1, time.monotonic()
        yield future, answer


@contextmanager
def _without_dask_logs() -> Iterator[None]:
    """Dask logs a traceback for each call that a lost cluster breaks, where armsim gives one message."""
    silence = logging.Filter("no logger has this name")
    names = "client", "core", "batched", "comm", "comm.tcp", "utils"
    loggers = [logging.getLogger(f"distributed.{name}") for name in names]
    for logger in loggers:
        logger.addFilter(silence)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(silence)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ArmsimError('--scheduler needs Dask. Run pip install "armsim[cluster]".') from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise ArmsimError(
            f"cannot reach a Dask scheduler at {address}: {error}. "
            "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        ) from None


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise ArmsimError(f"the scheduler has no workers. Start some with `dask worker {address}`.") from None
    try:
        versions = client.run(fingerprint)
    except (ImportError, AttributeError, *_DISCONNECTED) as error:  # Dask raises what the worker did.
        raise ArmsimError(f"a worker of {address} cannot run armsim: {error}. {_FIX}") from None
    for worker, version in versions.items():
        if version != fingerprint():
            raise ArmsimError(
                f"the worker {worker} has armsim {version}, but this is {fingerprint()}. {_FIX}"
            )


def _run(sweep: str, version: str, job: Job, *assets: bytes) -> Answer:
    if version != fingerprint():  # it joined after the check
        return failure(f"its worker has armsim {fingerprint()}, not {version}. {_FIX}", transient=True)
    worker = _workers.setdefault((sweep, threading.get_ident()), Worker())
    return worker.run(job, dict(zip(job.assets, assets, strict=True)))


def _release(sweep: str) -> None:
    for key in [key for key in list(_workers) if key[0] == sweep]:
        _workers.pop(key).close()
