"""The unit that resolves branches and jumps, and runs system instructions."""

from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...config import ScalarConfig
from ...noc.link.flit import COORDINATE_BITS
from ...riscv.alu import is_taken
from ...riscv.isa import INSTRUCTION_BYTES, Branch, System, Unit
from ..guard import GUARD, LINE_SHIFT, sum_is_below, sum_is_outside
from .pipeline import FAULT, ISSUED, OPERANDS, RESOLUTION, raise_first
from .ports import CONSOLE, FIRST_READ_ONLY_CSR, PC_BITS, XLEN, Cause, Csr, pulse

CONTEXT = data.StructLayout(
    {"x": COORDINATE_BITS, "y": COORDINATE_BITS, "now": XLEN, "started": 4, "retired": XLEN}
)
"""What the read-only registers show to the thread that is in the unit."""

EFFECTS = data.StructLayout({"redirect": 1, "flush_cache": 1, "sleep": 1, "exit": 1, "wake": 4})
"""`redirect` squashes what follows, and fetches from `next_pc`."""


class ControlUnit(wiring.Component):
    """Finishes its instruction in one cycle. A system instruction issues alone, so nothing can squash it.

    `fault.value` is also an exit's status.
    """

    op: data.View
    operands: data.View
    context: data.View
    value: Signal
    next_pc: Signal
    effects: data.View
    fault: data.View
    resolved: data.View
    console: Any
    starting: Signal
    """A bit for each thread that starts now, with no stack limit."""
    new_program: Signal
    """The threads that start are the only ones alive, so the last program's `guard` goes."""
    guard: data.View
    stack_limits: list[Signal]

    def __init__(self, config: ScalarConfig) -> None:
        self._threads, self._size = config.threads, config.sram_size
        super().__init__(
            {
                "op": In(ISSUED),
                "operands": In(OPERANDS),
                "context": In(CONTEXT),
                "value": Out(XLEN),
                "next_pc": Out(PC_BITS),
                "effects": Out(EFFECTS),
                "fault": Out(FAULT),
                "resolved": Out(RESOLUTION),
                "console": Out(pulse(CONSOLE)),
                "starting": In(config.threads),
                "new_program": In(1),
                "guard": Out(GUARD),
                "stack_limits": Out(PC_BITS).array(config.threads),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        entry = self.op.entry
        m.d.comb += [
            self.next_pc.eq(entry.pc + INSTRUCTION_BYTES),
            self.value.eq(entry.pc + INSTRUCTION_BYTES),
        ]
        m.d.sync += self.console.valid.eq(0)
        self._branch(m, self.op.valid & (entry.control.unit == Unit.BRANCH))
        with m.If(self.op.valid & (entry.control.unit == Unit.SYSTEM)):
            self._system(m)
        for limit, starting in zip(self.stack_limits, self.starting, strict=True):
            with m.If(starting):
                m.d.sync += limit.eq(0)
        with m.If(self.new_program):
            m.d.sync += self.guard.eq(0)
        return m

    def _fail(self, m: Module, cause: Cause, value: Any = 0) -> None:
        m.d.comb += [self.fault.valid.eq(1), self.fault.cause.eq(cause), self.fault.value.eq(value)]

    def _branch(self, m: Module, active: Value) -> None:
        entry, function = self.op.entry, Branch(self.op.entry.control.function)
        taken = Signal()
        target = Signal(XLEN)
        base = Signal(XLEN)
        offset = entry.constant.as_signed()
        m.d.comb += [
            taken.eq(is_taken(function, self.operands.a, self.operands.b)),
            base.eq(Mux(function == Branch.JALR, self.operands.a, entry.pc)),
            target.eq((base + offset) & ~1),
            self.resolved.valid.eq(active),
            self.resolved.thread.eq(self.op.thread),
            self.resolved.pc.eq(entry.pc),
            self.resolved.instruction.eq(entry.instruction),
            self.resolved.taken.eq(taken),
            self.resolved.target.eq(Cat(Const(0, 2), target[2:])),
        ]
        with m.If(active):
            m.d.comb += self.fault.value.eq(target)
            wrong_target = target[:PC_BITS] != entry.target
            m.d.comb += self.effects.redirect.eq(Mux(taken, ~entry.taken | wrong_target, entry.taken))
            with m.If(taken):
                m.d.comb += self.next_pc.eq(self.resolved.target)
                conditions = {
                    Cause.MISALIGNED_JUMP: target[1],
                    Cause.JUMP_OUT_OF_RANGE: sum_is_outside(base, offset, self._size),
                    Cause.NULL_POINTER: sum_is_below(base, offset, self.guard.null_end),
                }
                raise_first(m, self.fault, conditions)

    def _system(self, m: Module) -> None:
        entry, effects = self.op.entry, self.effects
        with m.Switch(System(entry.control.function)):
            with m.Case(System.ILLEGAL):
                with m.If(entry.pc >= self._size):
                    self._fail(m, Cause.JUMP_OUT_OF_RANGE, entry.pc)
                with m.Else():
                    self._fail(m, Cause.ILLEGAL_INSTRUCTION, entry.instruction)
            with m.Case(System.ECALL):
                self._fail(m, Cause.ECALL)
            with m.Case(System.EBREAK):
                self._fail(m, Cause.EBREAK)
            with m.Case(System.FENCE_I):
                m.d.comb += [effects.flush_cache.eq(1), effects.redirect.eq(1)]
            with m.Case(System.WFI):
                m.d.comb += [effects.sleep.eq(1), effects.redirect.eq(1)]
            with m.Case(System.CSR_WRITE, System.CSR_SET, System.CSR_CLEAR):
                self._csr(m)

    def _csr(self, m: Module) -> None:
        entry, context, effects = self.op.entry, self.context, self.effects
        function, fields = System(entry.control.function), entry.instruction
        number = Cat(fields.rs2, fields.funct7)
        scratch = Array(Signal(XLEN, name=f"scratch_{thread}") for thread in range(self._threads))[
            self.op.thread
        ]
        stack_limit = Array(self.stack_limits)[self.op.thread]
        bounds = {Csr[name.upper()]: self.guard[name] for name in GUARD.members}
        readings = {
            Csr.MSCRATCH: scratch,
            Csr.STACK_LIMIT: stack_limit,
            **{csr: line << LINE_SHIFT for csr, line in bounds.items()},
            Csr.CYCLE: context.now,
            Csr.TIME: context.now,
            Csr.INSTRET: context.retired,
            Csr.NODE_X: context.x,
            Csr.NODE_Y: context.y,
            Csr.THREADS: context.started,
            Csr.MHARTID: self.op.thread,
        }
        old = Signal(XLEN)
        new = Signal(XLEN)
        with m.Switch(number):
            for csr, reading in readings.items():
                with m.Case(csr):
                    m.d.comb += old.eq(reading)
        operand = Mux(entry.control.immediate, fields.rs1, self.operands.a)
        masked = Mux(function == System.CSR_SET, old | operand, old & ~operand)
        m.d.comb += [new.eq(Mux(function == System.CSR_WRITE, operand, masked)), self.value.eq(old)]

        writes = (function == System.CSR_WRITE) | fields.rs1.any()
        with m.If(~number.matches(*Csr) | writes & (number >= FIRST_READ_ONLY_CSR)):
            self._fail(m, Cause.ILLEGAL_INSTRUCTION, fields)
        with m.If(writes), m.Switch(number):
            with m.Case(Csr.MSCRATCH):
                m.d.sync += scratch.eq(new)
            with m.Case(Csr.CONSOLE):
                m.d.sync += [self.console.valid.eq(1), self.console.payload.eq(Cat(self.op.thread, new[:8]))]
            with m.Case(Csr.EXIT):
                m.d.comb += [effects.exit.eq(1), effects.redirect.eq(1), self.fault.value.eq(new)]
            with m.Case(Csr.WAKE):
                m.d.comb += effects.wake.eq(new)
            with m.Case(Csr.STACK_LIMIT):
                m.d.sync += stack_limit.eq(new)
            for csr, line in bounds.items():
                with m.Case(csr):
                    m.d.sync += line.eq(new[LINE_SHIFT:])
