"""Runs calls into one image, again and again, each from the same clean state."""

from dataclasses import replace

from armsim.aapcs_checker.rules import configure
from armsim.calling.layout import Frame
from armsim.calling.types import round_up
from armsim.cycle_model.model import CycleModel
from armsim.emulator.address_space import MARGIN, AddressSpace
from armsim.emulator.code import GuestCode
from armsim.emulator.engine import RETURN_ADDRESS
from armsim.emulator.job import CallJob, Outcome, register_arguments, stack_arguments
from armsim.emulator.libc.heap import Heap
from armsim.emulator.libc.services import Services, unresolved
from armsim.emulator.processor import Processor
from armsim.errors import ArmsimError, UnsupportedError
from armsim.isa.instruction import LINK, P0, SP, V0
from armsim.loader.image import PAGE, STUB_SPACING, Image
from armsim.memory_checker.poison import Poison
from armsim.native import CData, copy_array, ffi, lib
from armsim.runtime.records import DRIVER, END, Arguments, call_record
from armsim.tracing.container import TraceWriter


class Emulator(Processor):
    def __init__(self, image: Image) -> None:
        super().__init__(image)
        self.code = GuestCode(self.backend, self._engine, ffi.addressof(self._hook.sites))
        self._space = AddressSpace(self.backend, self._engine, self._hook.bounds, self._thread.stack)
        self._job: CallJob
        self._services: Services
        self._trace: TraceWriter | None

    def execute(
        self,
        job: CallJob,
        poison: Poison,
        model: CycleModel | None = None,
        timeline: range = range(0),
        trace: TraceWriter | None = None,
    ) -> Outcome:
        """Run the job, through the models if they are given. `timeline` numbers instructions to record."""
        hook = self._hook
        self._job, self._trace = job, trace
        hook.trace = trace.native if trace else ffi.NULL
        if not hook.thread.registers.p:
            job = self._job = _without_sve(job)
        self._configure(job, poison, model)
        self.timeline = ffi.new("TimelineEntry[]", len(timeline))
        if model:
            model.native.timeline = self.timeline, timeline.start, len(timeline)
        start, sp = self._load_arguments(job, poison)
        heap = Heap(self._engine, self._space.table, poison, self.backend.addresses.heap)
        self._services = Services(self._engine, hook, heap, self.backend)
        marks = [(self._entry_site(job.entry), lib.SITE_UNDER_TEST)]
        marks += [(self._entry_site(address), lib.SITE_CALLBACK) for address in job.layout.code_pointers]
        try:
            for site, flag in marks:
                site.flags |= flag
            lib.hook_begin(hook, RETURN_ADDRESS)
            self._interruption = None
            self._engine.start(start)
            return self._outcome(job, sp, heap.peak_bytes)
        finally:
            for site, flag in marks:
                site.flags &= ~flag
            heap.close()
            del self._job, self._services, self._trace

    def answer(self, question: int, value: int) -> int:
        if question == lib.ASK_SERVE:
            self._services.serve(self.image.imports[value])
        elif question == lib.ASK_FLUSH and self._trace:
            self._trace.flush()
        elif question != lib.ASK_TICK:
            return super().answer(question, value)
        elif self._job.progress:
            self._job.progress(value)
        return True

    def _entry_site(self, address: int) -> CData:
        site = self.code.site(address)
        if site is None:
            offset = self.image.file_address(address)
            raise ArmsimError(
                f"{offset:#x} is not the address of an instruction. `armsim list` shows the functions."
            )
        return site

    def _configure(self, job: CallJob, poison: Poison, model: CycleModel | None) -> None:
        hook = self._hook
        self._set_core(job.features, job.budget, job.vector_length)
        hook.pipeline, hook.costs = (model.native, model.costs) if model else (ffi.NULL, ffi.NULL)
        hook.thread.stack_arguments = round_up(job.layout.kernel_frame.stack_size, job.standard.integer_bytes)
        hook.thread.stack.red_zone = job.platform.red_zone
        hook.bounds.strict_alignment = job.strict_alignment
        configure(hook.thread.abi, job.contract, poison)

    def _load_arguments(self, job: CallJob, poison: Poison) -> tuple[int, int]:
        """Set up memory and registers, and return the first pc and sp."""
        layout = job.layout

        def arguments(frame: Frame) -> Arguments:
            return register_arguments(frame, poison, job.standard), stack_arguments(frame, poison)

        def record(frame: Frame) -> bytes:
            routine = self.image.runtime_address(frame.routine) if frame.routine else job.entry
            second = arguments(frame.second) if frame.second else None
            return call_record(routine, arguments(frame), frame.count, second, self.image.architecture)

        if len(layout.frames) == layout.kernel_frame.count == 1:
            start, (registers, stack) = job.entry, arguments(layout.kernel_frame)
            self._space.reset(layout.blocks, layout.end, poison)
        else:
            records = b"".join(map(record, layout.frames)) + END
            address = round_up(layout.end + 4 * MARGIN, 64)
            start, registers, stack = (
                self.image.runtime_address(DRIVER),
                {0: address.to_bytes(job.standard.integer_bytes, "little")},
                b"",
            )
            self._space.reset(layout.blocks, address + len(records), poison)
            self._space.add_driver_records(address, records)
        sp = self._space.build_stack(stack, poison)
        for register, data in registers.items():
            self._engine.write_bytes(register, data)
        if job.platform.reserves_x18:
            self._engine.write_register(18, self.image.thread_pointer)
        self._engine.write_register(SP, sp)
        self._engine.write_register(LINK, RETURN_ADDRESS | start & self.backend.state_bits)
        return start, sp

    def _outcome(self, job: CallJob, sp: int, heap_bytes: int) -> Outcome:
        hook, engine = self._hook, self._engine
        events = copy_array(hook.log.events, "Event", hook.log.count)
        addresses = self.backend.addresses
        overflowed = -addresses.overflow_bytes < engine.read_register(SP) - addresses.stack_base < MARGIN
        stop = self._stop(overflowed)
        if stop:
            for address in events["value"][events["kind"] == lib.EVENT_UNMAPPED].tolist():
                if name := self._missing_data(address):
                    raise unresolved(name)
        value = None
        if not stop:
            value = job.layout.result(
                engine.read_register,
                lambda number: engine.read_vector(V0 + number),
                lambda address, size: engine.memory(address, size).tobytes(),
                lambda number: engine.read_vector(P0 + number),
            )
        return Outcome(
            stop=stop,
            value=value,
            instructions=hook.instructions,
            counters=self._collect_counters(),
            events=events,
            dropped_events=hook.log.dropped,
            regions=self._space.table.regions,
            buffers=self._space.buffers,
            memory=[self._space.data(block.address, block.size) for block in job.layout.blocks],
            demands=[self._space.table.demand(region) for region in self._space.buffers],
            untimed_calls=dict(self._services.calls),
            stack_bytes=sp - min(sp, hook.thread.stack.lowest_stack),
            heap_bytes=heap_bytes,
        )

    def _missing_data(self, address: int) -> str | None:
        """The unresolved variable that the current instruction wanted from this unmapped address."""
        imports = self.image.imports
        name = imports.get(address - address % STUB_SPACING)
        instruction = self.code.instruction(self._hook.thread.current.address)
        if instruction is None or instruction.memory is None or instruction.memory.base is None:
            return name
        # An element of an array may lie beyond its stub, so the base says more, unless adrp made it.
        base = self._engine.read_register(instruction.memory.base)
        return name if name and base % PAGE == 0 else imports.get(base, name)


def _without_sve(job: CallJob) -> CallJob:
    """For a build of Unicorn whose registers are out of reach. An SVE instruction is then unsupported."""
    if job.sve_pcs:
        raise UnsupportedError(
            "armsim cannot reach SVE's registers in this build of Unicorn: install its wheel from PyPI"
        )
    return replace(job, vector_length=0)
