"""Sets OpenBLAS's predicted SGEMM rate beside published ones. `make accuracy` rewrites the table."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.pages import DOCS, rewrite
from devtools.libraries import openblas_shared
from devtools.packages import debian

HERE = Path(__file__).parent
BOARD = "rk3399-little"
# MFLOP/s by size, from the optimised column of OpenMathLib/OpenBLAS pull request 2643
PUBLISHED = {256: 5812.30, 512: 6200.58, 768: 6365.05, 1024: 6412.72}


def build_driver(program: Path) -> list[str]:
    """Gives the options with which `armsim exec` finds its libraries."""
    library = openblas_shared()
    link = ["aarch64-linux-gnu-gcc", "-O2", "-Wl,--allow-shlib-undefined", "-o", str(program)]
    subprocess.run([*link, str(HERE / "call_sgemm.c"), str(library)], check=True)
    tree = debian("libopenblas0-serial")
    search = f"LD_LIBRARY_PATH=/{library.parent.relative_to(tree)}"
    return ["--sysroot", str(tree), "--sysroot", str(debian("libgfortran5")), "--env", search]


def table_row(program: Path, options: list[str], size: int) -> str:
    command = [sys.executable, "-m", "armsim", "exec", str(program), *options]
    command += ["--board", BOARD, "--region", "cblas_sgemm", "--json", "-", "--", str(size)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    run = json.loads(done.stdout)
    predicted, published = 2 * size**3 / run["seconds"] / 1e9, PUBLISHED[size] / 1e3
    return (
        f"| {size} | {published:.2f} | {predicted:.2f} | {predicted / published - 1:+.0%} "
        f"| {run['clock_mhz']} MHz | `{run['functions'][0]['name']}` |\n"
    )


def main() -> None:
    table = "| M = N = K | Published GFLOP/s | armsim | Difference | Assumed clock | Costliest function |\n"
    table += "| --- | --- | --- | --- | --- | --- |\n"
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "call_sgemm")
        options = build_driver(program)
        table += "".join(table_row(program, options, size) for size in PUBLISHED)
    print(table)
    rewrite(DOCS / "accuracy.md", {"sgemm": table})


if __name__ == "__main__":
    main()
