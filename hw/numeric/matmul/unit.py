"""One 8×8×4 unit: its lanes and its accumulator sets."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.shared import shared
from ...config import MatmulConfig
from .accumulator import AccumulatorLane, bank_control
from .dot_lane import BF16, FP32, TERMS
from .ports import UNIT

VECTOR = data.ArrayLayout(BF16.size, TERMS)
"""A row of A, or a column of B."""

_ROW_BITS = UNIT * FP32.size


class MatmulUnit(wiring.Component):
    """`rows_per_cycle` rows of eight lanes, each row beside the bank of accumulators that it works on.

    An address is `8 × set + row`, and row r lives in bank r mod `rows_per_cycle`. Each cycle the lanes
    start on one row from every bank, and their sums are written back three cycles later. The unit has no
    interlocks and never stalls: `MatmulControl` keeps every hazard away. In particular, it never loads a set
    that the lanes are using, so each set needs only one write port.
    """

    a: data.View
    """The rows of A for this cycle: a `VECTOR` for each row of lanes."""
    b: data.View
    """The eight columns of B, each a `VECTOR`."""
    next_blank: Signal
    """A bit for each row of lanes: in the next cycle its accumulators count as +0, whatever they hold."""
    next_address: Signal
    """The first of the rows that enter the lanes in the next cycle."""
    finish: Signal
    """Writes the lanes' sums back. With `config.masked_products`, it has a bit for each row of lanes."""
    finish_address: Signal
    """Where to: the `next_address` of four cycles ago."""
    load: Signal
    """Writes `load_data` to one row."""
    load_address: Signal
    """That row."""
    load_data: Signal
    """Eight FP32 values."""
    drain_address: Signal
    """The row to read."""
    drain_data: Signal
    """Its eight FP32 values, combinationally."""
    enable: Signal
    """Only if `config.gated`: the enable of the lanes' registers."""

    def __init__(self, config: MatmulConfig) -> None:
        self._config = config
        address = range(config.sets * UNIT)
        super().__init__(
            {
                "a": In(data.ArrayLayout(VECTOR.size, config.rows_per_cycle)),
                "b": In(data.ArrayLayout(VECTOR.size, UNIT)),
                "next_blank": In(config.rows_per_cycle),
                "next_address": In(address),
                "finish": In(config.rows_per_cycle if config.masked_products else 1),
                "finish_address": In(address),
                "load": In(1),
                "load_address": In(address),
                "load_data": In(_ROW_BITS),
                "drain_address": In(address),
                "drain_data": Out(_ROW_BITS),
                **({"enable": In(1)} if config.gated else {}),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bank_bits = exact_log2(self._config.rows_per_cycle)
        for bank in range(self._config.rows_per_cycle):
            control = self._control(m, bank)
            drained = []
            for column in range(UNIT):
                lane = AccumulatorLane(self._config)
                m.submodules[f"lane{bank}_{column}"] = shared(lane)
                m.d.comb += [
                    lane.a.eq(self.a[bank]),
                    lane.b.eq(self.b[column]),
                    lane.control.eq(control),
                    lane.load_data.eq(self.load_data.word_select(column, FP32.size)),
                ]
                if self._config.gated:
                    m.d.comb += lane.enable.eq(self.enable)
                drained.append(lane.drain_data)
            with m.If(self.drain_address[:bank_bits] == bank):
                m.d.comb += self.drain_data.eq(Cat(drained))
        return m

    def _control(self, m: Module, bank: int) -> data.View:
        """Decodes the four addresses for one bank's lanes."""
        config = self._config
        bank_bits = exact_log2(config.rows_per_cycle)
        finish_index = self.finish_address[bank_bits:]
        load_index = self.load_address[bank_bits:]
        finishes = self.finish[bank] if config.masked_products else self.finish
        loads = self.load & (self.load_address[:bank_bits] == bank)
        control = Signal(bank_control(config), name=f"bank{bank}_control")
        m.d.comb += [
            control.next_index.eq(self.next_address[bank_bits:]),
            control.next_blank.eq(self.next_blank[bank]),
            control.drain_index.eq(self.drain_address[bank_bits:]),
            control.takes_sum.eq(Mux(finishes, 1 << self.finish_address[exact_log2(UNIT) :], 0)),
            control.written.eq(Mux(finishes, 1 << finish_index, 0) | Mux(loads, 1 << load_index, 0)),
        ]
        return control
