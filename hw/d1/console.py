"""The ring buffer that keeps what a node's threads print, until a host reads it."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ..common.shared import shared
from ..common.sram.protocol import WORD_BITS, WORD_BYTES
from ..common.sram.two_port import TwoPortRam

_OFFSET_BITS = exact_log2(WORD_BYTES)


class ConsoleRing(wiring.Component):
    """Takes a byte a cycle, and overwrites its oldest, so that no thread ever waits for the host.

    The newest word is gathered in a register, and goes to the RAM once it is whole. A read takes that word's
    bytes from the register, so it never relies on a row that is being written.
    """

    i: stream.Interface
    """The bytes, with no back-pressure."""
    printed: Signal
    """How many have come since reset. It is the ring's write pointer."""
    read: Signal
    """Reads word number `row` of the ring."""
    row: Signal
    word: Signal
    """That word, from the next cycle until the next read."""

    def __init__(self, *, size: int) -> None:
        self._rows = size // WORD_BYTES
        super().__init__(
            {
                "i": In(stream.Signature(8, always_ready=True)),
                "printed": Out(32),
                "read": In(1),
                "row": In(range(self._rows)),
                "word": Out(WORD_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        newest = Signal(WORD_BITS, reset_less=True)
        newest_row = Signal.like(self.row)
        gathered = Signal(WORD_BYTES)  # A bit for each byte of `newest` that has come.
        offset = self.printed[:_OFFSET_BITS]
        with m.If(self.i.valid):
            m.d.sync += [
                self.printed.eq(self.printed + 1),
                newest.word_select(offset, 8).eq(self.i.payload),
                newest_row.eq(self.printed[_OFFSET_BITS:]),
                gathered.eq(Mux(offset == 0, 1, Cat(1, gathered))),
            ]

        ram = TwoPortRam(rows=self._rows, width=WORD_BITS, purpose="console_ram")
        m.submodules.ram = shared(ram)
        m.d.comb += [
            ram.write_enable.eq(self.i.valid & gathered[-1]),  # The next word is starting.
            ram.write_row.eq(newest_row),
            ram.mask.eq(1),
            ram.write_data.eq(newest),
            ram.read_enable.eq(self.read),
            ram.read_row.eq(self.row),
        ]

        bypassed = Signal(WORD_BITS, reset_less=True)
        bypassed_bytes = Signal(WORD_BYTES, reset_less=True)
        with m.If(self.read):
            m.d.sync += [bypassed.eq(newest), bypassed_bytes.eq(Mux(self.row == newest_row, gathered, 0))]
        for byte, is_bypassed in enumerate(bypassed_bytes):
            choices = (word.word_select(byte, 8) for word in (bypassed, ram.read_data))
            m.d.comb += self.word.word_select(byte, 8).eq(Mux(is_bypassed, *choices))
        return m
