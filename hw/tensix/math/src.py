"""A Src register: the tiles between an unpacker and the matrix unit."""

from typing import Protocol

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface
from ...common.shared import shared
from ...common.sram.two_port import TwoPortRam
from ..tiles import BEAT, FACE, FACE_BEATS, FACES, QUADS, TILE_QUADS
from .rows import ROW_BITS, covers, select_rows

QUEUE_TILES = 3
"""With one more than a ping-pong buffer, an unpacker keeps working while a LoFi product uses up a tile."""
_STASH = C(QUEUE_TILES)
"""The RAMs' fourth tile."""
_BANK_ROWS = FACE // FACE_BEATS
_QUAD_ROWS = FACES * FACE // TILE_QUADS

TILE_ROW = data.StructLayout({"row": range(FACE), "face": range(FACES)})


class SrcInterface(Interface, Protocol):
    """The matrix unit's port to a Src. Each access is to an aligned group of rows of one face."""

    present: Signal
    """The oldest tile has come whole. The unit may `read` or `free` it only then."""
    read: Signal
    """Reads from `read_row`."""
    read_row: data.View
    """A `TILE_ROW`."""
    from_stash: Signal
    """The read is of the stash, and not of the oldest tile."""
    free: Signal
    """Discards the oldest tile."""
    stash: Signal
    """Writes `stash_data` to the stash, from `stash_row`."""
    stash_row: data.View
    stash_data: Signal
    data: Signal
    """The rows that were read, from the cycle after `read` until the next."""


def src_port(*, read_rows: int, stash_rows: int) -> wiring.Signature:
    """A `SrcInterface`, as the matrix unit sees it."""
    return wiring.Signature(
        {
            "present": In(1),
            "read": Out(1),
            "read_row": Out(TILE_ROW),
            "from_stash": Out(1),
            "data": In(read_rows * ROW_BITS),
            "free": Out(1),
            "stash": Out(1),
            "stash_row": Out(TILE_ROW),
            "stash_data": Out(stash_rows * ROW_BITS),
        }
    )


class Src(wiring.Component):
    """A FIFO of three tiles, and the stash. It has a bank for each two rows, so a face is read in one cycle.

    A tile is `present` from the cycle after its last quad. `i` stalls while the FIFO is full, and while the
    stash is being written.
    """

    i: stream.Interface
    """`QUADS`, from the unpacker."""
    user: SrcInterface

    def __init__(self, *, read_rows: int, stash_rows: int) -> None:
        self._read_rows = read_rows
        self._stash_rows = stash_rows
        port = src_port(read_rows=read_rows, stash_rows=stash_rows)
        super().__init__({"i": In(QUADS), "user": In(port)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        user = self.user
        level = Signal(range(QUEUE_TILES + 1))
        write_tile = Signal(range(QUEUE_TILES))
        read_tile = Signal(range(QUEUE_TILES))
        write_row = Signal(TILE_ROW)
        fills = self.i.valid & self.i.ready
        completes = fills & (write_row.as_value() == FACES * FACE - _QUAD_ROWS)
        m.d.comb += [self.i.ready.eq((level != QUEUE_TILES) & ~user.stash), user.present.eq(level != 0)]
        with m.If(fills):
            m.d.sync += write_row.eq(write_row.as_value() + _QUAD_ROWS)
        with m.If(completes != user.free):
            m.d.sync += level.eq(Mux(completes, level + 1, level - 1))
        for pointer, advances in ((write_tile, completes), (read_tile, user.free)):
            with m.If(advances):
                m.d.sync += pointer.eq(Mux(pointer == QUEUE_TILES - 1, 0, pointer + 1))

        banks = [
            TwoPortRam(rows=(QUEUE_TILES + 1) * FACES, width=BEAT.size, purpose="src_ram")
            for _ in range(FACE_BEATS)
        ]
        for number, bank in enumerate(banks):
            m.submodules[f"bank_{number}"] = shared(bank)
            row = number * _BANK_ROWS
            m.d.comb += [
                bank.mask.eq(1),
                bank.read_enable.eq(user.read & covers(user.read_row.row, self._read_rows, row)),
                bank.read_row.eq(Cat(user.read_row.face, Mux(user.from_stash, _STASH, read_tile))),
            ]
            with m.If(user.stash):
                m.d.comb += [
                    bank.write_enable.eq(covers(user.stash_row.row, self._stash_rows, row)),
                    bank.write_row.eq(Cat(user.stash_row.face, _STASH)),
                    bank.write_data.eq(user.stash_data[row % self._stash_rows * ROW_BITS :]),
                ]
            with m.Else():
                m.d.comb += [
                    bank.write_enable.eq(fills & covers(write_row.row, _QUAD_ROWS, row)),
                    bank.write_row.eq(Cat(write_row.face, write_tile)),
                    bank.write_data.eq(self.i.payload.data[row % _QUAD_ROWS * ROW_BITS :]),
                ]

        first_row = Signal(range(FACE))  # Of the last read.
        with m.If(user.read):
            m.d.sync += first_row.eq(user.read_row.row)
        m.d.comb += user.data.eq(select_rows([bank.read_data for bank in banks], first_row, self._read_rows))
        return m
