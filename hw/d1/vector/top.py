"""The D1's vector pipeline, and the `d1_vector` block, which is that pipeline on its SRAM."""

from functools import reduce
from operator import or_
from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.forward import forward
from ...common.shared import shared
from ...common.sram.client import connect_client
from ...common.sram.protocol import SramInterface, port_signature
from ...common.sram.top import Sram
from ...config import LINE_BYTES, VectorConfig
from ..guard import GUARD
from ..memory_order import PORTS, PROGRESS
from ..scalar.counters import count_up
from ..scalar.ports import STOP, Cause, pulse
from .decode import InstructionDecoder
from .load import LoadUnit
from .matrix import MatrixUnit
from .ports import ACCESSED, LOAD_PORTS, THREADS, VectorPorts, vector_members
from .register_ports import Write, parts, register_mask, writes_for
from .registers import VectorRegisters
from .scalar_results import ScalarResults
from .scheduler import VectorScheduler
from .simd_stage import SimdStage
from .store import StoreUnit


class _Units(NamedTuple):
    """The execution units, named as in `UNITS`."""

    simd: SimdStage
    load_0: LoadUnit
    load_1: LoadUnit
    store: StoreUnit
    matrix: MatrixUnit

    @property
    def loads(self) -> tuple[LoadUnit, LoadUnit]:
        return self.load_0, self.load_1

    @property
    def write_ports(self) -> list[Write]:
        """In the order of `Writer`."""
        return [self.simd.write, self.load_0.write, self.load_1.write, self.matrix.write]


