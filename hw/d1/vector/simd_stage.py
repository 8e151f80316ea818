"""Joins the SIMD unit to the vector pipeline: register read, execution and writeback."""

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.register_file import RegisterAccess
from ...common.shared import shared
from ..isa import Query, Simd
from ..scalar.ports import RESULT, XLEN, pulse
from .decode import field, is_masked
from .ports import THREADS, VECTOR_BITS, VECTOR_FLAGS
from .register_ports import ADDRESS_BITS, ANNOUNCEMENT, READ, WRITE, Write, parts
from .scheduler import ISSUE, IssueInterface
from .simd.elements import elements, mux_by_size
from .simd.ports import LATENCY, OPERATION
from .simd.top import SimdUnit

_WORD_INDEX_BITS = exact_log2(VECTOR_BITS // XLEN)


class SimdStage(wiring.Component):
    """Runs a SIMD instruction every cycle, and writes its result `LATENCY` + 1 cycles after it issues.

    The registers are read in the cycle after issue. `vmul` stays in that stage for each of its steps.
    `vread` and `vflags` borrow the stage, and give a scalar result two cycles after they issue.
    """

    issue: IssueInterface
    """It is free unless it must `pause`, or a `vmul` has more steps."""
    pause: Signal
    """Other units need the read ports in the next cycle."""
    reading: Signal
    """A register: an instruction has just issued, and may use the read ports."""
    operands: list[RegisterAccess]
    """The read ports for a, b and d, which is the destination's old value."""
    finishing: stream.Interface
    """Of the address that `write` has in the next cycle."""
    write: Write
    """The result, which must not be refused."""
    flags: data.View
    """The `VECTOR_FLAGS` that come with `write`."""
    scalar_result: stream.Interface
    """Of `RESULT`."""
    busy: Signal
    """A bit for each thread with work that no scoreboard covers: a query's read, or `write`."""
    idle: Signal
    """No stage holds an instruction."""

    def __init__(self) -> None:
        super().__init__(
            {
                "issue": In(ISSUE),
                "pause": In(1),
                "reading": Out(1),
                "operands": Out(READ).array(3),
                "finishing": Out(ANNOUNCEMENT),
                "write": Out(WRITE),
                "flags": Out(VECTOR_FLAGS),
                "scalar_result": Out(pulse(RESULT)),
                "busy": Out(THREADS),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        unit = SimdUnit()
        m.submodules.unit = shared(unit)
        issue = self.issue
        has_vd = issue.op.control.vd  # Only a query has none.

        # The read stage holds an operation for the unit, or else a query.
        operating = Signal()
        querying = Signal()
        more_steps = Signal()
        destination = Signal(ADDRESS_BITS, reset_less=True)
        operation = self._hold(m, more_steps)
        last_step = mux_by_size(operation.size, lambda width: width // 8 - 1)
        m.d.comb += more_steps.eq(
            operating & (operation.function == Simd.MUL) & (operation.step != last_step)
        )
        m.d.sync += [
            operating.eq(more_steps | (issue.valid & has_vd)),
            querying.eq(issue.valid & ~has_vd),
        ]
        with m.If(issue.valid):
            m.d.sync += destination.eq(Cat(field(issue.op, "vd"), issue.thread))

        # Two shift registers follow each instruction down the unit's pipeline.
        valid = Signal(LATENCY)
        destinations = Signal(data.ArrayLayout(ADDRESS_BITS, LATENCY), reset_less=True)
        m.d.sync += valid.eq(Cat(operating & ~more_steps, valid))
        with m.If(~self.idle):
            m.d.sync += destinations.eq(Cat(destination, destinations))

        a, b, d = self._read(m)
        asking = Mux(querying, 1 << parts(destination).thread, 0)
        writing = Mux(self.write.enable, 1 << parts(self.write.address).thread, 0)
        m.d.comb += [
            issue.free.eq(~self.pause & ~more_steps),
            unit.valid.eq(operating),
            unit.operation.eq(operation),
            unit.a.eq(a),
            unit.b.eq(b),
            unit.d.eq(d),
            self.finishing.valid.eq(valid[LATENCY - 2]),
            self.finishing.payload.eq(destinations[LATENCY - 2]),
            self.write.enable.eq(valid[LATENCY - 1]),
            self.write.address.eq(destinations[LATENCY - 1]),
            self.write.data.eq(unit.result),
            self.flags.eq(unit.flags),
            self.busy.eq(asking | writing),
            self.idle.eq(~Cat(operating, querying, valid, self.scalar_result.valid).any()),
        ]

        # A query's rd is in the same bits as vd.
        rd, thread = parts(destinations[0])
        m.d.sync += self.scalar_result.valid.eq(querying)
        m.d.comb += self.scalar_result.payload.eq(Cat(thread, rd, self._answer(m, querying, operation, b)))
        return m

    def _hold(self, m: Module, more_steps: Value) -> data.View:
        """Registers an instruction as it issues. Gives its `OPERATION`."""
        issue = self.issue
        op = issue.op
        issued = Signal(OPERATION, reset_less=True)
        masked = Signal(reset_less=True)
        m.d.sync += issued.step.eq(Mux(more_steps, issued.step + 1, issue.step))
        with m.If(issue.valid):
            m.d.sync += [
                issued.function.eq(op.control.function),
                issued.size.eq(field(op, "size")),
                issued.mask.eq(issue.state.mask),
                issued.scalar.eq(op.scalar),
                masked.eq(is_masked(op)),
            ]
        operation = Signal(OPERATION)
        m.d.comb += [operation.eq(issued), operation.mask.eq(Mux(masked, issued.mask, -1))]
        return operation

    def _read(self, m: Module) -> list[Signal]:
        """Reads the operands into registers, where they stay until the next instruction's."""
        issue = self.issue
        op = issue.op
        registers = (issue.operands.a, issue.operands.b, field(op, "vd"))
        # A masked instruction merges its result with the old value, and so writes the whole register.
        needed = (op.control.va, op.control.vb, op.control.reads_vd | is_masked(op))
        m.d.sync += self.reading.eq(issue.valid)
        operands = [Signal(VECTOR_BITS, name=f"operand_{name}", reset_less=True) for name in "abd"]
        for port, is_needed, register, operand in zip(
            self.operands, needed, registers, operands, strict=True
        ):
            m.d.sync += port.enable.eq(issue.valid & is_needed)
            address = Signal(ADDRESS_BITS, name=f"{operand.name}_address", reset_less=True)
            m.d.comb += port.address.eq(address)
            with m.If(issue.valid):
                m.d.sync += address.eq(Cat(register, issue.thread))
            with m.If(port.enable):
                m.d.sync += operand.eq(port.data)
        return operands

    def _answer(self, m: Module, querying: Value, operation: data.View, b: Value) -> Value:
        """A query's value, in the cycle after its read: the flags as it issued, or one 64-bit word of b."""
        issued_flags = Signal(VECTOR_FLAGS, reset_less=True)
        queried_flags = Signal(VECTOR_FLAGS, reset_less=True)
        reads_flags = Signal(reset_less=True)
        word_index = Signal(_WORD_INDEX_BITS, reset_less=True)
        with m.If(self.issue.valid):
            m.d.sync += issued_flags.eq(self.issue.state.flags)
        with m.If(querying):
            m.d.sync += [
                queried_flags.eq(issued_flags),
                reads_flags.eq(operation.function.as_value() == Query.FLAGS.value),
                word_index.eq(operation.scalar),
            ]
        return Mux(reads_flags, queried_flags, Array(elements(b, XLEN))[word_index])
