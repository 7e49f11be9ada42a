"""A replayed trace, for the terminal and as JSON."""

from typing import Any

from rich.console import Console
from rich.text import Text

from armsim.cache_model.counts import MISS_CLASSES
from armsim.report.layout import Lines, field, print_sections, table
from armsim.report.text import count, percent, printable
from armsim.results.buffers import BufferUse
from armsim.results.run import SCHEMA
from armsim.tracing.replay import Replayed


def replay_dict(replayed: Replayed) -> dict[str, Any]:
    caches, names = replayed.memory.caches, _owner_names(replayed)
    return {
        "schema": SCHEMA,
        "function": replayed.description and replayed.description.function,
        "core": replayed.machine.core.name,
        "board": replayed.machine.board.name,
        "cache": "warm" if replayed.warm else "cold",
        "records": replayed.records,
        "caches": {name: counts.to_dict() for name, counts in caches.items()},
        "memory": replayed.memory.to_dict(),
        "buffers": {use.name: use.to_dict(names) for use in _buffers(replayed)},
    }


def print_replay(replayed: Replayed, name: str, console: Console) -> None:
    caches = replayed.memory.caches
    levels = [
        [
            level,
            str(cache.shape),
            f"{cache.accesses:,}",
            f"{cache.misses:,}",
            percent(cache.misses, cache.accesses),
        ]
        + [f"{number:,}" for number in cache.miss_classes.values()]
        for level, cache in caches.items()
    ]
    buffers = [[use.name, *(f"{use.misses(level):,}" for level in caches)] for use in _buffers(replayed)]
    sections = [
        _heading(replayed, name),
        table(["Cache", "", "accesses", "misses", "rate", *MISS_CLASSES], levels, left=(0, 1)),
        table(["Misses", *caches], buffers),
    ]
    print_sections(sections, console)


def _heading(replayed: Replayed, name: str) -> Lines:
    machine = replayed.machine
    of = f" of {replayed.description.function}" if replayed.description else ""
    yield Text(printable(f"{name}: {count(replayed.records, 'record')}{of}"), "bold")
    state = [
        "warm caches" if replayed.warm else "cold caches",
        *([] if machine.prefetch else ["no prefetch"]),
    ]
    yield from field("machine", f"{machine.core.name} on {machine.board.name}, {', '.join(state)}")


def _owner_names(replayed: Replayed) -> dict[int, str]:
    """The name of each owner number, by which the cache model tells buffers apart."""
    known = replayed.description.owners if replayed.description else []
    slots = range(len(replayed.memory.caches["L1D"].owners))
    return {owner: known[owner] if owner < len(known) else f"({owner})" for owner in slots}


def _buffers(replayed: Replayed) -> list[BufferUse]:
    if not replayed.description:
        return []
    uses = [BufferUse(name, owner, None, replayed.memory) for owner, name in _owner_names(replayed).items()]
    return [use for use in uses if any(use.accesses(level) for level in replayed.memory.caches)]
