"""A FIFO that is too deep for flip-flops, built from single-ported SRAM."""

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from .queue import BypassQueue
from .shared import shared
from .sram.bank import Bank


class DeepQueue(wiring.Component):
    """A FIFO of `depth` entries that takes a beat a cycle, and offers each two cycles later at the earliest.

    Entries are interleaved over two single-ported banks, even and odd, so no dual-ported macro is needed.
    A write has priority at its bank. The read that it delays goes in the next cycle, when any write is
    to the other bank, so the queue also gives a beat a cycle.
    """

    i: stream.Interface
    """`width` bits. It is always ready, so the sender must count credits, starting from `depth`."""
    o: stream.Interface
    """`width` bits, in order."""
    freed: Signal
    """A credit for the sender: an entry is read from its bank in this cycle, and is free again."""
    empty: Signal
    """No beat is in the banks or on `o`."""

    def __init__(self, *, width: int, depth: int) -> None:
        if depth < 4 or depth % 2:
            raise ValueError(f"depth must be even and at least 4, not {depth}")
        self._width = width
        self._depth = depth
        super().__init__(
            {
                "i": In(stream.Signature(width, always_ready=True)),
                "o": Out(stream.Signature(width)),
                "freed": Out(1),
                "empty": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # A bank's data is valid for one cycle only, so a read starts only when this has room for it.
        m.submodules.output_buffer = output_buffer = BypassQueue(self._width, depth=2)
        wiring.connect(m, output_buffer.o, wiring.flipped(self.o))

        # A pointer's low bit is the bank, and the rest is the row.
        read_pointer = Signal(range(self._depth))
        write_pointer = Signal(range(self._depth))
        level = Signal(range(self._depth + 1))
        bank_conflict = self.i.valid & (write_pointer[0] == read_pointer[0])
        m.d.comb += [
            self.freed.eq(level.any() & output_buffer.room & ~bank_conflict),
            self.empty.eq(~level.any() & ~self.o.valid),
        ]
        m.d.sync += [
            level.eq(level + self.i.valid - self.freed),
            output_buffer.i.valid.eq(self.freed),
        ]
        for pointer, advance in ((write_pointer, self.i.valid), (read_pointer, self.freed)):
            with m.If(advance):
                m.d.sync += pointer.eq(Mux(pointer == self._depth - 1, 0, pointer + 1))

        banks = [
            Bank(rows=self._depth // 2, width=self._width, mask_bits=1, purpose="queue_ram") for _ in range(2)
        ]
        for number, bank in enumerate(banks):
            m.submodules[f"bank_{number}"] = shared(bank)
            read = self.freed & (read_pointer[0] == number)
            m.d.comb += [
                bank.write.eq(self.i.valid & (write_pointer[0] == number)),
                bank.enable.eq(bank.write | read),
                bank.row.eq(Mux(bank.write, write_pointer, read_pointer) >> 1),
                bank.mask.eq(1),
                bank.write_data.eq(self.i.payload),
            ]
        # By the time that the data comes, the pointer has moved on to the other bank.
        m.d.comb += output_buffer.i.payload.eq(Mux(read_pointer[0], banks[0].read_data, banks[1].read_data))
        return m
