"""The execute stage: the lanes' units, their writebacks, and the trace of what retires."""

from typing import NamedTuple

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring

from ...common.shared import shared
from ...common.sram.client import connect_client
from ...config import ScalarConfig
from ...riscv.alu import IntegerUnit
from ...riscv.isa import Alu
from ..guard import StackCheck
from .address_unit import AddressUnit
from .control_unit import ControlUnit
from .issue import Issue
from .multicycle_unit import MulticycleUnit
from .ports import DISPATCH_CREDITS, DISPATCH_WIDTH, XLEN, ScalarCorePorts
from .retire import Retire
from .scheduler import lane_pools


class _Credits(NamedTuple):
    """What a thread's dispatch credits allow."""

    available: Value
    """A bit for each further custom instruction that may issue now."""
    all_done: Value
    """Every custom instruction that the thread has sent has finished."""


class Execute:
    """Builds the stage into `m`, between `issue` and `retire`, and drives its ports of `core`.

    The stage takes one cycle and never stalls. The integer and control lanes write back in that cycle. The
    others only claim their destination in the scoreboard, and write it back later.
    """

    control: ControlUnit
    idle: Value
    """No access or result is outstanding, and the trace and the console are quiet."""

    def __init__(
        self, m: Module, config: ScalarConfig, core: ScalarCorePorts, issue: Issue, retire: Retire
    ) -> None:
        self._m = m
        self._config = config
        self._core = core
        self._issue = issue
        self._retire = retire
        # Each unit takes the next port that it needs, so the units below are built in the ports' order.
        self._writeback_ports = iter(zip(issue.writebacks, issue.values, strict=True))
        self._claim_ports = iter(issue.claims)
        self._complete_ports = iter(core.complete)

        for op, lane in zip(issue.ops, retire.lanes, strict=True):
            m.d.comb += lane.eq(Cat(op.valid, op.thread, op.slot, op.entry.pc))

        self.control = ControlUnit(config)
        for lane in self._lanes("integer"):
            self._integer(lane)
        self._control(*self._lanes("control"))
        address_units = self._memory(self._lanes("memory"))
        multicycle = self._multicycle(*self._lanes("multicycle"))
        self._dispatch(self._lanes("dispatch"))

        for thread, status in enumerate(issue.unit_status):
            address_unit = address_units[thread % len(address_units)]
            credits = self._count_credits(thread, self._lanes("dispatch"))
            m.d.comb += [
                status.memory_ready.eq(address_unit.ready),
                status.accesses_done.eq(address_unit.drained[thread]),
                status.customs_done.eq(credits.all_done),
                status.multiplier_ready.eq(multicycle.multiplier_ready),
                status.divider_ready.eq(multicycle.divider_ready),
                status.dispatch_ready.eq(credits.available),
            ]

        drained = Cat(unit.drained for unit in address_units).all()
        reporting = Cat(port.valid for port in (*core.retire, *core.complete, core.console)).any()
        self.idle = multicycle.idle & drained & ~reporting

    def _lanes(self, kind: str) -> list[int]:
        """The lanes of the pools whose names start with `kind`."""
        return [lane for lane, pool in enumerate(lane_pools(self._config)) if pool.startswith(kind)]

    # The units.

    def _integer(self, lane: int) -> None:
        m = self._m
        op = self._issue.ops[lane]
        operands = self._issue.operands[lane]
        entry = op.entry
        unit = IntegerUnit(xlen=XLEN)
        m.submodules[f"integer_{lane}"] = shared(unit)
        m.d.comb += [
            unit.operation.eq(entry.control.function),
            unit.word.eq(entry.control.word),
            unit.a.eq(Mux(unit.operation == Alu.ADD_PC, entry.pc, operands.a)),
            unit.b.eq(Mux(entry.control.immediate, entry.constant.as_signed(), operands.b.as_signed())),
        ]
        self._write_back_now(lane, unit.result)

        check = StackCheck()
        m.submodules[f"stack_check_{lane}"] = shared(check)
        m.d.comb += [
            check.op.eq(op),
            check.operands.eq(Cat(operands.a, unit.b)),
            check.result.eq(unit.result),
            check.limit.eq(Array(self.control.stack_limits)[op.thread]),
            self._retire.faults[lane].eq(check.fault),
        ]

    def _control(self, lane: int) -> None:
        m = self._m
        core = self._core
        retire = self._retire
        unit = self.control
        self._attach("control", unit, lane)
        wiring.connect(m, unit.console, wiring.flipped(core.console))
        started = Signal.like(core.start)
        m.d.sync += started.eq(started | core.start)
        m.d.comb += [
            unit.csr_inputs.x.eq(core.x),
            unit.csr_inputs.y.eq(core.y),
            unit.csr_inputs.now.eq(core.now),
            unit.csr_inputs.started.eq(started),
            unit.csr_inputs.retired.eq(Array(status.retired for status in retire.status)[unit.op.thread]),
            unit.starting.eq(retire.starting),
            unit.new_program.eq(retire.starting.any() & ~retire.alive.any()),
            core.guard.eq(unit.guard),
            retire.faults[lane].eq(unit.fault),
            retire.effects.eq(unit.effects),
            retire.next_pc.eq(unit.next_pc),
        ]
        self._write_back_now(lane, unit.value)

    def _memory(self, lanes: list[int]) -> list[AddressUnit]:
        m = self._m
        core = self._core
        retire = self._retire
        units = [AddressUnit(self._config, snoops=len(core.snoops)) for _ in lanes]
        for port, (lane, unit) in enumerate(zip(lanes, units, strict=True)):
            self._attach(f"address_{port}", unit, lane)
            sram_port = wiring.flipped(core.data[port])
            connect_client(m, f"data_{port}", unit.memory, sram_port, ecc=self._config.ecc)
            m.d.comb += [
                unit.commit.eq(retire.commit[lane]),
                unit.guard.eq(self.control.guard),
                unit.snoops.eq(core.snoops),
                core.requesters[port].eq(unit.requester),
                retire.faults[lane].eq(unit.fault),
                retire.uncorrectable[port].eq(unit.uncorrectable),
            ]
            # Every unit sees every unit's stores, as they end `lr` reservations.
            for seen, other in zip(unit.stores, units, strict=True):
                m.d.comb += seen.eq(other.store)
            self._claim(lane, unit.address)
            self._write_back_later(unit)
        return units

    def _multicycle(self, lane: int) -> MulticycleUnit:
        unit = MulticycleUnit()
        self._attach("multicycle", unit, lane)
        wiring.connect(self._m, wiring.flipped(self._core.result), unit.result)
        self._m.d.comb += unit.commit.eq(self._retire.commit[lane])
        self._claim(lane)
        self._write_back_later(unit)
        return unit

    def _dispatch(self, lanes: list[int]) -> None:
        """Sends each custom instruction to the coprocessor, in the cycle after it commits."""
        m = self._m
        for lane, port in zip(lanes, self._core.dispatch, strict=True):
            op = self._issue.ops[lane]
            operands = self._issue.operands[lane]
            m.d.sync += port.valid.eq(self._retire.commit[lane])
            with m.If(op.valid):
                m.d.sync += port.payload.eq(Cat(op.thread, op.entry.instruction, operands, op.entry.pc))
            self._claim(lane)

    def _count_credits(self, thread: int, lanes: list[int]) -> _Credits:
        """Credit-based flow control of a thread's custom instructions, so that dispatch needs no `ready`."""
        m = self._m
        ops = self._issue.ops
        credits = Signal(range(DISPATCH_CREDITS + 1), init=DISPATCH_CREDITS, name=f"credits_{thread}")
        returned = self._core.dispatch_credits[thread]

        # Commits are known late, so they only choose among differences that are ready.
        first, second = (self._retire.commit[lane] & (ops[lane].thread == thread) for lane in lanes)
        less = [credits + returned - spent for spent in range(DISPATCH_WIDTH + 1)]
        m.d.sync += credits.eq(Mux(first, Mux(second, less[2], less[1]), Mux(second, less[1], less[0])))

        # The instructions that are executing have yet to spend theirs.
        executing = Value.cast(sum(ops[lane].valid & (ops[lane].thread == thread) for lane in lanes))
        all_returned = credits == DISPATCH_CREDITS
        return _Credits(
            available=Cat(credits > executing + more for more in range(len(lanes))),
            all_done=all_returned & ~executing.any() & ~self._core.dispatch_busy[thread],
        )

    # The wiring that the units have in common.

    def _attach(self, name: str, unit: ControlUnit | AddressUnit | MulticycleUnit, lane: int) -> None:
        self._m.submodules[name] = shared(unit)
        self._m.d.comb += [
            unit.op.eq(self._issue.ops[lane]),
            unit.operands.eq(self._issue.operands[lane]),
        ]

    def _destination(self, lane: int) -> Value:
        """The rd of the lane's instruction, as a `WRITEBACK`."""
        op = self._issue.ops[lane]
        valid = op.valid & op.entry.control.writes_rd
        return Cat(valid, self._retire.commit[lane], op.thread, op.entry.instruction.rd)

    def _write_back_now(self, lane: int, value: Value) -> None:
        """Writes `value` to the lane's destination in this cycle."""
        writeback, written = next(self._writeback_ports)
        self._m.d.comb += [
            writeback.eq(self._destination(lane)),
            written.eq(value),
        ]
        self._trace(lane, value)

    def _claim(self, lane: int, address: Value | int = 0) -> None:
        """Marks the lane's destination as pending. With no result yet, the trace shows rs2."""
        self._m.d.comb += next(self._claim_ports).eq(self._destination(lane))
        self._trace(lane, self._issue.operands[lane].b, address)

    def _write_back_later(self, unit: AddressUnit | MulticycleUnit) -> None:
        """Gives a unit's late results a write port, and traces them on `complete`."""
        m = self._m
        writeback, written = next(self._writeback_ports)
        trace = next(self._complete_ports)
        m.d.comb += [
            writeback.eq(unit.writeback),
            written.eq(unit.value),
        ]
        m.d.sync += trace.valid.eq(unit.writeback.valid)
        with m.If(unit.writeback.valid):
            m.d.sync += trace.payload.eq(Cat(unit.writeback.thread, unit.writeback.rd, unit.value))

    def _trace(self, lane: int, value: Value, address: Value | int = 0) -> None:
        """Drives the lane's `retire` stream."""
        m = self._m
        op = self._issue.ops[lane]
        trace = self._core.retire[lane]
        m.d.sync += trace.valid.eq(self._retire.commit[lane])
        # The payload loads on `valid`, which is known earlier than `commit`.
        with m.If(op.valid):
            m.d.sync += [
                trace.payload.thread.eq(op.thread),
                trace.payload.slot.eq(op.slot),
                trace.payload.pc.eq(op.entry.pc),
                trace.payload.instruction.eq(op.entry.instruction),
                trace.payload.value.eq(value),
                trace.payload.address.eq(address),
            ]