class VectorCore(VectorPorts, wiring.Component):
    """A decoupled, dual-issue vector coprocessor: decode, the scheduler, the registers and the units.

    The scalar core runs ahead of it, as far as its credits allow. Each thread issues in order, and the units
    finish out of order.
    """

    load: list[SramInterface]
    """A 64-byte port for each load unit."""
    store: SramInterface
    """The store unit's 64-byte port."""
    guard: data.View
    """The `GUARD` bounds."""
    accessed: list[stream.Interface]
    """Of `ACCESSED`: for each load port, and then the store port."""
    progress: list[data.View]
    """For each thread with a context, the `PROGRESS` that its `AccessTable` needs to know."""

    def __init__(self, config: VectorConfig) -> None:
        self._config = config
        super().__init__(
            {
                **vector_members(),
                "load": Out(port_signature(LINE_BYTES)).array(LOAD_PORTS),
                "store": Out(port_signature(LINE_BYTES)),
                "guard": In(GUARD),
                "accessed": Out(pulse(ACCESSED)).array(LOAD_PORTS + 1),
                "progress": Out(PROGRESS).array(config.vector_threads),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        scheduler = VectorScheduler(threads=self._config.vector_threads)
        results = ScalarResults()
        units = _Units(
            simd=SimdStage(),
            load_0=LoadUnit(full=True),
            load_1=LoadUnit(full=False),
            store=StoreUnit(),
            matrix=MatrixUnit(self._config.matmul),
        )
        m.submodules.scheduler = shared(scheduler)
        m.submodules.results = shared(results)
        for name, unit in units._asdict().items():
            m.submodules[name] = shared(unit)
            wiring.connect(m, scheduler.issue_port(name), unit.issue)
        wiring.connect(m, units.matrix.rows, units.store.rows)
        wiring.connect(m, units.store.stored, wiring.flipped(self.stored))
        wiring.connect(m, units.simd.scalar_result, results.i)
        wiring.connect(m, results.o, wiring.flipped(self.result))

        self._connect_memory(m, units)
        registers = self._connect_registers(m, units)
        self._dispatch(m, scheduler, results)
        for thread, completion in enumerate(scheduler.completions):
            self._gather_completions(m, thread, completion, units)
            m.d.comb += completion.claimed.eq(registers.claimed[thread])
            self._report_progress(m, thread, scheduler, units)
        uncounted = self._count(m, scheduler)

        faulting = Cat(completion.fault.cause != Cause.NONE for completion in scheduler.completions)
        loads_idle = units.load_0.idle & units.load_1.idle
        under_way = Cat(self.active, self.busy, self.credits, uncounted, ~registers.idle).any()
        m.d.comb += [
            scheduler.start.eq(self.start),
            self.busy.eq(scheduler.busy | results.busy | units.simd.busy | faulting),
            self.active.eq(~Cat(units.simd.idle, units.matrix.idle, loads_idle, units.store.idle)),
            self.idle.eq(scheduler.empty.all() & ~under_way),
        ]
        return m

    def _connect_memory(self, m: Module, units: _Units) -> None:
        clients = (*units.loads, units.store)
        ports = (*self.load, self.store)
        for name, unit, port, accessed in zip(PORTS.members, clients, ports, self.accessed, strict=True):
            connect_client(m, name, unit.memory, wiring.flipped(port), ecc=self._config.ecc)
            wiring.connect(m, unit.accessed, wiring.flipped(accessed))
            m.d.comb += unit.guard.eq(self.guard)

    def _connect_registers(self, m: Module, units: _Units) -> VectorRegisters:
        registers = VectorRegisters(threads=self._config.vector_threads)
        m.submodules.registers = shared(registers)
        for read, port in zip(units.simd.operands, registers.operands, strict=True):
            wiring.connect(m, read, port)
        wiring.connect(m, units.matrix.a, registers.a)
        wiring.connect(m, units.matrix.b, registers.b)
        wiring.connect(m, units.store.source, registers.stored)
        wiring.connect(m, units.load_0.offsets, registers.offsets)
        wiring.connect(m, units.simd.finishing, registers.finishing)
        m.d.comb += [registers.simd_reads.eq(units.simd.reading), units.simd.pause.eq(registers.congested)]
        for write, port, trace in zip(units.write_ports, registers.writes, self.written, strict=True):
            wiring.connect(m, write, port)
            register, thread = parts(write.address)
            m.d.comb += [
                trace.valid.eq(write.enable & write.ready),
                trace.payload.eq(Cat(thread, register, write.data)),
            ]
        return registers

    def _dispatch(self, m: Module, scheduler: VectorScheduler, results: ScalarResults) -> None:
        """Decodes each lane once, and steers it to its thread's queue."""
        for lane, (port, decoded) in enumerate(zip(self.dispatch, scheduler.decoded, strict=True)):
            decoder = InstructionDecoder(sets=self._config.sets)
            m.submodules[f"decoder_{lane}"] = shared(decoder)
            m.d.comb += [
                decoder.i.eq(port.payload),
                decoded.eq(decoder.o),
            ]
        rejected = Signal.like(self.credits, name="rejected")
        for thread in range(THREADS):
            arriving = Cat(port.valid & (port.payload.thread == thread) for port in self.dispatch)
            if thread < self._config.vector_threads:
                m.d.comb += [
                    scheduler.arriving[thread].eq(arriving),
                    results.dropped[thread].eq(scheduler.dropped[thread]),
                    self.credits[thread].eq(scheduler.credits[thread]),
                    self.stop[thread].eq(scheduler.stop[thread]),
                ]
            else:
                # Nothing is queued, so the credits go back in the next cycle.
                m.d.sync += rejected[thread].eq(arriving[0] + arriving[1])
                m.d.comb += self.credits[thread].eq(rejected[thread])
                self._reject(m, thread, arriving, results)

    def _reject(self, m: Module, thread: int, arriving: Value, results: ScalarResults) -> None:
        """Drops the instructions of a thread that has no context, and faults on the first."""
        stop = self.stop[thread]
        # The last assignment wins, so the earlier lane is assigned last.
        for port, arrives in reversed(list(zip(self.dispatch, arriving, strict=True))):
            op = port.payload
            with m.If(arrives):
                m.d.comb += results.dropped[thread].eq(op.instruction)
                with m.If(stop.cause == Cause.NONE):
                    m.d.sync += stop.eq(Cat(Cause.NO_VECTOR_CONTEXT, op.pc, op.instruction))
        with m.If(self.start[thread]):
            m.d.sync += stop.eq(0)

    @staticmethod
    def _gather_completions(m: Module, thread: int, completion: data.View, units: _Units) -> None:
        """Merges what the units report about one thread into its `COMPLETION`."""
        store = units.store
        # Operands are read in the cycle after issue, so a SIMD result can be released before its write.
        early = units.simd.finishing
        written = [register_mask(early.valid, early.payload, thread)]
        written += [
            register_mask(port.enable & port.ready, port.address, thread) for port in units.write_ports[1:]
        ]
        flags = [Mux(store.raised.thread == thread, store.raised.flags, 0)]
        flags += [Mux(writes_for(unit.write, thread), unit.flags, 0) for unit in (units.simd, *units.loads)]
        m.d.comb += [
            completion.written.eq(reduce(or_, written)),
            completion.store_finished.eq(store.finished & (store.response_thread == thread)),
            completion.flags.eq(reduce(or_, flags)),
        ]
        # A response comes late, so its fault goes through a register.
        cause = Signal(Cause, name=f"fault_cause_{thread}")
        fault = Signal(STOP, name=f"fault_{thread}", reset_less=True)
        m.d.sync += cause.eq(Cause.NONE)
        for unit in (*units.loads, store):
            with m.If((unit.response_thread == thread) & (unit.fault.cause != Cause.NONE)):
                m.d.sync += [cause.eq(unit.fault.cause), fault.eq(unit.fault)]
        m.d.comb += [completion.fault.eq(fault), completion.fault.cause.eq(cause)]

    def _report_progress(self, m: Module, thread: int, scheduler: VectorScheduler, units: _Units) -> None:
        """Tells the node's memory disambiguation which of a thread's accesses arrive and finish."""
        progress = self.progress[thread]
        lanes = zip(progress.arriving, scheduler.decoded, scheduler.arriving[thread], strict=True)
        for access, op, arrives in lanes:
            m.d.comb += [
                access.span.eq(op.span),
                access.port.eq(Cat(arrives & op.units[port] for port in PORTS.members)),
            ]
        loaded = [writes_for(unit.write, thread) for unit in units.loads]
        m.d.comb += [
            progress.finished.eq(Cat(*loaded, scheduler.completions[thread].store_finished)),
            progress.empty.eq(scheduler.empty[thread] & ~scheduler.busy[thread]),
        ]

    def _count(self, m: Module, scheduler: VectorScheduler) -> Value:
        """Issue is known late, so it is counted in the next cycle. Returns what is yet to be counted."""
        stall = scheduler.stall
        lost = scheduler.issued == 0
        events = {
            "issued": scheduler.issued,
            "simd": scheduler.simd.valid & scheduler.simd.op.control.vd,
            "products": scheduler.matrix.valid & scheduler.matrix.op.control.product,
            "loads": scheduler.load_0.valid + scheduler.load_1.valid,
            "stores": scheduler.store.valid,
            "lost_dependency": lost & stall.dependency,
            "lost_order": lost & ~stall.dependency & stall.order,
            "lost_unit": lost & ~stall.dependency & ~stall.order & stall.unit,
        }
        increments = []
        for name, event in events.items():
            increment = Signal.like(event, name=f"{name}_increment")
            m.d.sync += increment.eq(event)
            count_up(m, self.counters[name], increment, name=name)
            increments.append(increment)
        return Cat(increments)


class Vector(VectorPorts, wiring.Component):
    """The D1's vector pipeline on its SRAM, of which `host` is one more port."""

    host: SramInterface
    """A 64-byte port, to load operands and read results."""

    def __init__(self, config: VectorConfig) -> None:
        self._config = config
        super().__init__({**vector_members(), "host": In(port_signature(LINE_BYTES))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        core = VectorCore(self._config)
        sram = Sram(self._config.sram)
        m.submodules.core = shared(core)
        m.submodules.sram = shared(sram)
        for number, client in enumerate((*core.load, core.store, wiring.flipped(self.host))):
            wiring.connect(m, client, sram.port(number))
        forward(m, vector_members(), outer=self, inner=core)
        m.d.comb += self.idle.eq(core.idle & sram.idle)
        return m
