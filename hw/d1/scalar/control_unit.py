"""The unit that resolves branches and jumps, runs system instructions, and holds the CSRs."""

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import ScalarConfig
from ...noc.link.flit import COORDINATE_BITS
from ...riscv.alu import is_taken
from ...riscv.isa import INSTRUCTION_BYTES, Branch, System, Unit
from ..guard import GUARD, LINE_SHIFT, sum_is_below, sum_is_outside
from .pipeline import FAULT, ISSUED, OPERANDS, RESOLUTION, WORD_SHIFT, raise_first
from .ports import CONSOLE, FIRST_READ_ONLY_CSR, PC_BITS, THREAD_BITS, XLEN, Cause, Csr, pulse

_MAX_THREADS = 1 << THREAD_BITS

CSR_INPUTS = data.StructLayout(
    {
        "x": COORDINATE_BITS,
        "y": COORDINATE_BITS,
        "now": XLEN,
        "started": _MAX_THREADS,  # A bit for each thread that has been started since reset.
        "retired": XLEN,  # The count of the thread that is in the unit.
    }
)
"""What the read-only CSRs show."""

EFFECTS = data.StructLayout(
    {
        "redirect": 1,  # Squash the thread's younger instructions, and fetch from `next_pc`.
        "flush_cache": 1,  # Invalidate the instruction cache.
        "sleep": 1,
        "exit": 1,
        "wake": _MAX_THREADS,  # A bit for each thread to wake.
    }
)
"""What an instruction asks of the rest of the core."""


def _jumps_to(base: Value, offset: Value, target: Value) -> Value:
    """Whether `base` + `offset` is in the word at `target`, with no carry chain.

    If it is, the carry out of each bit follows from that bit of the three alone, so all are checked at once.
    """
    carry_in = (base[:WORD_SHIFT] + offset[:WORD_SHIFT])[WORD_SHIFT]
    a, b, total = (each[WORD_SHIFT:PC_BITS] for each in (base, offset, target))
    carries = (a & b) | ((a | b) & ~total)
    return (a ^ b ^ total) == Cat(carry_in, carries[:-1])


