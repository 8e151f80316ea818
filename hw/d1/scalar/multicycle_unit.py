"""The multiplier, the divider and the coprocessor's results, which share one writeback port."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...riscv.divider import Divider
from ...riscv.isa import Unit
from ...riscv.multiplier import Multiplier
from .pipeline import ISSUED, OPERANDS, REGISTER_BITS, WRITEBACK
from .ports import RESULT, THREAD_BITS, XLEN

TAG = data.StructLayout({"thread": THREAD_BITS, "rd": REGISTER_BITS})
"""The destination of a result, which travels through the multiplier or the divider with it."""


class MulticycleUnit(wiring.Component):
    """Runs multiplications and divisions, and writes back their results and the coprocessor's.

    The writeback port has fixed priority. A product cannot wait, and is written two cycles after it starts.
    A quotient comes next, and then the coprocessor's result.
    """

    op: data.View
    """The lane's `ISSUED` instruction."""
    operands: data.View
    """Its `OPERANDS`."""
    commit: Signal
    """`op` retires, and so may start."""
    result: stream.Interface
    """Of `RESULT`, from the coprocessor. It stalls while an earlier result waits for the port."""
    multiplier_ready: Signal
    """A multiplication may issue. Low while another result waits, so that products cannot starve it."""
    divider_ready: Signal
    """A division may issue. There is one at a time."""
    writeback: data.View
    """The `WRITEBACK` of whichever result has the port."""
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
                "multiplier_ready": Out(1),
                "divider_ready": Out(1),
                "writeback": Out(WRITEBACK),
                "value": Out(XLEN),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        multiplier = Multiplier(xlen=XLEN, tag=TAG)
        divider = Divider(xlen=XLEN, tag=TAG)
        m.submodules.multiplier = shared(multiplier)
        m.submodules.divider = shared(divider)
        self._start(m, multiplier.i, Unit.MULTIPLY)
        self._start(m, divider.i, Unit.DIVIDE)
        product = multiplier.o
        quotient = divider.o

        # The coprocessor's result waits in a register, so that issue does not depend on an input.
        held_valid = Signal()
        held = Signal(RESULT)
        m.d.comb += [
            self.result.ready.eq(~held_valid),
            quotient.ready.eq(~product.valid),
        ]
        with m.If(self.result.valid & ~held_valid):
            m.d.sync += [
                held_valid.eq(self.result.payload.rd.any()),  # A result for x0 is dropped.
                held.eq(self.result.payload),
            ]
        with m.Elif(~product.valid & ~quotient.valid):
            m.d.sync += held_valid.eq(0)

        other_tag = Mux(quotient.valid, quotient.payload.tag, Cat(held.thread, held.rd))
        other_value = Mux(quotient.valid, quotient.payload.value, held.value)
        tag = Mux(product.valid, product.payload.tag, other_tag)
        valid = product.valid | quotient.valid | held_valid
        commit = 1  # The instruction has retired already.
        starts_division = self.op.valid & (self.op.entry.control.unit == Unit.DIVIDE)
        m.d.comb += [
            self.writeback.eq(Cat(valid, commit, tag)),
            self.value.eq(Mux(product.valid, product.payload.value, other_value)),
            self.multiplier_ready.eq(~(product.valid & (quotient.valid | held_valid))),
            self.divider_ready.eq(divider.i.ready & ~starts_division),
            self.idle.eq(multiplier.idle & divider.i.ready & ~held_valid),
        ]
        return m

    def _start(self, m: Module, request: stream.Interface, unit: Unit) -> None:
        """Sends a committed instruction to `unit`, unless its result is for x0."""
        control = self.op.entry.control
        m.d.comb += [
            request.valid.eq(self.commit & control.writes_rd & (control.unit == unit)),
            request.payload.function.eq(control.function),
            request.payload.word.eq(control.word),
            request.payload.a.eq(self.operands.a),
            request.payload.b.eq(self.operands.b),
            request.payload.tag.eq(Cat(self.op.thread, self.op.entry.instruction.rd)),
        ]
