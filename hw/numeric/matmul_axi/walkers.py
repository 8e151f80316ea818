"""The address generators that the reader and the writer share: from blocks to panels, rows and bursts."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common import axi
from ...common.register_map import REGISTER_BITS
from ...common.stream_fifo import StreamFifo
from .ports import SKID_DEPTH, Matrix, Tiling

_PAGE_BITS = exact_log2(axi.PAGE_BYTES)


def last_in_tile(last: Value, is_second: Value) -> Value:
    """From the last row or column of a block, that of its first or its second tile."""
    tile_is_whole = last[-1] & ~is_second
    return last[:-1] | tile_is_whole.replicate(len(last) - 1)


class TileWalker(wiring.Component):
    """Gives a panel for each tile that a block of C has, in row-major order. It adds no latency."""

    stride: Signal
    """C's."""
    i: stream.Interface
    """Of `Tiling.block`. It is taken with its last tile."""
    o: stream.Interface
    """Of `Tiling.panel`."""

    def __init__(self, tiling: Tiling) -> None:
        self._tiling = tiling
        super().__init__(
            {
                "stride": In(REGISTER_BITS),
                "i": In(stream.Signature(tiling.block)),
                "o": Out(stream.Signature(tiling.panel)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        block = self.i.payload
        panel = self.o.payload
        lower = Signal()
        right = Signal()
        lower_address = Signal.like(block.address, reset_less=True)
        more_in_row = block.last_column[-1] & ~right
        more_rows = block.last_row[-1] & ~lower
        left_address = Mux(lower, lower_address, block.address)
        byte_bits = exact_log2(self._tiling.line_bytes)
        m.d.comb += [
            self.o.valid.eq(self.i.valid),
            panel.matrix.eq(Matrix.C),
            panel.address.eq(Cat(left_address[:byte_bits], left_address[byte_bits:] + right)),
            panel.stride.eq(self.stride),
            panel.last_row.eq(last_in_tile(block.last_row, lower)),
            panel.last_byte.eq(Cat(Const(0b11), last_in_tile(block.last_column, right))),
            self.i.ready.eq(self.o.ready & ~more_in_row & ~more_rows),
        ]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [
                right.eq(more_in_row),
                lower_address.eq(block.address + self.stride.shift_left(self._tiling.row_bits - 1)),
            ]
            with m.If(~more_in_row):
                m.d.sync += lower.eq(more_rows)
        return m


class RowWalker(wiring.Component):
    """Gives a panel's rows, one a cycle, with a gap of one between panels, which keeps `i.ready` short."""

    i: stream.Interface
    """Of `Tiling.panel`."""
    o: stream.Interface
    """Of `Tiling.row`."""

    def __init__(self, tiling: Tiling) -> None:
        super().__init__({"i": In(stream.Signature(tiling.panel)), "o": Out(stream.Signature(tiling.row))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        rest = Signal.like(self.i.payload, reset_less=True)  # The part of the panel that is still to give.
        row = self.o.payload
        m.d.comb += [
            self.i.ready.eq(~self.o.valid),
            row.matrix.eq(rest.matrix),
            row.address.eq(rest.address),
            row.last_byte.eq(rest.last_byte),
            row.ends_panel.eq(~rest.last_row.any()),
        ]
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += [self.o.valid.eq(1), rest.eq(self.i.payload)]
        with m.Elif(self.o.valid & self.o.ready):
            m.d.sync += [
                self.o.valid.eq(~row.ends_panel),
                rest.address.eq(rest.address + rest.stride),
                rest.last_row.eq(rest.last_row - 1),
            ]
        return m


class BurstSplitter(wiring.Component):
    """Gives the burst of whole beats that covers a row, or two if it crosses 4 KiB. It takes a cycle."""

    i: stream.Interface
    """Of `Tiling.row`."""
    o: stream.Interface
    """Of `Tiling.burst`."""

    def __init__(self, tiling: Tiling) -> None:
        self._byte_bits = tiling.byte_bits
        super().__init__({"i": In(stream.Signature(tiling.row)), "o": Out(stream.Signature(tiling.burst))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        byte_bits = self._byte_bits
        row = self.i.payload
        burst = Signal.like(self.o.payload, reset_less=True)
        request = burst.request
        second_last_beat = Signal.like(request.last_beat, reset_less=True)
        end = Signal(_PAGE_BITS + 1)  # The row's last byte, from the start of its first page.
        crosses = end[_PAGE_BITS]
        offset = row.address[:byte_bits]
        m.d.comb += [
            end.eq(row.address[:_PAGE_BITS] + row.last_byte),
            self.o.payload.eq(burst),
            self.i.ready.eq(~self.o.valid | (self.o.ready & burst.ends_row)),
        ]
        with m.If(self.i.ready):
            m.d.sync += self.o.valid.eq(self.i.valid)
        with m.If(self.i.valid & self.i.ready):
            to_page_end = ~row.address[byte_bits:_PAGE_BITS]
            m.d.sync += [
                request.word.eq(row.address[byte_bits:]),
                request.last_beat.eq(Mux(crosses, to_page_end, (offset + row.last_byte)[byte_bits:])),
                second_last_beat.eq(end[byte_bits:_PAGE_BITS]),
                burst.matrix.eq(row.matrix),
                burst.offset.eq(offset),
                burst.end_offset.eq(end[:byte_bits]),
                burst.last_byte.eq(row.last_byte),
                burst.ends_row.eq(~crosses),
                burst.ends_panel.eq(row.ends_panel),
            ]
        with m.Elif(self.o.valid & ~self.i.ready & self.o.ready):
            word_bits = _PAGE_BITS - byte_bits
            m.d.sync += [
                request.word.eq((request.word[word_bits:] + 1).shift_left(word_bits)),
                request.last_beat.eq(second_last_beat),
                burst.ends_row.eq(1),
            ]
        return m


def drive_addresses(m: Module, tiling: Tiling, bus: object, channel: str) -> stream.Interface:
    """Drives AR or AW, through a skid buffer. Returns its input, a stream of `Tiling.request`."""
    m.submodules[f"{channel}_skid_buffer"] = fifo = StreamFifo(tiling.request, depth=SKID_DEPTH)
    request: data.View = fifo.o.payload
    fields = {
        "valid": fifo.o.valid,
        "addr": request.word.shift_left(tiling.byte_bits),
        "len": request.last_beat,
        "size": tiling.byte_bits,
        "burst": axi.Burst.INCR,
        "cache": axi.PLAIN_MEMORY,
        "prot": 0b010,  # Unprivileged, non-secure data: the least that a master can claim.
    }
    m.d.comb += [getattr(bus, channel + name).eq(value) for name, value in fields.items()]
    m.d.comb += fifo.o.ready.eq(getattr(bus, f"{channel}ready"))
    return fifo.i
