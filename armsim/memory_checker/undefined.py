"""Describes reliance on an undefined value, once reruns have shown which one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from armsim.findings.context import DiagnosticContext, Event
from armsim.findings.finding import Finding
from armsim.isa.instruction import FLAGS, V0
from armsim.memory_checker.poison import Source
from armsim.memory_checker.regions import Region
from armsim.native import lib

_PADDING_READS = (lib.EVENT_GAP, lib.EVENT_SLACK_READ, lib.EVENT_OUT_OF_BOUNDS)
_OTHER_LANES = "Callers may leave anything in the other lanes. Use only lane 0, or dup it."
_WRONG_OFFSET = "Check the offset, the prototype and the platform: Apple packs stack arguments."


class _Cause(NamedTuple):
    """The wording of a finding: `what` completes the sentence "the function depends on ..."."""

    what: str
    fix: str
    register: str | None = None
    buffer: str | None = None


def describe_undefined(
    source: Source,
    events: Sequence[Event],
    regions: Sequence[Region],
    parameters: Mapping[str, str],
    context: DiagnosticContext,
) -> Finding:
    """Word the finding that the result depends on `source`, and blame its first read if the events show it.

    `parameters` names the argument in each place, such as "x0" or "sp+8".
    """
    if source.kind == "argument":
        cause, guilty = _argument(str(source.name), parameters, events, context)
    elif source.kind in ("register", "after_call"):
        cause, guilty = _register(int(source.name), source.kind == "after_call", events, context)
    else:
        cause, guilty = _memory(source, events, regions)
    finding = Finding(
        "undefined-value",
        f"{context.function} depends on {cause.what}",
        cause.fix,
        register=cause.register,
        buffer=cause.buffer,
        label="first read",
    )
    return context.blame(finding, guilty.pc, guilty.caller) if guilty else finding


def _first_read(
    events: Sequence[Event], register: int, after_call: bool, context: DiagnosticContext
) -> Event | None:
    """The event of the first read of a register's poison: that of the entry, or that left by a call."""
    reads = (event for event in events if event.kind == lib.EVENT_POISON_READ and event.subject == register)
    guilty = next((event for event in reads if bool(event.value) == after_call), None)
    # The hook logs nothing for a store of the register to the stack, nor for a 32-bit read of a char or a
    # short. The first instruction that read the register at all is then the best guess.
    if guilty is None and not after_call and (pc := context.first_reader(register)):
        return Event(pc, 0, 0, 0, 1, lib.EVENT_POISON_READ, register)
    return guilty


def _argument(
    place: str, parameters: Mapping[str, str], events: Sequence[Event], context: DiagnosticContext
) -> tuple[_Cause, Event | None]:
    """The cause, and the guilty read, when the result depends on the unused part of an argument's place."""
    name = parameters[place]
    if place.startswith("sp"):
        return _stack_argument(place, parameters, events)
    number = int(place[1:])
    if place.startswith("s"):  # two of these share a d register
        what, fix = f"the rest of d{number // 2}, whose {place} holds {name}", _OTHER_LANES
        return _Cause(what, fix, register=place), _first_read(events, V0 + number // 2, False, context)
    if place.startswith("r"):  # Callers widen integers, so this is a struct or a half-precision float.
        fix = "Callers may leave anything above a narrow argument. Mask it first."
    elif place.startswith("x"):
        fix = "Callers may leave anything above a narrow argument. Extend it first, as sxtw does."
    else:
        fix = _OTHER_LANES
    guilty = _first_read(events, number + (V0 if place.startswith("v") else 0), False, context)
    return _Cause(f"the upper bits of {place}, which holds {name}", fix, register=place), guilty


def _stack_argument(
    place: str, parameters: Mapping[str, str], events: Sequence[Event]
) -> tuple[_Cause, Event | None]:
    """Tell a load from the wrong offset from one that is at the right offset but is too wide."""
    offset, what = (
        int(place.removeprefix("sp")),
        f"the bytes after its argument {parameters[place]}, at {place}",
    )
    reads = [event for event in events if event.kind == lib.EVENT_ARGUMENT_READ]
    for read in reads:
        if 0 < read.value - offset < 16 and f"sp+{read.value}" not in parameters:
            return _Cause(what, _WRONG_OFFSET), read
    covering = [read for read in reads if 0 <= offset - read.value < read.extra & lib.ACCESS_SIZE]
    widest = max(covering, key=lambda read: read.extra & lib.ACCESS_SIZE, default=None)
    return _Cause(what, "The rest of a stack slot is unspecified. Load the argument at its own size."), widest


def _register(
    register: int, after_call: bool, events: Sequence[Event], context: DiagnosticContext
) -> tuple[_Cause, Event | None]:
    """The cause, and the guilty read, when the result depends on a register that was never set or
    not kept.
    """
    name, guilty = context.register_name(register), _first_read(events, register, after_call, context)
    subject = "the flags" if register == FLAGS else name
    if not after_call:
        fix = f"Set {subject} before this read."
        if V0 <= register < FLAGS:
            fix += f" {context.terms.clear_accumulator}"
        return _Cause(f"what its caller left in {subject}", fix, register=name), guilty
    if 8 <= register - V0 < 16:
        subject = f"the upper half of {name}"
    fix = (
        "A callee may change any scratch register. "
        f"Keep the value in {context.terms.safe_registers}, or on the stack."
    )
    return _Cause(
        f"{subject} surviving {_call_at(guilty.value, context) if guilty else 'a call'}", fix, register=name
    ), guilty


def _call_at(pc: int, context: DiagnosticContext) -> str:
    """Describe the call at `pc` by its callee. A call through a pointer or a PLT stub is described by its
    place.
    """
    call = context.instruction_at(pc)
    if call and call.target is not None and context.image.symbol(pc + call.target):
        return f"a call to {context.name_at(pc + call.target)}"
    place = context.image.symbol(pc)
    return f"the call at {context.name_at(pc)}" + (f"+{place[1]:#x}" if place else "")


def _memory(
    source: Source, events: Sequence[Event], regions: Sequence[Region]
) -> tuple[_Cause, Event | None]:
    """The cause, and the guilty read, when the result depends on padding or on memory that was
    never written.
    """
    name = {"stack": "the stack", "heap": "a malloc block"}.get(source.kind, str(source.name))
    kinds = _PADDING_READS if source.kind == "padding" else (lib.EVENT_UNWRITTEN_READ,)
    reads = (event for event in events if event.kind in kinds and not event.extra & lib.ACCESS_WRITES)
    guilty = next((event for event in reads if regions[event.subject].name == name), None)
    if source.kind == "padding":
        what, fix = (
            f"bytes beyond the elements of {name}",
            "They may be read, but may hold anything. Mask them out: a NaN times zero is a NaN.",
        )
    elif source.kind == "output":
        what, fix = (
            f"what {name} held before the call",
            "An output may hold anything, NaN included. With beta at zero, do not read it.",
        )
    elif guilty and any(event.kind == lib.EVENT_ARGUMENT_READ and event.pc == guilty.pc for event in events):
        what = "its caller's frame, beyond its stack arguments"
        fix = _WRONG_OFFSET
    else:
        what, fix = f"bytes of {name} that it never wrote", "Initialise that memory before reading it."
    return _Cause(what, fix, buffer=name), guilty