class ControlUnit(wiring.Component):
    """Finishes its instruction in one cycle.

    A system instruction issues alone, so nothing can squash it, and it acts without waiting for a commit.
    """

    op: data.View
    """The lane's `ISSUED` instruction, which is not valid if it is being flushed."""
    operands: data.View
    """Its `OPERANDS`."""
    csr_inputs: data.View
    """The `CSR_INPUTS`."""
    value: Signal
    """For rd: a jump's link, or a CSR's old value."""
    next_pc: Signal
    """The PC that really follows `op`."""
    effects: data.View
    """The `EFFECTS` of `op`."""
    fault: data.View
    """The `FAULT` of `op`. Its `value` is also an exit's status."""
    resolved: data.View
    """The `RESOLUTION` of a branch or jump."""
    console: stream.Interface
    """Of `CONSOLE`, in the cycle after the write."""
    starting: Signal
    """A bit for each thread that starts now, with no stack limit."""
    new_program: Signal
    """The threads that start are the only ones alive, so the last program's `guard` is cleared."""
    guard: data.View
    """The `GUARD` bounds, which the threads share."""
    stack_limits: list[Signal]
    """For each thread, the least that its sp may be."""

    def __init__(self, config: ScalarConfig) -> None:
        self._threads = config.threads
        self._sram_size = config.sram_size
        super().__init__(
            {
                "op": In(ISSUED),
                "operands": In(OPERANDS),
                "csr_inputs": In(CSR_INPUTS),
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
        # Defaults, which the assignments below override.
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

    def _raise(self, m: Module, cause: Cause, value: ValueLike = 0) -> None:
        m.d.comb += [
            self.fault.valid.eq(1),
            self.fault.cause.eq(cause),
            self.fault.value.eq(value),
        ]

    def _branch(self, m: Module, active: Value) -> None:
        """Resolves a branch or jump, and redirects fetch if it was mispredicted."""
        entry = self.op.entry
        function = Branch(entry.control.function)
        taken = Signal()
        target = Signal(XLEN)
        base = Signal(XLEN)
        offset = entry.constant.as_signed()
        m.d.comb += [
            taken.eq(is_taken(function, self.operands.a, self.operands.b)),
            base.eq(Mux(function == Branch.JALR, self.operands.a, entry.pc)),
            target.eq((base + offset) & ~1),  # `jalr` ignores its target's lowest bit.
            self.resolved.valid.eq(active),
            self.resolved.thread.eq(self.op.thread),
            self.resolved.pc.eq(entry.pc),
            self.resolved.instruction.eq(entry.instruction),
            self.resolved.taken.eq(taken),
            self.resolved.target.eq(Cat(Const(0, WORD_SHIFT), target[WORD_SHIFT:])),
        ]
        # Fetch works out the targets of the others from the instruction, so those are always right.
        wrong_target = (function == Branch.JALR) & ~_jumps_to(self.operands.a, offset, entry.target)
        mispredicted = Mux(taken, ~entry.taken | wrong_target, entry.taken)
        with m.If(active):
            m.d.comb += [
                self.fault.value.eq(target),
                self.effects.redirect.eq(mispredicted),
            ]
            with m.If(taken):
                m.d.comb += self.next_pc.eq(self.resolved.target)
                conditions = {
                    Cause.MISALIGNED_JUMP: target[WORD_SHIFT - 1],
                    Cause.JUMP_OUT_OF_RANGE: sum_is_outside(base, offset, self._sram_size),
                    Cause.NULL_POINTER: sum_is_below(base, offset, self.guard.null_end),
                }
                raise_first(m, self.fault, conditions)

    def _system(self, m: Module) -> None:
        """`fence` needs no case here: the scoreboard has made it wait for all that came before."""
        entry = self.op.entry
        effects = self.effects
        with m.Switch(System(entry.control.function)):
            with m.Case(System.ILLEGAL):
                # A thread that runs off the end of the SRAM fetches an illegal instruction.
                with m.If(entry.pc >= self._sram_size):
                    self._raise(m, Cause.JUMP_OUT_OF_RANGE, entry.pc)
                with m.Else():
                    self._raise(m, Cause.ILLEGAL_INSTRUCTION, entry.instruction)
            with m.Case(System.ECALL):
                self._raise(m, Cause.ECALL)
            with m.Case(System.EBREAK):
                self._raise(m, Cause.EBREAK)
            with m.Case(System.FENCE_I):
                # What has been fetched already may be stale too.
                m.d.comb += [effects.flush_cache.eq(1), effects.redirect.eq(1)]
            with m.Case(System.WFI):
                m.d.comb += [effects.sleep.eq(1), effects.redirect.eq(1)]
            with m.Case(System.CSR_WRITE, System.CSR_SET, System.CSR_CLEAR):
                self._access_csr(m)

    def _access_csr(self, m: Module) -> None:
        """Zicsr's read-modify-write."""
        entry = self.op.entry
        fields = entry.instruction
        function = System(entry.control.function)
        number = Cat(fields.rs2, fields.funct7)
        scratches = Array(Signal(XLEN, name=f"scratch_{thread}") for thread in range(self._threads))
        scratch = scratches[self.op.thread]

        old = self._read_csr(m, number, scratch)
        new = Signal(XLEN)
        operand = Mux(entry.control.immediate, fields.rs1, self.operands.a)
        modified = Mux(function == System.CSR_SET, old | operand, old & ~operand)
        m.d.comb += [
            new.eq(Mux(function == System.CSR_WRITE, operand, modified)),
            self.value.eq(old),
        ]

        # A set or a clear whose rs1 field is 0 only reads, so it is legal on a read-only CSR.
        writes = (function == System.CSR_WRITE) | fields.rs1.any()
        unknown = ~number.matches(*Csr)
        with m.If(unknown | (writes & (number >= FIRST_READ_ONLY_CSR))):
            self._raise(m, Cause.ILLEGAL_INSTRUCTION, fields)
        with m.If(writes):
            self._write_csr(m, number, new, scratch)

    def _guard_csrs(self) -> dict[Csr, Value]:
        """The CSR of each field of `guard`. Programs see addresses, but the fields hold line numbers."""
        return {Csr[name.upper()]: self.guard[name] for name in GUARD.members}

    def _read_csr(self, m: Module, number: Value, scratch: Value) -> Signal:
        inputs = self.csr_inputs
        values = {
            Csr.MSCRATCH: scratch,
            Csr.STACK_LIMIT: Array(self.stack_limits)[self.op.thread],
            **{csr: line << LINE_SHIFT for csr, line in self._guard_csrs().items()},
            Csr.CYCLE: inputs.now,
            Csr.TIME: inputs.now,
            Csr.INSTRET: inputs.retired,
            Csr.NODE_X: inputs.x,
            Csr.NODE_Y: inputs.y,
            Csr.THREADS: inputs.started,
            Csr.MHARTID: self.op.thread,
        }
        old = Signal(XLEN)
        with m.Switch(number):
            for csr, value in values.items():
                with m.Case(csr):
                    m.d.comb += old.eq(value)
        return old

    def _write_csr(self, m: Module, number: Value, new: Value, scratch: Value) -> None:
        with m.Switch(number):
            with m.Case(Csr.MSCRATCH):
                m.d.sync += scratch.eq(new)
            with m.Case(Csr.CONSOLE):
                m.d.sync += [
                    self.console.valid.eq(1),
                    self.console.payload.eq(Cat(self.op.thread, new[: CONSOLE["byte"].width])),
                ]
            with m.Case(Csr.EXIT):
                m.d.comb += [
                    self.effects.exit.eq(1),
                    self.effects.redirect.eq(1),
                    self.fault.value.eq(new),
                ]
            with m.Case(Csr.WAKE):
                m.d.comb += self.effects.wake.eq(new)
            with m.Case(Csr.STACK_LIMIT):
                m.d.sync += Array(self.stack_limits)[self.op.thread].eq(new)
            for csr, line in self._guard_csrs().items():
                with m.Case(csr):
                    m.d.sync += line.eq(new[LINE_SHIFT:])
