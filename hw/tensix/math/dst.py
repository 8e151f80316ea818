"""Dst: the tiles between the math units and the packer."""

from collections.abc import Sequence
from typing import Protocol

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface
from ...common.select import one_hot_select
from ...common.shared import shared
from ...common.sram.two_port import TwoPortRam
from ..tiles import DST_MODE, FACE, FACES, WORD_BITS
from .ports import HALF_TILES
from .rows import ROW_BITS, covers, select_rows, words_of

HALVES = 2
BLOCK_ROWS = 8
"""A block is the upper or the lower half of a face."""
_TILE_BLOCKS = FACES * FACE // BLOCK_ROWS
_WORD_BYTES = WORD_BITS // 8
_NARROW_BITS = WORD_BITS // 2
_FP16 = data.StructLayout({"fraction": 10, "low_exponent": 4, "top_exponent": 1, "sign": 1})
_FP16_WORD = data.StructLayout(
    {"lost": 13, "fraction": 10, "low_exponent": 4, "middle_exponent": 3, "top_exponent": 1, "sign": 1}
)
"""A word that FP16 can hold. Adding 112 to an exponent puts three complements of its top bit below it."""

DST_TILE = data.StructLayout({"number": range(HALF_TILES), "half": range(HALVES)})
DST_ROW = data.StructLayout({"row": range(BLOCK_ROWS), "block": range(_TILE_BLOCKS), "tile": DST_TILE})
"""A row of a face. As a number, it counts them in order."""


class DstReadInterface(Interface, Protocol):
    """A read port of Dst, for an aligned group of rows. It never stalls."""

    valid: Signal
    row: data.View
    """The first `DST_ROW`."""
    data: Signal
    """The rows as words, in the cycle after `valid`. They are +0 if `blank`."""
    blank: Signal
    """Their block is blank, or there was no read."""


def dst_read(rows: int) -> wiring.Signature:
    """A `DstReadInterface`, as the reader sees it."""
    return wiring.Signature(
        {"valid": Out(1), "row": Out(DST_ROW), "data": In(rows * ROW_BITS), "blank": In(1)}
    )


def dst_write(rows: int) -> wiring.Signature:
    """A write port of Dst, for an aligned group of rows."""
    members = {
        "row": DST_ROW,
        "blanks": 1,  # Makes the block blank, whatever is written.
        "elements": rows * FACE,  # A bit for each word that is written.
        "data": rows * ROW_BITS,  # The other words must be 0.
    }
    return stream.Signature(data.StructLayout(members), always_ready=True)


def _ram_row(row: data.View) -> Value:
    return Cat(row.block, row.tile.number[:-1])


def _is_low(row: data.View) -> Value:
    """At 16 bits, tiles n and n + 4 share their words. When `wide`, a half has only tiles 0 to 3."""
    return row.tile.number[-1]


def _block(row: data.View) -> Value:
    """Its number within its half."""
    return Cat(row.block, row.tile.number)


def _to_fp16(word: Value) -> Value:
    fields = _FP16_WORD(word)
    return Cat(fields[name] for name, _ in _FP16)


def _from_fp16(bits: Value) -> Value:
    fields = _FP16(bits)
    middle = ~fields.top_exponent & fields.low_exponent.any()
    lost = C(0, _FP16_WORD["lost"].width)
    return Cat(
        lost, fields.fraction, fields.low_exponent, middle.replicate(3), fields.top_exponent, fields.sign
    )


