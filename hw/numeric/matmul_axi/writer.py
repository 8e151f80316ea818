"""The write half of the AXI4 master, which stores the rows that the engine drains."""

from amaranth import Cat, Elaboratable, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common import axi
from ...common.axi import WriteChannels
from ...common.register_map import REGISTER_BITS
from ...common.stream_fifo import RamFifo, StreamFifo
from ...config import MatmulAxiConfig
from .ports import FP32_BYTES, SKID_DEPTH, Tiling, pulse
from .shifts import mask_up_to, ones, rotate_right
from .walkers import BurstSplitter, RowWalker, TileWalker, drive_addresses

_ELEMENT_BITS = 8 * FP32_BYTES
_ELEMENT_SHIFT = exact_log2(FP32_BYTES)


class Writer(wiring.Component):
    """Writes each block of C, a beat a cycle, with strobes for its elements alone.

    A burst starts only once its row is on `rows`. So it can always be finished, whatever else has stopped.
    """

    clear: Signal
    """A synchronous reset, for when the bus is idle."""
    stop: Signal
    """No new burst may start."""
    stride: Signal
    """C's."""
    i: stream.Interface
    """Of `Tiling.block`. `ready` falls only when one is taken."""
    rows: stream.Interface
    """The rows of each block's tiles, in the order of `TileWalker`."""
    axi: WriteChannels
    """To memory."""
    fault: stream.Interface
    """Of `Tiling.fault`, for each burst that fails."""
    bus_idle: Signal
    """No burst is in flight."""
    idle: Signal
    """Every block that it has taken is in memory."""

    def __init__(self, config: MatmulAxiConfig) -> None:
        self._config = config
        self._tiling = tiling = Tiling(config)
        channels = axi.write_members(address_bits=config.address_bits, data_bytes=config.data_bytes)
        super().__init__(
            {
                "clear": In(1),
                "stop": In(1),
                "stride": In(REGISTER_BITS),
                "i": In(stream.Signature(tiling.block)),
                "rows": In(stream.Signature(tiling.tile.loaded)),
                "axi": Out(wiring.Signature(channels)),
                "fault": Out(pulse(tiling.fault)),
                "bus_idle": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Elaboratable:
        m = Module()
        tiling = self._tiling
        m.submodules.blocks = blocks = StreamFifo(tiling.block, depth=SKID_DEPTH)
        m.submodules.tiles = tiles = TileWalker(tiling)
        m.submodules.walker = walker = RowWalker(tiling)
        m.submodules.bursts = bursts = BurstSplitter(tiling)
        wiring.connect(m, wiring.flipped(self.i), blocks.i)
        wiring.connect(m, blocks.o, tiles.i)
        wiring.connect(m, tiles.o, walker.i)
        wiring.connect(m, walker.o, bursts.i)
        m.d.comb += [
            tiles.stride.eq(self.stride),
            self.idle.eq(self.bus_idle & ~blocks.o.valid & ~walker.o.valid & ~bursts.o.valid),
        ]
        self._send(m, bursts.o, self._collect_responses(m))
        return ResetInserter(self.clear)(m)

    def _send(self, m: Module, bursts: stream.Interface, in_flight: stream.Interface) -> None:
        """Joins each burst with its row. Its address goes with its first beat."""
        requests = drive_addresses(m, self._tiling, self.axi, "aw")
        beats = self._drive_w(m)
        burst = bursts.payload
        beat_in_burst = Signal(range(self._tiling.line_beats))
        beat_in_row = Signal(range(self._tiling.line_beats))
        under_way = Signal()
        may_start = requests.ready & in_flight.ready & ~self.stop
        sent = Signal()
        ends_burst = Signal()
        m.d.comb += [
            sent.eq(bursts.valid & self.rows.valid & beats.ready & (under_way | may_start)),
            requests.valid.eq(sent & ~under_way),
            requests.payload.eq(burst.request),
            in_flight.valid.eq(requests.valid),
            in_flight.payload.word.eq(burst.request.word),
            beats.valid.eq(sent),
            ends_burst.eq(beat_in_burst == burst.request.last_beat),
            beats.payload.last.eq(ends_burst),
            bursts.ready.eq(sent & ends_burst),
            self.rows.ready.eq(bursts.ready & burst.ends_row),
        ]
        with m.If(sent):
            m.d.sync += [
                under_way.eq(~bursts.ready),
                beat_in_burst.eq(Mux(bursts.ready, 0, beat_in_burst + 1)),
                beat_in_row.eq(Mux(self.rows.ready, 0, beat_in_row + 1)),
            ]
        self._align(m, burst, beat_in_row, ends_burst & burst.ends_row, beats.payload)

    def _align(self, m: Module, burst: data.View, number: Value, is_last: Value, beat: data.View) -> None:
        """Makes beat `number` of the row, from the end of one word of it and the start of the next."""
        count = len(beat.enables)
        offset = burst.offset[_ELEMENT_SHIFT:]
        end_offset = burst.end_offset[_ELEMENT_SHIFT:]
        index = number[: exact_log2(self._tiling.line_beats - 1)]
        word = Signal.like(beat.data)
        word_before = Signal.like(beat.data)
        merged = Signal.like(beat.data)
        enables = Signal.like(beat.enables)
        unwrapped = Signal(count)  # The elements of a word that the rotation leaves in its own beat.
        from_start = Mux(number.any(), ones(count), (ones(count) << offset)[:count])
        to_end = Mux(is_last, mask_up_to(end_offset, count), ones(count))
        row = self.rows.payload.data
        m.d.comb += [
            word.eq(row.word_select(index, len(word))),
            word_before.eq(row.rotate_left(len(word)).word_select(index, len(word))),
            unwrapped.eq(ones(count) >> offset),
            merged.eq(
                Cat(Mux(unwrapped[n], _element(word, n), _element(word_before, n)) for n in range(count))
            ),
            enables.eq(from_start & to_end),
            beat.enables.eq(enables),
        ]
        rotated = rotate_right(m, "rotated", merged, offset, unit=-_ELEMENT_BITS)
        m.d.comb += beat.data.eq(Cat(Mux(enables[n], _element(rotated, n), 0) for n in range(count)))

    def _drive_w(self, m: Module) -> stream.Interface:
        """Drives W, through a skid buffer. Returns its input, whose `enables` has a bit for each element."""
        width = self._config.data_bytes
        layout = data.StructLayout({"data": 8 * width, "enables": width // FP32_BYTES, "last": 1})
        m.submodules.w_skid_buffer = fifo = StreamFifo(layout, depth=SKID_DEPTH)
        beat = fifo.o.payload
        m.d.comb += [
            self.axi.wvalid.eq(fifo.o.valid),
            self.axi.wdata.eq(beat.data),
            self.axi.wstrb.eq(Cat(enable.replicate(FP32_BYTES) for enable in beat.enables)),
            self.axi.wlast.eq(beat.last),
            fifo.o.ready.eq(self.axi.wready),
        ]
        return fifo.i

    def _collect_responses(self, m: Module) -> stream.Interface:
        """Pairs each response with the oldest burst in flight. Returns the input of that queue."""
        tag = data.StructLayout({"word": self._tiling.request["word"].width})
        m.submodules.in_flight = in_flight = RamFifo(tag, depth=self._config.bursts, purpose="write_tag_ram")
        b_valid = Signal()
        b_resp = Signal.like(self.axi.bresp, reset_less=True)
        m.d.sync += [b_valid.eq(self.axi.bvalid), b_resp.eq(self.axi.bresp)]
        m.d.comb += [
            self.axi.bready.eq(1),
            in_flight.o.ready.eq(b_valid),
            self.fault.valid.eq(b_valid & axi.failed(b_resp)),
            self.fault.payload.address.eq(in_flight.o.payload.word.shift_left(self._tiling.byte_bits)),
            self.fault.payload.response.eq(b_resp),
            self.bus_idle.eq(in_flight.empty),
        ]
        return in_flight.i


def _element(word: Value, index: int) -> Value:
    return word.word_select(index, _ELEMENT_BITS)
