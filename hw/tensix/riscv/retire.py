"""A processor's last stage, which waits for a result or a call, writes it back, and reports traps."""

from typing import NamedTuple

from amaranth import Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import Op
from ...riscv.alu import load_lanes
from ..faults import Cause
from .decode import RESULT
from .execute import ACCESS_WIDTH, EXECUTED, RetireOp
from .l1 import COMPLETION, L1_ADDRESS
from .ports import RISCV_PORTS

RETIRE_PORTS = {
    name: RISCV_PORTS[name] for name in ("tolerate", "call", "call_result", "trap", "retired", "pc")
}
"""The processor's ports that belong to this stage."""


class _Outcome(NamedTuple):
    """How an instruction leaves the stage."""

    done: ValueLike
    """It leaves in this cycle."""
    traps: ValueLike
    """It leaves by a trap, and so does not retire."""
    result: ValueLike
    """The value for rd."""


class Retire(wiring.Component):
    """Holds one instruction until it is done, and takes the next in that cycle, unless `stop`.

    Traps come in program order, and are precise but for one case. Stores to L1 are posted, so one that L1
    refuses has already retired. Its trap comes with the response, before that of any later instruction.
    """

    i: stream.Interface
    """Of `EXECUTED`."""
    start: Signal
    """Sets `pc` to `boot_address`."""
    boot_address: Signal
    """Aligned to an instruction."""
    ram_data: Signal
    """The private RAM's word, in a load's first cycle here."""
    muldiv: stream.Interface
    """The result of a multiplication or a division."""
    l1: stream.Interface
    """Of `COMPLETION`, for loads, atomics and posted stores."""
    l1_idle: Signal
    """L1 has answered every access."""
    writeback: stream.Interface
    """A `RESULT` for the register file."""
    stop: Signal
    """`wfi` is here, or there is a trap that is not tolerated."""
    busy: Signal
    """The stage holds an instruction."""

    # `RETIRE_PORTS`, as on `TensixRiscv`.
    tolerate: Signal
    call: stream.Interface
    call_result: Signal
    trap: stream.Interface
    retired: stream.Interface
    pc: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(EXECUTED)),
                "start": In(1),
                "boot_address": In(32),
                "ram_data": In(32),
                "muldiv": In(stream.Signature(32, always_ready=True)),
                "l1": In(stream.Signature(COMPLETION, always_ready=True)),
                "l1_idle": In(1),
                "writeback": Out(RESULT),
                "stop": Out(1),
                "busy": Out(1),
                **RETIRE_PORTS,
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        current = Signal(EXECUTED)
        done = Signal()
        traps = Signal()
        result = Signal(32)
        outcomes = self._outcomes(m, current)
        with m.Switch(current.op):
            for op, outcome in outcomes.items():
                with m.Case(op):
                    m.d.comb += [
                        done.eq(self.busy & outcome.done),
                        traps.eq(outcome.traps),
                        result.eq(outcome.result),
                    ]
        fatal = self._report_traps(m, current)
        self._present(m, current, result)

        m.d.comb += [
            self.stop.eq(fatal | (self.busy & (current.op == RetireOp.STOP))),
            self.i.ready.eq((~self.busy | done) & ~self.stop),
            self.retired.valid.eq(done & ~traps),
            self.writeback.valid.eq(self.retired.valid & current.writes_rd),
        ]
        with m.If(done):
            m.d.sync += [self.busy.eq(0), self.call.valid.eq(0)]
            # `pc` stays on an instruction whose own trap stops the processor.
            with m.If(~(traps & fatal)):
                m.d.sync += self.pc.eq(current.next_pc)
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += [
                current.eq(self.i.payload),
                self.busy.eq(1),
                self.call.valid.eq(self.i.payload.op == RetireOp.CALL),
            ]
        with m.If(self.start):
            m.d.sync += self.pc.eq(self.boot_address)
        return m

    def _outcomes(self, m: Module, current: data.View) -> dict[RetireOp, _Outcome]:
        """What each kind of instruction waits for, and where its result comes from."""
        completion = self.l1.payload
        width = ACCESS_WIDTH(current.instruction.funct3)
        word = Mux(current.op == RetireOp.L1_LOAD, completion.loaded, self.ram_data)
        offset = current.value[: L1_ADDRESS["byte"].width]
        loaded = Signal(32)
        m.d.comb += loaded.eq(load_lanes(m, word, offset, width.log_size, ~width.unsigned))
        # Earlier stores may complete first. Only one load or atomic is ever outstanding.
        load_completes = self.l1.valid & (completion.op != Op.WRITE)
        return {
            RetireOp.NOTHING: _Outcome(done=1, traps=0, result=current.value),
            RetireOp.RAM_LOAD: _Outcome(done=1, traps=0, result=loaded),
            RetireOp.L1_LOAD: _Outcome(done=load_completes, traps=completion.refused, result=loaded),
            RetireOp.MULDIV: _Outcome(done=self.muldiv.valid, traps=0, result=self.muldiv.payload),
            RetireOp.CALL: _Outcome(done=self.call.ready, traps=0, result=self.call_result),
            RetireOp.STOP: _Outcome(done=1, traps=0, result=0),
            # L1 may yet refuse an earlier store, whose trap must come first.
            RetireOp.TRAP: _Outcome(done=self.l1_idle, traps=1, result=0),
        }

    def _present(self, m: Module, current: data.View, result: Signal) -> None:
        """Drives the payloads of `writeback`, `retired` and `call`."""
        retired = self.retired.payload
        call = self.call.payload
        m.d.comb += [
            self.writeback.payload.rd.eq(current.instruction.rd),
            self.writeback.payload.value.eq(result),
            retired.pc.eq(self.pc),
            retired.instruction.eq(current.instruction),
            retired.rd.eq(Mux(current.writes_rd, current.instruction.rd, 0)),
            retired.value.eq(Mux(current.writes_rd, result, 0)),
            call.pc.eq(self.pc),
            call.group.eq(current.group),
            call.function.eq(current.function),
            call.a.eq(current.value),
            call.b.eq(current.b),
        ]

    def _report_traps(self, m: Module, current: data.View) -> Signal:
        """Gives `trap` its beat in the next cycle. Returns whether it is one that is not tolerated."""
        fatal = Signal()

        def report(cause: ValueLike, pc: Value, address: ValueLike) -> None:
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
        with m.Elif(self.busy & (current.op == RetireOp.TRAP) & self.l1_idle):
            report(current.cause, self.pc, current.value)
        return fatal
