"""Dst: the tiles between the math units and the packer."""

from typing import Protocol

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.interface import Interface
from ...common.select import one_hot_select
from ...common.shared import shared
from ...common.sram.bank import Bank
from ...numeric.formats import FP32
from ...numeric.fp32.fields import rounds_up
from ..tiles import BEAT, FACE_BEATS, FACES, LANES, TILE_BEATS, WORD_BITS
from .ports import HALF_TILES

HALVES = 2
_BF16_BITS = WORD_BITS // 2
_PLANE = data.ArrayLayout(_BF16_BITS, LANES)
"""Half of a bank's row: 16 bits for each lane."""

DST_TILE = data.StructLayout({"number": range(HALF_TILES), "half": range(HALVES)})
DST_ADDRESS = data.StructLayout({"beat": range(TILE_BEATS), "tile": DST_TILE})


class DstReadInterface(Interface, Protocol):
    """A read port of Dst. `data` and `blank` are good only in the cycle after the handshake."""

    valid: Signal
    address: data.View
    """A `DST_ADDRESS`."""
    ready: Signal
    data: Signal
    """A `BEAT`, in FP32 whatever the mode."""
    blank: Signal
    """The beat's face has not been written since its half was cleared, so `data` is +0."""


DST_READ = wiring.Signature(
    {"valid": Out(1), "address": Out(DST_ADDRESS), "ready": In(1), "data": In(BEAT.size), "blank": In(1)}
)
"""A `DstReadInterface`, as the reader sees it."""

DST_WRITE = stream.Signature(
    data.StructLayout({"address": DST_ADDRESS, "data": BEAT.size}), always_ready=True
)


def _bank(address: data.View) -> Value:
    return Cat(address.beat[0], address.tile.half)


def _row(address: data.View) -> Value:
    return Cat(address.beat[1:], address.tile.number[:-1])


def _plane(address: data.View) -> Value:
    """At 16 bits, tiles n and n + 4 share their rows. When `wide`, a half has only tiles 0 to 3."""
    return address.tile.number[-1]


def _face(address: data.View) -> Value:
    return Cat(address.beat[exact_log2(FACE_BEATS) :], address.tile)


def _to_bf16(word: Value) -> Value:
    """Rounds to nearest, with ties to even. Every NaN becomes the canonical one."""
    low = word[:_BF16_BITS]
    high = word[_BF16_BITS:]
    exponent = word[FP32.fraction_bits : FP32.magnitude_bits]
    fraction = word[: FP32.fraction_bits]
    is_nan = exponent.all() & fraction.any()
    sticky = low[:-1].any()
    rounded = high + rounds_up(high[0], low[-1], sticky)
    return Mux(is_nan, FP32.nan_code >> _BF16_BITS, rounded[:_BF16_BITS])


class Dst(wiring.Component):
    """A double buffer: math fills one half while the packer drains the other. Reads take one cycle.

    Each half is two single-ported banks, interleaved by beat, so that a read and a write can share a cycle.
    A row is two planes of 16 bits a lane. They hold a beat of two tiles in BF16 or, when `wide`, the high
    and the low bits of one in FP32.

    A valid bit for each face lets a half be cleared in one cycle, with no write to its banks.
    """

    wide: Signal
    """Tiles are kept in FP32. Otherwise each write is rounded to BF16."""
    clear: Signal
    """A bit for each half, which marks all its faces as blank."""
    write: stream.Interface
    """`DST_WRITE`, to the half that math holds."""
    math: DstReadInterface
    """Reads the half that math holds. It waits only for a `write` to the same bank."""
    pack: DstReadInterface
    """Reads the half that the packer holds, and so is always ready."""

    def __init__(self) -> None:
        super().__init__(
            {
                "wide": In(1),
                "clear": In(HALVES),
                "write": In(DST_WRITE),
                "math": In(DST_READ),
                "pack": In(DST_READ),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        target = self.write.payload.address
        face_valid = Signal(HALVES * HALF_TILES * FACES)
        with m.If(self.write.valid):
            m.d.sync += face_valid.bit_select(_face(target), 1).eq(1)
        for half in range(HALVES):
            with m.If(self.clear[half]):
                m.d.sync += face_valid.word_select(half, HALF_TILES * FACES).eq(0)

        banks = self._add_banks(m)
        m.d.comb += [
            self.math.ready.eq(~self.write.valid | (_bank(target) != _bank(self.math.address))),
            self.pack.ready.eq(1),
        ]
        self._return_data(m, "math", self.math, banks, face_valid)
        self._return_data(m, "pack", self.pack, banks, face_valid)
        return m

    def _add_banks(self, m: Module) -> list[Bank]:
        """Steers the write and the two reads to their banks. The write has priority."""
        target = self.write.payload.address
        words = data.View(BEAT, self.write.payload.data)
        high_plane = Cat(word[_BF16_BITS:] for word in words)
        low_plane = Cat(word[:_BF16_BITS] for word in words)
        rounded = Signal(_PLANE.size)
        planes = Signal(BEAT.size)
        m.d.comb += [
            rounded.eq(Cat(_to_bf16(word) for word in words)),
            planes.eq(Mux(self.wide, Cat(high_plane, low_plane), rounded.replicate(2))),
        ]
        banks = [
            Bank(rows=2 ** len(_row(target)), width=BEAT.size, mask_bits=2, purpose="dst_ram")
            for _ in range(2 * HALVES)
        ]
        for number, bank in enumerate(banks):
            m.submodules[f"bank_{number}"] = shared(bank)
            writes = self.write.valid & (_bank(target) == number)
            math_reads = self.math.valid & (_bank(self.math.address) == number)
            pack_reads = self.pack.valid & (_bank(self.pack.address) == number)
            read_row = Mux(pack_reads, _row(self.pack.address), _row(self.math.address))
            m.d.comb += [
                bank.enable.eq(writes | math_reads | pack_reads),
                bank.write.eq(writes),
                bank.row.eq(Mux(writes, _row(target), read_row)),
                bank.mask.eq(Mux(self.wide, 0b11, 1 << _plane(target))),
                bank.write_data.eq(planes),
            ]
        return banks

    def _return_data(
        self, m: Module, name: str, port: DstReadInterface, banks: list[Bank], face_valid: Signal
    ) -> None:
        """Gives `port` the beat that it asked for in the cycle before."""
        # One-hot, or all zero for a blank face. The AND-OR multiplexer then gives +0 by itself.
        bank_select = Signal(len(banks), name=f"{name}_bank_select")
        plane = Signal(name=f"{name}_plane")
        row = Signal(BEAT.size, name=f"{name}_row")
        with m.If(port.valid):
            m.d.sync += [
                bank_select.eq(face_valid.bit_select(_face(port.address), 1) << _bank(port.address)),
                plane.eq(_plane(port.address)),
            ]
        plane_0 = row[: _PLANE.size]
        plane_1 = row[_PLANE.size :]
        highs = data.View(_PLANE, Mux(plane, plane_1, plane_0))
        lows = data.View(_PLANE, Mux(self.wide, plane_1, Const(0, _PLANE.size)))
        m.d.comb += [
            row.eq(one_hot_select(bank_select, (bank.read_data for bank in banks))),
            port.data.eq(Cat(Cat(lows[lane], highs[lane]) for lane in range(LANES))),
            port.blank.eq(bank_select == 0),
        ]
