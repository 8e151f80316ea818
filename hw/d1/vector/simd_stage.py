"""Joins the SIMD unit to the vector pipeline: register read, execution and writeback."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.register_file import RegisterAccess
from ...common.shared import shared
from ..isa import Query
from ..scalar.ports import RESULT, XLEN, pulse
from .decode import Kind, field, is_masked, is_op
from .ports import REGISTER_BITS, VECTOR_BITS, VECTOR_FLAGS
from .registers import READ, WRITE, read
from .scheduler import ISSUE, IssueInterface
from .simd.ports import LATENCY, OPERATION
from .simd.top import SimdUnit

_STAGES = 1 + LATENCY
"""The register read, and then the unit's own."""
_WORD_INDEX_BITS = exact_log2(VECTOR_BITS // XLEN)


class SimdStage(wiring.Component):
    """Runs a SIMD instruction every cycle, and writes its result `LATENCY` + 1 cycles after it issues.

    `vread` and `vflags` borrow its register read, and give a scalar result in the next cycle.
    """

    issue: IssueInterface
    """It is always free."""
    operands: list[RegisterAccess]
    """The read ports for a, b and d, which is the destination's old value."""
    write: RegisterAccess
    """The write port for the result."""
    flags: data.View
    """The `VECTOR_FLAGS` that come with `write`."""
    scalar_result: stream.Interface
    """Of `RESULT`."""
    idle: Signal
    """No stage holds an instruction."""

    def __init__(self) -> None:
        super().__init__(
            {
                "issue": In(ISSUE),
                "operands": Out(READ).array(3),
                "write": Out(WRITE),
                "flags": Out(VECTOR_FLAGS),
                "scalar_result": Out(pulse(RESULT)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        unit = SimdUnit()
        m.submodules.unit = shared(unit)
        issue = self.issue
        op = issue.op
        operation = self._read(m)

        # Two shift registers follow each instruction down the unit's pipeline.
        valid = Signal(_STAGES)
        destinations = Signal(data.ArrayLayout(len(self.write.address), _STAGES))
        m.d.sync += valid.eq(Cat(issue.valid & (op.control.kind == Kind.SIMD), valid))
        with m.If(issue.valid | valid.any()):
            m.d.sync += destinations.eq(Cat(field(op, "vd"), issue.thread, destinations))

        a, b, d = self.operands
        m.d.comb += [
            issue.free.eq(1),
            unit.valid.eq(valid[0]),
            unit.operation.eq(operation),
            unit.a.eq(a.data),
            unit.b.eq(b.data),
            unit.d.eq(d.data),
            self.write.enable.eq(valid[LATENCY]),
            self.write.address.eq(destinations[LATENCY]),
            self.write.data.eq(unit.result),
            self.flags.eq(unit.flags),
            self.idle.eq(~valid.any() & ~self.scalar_result.valid),
        ]

        # A query. Its rd is in the same bits as vd, and `vread` takes one 64-bit word of b.
        reads_flags = Signal()
        m.d.sync += self.scalar_result.valid.eq(issue.valid & (op.control.kind == Kind.QUERY))
        with m.If(issue.valid):
            m.d.sync += reads_flags.eq(is_op(op, Query.FLAGS))
        rd = destinations[0][:REGISTER_BITS]
        thread = destinations[0][REGISTER_BITS:]
        word = b.data.word_select(operation.scalar[:_WORD_INDEX_BITS], XLEN)
        m.d.comb += self.scalar_result.payload.eq(Cat(thread, rd, Mux(reads_flags, operation.scalar, word)))
        return m

    def _read(self, m: Module) -> data.View:
        """Reads the operands. Returns the `OPERATION`, registered so that it arrives with them."""
        issue = self.issue
        op = issue.op
        masked = is_masked(op)
        a, b, d = self.operands
        # The later steps of a reduction go on from the partial result in vd.
        a_register = Mux(issue.step.any(), field(op, "vd"), field(op, "va"))
        read(m, a, issue.valid & op.control.va, issue.thread, a_register)
        read(m, b, issue.valid & op.control.vb, issue.thread, field(op, "vb"))
        # A masked instruction merges its result with the old value, and so writes the whole register.
        read(m, d, issue.valid & (op.control.reads_vd | masked), issue.thread, field(op, "vd"))

        operation = Signal(OPERATION)
        with m.If(issue.valid):
            m.d.sync += [
                operation.function.eq(op.control.function),
                operation.size.eq(field(op, "size")),
                operation.step.eq(issue.step),
                operation.mask.eq(Mux(masked, issue.state.mask, -1)),
                operation.scalar.eq(Mux(is_op(op, Query.FLAGS), issue.state.flags, op.scalar)),
            ]
        return operation
