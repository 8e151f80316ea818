"""A two-port RAM, for tables and queues that are read and written in the same cycle."""

from amaranth import Module, Mux, Signal
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ..shared import Macro
from .bank import check_geometry


class TwoPortRam(Macro):
    """A synchronous memory with one read port and one masked write port (1R1W). A read takes one cycle.

    Memory compilers differ on what a read gives for bits that are being written, so no user relies on it.
    """

    write_enable: Signal
    """Writes `write_row` at this clock edge."""
    write_row: Signal
    """The write's address."""
    mask: Signal
    """A write's enables. Each bit writes an equal part of the row."""
    write_data: Signal
    """The row to write."""
    read_enable: Signal
    """Reads `read_row` at this clock edge."""
    read_row: Signal
    """The read's address."""
    read_data: Signal
    """The row, from the cycle after a read until the next read."""

    def __init__(self, *, rows: int, width: int, mask_bits: int = 1, purpose: str = "") -> None:
        check_geometry(rows=rows, width=width, mask_bits=mask_bits)
        self._rows = rows
        self.purpose = purpose
        super().__init__(
            {
                "write_enable": In(1),
                "write_row": In(range(rows)),
                "mask": In(mask_bits),
                "write_data": In(width),
                "read_enable": In(1),
                "read_row": In(range(rows)),
                "read_data": Out(width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width = len(self.write_data)
        m.submodules.storage = storage = Memory(shape=width, depth=self._rows, init=[])
        write_port = storage.write_port(granularity=width // len(self.mask))
        read_port = storage.read_port()
        m.d.comb += [
            write_port.addr.eq(self.write_row),
            write_port.data.eq(self.write_data),
            write_port.en.eq(Mux(self.write_enable, self.mask, 0)),
            read_port.addr.eq(self.read_row),
            read_port.en.eq(self.read_enable),
            self.read_data.eq(read_port.data),
        ]
        return m
