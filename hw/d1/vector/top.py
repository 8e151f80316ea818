"""The D1's vector pipeline, and the `d1_vector` block, which is that pipeline on its SRAM."""

from functools import reduce
from operator import or_
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.forward import forward
from ...common.shared import shared
from ...common.sram.client import connect_client
from ...common.sram.protocol import port_signature
from ...common.sram.top import Sram
from ...config import LINE_BYTES, VectorConfig
from ..guard import GUARD
from ..memory_order import PORTS, PROGRESS
from ..scalar.ports import Cause, pulse
from .decode import InstructionDecoder, Kind
from .load import LoadUnit
from .matrix import MatrixUnit
from .ports import ACCESSED, LOAD_PORTS, THREADS, vector_members
from .registers import VectorRegisters, destination
from .scalar_results import Answers
from .scheduler import VectorScheduler
from .simd_stage import SimdPipe
from .store import StoreUnit


class VectorCore(wiring.Component):
    """Decode, the scheduler, the registers and the units. `load` and `store` are ports of an `Sram`."""

    start: Signal
    dispatch: Any
    credits: data.View
    busy: Signal
    result: Any
    stop: Any
    counters: data.View
    active: data.View
    written: Any
    stored: Any
    idle: Signal
    load: Any
    store: Any
    guard: data.View
    accessed: Any
    """For each load port, and then the store port."""
    progress: Any
    """For each thread with a context, what its `AccessTable` needs to know."""

    def __init__(self, config: VectorConfig) -> None:
        self._config = config
        port = Out(port_signature(LINE_BYTES))
        super().__init__(
            {
                **vector_members(),
                "load": port.array(LOAD_PORTS),
                "store": port,
                "guard": In(GUARD),
                "accessed": Out(pulse(ACCESSED)).array(LOAD_PORTS + 1),
                "progress": Out(PROGRESS).array(config.vector_threads),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        scheduler, answers = VectorScheduler(threads=self._config.vector_threads), Answers()
        simd, matrix, store = SimdPipe(), MatrixUnit(self._config.matmul), StoreUnit()
        loads = [LoadUnit(full=number == 0) for number in range(LOAD_PORTS)]
        units = {"simd": simd, "load_0": loads[0], "load_1": loads[1], "store": store, "matrix": matrix}
        m.submodules.scheduler, m.submodules.answers = shared(scheduler), shared(answers)
        for name, unit in units.items():
            m.submodules[name] = shared(unit)
            wiring.connect(m, getattr(scheduler, name), unit.issue)
        for name, port, accessed in zip(PORTS.members, (*self.load, self.store), self.accessed, strict=True):
            connect_client(m, name, units[name].memory, wiring.flipped(port), ecc=self._config.ecc)
            wiring.connect(m, units[name].accessed, wiring.flipped(accessed))
            m.d.comb += units[name].guard.eq(self.guard)
        wiring.connect(m, matrix.rows, store.rows)
        wiring.connect(m, store.stored, wiring.flipped(self.stored))
        wiring.connect(m, simd.answer, answers.i)
        wiring.connect(m, answers.o, wiring.flipped(self.result))

        writes = [unit.write for unit in (simd, *loads, matrix)]
        self._registers(m, [*simd.operands, *matrix.operands, loads[0].offsets, store.source], writes)
        self._dispatch(m, scheduler, answers)
        for thread, outcome in enumerate(scheduler.outcomes):
            self._report(m, thread, outcome, writes, simd, loads, store)
            self._report_progress(m, thread, scheduler, loads)
        counting = self._count(m, scheduler)
        m.d.comb += [
            scheduler.start.eq(self.start),
            self.busy.eq(scheduler.busy | answers.busy),
            self.active.eq(~Cat(simd.idle, matrix.idle, loads[0].idle & loads[1].idle, store.idle)),
            self.idle.eq(scheduler.empty.all() & ~Cat(self.active, self.busy, self.credits, counting).any()),
        ]
        return m

    def _registers(self, m: Module, reads: list[Any], writes: list[Any]) -> None:
        registers = VectorRegisters(threads=self._config.vector_threads, reads=len(reads), writes=len(writes))
        m.submodules.registers = shared(registers)
        for ours, theirs in zip((*reads, *writes), (*registers.reads, *registers.writes), strict=True):
            wiring.connect(m, ours, theirs)
        for write, trace in zip(writes, self.written, strict=True):
            m.d.comb += [trace.valid.eq(write.enable), trace.payload.eq(Cat(*destination(write), write.data))]

    def _dispatch(self, m: Module, scheduler: VectorScheduler, answers: Answers) -> None:
        for lane, (port, decoded) in enumerate(zip(self.dispatch, scheduler.decoded, strict=True)):
            decoder = InstructionDecoder(sets=self._config.sets)
            m.submodules[f"decoder_{lane}"] = shared(decoder)
            m.d.comb += [decoder.i.eq(port.payload), decoded.eq(decoder.o)]
        refused = Signal(data.ArrayLayout(2, THREADS))
        for thread in range(THREADS):
            arriving = Cat(port.valid & (port.payload.thread == thread) for port in self.dispatch)
            if thread < self._config.vector_threads:
                m.d.comb += [
                    scheduler.arriving[thread].eq(arriving),
                    answers.dropped[thread].eq(scheduler.dropped[thread]),
                    self.credits[thread].eq(scheduler.credits[thread]),
                    self.stop[thread].eq(scheduler.stop[thread]),
                ]
            else:
                m.d.sync += refused[thread].eq(arriving[0] + arriving[1])
                m.d.comb += self.credits[thread].eq(refused[thread])
                self._refuse(m, thread, arriving, answers)

    def _refuse(self, m: Module, thread: int, arriving: Value, answers: Answers) -> None:
        """Drops the instructions of a thread that has no context."""
        stop = self.stop[thread]
        for port, arrives in reversed(list(zip(self.dispatch, arriving, strict=True))):
            with m.If(arrives):
                m.d.comb += answers.dropped[thread].eq(port.payload.instruction)
                with m.If(stop.cause == Cause.NONE):
                    m.d.sync += stop.eq(
                        Cat(Cause.NO_VECTOR_CONTEXT, port.payload.pc, port.payload.instruction)
                    )
        with m.If(self.start[thread]):
            m.d.sync += stop.eq(0)

    @staticmethod
    def _report(
        m: Module,
        thread: int,
        outcome: Any,
        writes: list[Any],
        simd: SimdPipe,
        loads: list[LoadUnit],
        store: StoreUnit,
    ) -> None:
        """Gathers what the units have to say about one thread."""

        def writing(port: Any) -> Value:
            return port.enable & (destination(port)[0] == thread)

        raised = [Mux(writing(unit.write), unit.flags, 0) for unit in (simd, *loads)]
        released = [Mux(writing(port), 1 << destination(port)[1], 0) for port in writes]
        m.d.comb += [
            outcome.released.eq(reduce(or_, released)),
            outcome.store_finished.eq(store.finished & (store.thread == thread)),
            outcome.raised.eq(reduce(or_, raised, Mux(store.raised.thread == thread, store.raised.flags, 0))),
        ]
        for owner, failed in (
            *((unit.failed_thread, unit.failed) for unit in loads),
            (store.thread, store.failed),
        ):
            with m.If((owner == thread) & (failed.cause != Cause.NONE)):
                m.d.comb += outcome.failed.eq(failed)

    def _report_progress(
        self, m: Module, thread: int, scheduler: VectorScheduler, loads: list[LoadUnit]
    ) -> None:
        progress = self.progress[thread]
        for access, op, arrives in zip(
            progress.arriving, scheduler.decoded, scheduler.arriving[thread], strict=True
        ):
            m.d.comb += [
                access.span.eq(op.span),
                access.port.eq(Cat(arrives & op.units[port] for port in PORTS.members)),
            ]
        loaded = (unit.write.enable & (destination(unit.write)[0] == thread) for unit in loads)
        m.d.comb += [
            progress.finished.eq(Cat(*loaded, scheduler.outcomes[thread].store_finished)),
            progress.empty.eq(scheduler.empty[thread] & ~scheduler.busy[thread]),
        ]

    def _count(self, m: Module, scheduler: Any) -> Value:
        """Issue is known late, so it is counted in the next cycle. Returns what is yet to be counted."""
        waits, lost = scheduler.waits, scheduler.issued == 0
        events = {
            "issued": scheduler.issued,
            "simd": scheduler.simd.op.control.kind == Kind.SIMD,
            "products": scheduler.matrix.op.control.product,
            "loads": scheduler.load_0.valid + scheduler.load_1.valid,
            "stores": scheduler.store.valid,
            "lost_dependency": lost & waits.dependency,
            "lost_order": lost & ~waits.dependency & waits.order,
            "lost_unit": lost & ~waits.dependency & ~waits.order & waits.unit,
        }
        recent = [Signal.like(event, name=f"recent_{name}") for name, event in events.items()]
        for (name, event), later in zip(events.items(), recent, strict=True):
            m.d.sync += [later.eq(event), self.counters[name].eq(self.counters[name] + later)]
        return Cat(recent)


class Vector(wiring.Component):
    """The D1's vector pipeline on its SRAM, of which `host` is one more port."""

    idle: Signal
    host: Any

    def __init__(self, config: VectorConfig) -> None:
        self._config = config
        super().__init__({**vector_members(), "host": In(port_signature(LINE_BYTES))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        core, sram = VectorCore(self._config), Sram(self._config.sram)
        m.submodules.core, m.submodules.sram = shared(core), shared(sram)
        for number, client in enumerate((*core.load, core.store, wiring.flipped(self.host))):
            wiring.connect(m, client, sram.port(number))
        forward(m, vector_members(), outer=self, inner=core)
        m.d.comb += self.idle.eq(core.idle & sram.idle)
        return m
