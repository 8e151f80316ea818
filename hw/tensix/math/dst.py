"""Dst: the tiles between the math units and the packer."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.shared import shared
from ...common.sram.bank import Bank
from ...numeric.formats import FP32
from ...numeric.fp32.fields import rounds_up
from ..tiles import BEAT, FACE_BEATS, FACES, TILE_BEATS, WORD_BITS
from .ports import HALF_TILES

HALVES = 2
_SHORT_BITS = WORD_BITS // 2
_PLANE_BITS = BEAT.size // 2

DST_TILE = data.StructLayout({"number": range(HALF_TILES), "half": range(HALVES)})
DST_BEAT = data.StructLayout({"beat": range(TILE_BEATS), "tile": DST_TILE})

DST_READ = wiring.Signature(
    {"valid": Out(1), "at": Out(DST_BEAT), "ready": In(1), "data": In(BEAT.size), "blank": In(1)}
)
"""`data` and `blank` are good only in the cycle after the handshake."""

DST_WRITE = stream.Signature(data.StructLayout({"at": DST_BEAT, "data": BEAT.size}), always_ready=True)


def _bank(at: Any) -> Value:
    return Cat(at.beat[0], at.tile.half)


def _row(at: Any) -> Value:
    return Cat(at.beat[1:], at.tile.number[:-1])


def _face(at: Any) -> Value:
    return Cat(at.beat[(FACE_BEATS - 1).bit_length() :], at.tile)


def _to_bf16(word: Value) -> Value:
    low, high = word[:_SHORT_BITS], word[_SHORT_BITS:]
    is_nan = word[FP32.fraction_bits : FP32.magnitude_bits].all() & word[: FP32.fraction_bits].any()
    rounded = high + rounds_up(high[0], low[-1], low[:-1].any())
    return Mux(is_nan, FP32.nan_code >> _SHORT_BITS, rounded[:_SHORT_BITS])


class Dst(wiring.Component):
    """Four single-ported banks: the even and the odd beats of each half.

    `write` and `math` use the half that math holds, and `pack` the other, so `pack` is always ready. `math`
    waits only for a `write` to its own bank. A row has two planes of 16 bits a lane, which hold a beat of two
    tiles, or when `wide`, both ends of one. `clear` has a bit for each half, which marks its faces as blank.
    """

    wide: Signal
    clear: Signal
    write: stream.Interface
    math: Any
    pack: Any

    def __init__(self) -> None:
        ports = {"write": In(DST_WRITE), "math": In(DST_READ), "pack": In(DST_READ)}
        super().__init__({"wide": In(1), "clear": In(HALVES), **ports})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        target = self.write.payload.at
        written = Signal(HALVES * HALF_TILES * FACES)
        with m.If(self.write.valid):
            m.d.sync += written.bit_select(_face(target), 1).eq(1)
        for half in range(HALVES):
            with m.If(self.clear[half]):
                m.d.sync += written.word_select(half, HALF_TILES * FACES).eq(0)

        banks = self._add_banks(m)
        m.d.comb += [
            self.math.ready.eq(~self.write.valid | (_bank(target) != _bank(self.math.at))),
            self.pack.ready.eq(1),
        ]
        self._answer(m, "math", self.math, banks, written)
        self._answer(m, "pack", self.pack, banks, written)
        return m

    def _add_banks(self, m: Module) -> list[Bank]:
        target, words = self.write.payload.at, data.View(BEAT, self.write.payload.data)
        rounded = Signal(_PLANE_BITS)
        planes = Signal(BEAT.size)
        whole = Cat(*(word[_SHORT_BITS:] for word in words), *(word[:_SHORT_BITS] for word in words))
        m.d.comb += [
            rounded.eq(Cat(_to_bf16(word) for word in words)),
            planes.eq(Mux(self.wide, whole, rounded.replicate(2))),
        ]
        banks = [Bank(rows=2 ** len(_row(target)), width=BEAT.size, mask_bits=2) for _ in range(2 * HALVES)]
        for number, bank in enumerate(banks):
            m.submodules[f"bank_{number}"] = shared(bank)
            writes = self.write.valid & (_bank(target) == number)
            math, pack = (port.valid & (_bank(port.at) == number) for port in (self.math, self.pack))
            m.d.comb += [
                bank.enable.eq(writes | math | pack),
                bank.write.eq(writes),
                bank.row.eq(Mux(writes, _row(target), Mux(pack, _row(self.pack.at), _row(self.math.at)))),
                bank.mask.eq(Mux(self.wide, 0b11, 1 << target.tile.number[-1])),
                bank.write_data.eq(planes),
            ]
        return banks

    def _answer(self, m: Module, name: str, port: Any, banks: list[Bank], written: Signal) -> None:
        chosen = Signal(len(banks), name=f"{name}_bank")
        plane = Signal(name=f"{name}_plane")
        row = Signal(BEAT.size, name=f"{name}_row")
        with m.If(port.valid):
            m.d.sync += [
                chosen.eq(written.bit_select(_face(port.at), 1) << _bank(port.at)),
                plane.eq(port.at.tile.number[-1]),
            ]
        first, second = row[:_PLANE_BITS], row[_PLANE_BITS:]
        high, low = Mux(plane, second, first), Mux(self.wide, second, Const(0, _PLANE_BITS))
        shorts = (data.View(data.ArrayLayout(_SHORT_BITS, BEAT.length), part) for part in (low, high))
        m.d.comb += [
            row.eq(one_hot_select(chosen, (bank.read_data for bank in banks))),
            port.data.eq(Cat(Cat(pair) for pair in zip(*shorts, strict=True))),
            port.blank.eq(chosen == 0),
        ]
