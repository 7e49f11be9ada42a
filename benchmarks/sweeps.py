"""How long a sweep takes, afresh and from its cache, and what a second worker gains."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, medians_in_turn, seconds_of
from benchmarks.pages import ROOT

SAMPLE = ("--tile", "4x4,8x8,8x12,16x16", "--core", "cortex-a53,cortex-a76")
SIZES = ("144,192", "336,384")
PAIRS = 3


def sweep_figures(folder: Path) -> Iterator[Figure]:
    command = [sys.executable, "-m", "armsim", "sweep", str(ROOT / "kernels/gemm.c"), *SAMPLE]
    environment = os.environ | {"ARMSIM_CACHE_DIR": str(folder / "cache")}

    def seconds(*options: str) -> float:
        return seconds_of(
            lambda: subprocess.run(
                [*command, *options], env=environment, stdout=subprocess.DEVNULL, check=True
            )
        )

    for work in ("A sweep of 4 tiles on 2 cores, compiling too", "The same sweep from the cache"):
        yield Figure(work, f"{seconds('--jobs', '2'):.1f} s")
    for sizes in SIZES:
        one, two = medians_in_turn(
            *(partial(seconds, "--size", sizes, "--no-cache", "--jobs", jobs) for jobs in "12"), repeats=PAIRS
        )
        work = f"Two workers against one, on a sweep that takes one worker {one:.0f} s"
        yield Figure(work, f"{one / two:.2f} times as fast")
