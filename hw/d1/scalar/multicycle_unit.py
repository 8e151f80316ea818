"""The multiplier, the divider and the coprocessor's results, which share one writeback port."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...riscv.divider import Divider
from ...riscv.isa import Unit
from ...riscv.multiplier import Multiplier
from .pipeline import DESTINATION, ISSUED, OPERANDS, REGISTER_BITS
from .ports import RESULT, THREAD_BITS, XLEN

TAG = data.StructLayout({"thread": THREAD_BITS, "rd": REGISTER_BITS})
"""The destination of a result, which travels through the multiplier or the divider with it."""


class MulticycleUnit(wiring.Component):
    """Runs multiplications and divisions, and writes back their results and the coprocessor's.

    The writeback port has fixed priority. A product cannot wait, and is written two cycles after it starts.
    A quotient comes next, and then the coprocessor's result. Each passes through a register, so the
    scoreboard hears of it a cycle ahead.
    """

    op: data.View
    """The lane's `ISSUED` instruction."""
    operands: data.View
    """Its `OPERANDS`."""
    commit: Signal
    """`op` retires. It is known late, so `op` starts regardless, and is dropped in the next cycle."""
    result: stream.Interface
    """Of `RESULT`, from the coprocessor. It stalls while an earlier result waits for the port."""
    multiplier_ready: Signal
    """A multiplication may issue. Low once another result has waited, so that products cannot starve it."""
    division_issues: Signal
    """The next cycle's `op` is a division."""
    divider_ready: Signal
    """A division may issue. There is one at a time."""
    next_writeback: data.View
    """The `DESTINATION` of the next cycle's `writeback`."""
    writeback: data.View
    """The `DESTINATION` of whichever result has the port."""
    value: Signal
    """That result."""
    idle: Signal
    """No result is outstanding here."""

    def __init__(self) -> None:
        super().__init__(
            {
                "op": In(ISSUED),
                "operands": In(OPERANDS),
                "commit": In(1),
                "result": In(stream.Signature(RESULT)),
                "multiplier_ready": Out(1, init=1),
                "division_issues": In(1),
                "divider_ready": Out(1, init=1),
                "next_writeback": Out(DESTINATION),
                "writeback": Out(DESTINATION),
                "value": Out(XLEN),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        multiplier = Multiplier(xlen=XLEN, tag=TAG)
        divider = Divider(xlen=XLEN, tag=TAG)
        m.submodules.multiplier = multiplier
        m.submodules.divider = divider
        self._start(m, multiplier.i, Unit.MULTIPLY)
        self._start(m, divider.i, Unit.DIVIDE)
        product = multiplier.o
        quotient = divider.o
        committed = Signal()
        has_product = Signal()
        m.d.sync += committed.eq(self.commit)

        # The coprocessor's result waits in a register, so that issue does not depend on an input.
        held_valid = Signal()
        held = Signal(RESULT, reset_less=True)
        m.d.comb += [
            has_product.eq(product.valid & committed),
            divider.cancel.eq(~committed),
            self.result.ready.eq(~held_valid),
            quotient.ready.eq(~has_product),
        ]
        with m.If(self.result.valid & ~held_valid):
            m.d.sync += [
                held_valid.eq(self.result.payload.rd.any()),  # A result for x0 is dropped.
                held.eq(self.result.payload),
            ]
        with m.Elif(~has_product & ~quotient.valid):
            m.d.sync += held_valid.eq(0)

        other_tag = Mux(quotient.valid, quotient.payload.tag, Cat(held.thread, held.rd))
        other_value = Mux(quotient.valid, quotient.payload.value, held.value)
        tag = Mux(has_product, product.payload.tag, other_tag)
        m.d.comb += self.next_writeback.eq(Cat(has_product | quotient.valid | held_valid, tag))

        written_value = Signal(XLEN, reset_less=True)
        m.d.sync += [
            self.writeback.eq(self.next_writeback),
            self.multiplier_ready.eq(~(has_product & (quotient.valid | held_valid))),
        ]
        with m.If(self.next_writeback.valid):
            m.d.sync += written_value.eq(Mux(has_product, product.payload.value, other_value))

        m.d.sync += self.divider_ready.eq(divider.i.ready & ~divider.i.valid & ~self.division_issues)
        m.d.comb += [
            self.value.eq(written_value),
            self.idle.eq(~product.valid & divider.i.ready & ~held_valid & ~self.writeback.valid),
        ]
        return m

    def _start(self, m: Module, request: stream.Interface, unit: Unit) -> None:
        """Sends an instruction to `unit`, unless its result is for x0."""
        control = self.op.entry.control
        m.d.comb += [
            request.valid.eq(self.op.valid & control.writes_rd & (control.unit == unit)),
            request.payload.function.eq(control.function),
            request.payload.word.eq(control.word),
            request.payload.a.eq(self.operands.a),
            request.payload.b.eq(self.operands.b),
            request.payload.tag.eq(Cat(self.op.thread, self.op.entry.instruction.rd)),
        ]
