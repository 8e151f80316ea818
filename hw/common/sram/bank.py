"""The only storage in the SRAM, and the module to replace with a macro."""

from amaranth import Module, Mux, Signal
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ..shared import Macro


def check_geometry(*, rows: int, width: int, mask_bits: int) -> None:
    if rows < 2:
        raise ValueError(f"rows must be at least 2, not {rows}")
    if mask_bits < 1 or width % mask_bits:
        raise ValueError(f"mask_bits must divide the width of {width}, and {mask_bits} does not")


class Bank(Macro):
    """A single-ported synchronous memory: one read or one masked write a cycle. A read takes one cycle."""

    enable: Signal
    """Reads or writes `row` at this clock edge."""
    write: Signal
    """The access is a write, and not a read."""
    row: Signal
    """The address."""
    mask: Signal
    """A write's enables. Each bit writes an equal part of the row."""
    write_data: Signal
    """The row to write."""
    read_data: Signal
    """The row, in the cycle after a read. Nothing uses it at other times, so a macro may drive anything."""

    def __init__(self, *, rows: int, width: int, mask_bits: int, purpose: str = "") -> None:
        check_geometry(rows=rows, width=width, mask_bits=mask_bits)
        self._rows = rows
        self.purpose = purpose
        super().__init__(
            {
                "enable": In(1),
                "write": In(1),
                "row": In(range(rows)),
                "mask": In(mask_bits),
                "write_data": In(width),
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
            write_port.addr.eq(self.row),
            write_port.data.eq(self.write_data),
            write_port.en.eq(Mux(self.enable & self.write, self.mask, 0)),
            read_port.addr.eq(self.row),
            read_port.en.eq(self.enable & ~self.write),
            self.read_data.eq(read_port.data),
        ]
        return m
