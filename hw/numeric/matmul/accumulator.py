"""A dot-product lane together with the accumulators that it adds to."""

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...config import MatmulConfig
from .dot_lane import BF16, FP32, TERMS, DotLane
from .ports import Geometry


def bank_control(config: MatmulConfig) -> data.StructLayout:
    """What the lanes of one bank read and write. An index counts the bank's rows of each set in turn."""
    accumulators = config.sets * Geometry(config).beats
    return data.StructLayout(
        {
            "next_index": range(accumulators),  # The accumulator to add to in the next cycle,
            "next_blank": 1,  # unless that counts as +0.
            "drain_index": range(accumulators),
            "takes_sum": config.sets,  # A bit for each set whose write port has the sum, and not the load.
            "written": accumulators,  # A bit for each index.
        }
    )


class AccumulatorLane(wiring.Component):
    """A `DotLane`, and one column of one bank of every accumulator set, in flip-flops.

    They are one module, with its own copy of the read address, so that synthesis sees the whole loop from an
    accumulator back to itself.
    """

    a: data.View
    """A row of A."""
    b: data.View
    """A column of B."""
    control: data.View
    """The `bank_control`."""
    load_data: Signal
    """The FP32 value to load."""
    drain_data: Signal
    """The accumulator at `control.drain_index`, combinationally."""
    enable: Signal
    """Only if `config.gated`: the enable of the `DotLane`'s registers."""

    def __init__(self, config: MatmulConfig) -> None:
        self._sets = config.sets
        self._rows = Geometry(config).beats
        self._gated = config.gated
        operands = data.ArrayLayout(BF16.size, TERMS)
        super().__init__(
            {
                "a": In(operands),
                "b": In(operands),
                "control": In(bank_control(config)),
                "load_data": In(FP32.size),
                "drain_data": Out(FP32.size),
                **({"enable": In(1)} if config.gated else {}),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        control = self.control
        lane = DotLane(gated=self._gated)
        m.submodules.dot = shared(lane)
        m.d.comb += [lane.a.eq(self.a), lane.b.eq(self.b)]
        if self._gated:
            m.d.comb += lane.enable.eq(self.enable)

        accumulators = []
        for index in range(self._sets):
            write_data = Signal(FP32.size, name=f"set{index}_write_data")
            m.d.comb += write_data.eq(Mux(control.takes_sum[index], lane.o, self.load_data))
            for row, written in enumerate(control.written.word_select(index, self._rows)):
                accumulators.append(Signal(FP32.size, name=f"set{index}_row{row}", reset_less=True))
                with m.If(written):
                    m.d.sync += accumulators[-1].eq(write_data)

        # An index that is past the last reads +0.
        addend_index = Signal(len(control.next_index) + 1, reset_less=True)
        m.d.sync += addend_index.eq(Cat(control.next_index, control.next_blank))
        m.d.comb += [
            lane.c.eq(Array(accumulators)[addend_index]),
            self.drain_data.eq(Array(accumulators)[control.drain_index]),
        ]
        return m
