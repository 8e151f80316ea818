"""A Src register: the two tiles between an unpacker and the math units."""

from typing import Protocol

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface
from ...common.shared import shared
from ...common.sram.bank import Bank
from ..tiles import BEAT, BEATS, TILE_BEATS

QUADS = TILE_BEATS // 2
"""A quad is two beats: the four rows of a face that one step of a product takes."""


class SrcInterface(Interface, Protocol):
    """A math unit's port to the older tile of a Src."""

    present: Signal
    """The whole tile has come. The unit may `read` or `free` only then."""
    read: Signal
    """Reads `quad`."""
    quad: Signal
    free: Signal
    """Discards the tile, so that the other becomes the older."""
    data: Signal
    """The quad, only in the cycle after `read`."""


SRC_PORT = wiring.Signature(
    {"present": In(1), "read": Out(1), "quad": Out(range(QUADS)), "free": Out(1), "data": In(2 * BEAT.size)}
)
"""A `SrcInterface`, as the unit sees it."""


class Src(wiring.Component):
    """A ping-pong buffer of two tiles: one bank fills while the other is read, so each needs only one port.

    A tile is `present` from the cycle after its last beat. `i` stalls while both banks are full.
    """

    i: stream.Interface
    """`BEATS`, from the unpacker."""
    users: list[SrcInterface]
    """The matrix unit's port and the vector unit's. They never act at once, so there is no arbiter."""

    def __init__(self) -> None:
        super().__init__({"i": In(BEATS), "users": In(SRC_PORT).array(2)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        full = Signal(2)  # A bit for each bank.
        write_bank = Signal()
        read_bank = Signal()
        data_bank = Signal()  # That of the last read. A `free` may have moved `read_bank` on since.
        beat = Signal(range(TILE_BEATS))
        first, second = self.users
        reads = first.read | second.read
        writes = self.i.valid & self.i.ready
        m.d.comb += self.i.ready.eq(~full.bit_select(write_bank, 1))

        with m.If(writes):
            m.d.sync += beat.eq(beat + 1)
            with m.If(beat == TILE_BEATS - 1):
                m.d.sync += [full.bit_select(write_bank, 1).eq(1), write_bank.eq(~write_bank)]
        with m.If(first.free | second.free):
            m.d.sync += [full.bit_select(read_bank, 1).eq(0), read_bank.eq(~read_bank)]
        with m.If(reads):
            m.d.sync += data_bank.eq(read_bank)

        read_row = Mux(first.read, first.quad, second.quad)
        banks = [Bank(rows=QUADS, width=2 * BEAT.size, mask_bits=2, purpose="src_ram") for _ in full]
        for number, bank in enumerate(banks):
            m.submodules[f"tile_{number}"] = shared(bank)
            is_read = reads & (read_bank == number)
            is_written = writes & (write_bank == number)
            m.d.comb += [
                bank.write.eq(~full[number]),
                bank.enable.eq(Mux(full[number], is_read, is_written)),
                bank.row.eq(Mux(full[number], read_row, beat[1:])),
                # A row is a quad, so a beat is written to one half of it.
                bank.mask.eq(1 << beat[0]),
                bank.write_data.eq(self.i.payload.data.replicate(2)),
            ]
        quad = Signal.like(first.data)
        m.d.comb += quad.eq(Mux(data_bank, banks[1].read_data, banks[0].read_data))
        for user in self.users:
            m.d.comb += [user.present.eq(full.bit_select(read_bank, 1)), user.data.eq(quad)]
        return m
