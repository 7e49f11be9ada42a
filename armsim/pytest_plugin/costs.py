"""Says where a run's cycles and misses went, for a failed budget or baseline."""

from armsim.results.run import Run


def explain_cycles(run: Run) -> str:
    stalls = sorted(run.stalls.items(), key=lambda stall: -stall[1])
    split = ", ".join(f"{cause} {cycles:,} ({cycles / run.cycles:.0%})" for cause, cycles in stalls if cycles)
    hottest = "none ran"
    if run.loops:
        loop = run.loops[0]
        hottest = (
            f"{loop.name}, {loop.cycles / run.cycles:.0%} of cycles, "
            f"{loop.iterations:,} iterations of {loop.cycles_per_iteration:.1f} cycles"
        )
    return f"  stalls: {split}\n  hottest loop: {hottest}"


def explain_misses(run: Run, level: str) -> str:
    misses = sorted(((use.misses(level), name) for name, use in run.buffers.items()), reverse=True)
    return "  by buffer: " + ", ".join(f"{name} {count:,}" for count, name in misses if count)
