"""A Src register: the two tiles between an unpacker and the math units."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.sram.bank import Bank
from ..tiles import BEAT, BEATS, TILE_BEATS

QUADS = TILE_BEATS // 2
"""A quad is two beats: the four rows of a face that one step of a product takes."""

SRC_PORT = wiring.Signature(
    {"present": In(1), "read": Out(1), "quad": Out(range(QUADS)), "free": Out(1), "data": In(2 * BEAT.size)}
)
"""To the older tile, while it is `present`. `data` is good only in the cycle after `read`."""


class Src(wiring.Component):
    """Fills one single-ported bank from `i` while the other is read. Its two `users` never act at once."""

    i: stream.Interface
    users: Any

    def __init__(self) -> None:
        super().__init__({"i": In(BEATS), "users": In(SRC_PORT).array(2)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        full = Signal(2)
        filling = Signal()
        older = Signal()
        was_read = Signal()
        beat = Signal(range(TILE_BEATS))
        first, second = self.users
        reads, writes = first.read | second.read, self.i.valid & self.i.ready
        m.d.comb += self.i.ready.eq(~full.bit_select(filling, 1))

        with m.If(writes):
            m.d.sync += beat.eq(beat + 1)
            with m.If(beat == TILE_BEATS - 1):
                m.d.sync += [full.bit_select(filling, 1).eq(1), filling.eq(~filling)]
        with m.If(first.free | second.free):
            m.d.sync += [full.bit_select(older, 1).eq(0), older.eq(~older)]
        with m.If(reads):
            m.d.sync += was_read.eq(older)

        banks = [Bank(rows=QUADS, width=2 * BEAT.size, mask_bits=2) for _ in full]
        for number, bank in enumerate(banks):
            m.submodules[f"tile_{number}"] = shared(bank)
            m.d.comb += [
                bank.write.eq(~full[number]),
                bank.enable.eq(Mux(full[number], reads & (older == number), writes & (filling == number))),
                bank.row.eq(Mux(full[number], Mux(first.read, first.quad, second.quad), beat[1:])),
                bank.mask.eq(1 << beat[0]),
                bank.write_data.eq(self.i.payload.data.replicate(2)),
            ]
        quad = Signal.like(first.data)
        m.d.comb += quad.eq(Mux(was_read, banks[1].read_data, banks[0].read_data))
        for user in self.users:
            m.d.comb += [user.present.eq(full.bit_select(older, 1)), user.data.eq(quad)]
        return m
