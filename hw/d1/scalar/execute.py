"""Execute: the lanes' units, their writes to the registers, and the trace of what retires."""

from typing import Any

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
from .issue import Issue, lane_pools
from .multicycle_unit import SlowUnit
from .ports import DISPATCH_CREDITS, DISPATCH_WIDTH, XLEN
from .retire import Retire


class Execute:
    """Builds the stage into `m`, between `issue` and `retire`, and drives its ports of `core`."""

    def __init__(self, m: Module, config: ScalarConfig, core: Any, issue: Issue, retire: Retire) -> None:
        self._m, self._config, self._core, self._issue, self._retire = m, config, core, issue, retire
        lanes: dict[str, list[int]] = {}
        for lane, pool in enumerate(lane_pools(config)):
            lanes.setdefault(pool.split("_")[0], []).append(lane)
            op, place = issue.ops[lane], retire.lanes[lane]
            m.d.comb += place.eq(Cat(op.valid, op.thread, op.slot, op.entry.pc))
        self._writes, self._claims = iter(zip(issue.writes, issue.values, strict=True)), iter(issue.claims)
        self._completions = iter(core.complete)

        self.control = ControlUnit(config)
        for lane in lanes["integer"]:
            self._integer(lane)
        self._control(*lanes["control"])
        ports = self._memory(lanes["memory"])
        slow = self._slow(*lanes["slow"])
        dispatch_room, finished = self._dispatch(lanes["dispatch"])
        for thread, gates in enumerate(issue.gates):
            port = ports[thread % len(ports)]
            m.d.comb += [
                gates.memory.eq(port.room),
                gates.drained.eq(port.drained[thread]),
                gates.finished.eq(finished[thread]),
                gates.multiplier.eq(slow.multiplier_free),
                gates.divider.eq(slow.divider_free),
                gates.dispatch.eq(dispatch_room[thread]),
            ]
        outputs = (*core.retire, *core.complete, core.console)
        self.idle = (
            slow.idle & Cat(port.drained for port in ports).all() & ~Cat(s.valid for s in outputs).any()
        )

    def _destination(self, lane: int) -> Value:
        """The lane's instruction's rd, as a `WRITE`."""
        op = self._issue.ops[lane]
        return Cat(
            op.valid & op.entry.control.writes_rd,
            self._retire.commit[lane],
            op.thread,
            op.entry.instruction.rd,
        )

    def _attach(self, name: str, unit: Any, lane: int) -> None:
        self._m.submodules[name] = shared(unit)
        self._m.d.comb += [unit.op.eq(self._issue.ops[lane]), unit.operands.eq(self._issue.operands[lane])]

    def _trace(self, lane: int, value: Value, address: Value | int = 0) -> None:
        m, op, trace = self._m, self._issue.ops[lane], self._core.retire[lane]
        m.d.sync += trace.valid.eq(self._retire.commit[lane])
        with m.If(op.valid):
            fields = {
                "thread": op.thread,
                "slot": op.slot,
                "pc": op.entry.pc,
                "instruction": op.entry.instruction,
            }
            for name, content in (fields | {"value": value, "address": address}).items():
                m.d.sync += trace.payload[name].eq(content)

    def _finish_now(self, lane: int, value: Value) -> None:
        write, written = next(self._writes)
        self._m.d.comb += [write.eq(self._destination(lane)), written.eq(value)]
        self._trace(lane, value)

    def _finish_later(self, lane: int, address: Value | int = 0) -> None:
        self._m.d.comb += next(self._claims).eq(self._destination(lane))
        self._trace(lane, self._issue.operands[lane].b, address)

    def _complete(self, unit: Any) -> None:
        m, (write, written), trace = self._m, next(self._writes), next(self._completions)
        m.d.comb += [write.eq(unit.completion), written.eq(unit.value)]
        m.d.sync += trace.valid.eq(unit.completion.valid)
        with m.If(unit.completion.valid):
            m.d.sync += trace.payload.eq(Cat(unit.completion.thread, unit.completion.rd, unit.value))

    def _integer(self, lane: int) -> None:
        entry, operands, unit = (
            self._issue.ops[lane].entry,
            self._issue.operands[lane],
            IntegerUnit(xlen=XLEN),
        )
        self._m.submodules[f"integer_{lane}"] = shared(unit)
        self._m.d.comb += [
            unit.operation.eq(entry.control.function),
            unit.word.eq(entry.control.word),
            unit.a.eq(Mux(unit.operation == Alu.ADD_PC, entry.pc, operands.a)),
            unit.b.eq(Mux(entry.control.immediate, entry.constant.as_signed(), operands.b.as_signed())),
        ]
        self._finish_now(lane, unit.result)

        check = StackCheck()
        self._m.submodules[f"stack_check_{lane}"] = shared(check)
        self._m.d.comb += [
            check.op.eq(self._issue.ops[lane]),
            check.operands.eq(Cat(operands.a, unit.b)),
            check.result.eq(unit.result),
            check.limit.eq(Array(self.control.stack_limits)[check.op.thread]),
            self._retire.faults[lane].eq(check.fault),
        ]

    def _control(self, lane: int) -> None:
        m, core, retire, unit = self._m, self._core, self._retire, self.control
        self._attach("control", unit, lane)
        wiring.connect(m, unit.console, wiring.flipped(core.console))
        started = Signal.like(core.start)
        m.d.sync += started.eq(started | core.start)
        retired = Array(status.retired for status in retire.status)[unit.op.thread]
        for name, value in {
            "x": core.x,
            "y": core.y,
            "now": core.now,
            "started": started,
            "retired": retired,
        }.items():
            m.d.comb += unit.context[name].eq(value)
        m.d.comb += [
            unit.starting.eq(retire.starting),
            unit.new_program.eq(retire.starting.any() & ~retire.alive.any()),
            core.guard.eq(unit.guard),
            retire.faults[lane].eq(unit.fault),
            retire.effects.eq(unit.effects),
            retire.next_pc.eq(unit.next_pc),
        ]
        self._finish_now(lane, unit.value)

    def _memory(self, lanes: list[int]) -> list[AddressUnit]:
        m, core, retire = self._m, self._core, self._retire
        units = [AddressUnit(self._config, snoops=len(core.snoops)) for _ in lanes]
        for port, (lane, unit) in enumerate(zip(lanes, units, strict=True)):
            self._attach(f"address_{port}", unit, lane)
            connect_client(
                m, f"data_{port}", unit.memory, wiring.flipped(core.data[port]), ecc=self._config.ecc
            )
            m.d.comb += [
                unit.commit.eq(retire.commit[lane]),
                unit.guard.eq(self.control.guard),
                unit.snoops.eq(core.snoops),
                core.requesters[port].eq(unit.requester),
                retire.faults[lane].eq(unit.fault),
                retire.damaged[port].eq(unit.damaged),
            ]
            m.d.comb += [seen.eq(other.store) for seen, other in zip(unit.stores, units, strict=True)]
            self._finish_later(lane, unit.address)
            self._complete(unit)
        return units

    def _slow(self, lane: int) -> SlowUnit:
        unit = SlowUnit()
        self._attach("slow", unit, lane)
        wiring.connect(self._m, wiring.flipped(self._core.result), unit.result)
        self._m.d.comb += unit.commit.eq(self._retire.commit[lane])
        self._finish_later(lane)
        self._complete(unit)
        return unit

    def _dispatch(self, lanes: list[int]) -> tuple[list[Value], list[Value]]:
        """Sends custom instructions on.

        Returns, by thread, a bit for each more that may issue now, and whether all those sent have finished.
        """
        m, ops, commit = self._m, self._issue.ops, self._retire.commit
        for lane, port in zip(lanes, self._core.dispatch, strict=True):
            op = ops[lane]
            m.d.sync += port.valid.eq(commit[lane])
            with m.If(op.valid):
                operands = self._issue.operands[lane]
                m.d.sync += port.payload.eq(Cat(op.thread, op.entry.instruction, operands, op.entry.pc))
            self._finish_later(lane)
        room, finished = [], []
        for thread, returned in enumerate(self._core.dispatch_credits):
            credits = Signal(
                range(DISPATCH_CREDITS + 1), init=DISPATCH_CREDITS, name=f"dispatch_credits_{thread}"
            )
            # Commits are known late, so they only choose among differences that are ready.
            first, second = (commit[lane] & (ops[lane].thread == thread) for lane in lanes)
            none, one, both = (credits + returned - spent for spent in range(DISPATCH_WIDTH + 1))
            m.d.sync += credits.eq(Mux(first, Mux(second, both, one), Mux(second, one, none)))
            executing = Value.cast(sum(ops[lane].valid & (ops[lane].thread == thread) for lane in lanes))
            room.append(Cat(credits > executing + more for more in range(len(lanes))))
            busy = self._core.dispatch_busy[thread]
            finished.append((credits == DISPATCH_CREDITS) & ~executing.any() & ~busy)
        return room, finished
