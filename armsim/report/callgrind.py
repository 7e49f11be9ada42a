"""The profile in Callgrind's format, for KCachegrind and callgrind_annotate.

https://valgrind.org/docs/manual/cl-format.html
"""

from bisect import bisect_right
from collections.abc import Callable

from armsim.cycle_model.model import STALL_CAUSES
from armsim.loader.demangle import demangle
from armsim.report import summary
from armsim.report.text import printable
from armsim.results.calls import CallPath
from armsim.results.profile import Row
from armsim.results.run import Run
from armsim.version import __version__

UNKNOWN_FILE = "???"


def render_callgrind(run: Run) -> str:
    """The text of a profile, with each instruction's own cost at the address that objdump shows.

    For a whole program it also has the call graph, with the inclusive cost of each call.
    """
    events = {"Cycles": "Cycles", "Ir": "Instructions"}
    events |= {cause.capitalize(): f"Cycles: {summary.STALL_MEANINGS[cause]}" for cause in STALL_CAUSES}
    events |= {f"{level}miss": f"{level} misses" for level in run.caches}
    costs = {row: _costs(run, row) for row in sorted(run.profile.rows, key=lambda row: row.address)}
    totals = " ".join(str(sum(cost[index] for cost in costs.values())) for index in range(len(events)))
    lines = [
        "# callgrind format",
        "version: 1",
        f"creator: armsim {__version__}",
        f"cmd: {printable(summary.function_name(run))}",
        f"desc: Machine: {printable(summary.machine_line(run))}",
        *(f"desc: Note: {printable(note)}" for note in summary.caveats(run)),
        "positions: instr line",
        *(f"event: {name} : {meaning}" for name, meaning in events.items()),
        f"events: {' '.join(events)}",
        f"summary: {totals}",
    ]
    files: dict[str, int] = {}
    functions: dict[str, int] = {}
    symbol = current = None
    function_at = _namer(run)
    for row, cost in costs.items():
        file = row.location.file or UNKNOWN_FILE
        function = function_at(row.address)
        if function != symbol:
            lines += ["", f"fl={_name(files, file)}", f"fn={_name(functions, function)}"]
        elif file != current:
            lines.append(f"fi={_name(files, file)}")  # This code was inlined from another file.
        symbol, current = function, file
        lines.append(f"{row.file_address:#x} {row.location.line or 0} {' '.join(map(str, cost))}")
    for caller, callee in _calls(run):
        image, total = run.profile.image, callee.total
        source, target = image.locate(callee.call), image.locate(callee.entry)
        home = image.locate(caller.entry)
        inclusive = {
            "Cycles": total.cycles,
            "Ir": total.instructions,
            "Memory": total.memory_cycles,
            "L1Dmiss": total.misses,
        }
        spent = " ".join(str(inclusive.get(name, 0)) for name in events)
        lines += [
            "",
            f"fl={_name(files, home.file or UNKNOWN_FILE)}",
            f"fn={_name(functions, function_at(caller.entry))}",
            f"cfi={_name(files, target.file or UNKNOWN_FILE)}",
            f"cfn={_name(functions, function_at(callee.entry))}",
            f"calls={total.calls} {image.file_address(callee.entry):#x} {target.line or 0}",
            f"{image.file_address(callee.call):#x} {source.line or 0} {spent}",
        ]
    return "\n".join([*lines, "", f"totals: {totals}", ""])


def _namer(run: Run) -> Callable[[int], str]:
    """A function that names the function around an address.

    Stripped code has no symbols, so it takes the name of the nearest earlier address that was called.
    """
    names = {path.entry: path.name for _, path in run.program.walk()} if run.program else {}
    entries, image = sorted(names), run.profile.image

    def function_at(address: int) -> str:
        if symbol := image.symbol(address):
            return demangle(symbol[0])
        nearest = entries[bisect_right(entries, address) - 1] if entries else None
        named = nearest and nearest <= address and image.unit(nearest) == image.unit(address)
        return names[nearest] if nearest and named and not image.symbol(nearest) else "?"

    return function_at


def _calls(run: Run) -> list[tuple[CallPath, CallPath]]:
    return [(callers[-1], path) for callers, path in run.program.walk() if callers] if run.program else []


def _costs(run: Run, row: Row) -> list[int]:
    return [row.cycles, row.executed, *row.stalls.values(), *(sum(row.misses[level]) for level in run.caches)]


def _name(known: dict[str, int], name: str) -> str:
    """A file or function name in the format's compressed form: `(1) name` at first, and `(1)` after that.

    The form is always used, so that a name which itself begins with `(1)` is not taken for a number.
    """
    if name in known:
        return f"({known[name]})"
    known[name] = len(known) + 1
    return f"({known[name]}) {printable(name)}"
