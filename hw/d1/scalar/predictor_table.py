"""A table of the branch predictor, in a two-port RAM."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.sram.two_port import TwoPortRam


class PredictorTable(wiring.Component):
    """A RAM with a read and a write in every cycle. A read takes one cycle.

    A RAM's read of the row that is being written is undefined, so that write is forwarded from a register.
    """

    read: Signal
    """Reads `read_row`."""
    read_row: Signal
    """The read's address."""
    read_data: Signal
    """In the cycle after a read: the row, with any write in the cycle of the read."""
    write: Signal
    """Writes `write_row`."""
    write_row: Signal
    """The write's address."""
    write_data: Signal
    """The whole row."""
    clearing: Signal
    """Writes zeros to `clear_row` instead, and makes `read_data` zero."""
    clear_row: Signal
    """An address."""

    def __init__(self, *, rows: int, width: int, purpose: str) -> None:
        self._rows = rows
        self._purpose = purpose
        super().__init__(
            {
                "read": In(1),
                "read_row": In(range(rows)),
                "read_data": Out(width),
                "write": In(1),
                "write_row": In(range(rows)),
                "write_data": In(width),
                "clearing": In(1),
                "clear_row": In(range(rows)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ram = TwoPortRam(rows=self._rows, width=len(self.write_data), purpose=self._purpose)
        m.submodules.ram = shared(ram)
        last_read_row = Signal.like(self.read_row)
        last_write_row = Signal.like(self.write_row)
        last_write_data = Signal(len(self.write_data), reset_less=True)
        with m.If(self.read):
            m.d.sync += last_read_row.eq(self.read_row)
        with m.If(ram.write_enable):
            m.d.sync += [last_write_row.eq(ram.write_row), last_write_data.eq(ram.write_data)]
        row = Mux(last_read_row == last_write_row, last_write_data, ram.read_data)
        m.d.comb += [
            ram.read_enable.eq(self.read),
            ram.read_row.eq(self.read_row),
            ram.write_enable.eq(self.write | self.clearing),
            ram.write_row.eq(Mux(self.clearing, self.clear_row, self.write_row)),
            ram.mask.eq(1),
            ram.write_data.eq(Mux(self.clearing, 0, self.write_data)),
            self.read_data.eq(Mux(self.clearing, 0, row)),
        ]
        return m
