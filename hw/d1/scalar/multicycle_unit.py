"""The multiplier, the divider and the coprocessor's results, which share one way back to the registers."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...riscv.divider import Divider
from ...riscv.isa import Unit
from ...riscv.multiplier import Multiplier
from .pipeline import ISSUED, OPERANDS, WRITE
from .ports import RESULT, THREAD_BITS, XLEN

TAG = data.StructLayout({"thread": THREAD_BITS, "rd": 5})


class SlowUnit(wiring.Component):
    """A product completes two cycles after it starts. Other results take the cycles in which none does.

    While one of those waits, `multiplier_free` is low, so that a stream of products cannot starve it.
    """

    op: data.View
    operands: data.View
    commit: Signal
    result: Any
    multiplier_free: Signal
    divider_free: Signal
    completion: data.View
    value: Signal
    idle: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "op": In(ISSUED),
                "operands": In(OPERANDS),
                "commit": In(1),
                "result": In(stream.Signature(RESULT)),
                "multiplier_free": Out(1),
                "divider_free": Out(1),
                "completion": Out(WRITE),
                "value": Out(XLEN),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        control = self.op.entry.control
        multiplier, divider = Multiplier(xlen=XLEN, tag=TAG), Divider(xlen=XLEN, tag=TAG)
        for name, unit, kind in (
            ("multiplier", multiplier, Unit.MULTIPLY),
            ("divider", divider, Unit.DIVIDE),
        ):
            m.submodules[name] = shared(unit)
            m.d.comb += [
                unit.i.valid.eq(self.commit & control.writes_rd & (control.unit == kind)),
                unit.i.payload.function.eq(control.function),
                unit.i.payload.word.eq(control.word),
                unit.i.payload.a.eq(self.operands.a),
                unit.i.payload.b.eq(self.operands.b),
                unit.i.payload.tag.eq(Cat(self.op.thread, self.op.entry.instruction.rd)),
            ]

        # The coprocessor's result waits in a register, so that issue does not depend on an input.
        holding = Signal()
        held = Signal(RESULT)
        product, quotient = multiplier.o, divider.o
        m.d.comb += [self.result.ready.eq(~holding), quotient.ready.eq(~product.valid)]
        with m.If(self.result.valid & ~holding):
            m.d.sync += [holding.eq(self.result.payload.rd.any()), held.eq(self.result.payload)]
        with m.Elif(~product.valid & ~quotient.valid):
            m.d.sync += holding.eq(0)

        tag = Mux(
            product.valid,
            product.payload.tag,
            Mux(quotient.valid, quotient.payload.tag, Cat(held.thread, held.rd)),
        )
        m.d.comb += [
            self.completion.eq(Cat(product.valid | quotient.valid | holding, 1, tag)),
            self.value.eq(
                Mux(
                    product.valid,
                    product.payload.value,
                    Mux(quotient.valid, quotient.payload.value, held.value),
                )
            ),
            self.multiplier_free.eq(~(product.valid & (quotient.valid | holding))),
            self.divider_free.eq(divider.i.ready & ~(self.op.valid & (control.unit == Unit.DIVIDE))),
            self.idle.eq(multiplier.idle & divider.i.ready & ~holding),
        ]
        return m
