"""The only storage in the SRAM, and the module to replace with a macro."""

from amaranth import Module, Mux, Signal
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ..shared import Macro


class Bank(Macro):
    """A single-ported memory with a registered read. Each bit of `mask` writes an equal part of a row.

    `read_data` is used only in the cycle after a read, so a replacement may drive anything at other times.
    """

    enable: Signal
    write: Signal
    row: Signal
    mask: Signal
    write_data: Signal
    read_data: Signal

    def __init__(self, *, rows: int, width: int, mask_bits: int) -> None:
        if rows < 2:
            raise ValueError(f"rows must be at least 2, not {rows}")
        if mask_bits < 1 or width % mask_bits:
            raise ValueError(f"mask_bits must divide the width of {width}, and {mask_bits} does not")
        self._rows = rows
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
        writer = storage.write_port(granularity=width // len(self.mask))
        reader = storage.read_port()
        m.d.comb += [
            writer.addr.eq(self.row),
            writer.data.eq(self.write_data),
            writer.en.eq(Mux(self.enable & self.write, self.mask, 0)),
            reader.addr.eq(self.row),
            reader.en.eq(self.enable & ~self.write),
            self.read_data.eq(reader.data),
        ]
        return m
