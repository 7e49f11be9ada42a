"""Scores the models against published measurements. `make accuracy` rewrites the page and the record."""

import csv
import io
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from armsim.machines.validation import PATH, Validation
from benchmarks.accuracy_plot import draw_scatter
from benchmarks.instruction_loops import score_instructions
from benchmarks.memory_loops import score_bandwidth, score_latency
from benchmarks.pages import DOCS, rewrite, table
from benchmarks.silicon_rows import Score, read_rows, score_gemms, score_kernel

LISTED_WORST = 12


def score_kernels() -> list[Score]:
    return [score_kernel(row) for row in read_rows("kernels.csv")]


@cache
def gemm_fits() -> dict[str, tuple[list[Score], float]]:
    rows = read_rows("gemm.csv")
    cores = dict.fromkeys(row["core"] for row in rows)
    return {core: score_gemms([row for row in rows if row["core"] == core]) for core in cores}


SETS: dict[str, Callable[[], list[Score]]] = {
    "kernels": score_kernels,
    "gemm": lambda: [score for scores, _ in gemm_fits().values() for score in scores],
    "instructions": score_instructions,
    "latency": score_latency,
    "bandwidth": score_bandwidth,
}


def summarise(errors: Iterable[float]) -> Validation:
    percents = np.abs(list(errors)) * 100
    return Validation(
        len(percents), round(float(percents.mean()), 1), round(float(np.percentile(percents, 90)), 1)
    )


def by_machine(scores: Sequence[Score]) -> dict[str, list[Score]]:
    return {
        name: [score for score in scores if score.core == name] for name in sorted({s.core for s in scores})
    }


def choice_regret(scores: Sequence[Score]) -> float:
    """How much slower on silicon, for each multiply, the predicted best GEMM kernel is than the true best."""
    areas = {row["kernel"]: int(row["mr"]) * int(row["nr"]) for row in read_rows("gemm.csv")}
    chosen = min(scores, key=lambda score: score.predicted / areas[score.name])
    return (
        chosen.measured / areas[chosen.name] / min(score.measured / areas[score.name] for score in scores) - 1
    )


def _summary_table(title: str, scores: Sequence[Score]) -> str:
    rivalled = not math.isnan(scores[0].llvm_mca)
    headings = [
        "Machine",
        "Rows",
        "Mean error",
        "90th percentile",
        "Worst",
        *(["llvm-mca's mean"] * rivalled),
    ]
    headings += ["Fitted clock", "Cost of trusting its choice"] if title == "gemm" else []
    rows = []
    for name, group in by_machine(scores).items():
        ours, worst = summarise(score.error for score in group), max(abs(score.error) for score in group)
        row = [
            f"`{name}`",
            ours.rows,
            f"{ours.mean_error_percent}%",
            f"{ours.p90_error_percent}%",
            f"{worst:.0%}",
        ]
        if rivalled:
            row.append(f"{summarise(score.llvm_mca_error for score in group).mean_error_percent}%")
        if title == "gemm":
            row += [f"{gemm_fits()[name][1]:.2f} GHz", f"{choice_regret(group):.1%}"]
        rows.append(row)
    return table(headings, rows)


def _worst_table(scores: Sequence[Score]) -> str:
    worst = sorted(scores, key=lambda score: -abs(score.error))[:LISTED_WORST]
    rows = [
        [s.name, f"`{s.core}`", f"{s.measured:,.0f}", f"{s.predicted:,.0f}", f"{s.error:+.0%}"] for s in worst
    ]
    return table(["Kernel", "Core", "Measured", "armsim", "Error"], rows)


def _record(results: dict[str, list[Score]]) -> str:
    lines = ["# Written by `make accuracy`."]
    for title, scores in results.items():
        lines += ["", f"[{title}]"]
        for name, group in by_machine(scores).items():
            fields = vars(summarise(score.error for score in group)).items()
            lines.append(f"{name} = {{ {', '.join(f'{key} = {value}' for key, value in fields)} }}")
    return "\n".join(lines) + "\n"


def _every_row(results: dict[str, list[Score]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["set", "name", "machine", "measured", "armsim", "llvm_mca", "error_percent"])
    for title, scores in results.items():
        for s in scores:
            figures = ("" if math.isnan(value) else f"{value:.2f}" for value in s[2:])
            writer.writerow([title, s.name, s.core, *figures, f"{100 * s.error:.1f}"])
    return text.getvalue()


def main() -> None:
    results = {title: score() for title, score in SETS.items()}
    tables = {title: _summary_table(title, scores) for title, scores in results.items()}
    tables["worst"] = _worst_table(results["kernels"])
    for title, text in tables.items():
        print(f"{title}\n{text}")
    rewrite(DOCS / "accuracy.md", tables)
    (DOCS / "accuracy.csv").write_text(_every_row(results), encoding="utf-8")
    PATH.write_text(_record(results), encoding="utf-8")
    draw_scatter(by_machine(results["kernels"]), DOCS / "accuracy.svg")


if __name__ == "__main__":
    main()
