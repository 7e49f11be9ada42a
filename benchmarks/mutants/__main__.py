"""Scores `check` on mutants, lists those that it misses, and writes the figures into docs/checking.md."""

import argparse
from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random

from benchmarks.mutants.differential import CALLS, Difference
from benchmarks.mutants.mutations import KINDS
from benchmarks.mutants.scoring import SUBJECTS, Result, kernels_of, score
from benchmarks.pages import DOCS, rewrite, table

SEED, MUTANTS_EACH = 2, 51
VERDICTS = ("killed", "warned", "not checked", "survived")
HEADINGS = ("Mutants", "Made", "Equivalent", "Only rounding", "Only on NaN", "Wrong")
HEADINGS_OF_WRONG = ("Killed", "Only a warning", "Not checked", "Survived", "Share killed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--each", type=int, default=MUTANTS_EACH, help="the mutants of each kernel")
    parser.add_argument("--calls", type=int, default=CALLS, help="the calls of the differential run")
    parser.add_argument("--only", default="", help="a part of the name of a file or library")
    parser.add_argument("--write", action="store_true", help="rewrite the figures in docs/checking.md")
    arguments = parser.parse_args()
    groups: dict[str, list[Result]] = {}
    kernels = 0
    for group, sources in SUBJECTS.items():
        for source in (source for source in sources if arguments.only in source):
            for kernel, options in kernels_of(source, sources[source], Random(f"{arguments.seed} {source}")):
                kernels += 1
                print(f"{group}: {kernel.name}", flush=True)
                random = Random(f"{arguments.seed} {kernel.name}")
                for result in score(kernel, options, arguments.each, random, arguments.calls):
                    groups.setdefault(group, []).append(result)
                    if (result.verdict == "killed") != (result.difference is Difference.REAL) or (
                        Difference.NONE < result.difference < Difference.REAL
                    ):
                        print(
                            f"  {result.difference.name} difference, {result.verdict}: {result.text}",
                            flush=True,
                        )
    text = f"These are the figures for seed {arguments.seed}, on {kernels} kernels.\n\n{figures(groups)}"
    print(text)
    if arguments.write:
        rewrite(DOCS / "checking.md", {"mutants": text})


def figures(groups: Mapping[str, Sequence[Result]]) -> str:
    results = [result for group in groups.values() for result in group]
    kinds = {f"Any, by {kind}": [result for result in results if result.kind == kind] for kind in KINDS}
    rows = [_row(name, each) for name, each in {**groups, **kinds, "**All**": results}.items()]
    differing = [each.verdict == "killed" for each in results if each.difference is not Difference.NONE]
    audited = [
        each.verdict == "killed" for each in results if each.difference is Difference.NONE and each.verdict
    ]
    return (
        f"{table([*HEADINGS, *HEADINGS_OF_WRONG], rows)}\n"
        f"If those that differ only by rounding or on NaN count as wrong too, `check` kills "
        f"{sum(differing):,} of {len(differing):,}, or {_share(sum(differing), len(differing))}.\n"
        f"It was also given {len(audited)} of the equivalent ones, and failed {sum(audited)} of them.\n"
    )


def _row(name: str, results: Sequence[Result]) -> list[str]:
    differences = Counter(result.difference for result in results)
    verdicts = Counter(result.verdict for result in results if result.difference is Difference.REAL)
    counts = [
        len(results),
        *(differences[each] for each in Difference),
        *(verdicts[each] for each in VERDICTS),
    ]
    return [name, *(f"{count:,}" for count in counts), _share(verdicts["killed"], verdicts.total())]


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "none"


if __name__ == "__main__":
    main()