class Dst(wiring.Component):
    """A double buffer: math fills one half while the packer drains the other. Reads take one cycle.

    Each half has a two-port RAM for each row of a block. No two ports may read one half in the same cycle,
    nor write it. A read may share a RAM's row with a write, if it wants only bytes that are not written.

    A valid bit for each block lets a half be cleared in one cycle. The first write to a blank block writes
    all of it.
    """

    mode: data.View
    """The `DST_MODE`."""
    clear: Signal
    """A bit for each half, which makes all its blocks blank."""

    def __init__(self, *, reads: dict[str, int], writes: dict[str, int]) -> None:
        """`reads` and `writes` name the other ports, each with its number of rows."""
        self._reads = reads
        self._writes = writes
        super().__init__(
            {
                "mode": In(DST_MODE),
                "clear": In(HALVES),
                **{f"{name}_read": In(dst_read(rows)) for name, rows in reads.items()},
                **{f"{name}_write": In(dst_write(rows)) for name, rows in writes.items()},
            }
        )

    def read_port(self, name: str) -> DstReadInterface:
        return getattr(self, f"{name}_read")

    def write_port(self, name: str) -> stream.Interface:
        return getattr(self, f"{name}_write")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        valid = [Signal(HALF_TILES * _TILE_BLOCKS, name=f"valid_blocks_{half}") for half in range(HALVES)]
        rams = [[self._ram(m, half, row) for row in range(BLOCK_ROWS)] for half in range(HALVES)]
        for name, rows in self._writes.items():
            self._write(m, name, rows, rams, valid)
        for half in range(HALVES):
            with m.If(self.clear[half]):
                m.d.sync += valid[half].eq(0)
        for name, rows in self._reads.items():
            self._read(m, name, rows, rams, valid)
        return m

    def _ram(self, m: Module, half: int, row: int) -> TwoPortRam:
        rows = HALF_TILES // 2 * _TILE_BLOCKS
        ram = TwoPortRam(rows=rows, width=ROW_BITS, mask_bits=ROW_BITS // 8, purpose="dst_ram")
        m.submodules[f"half_{half}_row_{row}"] = shared(ram)
        return ram

    def _write(
        self, m: Module, name: str, rows: int, rams: Sequence[Sequence[TwoPortRam]], valid: Sequence[Signal]
    ) -> None:
        """Steers one write port to its half's RAMs."""
        port = self.write_port(name)
        write = port.payload
        stored = [Signal(ROW_BITS, name=f"{name}_stored_{row}") for row in range(rows)]
        for row, signal in enumerate(stored):
            words = words_of(write.data.word_select(row, ROW_BITS))
            as_fp16 = Cat(_to_fp16(word).replicate(2) for word in words)
            as_bf16 = Cat(word[_NARROW_BITS:].replicate(2) for word in words)
            m.d.comb += signal.eq(Mux(self.mode.wide, Cat(words), Mux(self.mode.fp16, as_fp16, as_bf16)))
        tile_bytes = Signal(_WORD_BYTES, name=f"{name}_tile_bytes")
        m.d.comb += tile_bytes.eq(Mux(self.mode.wide, 0b1111, Mux(_is_low(write.row), 0b0011, 0b1100)))

        for half in range(HALVES):
            is_valid = valid[half].bit_select(_block(write.row), 1)
            was_blank = Signal(name=f"{name}_fills_block_{half}")
            m.d.comb += was_blank.eq(~is_valid)
            with m.If(port.valid & (write.row.tile.half == half)):
                m.d.sync += is_valid.eq(~write.blanks)
                for row, ram in enumerate(rams[half]):
                    is_covered = covers(write.row.row, rows, row)
                    elements = write.elements.word_select(row % rows, FACE)
                    written = Cat(bit.replicate(_WORD_BYTES) for bit in elements)
                    m.d.comb += [
                        ram.write_enable.eq(is_covered | was_blank),
                        ram.write_row.eq(_ram_row(write.row)),
                        ram.mask.eq(
                            Mux(was_blank, 2 ** len(written) - 1, written) & tile_bytes.replicate(FACE)
                        ),
                        ram.write_data.eq(Mux(is_covered, stored[row % rows], 0)),
                    ]

    def _read(
        self, m: Module, name: str, rows: int, rams: Sequence[Sequence[TwoPortRam]], valid: Sequence[Signal]
    ) -> None:
        """Steers one read port to its half's RAMs, and gives it what it asked for in the cycle before."""
        port = self.read_port(name)
        # One-hot, or all zero for a blank block. The AND-OR multiplexer then gives +0 by itself.
        half_select = Signal(HALVES, name=f"{name}_half_select")
        first_row = Signal(range(BLOCK_ROWS), name=f"{name}_first_row", reset_less=True)
        is_low = Signal(name=f"{name}_is_low", reset_less=True)
        for half in range(HALVES):
            reads = port.valid & (port.row.tile.half == half)
            m.d.sync += half_select[half].eq(reads & valid[half].bit_select(_block(port.row), 1))
            with m.If(reads):
                for row, ram in enumerate(rams[half]):
                    m.d.comb += [
                        ram.read_enable.eq(covers(port.row.row, rows, row)),
                        ram.read_row.eq(_ram_row(port.row)),
                    ]
        with m.If(port.valid):
            m.d.sync += [first_row.eq(port.row.row), is_low.eq(_is_low(port.row))]

        stored = Signal(rows * ROW_BITS, name=f"{name}_stored")
        narrow = Signal(rows * ROW_BITS, name=f"{name}_narrow")
        halves = (select_rows([ram.read_data for ram in half], first_row, rows) for half in rams)
        padding = C(0, _NARROW_BITS)
        highs = Cat(Cat(padding, word[_NARROW_BITS:]) for word in words_of(stored))
        lows = Cat(Cat(padding, word[:_NARROW_BITS]) for word in words_of(stored))
        widened = Cat(_from_fp16(word[_NARROW_BITS:]) for word in words_of(narrow))
        m.d.comb += [
            stored.eq(one_hot_select(half_select, halves)),
            narrow.eq(Mux(is_low, lows, highs)),
            port.data.eq(Mux(self.mode.wide, stored, Mux(self.mode.fp16, widened, narrow))),
            port.blank.eq(half_select == 0),
        ]
