"""The execute stage: the lanes' units, their writebacks, and the trace of what retires."""

from amaranth import Array, Cat, Module, Signal, Value
from amaranth.lib import data, wiring

from ...common.shared import shared
from ...common.stage import delayed
from ...config import ScalarConfig
from ...riscv.alu import IntegerUnit
from ...riscv.isa import FIELDS
from ..guard import StackCheck
from .address_unit import AddressUnit
from .control_unit import ControlUnit
from .issue import Issue
from .multicycle_unit import MulticycleUnit
from .pipeline import raise_first
from .ports import DISPATCH_CREDITS, XLEN, Cause, ScalarCorePorts
from .retire import Retire
from .scheduler import lane_pools


class Execute:
    """Builds the stage into `m`, between `issue` and `retire`, and drives its ports of `core`.

    The stage takes one cycle and never stalls. The integer and control lanes have their results in that
    cycle, and write them back in the next. The others claim their destination in the scoreboard until later.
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
        self._next_writeback_ports = iter(issue.next_writebacks)
        self._complete_ports = enumerate(core.complete)

        for op, lane in zip(issue.ops, retire.lanes, strict=True):
            m.d.comb += lane.eq(Cat(op.valid, op.thread, op.slot, op.entry.pc))

        self.control = ControlUnit(config)
        for lane in self._lanes("integer"):
            self._integer(lane)
        self._control(*self._lanes("control"))
        address_units = self._memory(self._lanes("memory"))
        multicycle = self._multicycle(*self._lanes("multicycle"))
        self._dispatch(self._lanes("dispatch"))

        returning = []
        for thread, status in enumerate(issue.unit_status):
            address_unit = address_units[thread % len(address_units)]
            returning.append(self._count_credits(thread, status))
            m.d.comb += [
                status.memory_ready.eq(address_unit.ready),
                status.accesses_done.eq(address_unit.drained[thread // len(address_units)]),
                status.multiplier_ready.eq(multicycle.multiplier_ready),
                status.divider_ready.eq(multicycle.divider_ready),
            ]

        drained = Cat(unit.drained for unit in address_units).all()
        answering = Cat(unit.writeback.valid | unit.uncorrectable.valid for unit in address_units).any()
        reporting = Cat(port.valid for port in (*core.retire, *core.complete, core.console)).any()
        self.idle = multicycle.idle & drained & ~answering & ~reporting & ~Cat(returning).any()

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
            unit.a.eq(operands.a),
            unit.b.eq(operands.b),
        ]
        self._write_back_next(lane, unit.result)

        check = StackCheck()
        m.submodules[f"stack_check_{lane}"] = shared(check)
        m.d.comb += [
            check.op.eq(op),
            check.operands.eq(operands),
            check.limit.eq(Array(self.control.stack_limits)[op.thread]),
            self._retire.faults[lane].value.eq(unit.result),
        ]
        raise_first(m, self._retire.faults[lane], {Cause.STACK_OVERFLOW: check.overflows})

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
            unit.op.valid.eq(retire.live[lane]),  # It acts without waiting for a commit.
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
        ]
        self._write_back_next(lane, unit.value)

    def _memory(self, lanes: list[int]) -> list[AddressUnit]:
        m = self._m
        core = self._core
        retire = self._retire
        units = [AddressUnit(self._config, snoops=len(core.snoops)) for _ in lanes]
        for port, (lane, unit) in enumerate(zip(lanes, units, strict=True)):
            self._attach(f"address_{port}", unit, lane)
            wiring.connect(m, unit.memory, wiring.flipped(core.data[port]))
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
        self._m.d.comb += [
            unit.commit.eq(self._retire.commit[lane]),
            unit.division_issues.eq(self._issue.divides),
        ]
        self._claim(lane)
        self._write_back_later(unit)
        return unit

    def _dispatch(self, lanes: list[int]) -> None:
        """Sends each custom instruction to the coprocessor, in the cycle after it commits."""
        m = self._m
        for lane, port in zip(lanes, self._core.dispatch, strict=True):
            self._claim(lane)
            traced = self._core.retire[lane]
            valid = self._issue.ops[lane].valid
            rs1 = delayed(m, self._issue.operands[lane].a, 1, name=f"last_rs1_{lane}", enable=valid)
            record = traced.payload
            m.d.comb += [
                port.valid.eq(traced.valid),
                port.payload.eq(Cat(record.thread, record.instruction, rs1, record.value, record.pc)),
            ]

    def _count_credits(self, thread: int, status: data.View) -> Value:
        """Credit-based flow control of a thread's custom instructions, so that dispatch needs no `ready`.

        Drives their part of its `UNIT_STATUS`. Returns whether some credits have yet to be counted.
        """
        m = self._m
        core = self._core
        credits = Signal(range(DISPATCH_CREDITS + 1), init=DISPATCH_CREDITS, name=f"credits_{thread}")
        returned = Signal.like(core.dispatch_credits[thread], name=f"returned_credits_{thread}")
        left = Signal.like(credits, name=f"credits_left_{thread}")
        spare = Signal.like(credits, name=f"spare_credits_{thread}")
        ops = [self._issue.ops[lane] for lane in self._lanes("dispatch")]
        sent = sum(port.valid & (port.payload.thread == thread) for port in core.dispatch)
        executing = sum(op.valid & (op.thread == thread) for op in ops)
        m.d.comb += [left.eq(credits + returned - sent), spare.eq(credits + returned - sent - executing)]

        done = Signal(name=f"customs_done_{thread}", init=1)
        m.d.sync += [
            returned.eq(core.dispatch_credits[thread]),
            credits.eq(left),
            done.eq((spare == DISPATCH_CREDITS) & ~core.dispatch_busy[thread]),
        ]
        m.d.comb += [
            status.credits.eq(Cat(spare > more for more in range(len(status.credits)))),
            status.customs_done.eq(done),
        ]
        return returned.any()

    # The wiring that the units have in common.

    def _attach(self, name: str, unit: ControlUnit | AddressUnit | MulticycleUnit, lane: int) -> None:
        self._m.submodules[name] = shared(unit)
        self._m.d.comb += [
            unit.op.eq(self._issue.ops[lane]),
            unit.operands.eq(self._issue.operands[lane]),
        ]

    def _destination(self, lane: int) -> Value:
        """The `DESTINATION` of the lane's instruction."""
        op = self._issue.ops[lane]
        return Cat(op.valid & op.entry.control.writes_rd, op.thread, op.entry.instruction.rd)

    def _write_back_next(self, lane: int, value: Value) -> None:
        """Offers `value` for bypassing, and if it commits, writes it from the trace's register."""
        m = self._m
        self._trace(lane, value)
        traced = self._core.retire[lane]
        writes_rd = Signal(name=f"last_writes_rd_{lane}")
        m.d.sync += writes_rd.eq(self._issue.ops[lane].entry.control.writes_rd)
        writeback, written = next(self._writeback_ports)
        m.d.comb += [
            self._issue.results[lane].eq(self._destination(lane)),
            self._issue.result_values[lane].eq(value),
            writeback.eq(
                Cat(traced.valid & writes_rd, traced.payload.thread, FIELDS(traced.payload.instruction).rd)
            ),
            written.eq(traced.payload.value),
        ]

    def _claim(self, lane: int, address: Value | None = None) -> None:
        """Marks the lane's destination as pending. With no result yet, the trace shows rs2."""
        self._m.d.comb += next(self._claim_ports).eq(Cat(self._destination(lane), self._retire.commit[lane]))
        self._trace(lane, self._issue.operands[lane].b, address)

    def _write_back_later(self, unit: AddressUnit | MulticycleUnit) -> None:
        """Gives a unit's late results a write port, and traces them on `complete`."""
        m = self._m
        writeback, written = next(self._writeback_ports)
        number, trace = next(self._complete_ports)
        m.d.comb += [
            writeback.eq(unit.writeback),
            written.eq(unit.value),
            next(self._next_writeback_ports).eq(unit.next_writeback),
        ]
        result = Cat(unit.writeback.thread, unit.writeback.rd, unit.value)
        m.d.sync += trace.valid.eq(unit.writeback.valid)
        m.d.comb += trace.payload.eq(
            delayed(m, result, 1, name=f"last_result_{number}", enable=unit.writeback.valid)
        )

    def _trace(self, lane: int, value: Value, address: Value | None = None) -> None:
        """Drives the lane's `retire` stream."""
        m = self._m
        op = self._issue.ops[lane]
        committed = self._retire.committed[lane]
        trace = self._core.retire[lane]
        m.d.comb += trace.valid.eq(committed.valid)
        m.d.comb += [trace.payload[name].eq(committed[name]) for name in ("thread", "slot", "pc")]
        # The payload loads on `valid`, which is known earlier than `commit`.
        for name, field in {"instruction": op.entry.instruction, "value": value, "address": address}.items():
            if field is not None:
                last = delayed(m, field, 1, name=f"last_{name}_{lane}", enable=op.valid)
                m.d.comb += trace.payload[name].eq(last)
