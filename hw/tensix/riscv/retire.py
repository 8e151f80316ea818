"""A processor's last stage, which waits for a result or a call, and reports traps."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...riscv.alu import load_lanes
from ..faults import Cause
from .decode import RESULT
from .execute import EXECUTED, WIDTH, Ending
from .l1 import ANSWER, L1_ADDRESS
from .ports import RISCV_PORTS

RETIRE_PORTS = {
    name: RISCV_PORTS[name] for name in ("tolerate", "call", "call_result", "trap", "retired", "pc")
}


class Retire(wiring.Component):
    """Holds one instruction until it is done, and takes the next in that cycle, unless `stop`.

    `stop` is `wfi`, or a trap that is not tolerated. An instruction that traps does not retire. A store has
    retired by the time that L1 refuses it, and its trap comes then, but before that of any later instruction.
    """

    i: Any
    start: Signal
    entry: Signal
    loaded: Signal
    computed: Any
    l1: Any
    committed: Signal
    write: Any
    stop: Signal
    busy: Signal
    tolerate: Signal
    call: Any
    call_result: Signal
    trap: Any
    retired: Any
    pc: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(EXECUTED)),
                "start": In(1),
                "entry": In(32),
                "loaded": In(32),
                "computed": In(stream.Signature(32, always_ready=True)),
                "l1": In(stream.Signature(ANSWER, always_ready=True)),
                "committed": In(1),
                "write": Out(RESULT),
                "stop": Out(1),
                "busy": Out(1),
                **RETIRE_PORTS,
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        held: Any = Signal(EXECUTED)
        done, failed, value = self._finish(m, held)
        fatal = self._report(m, held)
        call, retired = self.call.payload, self.retired.payload
        m.d.comb += [
            self.stop.eq(fatal | self.busy & (held.ending == Ending.STOP)),
            self.i.ready.eq((~self.busy | done) & ~self.stop),
            self.retired.valid.eq(done & ~failed),
            self.write.valid.eq(self.retired.valid & held.writes_rd),
            self.write.payload.rd.eq(held.instruction.rd),
            self.write.payload.value.eq(value),
            retired.pc.eq(self.pc),
            retired.instruction.eq(held.instruction),
            retired.rd.eq(Mux(held.writes_rd, held.instruction.rd, 0)),
            retired.value.eq(Mux(held.writes_rd, value, 0)),
            call.pc.eq(self.pc),
            call.group.eq(held.instruction.funct3),
            call.function.eq(held.instruction.funct7),
            call.a.eq(held.value),
            call.b.eq(held.b),
        ]
        with m.If(done):
            m.d.sync += [self.busy.eq(0), self.call.valid.eq(0)]
            with m.If(~(failed & fatal)):
                m.d.sync += self.pc.eq(held.next_pc)
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += [
                held.eq(self.i.payload),
                self.busy.eq(1),
                self.call.valid.eq(self.i.payload.ending == Ending.CALL),
            ]
        with m.If(self.start):
            m.d.sync += self.pc.eq(self.entry)
        return m

    def _finish(self, m: Module, held: Any) -> tuple[Value, Value, Value]:
        """Whether the instruction ends in this cycle, whether that is by a trap, and its result."""
        done = Signal()
        failed = Signal()
        value = Signal(32)
        width, answer = WIDTH(held.instruction.funct3), self.l1.payload
        word = Mux(held.ending == Ending.L1_LOAD, answer.data, self.loaded)
        offset = held.value[: L1_ADDRESS["byte"].width]
        loaded = Signal(32)
        m.d.comb += loaded.eq(load_lanes(m, word, offset, width.log_size, ~width.unsigned))
        endings = {
            Ending.NOTHING: (1, 0, held.value),
            Ending.RAM_LOAD: (1, 0, loaded),
            Ending.L1_LOAD: (self.l1.valid & ~answer.write, answer.refused, loaded),
            Ending.ARITHMETIC: (self.computed.valid, 0, self.computed.payload),
            Ending.CALL: (self.call.ready, 0, self.call_result),
            Ending.STOP: (1, 0, 0),
            Ending.TRAP: (self.committed, 1, 0),
        }
        with m.Switch(held.ending):
            for ending, (ends, fails, result) in endings.items():
                with m.Case(ending):
                    m.d.comb += [done.eq(self.busy & ends), failed.eq(fails), value.eq(result)]
        return done, failed, value

    def _report(self, m: Module, held: Any) -> Value:
        """Gives `trap` its beat in the next cycle. Returns whether it is one that is not tolerated."""
        fatal = Signal()

        def report(cause: Any, pc: Value, address: Any) -> None:
            trap = self.trap.payload
            m.d.sync += [
                self.trap.valid.eq(1),
                trap.cause.eq(cause),
                trap.pc.eq(pc),
                trap.address.eq(address),
            ]
            m.d.comb += fatal.eq(~self.tolerate.bit_select(Value.cast(cause), 1))

        m.d.sync += self.trap.valid.eq(0)
        with m.If(self.l1.valid & self.l1.payload.refused):
            report(Cause.BAD_ACCESS, self.l1.payload.pc, self.l1.payload.address)
        with m.Elif(self.busy & (held.ending == Ending.TRAP) & self.committed):
            report(held.cause, self.pc, held.value)
        return fatal
