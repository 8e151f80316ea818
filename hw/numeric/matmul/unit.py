"""One 8×8×4 unit: its lanes and its accumulator sets."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.shared import shared
from ...config import MatmulConfig
from .dot_lane import BF16, FP32, TERMS, DotLane
from .ports import UNIT, Geometry

VECTOR = data.ArrayLayout(BF16.size, TERMS)
"""A row of A, or a column of B."""

_ROW_BITS = UNIT * FP32.size


class MatmulUnit(wiring.Component):
    """`rows_per_cycle` rows of eight lanes, each row beside the bank of accumulators that it works on.

    An address is `8 × set + row`, and row r lives in bank r mod `rows_per_cycle`. Each cycle the lanes
    start on one row from every bank, and their sums are written back three cycles later. The unit has no
    interlocks and never stalls: `MatmulControl` keeps every hazard away.
    """

    a: data.View
    """The rows of A for this cycle: a `VECTOR` for each row of lanes."""
    b: data.View
    """The eight columns of B, each a `VECTOR`."""
    blank: Signal
    """A bit for each row of lanes: its accumulators count as +0, whatever the bank holds."""
    start_address: Signal
    """The first of the rows that enter the lanes in this cycle."""
    finish: Signal
    """Writes the lanes' sums back. With `config.masked_products`, it has a bit for each row of lanes."""
    finish_address: Signal
    """Where to: the `start_address` of three cycles ago."""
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
                "blank": In(config.rows_per_cycle),
                "start_address": In(address),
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
        depth = self._config.sets * Geometry(self._config).beats
        for index in range(self._config.rows_per_cycle):
            m.submodules[f"bank{index}"] = bank = memory.Memory(shape=_ROW_BITS, depth=depth, init=[])
            # Loads and drains have ports of their own, so they never take a cycle from the lanes.
            start = bank.read_port(domain="comb")
            drain = bank.read_port(domain="comb")
            finish = bank.write_port()
            load = bank.write_port()
            m.d.comb += [
                start.addr.eq(self.start_address[bank_bits:]),
                finish.addr.eq(self.finish_address[bank_bits:]),
                finish.en.eq(self.finish[index] if self._config.masked_products else self.finish),
                finish.data.eq(self._lanes(m, index, start.data)),
                load.addr.eq(self.load_address[bank_bits:]),
                load.en.eq(self.load & (self.load_address[:bank_bits] == index)),
                load.data.eq(self.load_data),
                drain.addr.eq(self.drain_address[bank_bits:]),
            ]
            with m.If(self.drain_address[:bank_bits] == index):
                m.d.comb += self.drain_data.eq(drain.data)
        return m

    def _lanes(self, m: Module, row: int, addends: Value) -> Value:
        """Builds one row of lanes, which share a row of A and add to `addends`. Gives their sums."""
        sums = []
        for column in range(UNIT):
            lane = DotLane(gated=self._config.gated)
            m.submodules[f"lane{row}_{column}"] = shared(lane)
            m.d.comb += [
                lane.a.eq(self.a[row]),
                lane.b.eq(self.b[column]),
                lane.c.eq(Mux(self.blank[row], 0, addends.word_select(column, FP32.size))),
            ]
            if self._config.gated:
                m.d.comb += lane.enable.eq(self.enable)
            sums.append(lane.o)
        return Cat(sums)
