"""The read half of the AXI4 master, which fetches each chunk's panels as lines."""

from amaranth import Cat, Const, Elaboratable, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common import axi
from ...common.axi import ReadChannels
from ...common.stream_fifo import RamFifo
from ...config import MatmulAxiConfig
from ..formats import Format
from .ports import Matrix, Tiling, pulse
from .shifts import mask_up_to, ones, rotate_right
from .walkers import BurstSplitter, RowWalker, TileWalker, drive_addresses


class Reader(wiring.Component):
    """Fetches a chunk's block of C if it is to be loaded, then its panel of A, and then its panel of B.

    It starts a burst a cycle, and takes a beat a cycle. Every line has a place before it is asked for, so
    `rready` is always high, and a read can never hold up the write that would make room for it.
    """

    clear: Signal
    """A synchronous reset, for when the bus is idle."""
    stop: Signal
    """No new burst may start."""
    job: data.View
    """Of `Tiling.job`."""
    i: stream.Interface
    """Of `Tiling.chunk`, each with room for its A and B. It is taken as its last panel begins."""
    axi: ReadChannels
    """To memory."""
    o: stream.Interface
    """Of `Tiling.line`, in order, with no back-pressure."""
    credit: Signal
    """A line of C has left its queue, which holds one block."""
    fault: stream.Interface
    """Of `Tiling.fault`, for each beat that fails. It comes before the line."""
    bus_idle: Signal
    """No burst is in flight."""

    def __init__(self, config: MatmulAxiConfig) -> None:
        self._config = config
        self._tiling = tiling = Tiling(config)
        channels = axi.read_members(address_bits=config.address_bits, data_bytes=config.data_bytes)
        super().__init__(
            {
                "clear": In(1),
                "stop": In(1),
                "job": In(tiling.job),
                "i": In(stream.Signature(tiling.chunk)),
                "axi": Out(wiring.Signature(channels)),
                "o": Out(pulse(tiling.line)),
                "credit": In(1),
                "fault": Out(pulse(tiling.fault)),
                "bus_idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Elaboratable:
        m = Module()
        m.submodules.rows = rows = RowWalker(self._tiling)
        m.submodules.bursts = bursts = BurstSplitter(self._tiling)
        self._choose_panels(m, rows.i)
        self._reserve_room(m, rows.o, bursts.i)
        self._assemble(m, self._issue(m, bursts.o))
        return ResetInserter(self.clear)(m)

    def _choose_panels(self, m: Module, panels: stream.Interface) -> None:
        m.submodules.tiles = tiles = TileWalker(self._tiling)
        job = self.job
        chunk = self.i.payload
        shape = chunk.sizes
        c_sent = Signal()
        a_sent = Signal()
        m.d.comb += [
            tiles.stride.eq(job.c.stride),
            tiles.i.payload.address.eq(chunk.c),
            tiles.i.payload.last_row.eq(shape.last_row),
            tiles.i.payload.last_column.eq(shape.last_column),
            panels.valid.eq(self.i.valid),
        ]

        def operand(matrix: Matrix, last_row: Value, last_element: Value) -> None:
            name = matrix.name.lower()
            is_wide = job.mode[f"{name}_format"] == Format.BFLOAT16
            m.d.comb += [
                panels.payload.matrix.eq(matrix),
                panels.payload.address.eq(chunk[name]),
                panels.payload.stride.eq(job[name].stride),
                panels.payload.last_row.eq(last_row),
                panels.payload.last_byte.eq(Mux(is_wide, Cat(Const(1), last_element), last_element)),
            ]

        taken = panels.valid & panels.ready
        with m.If(job.mode.accumulate & shape.opens & ~c_sent):
            m.d.comb += [
                tiles.i.valid.eq(self.i.valid),
                tiles.o.ready.eq(panels.ready),
                panels.payload.eq(tiles.o.payload),
            ]
            m.d.sync += c_sent.eq(self.i.valid & tiles.i.ready)
        with m.Elif(~a_sent):
            operand(Matrix.A, shape.last_row, shape.last_term)
            m.d.sync += a_sent.eq(taken)
        with m.Else():
            operand(Matrix.B, shape.last_term, shape.last_column)
            m.d.comb += self.i.ready.eq(panels.ready)
            with m.If(taken):
                m.d.sync += [c_sent.eq(0), a_sent.eq(0)]

    def _reserve_room(self, m: Module, rows: stream.Interface, bursts: stream.Interface) -> None:
        """Credit-based flow control for the lines of C."""
        reserved = Signal(range(self._tiling.block_lines + 1))
        is_c = rows.payload.matrix == Matrix.C
        blocked = is_c & reserved[-1]
        m.d.comb += [
            bursts.payload.eq(rows.payload),
            bursts.valid.eq(rows.valid & ~blocked),
            rows.ready.eq(bursts.ready & ~blocked),
        ]
        spent = rows.valid & rows.ready & is_c
        with m.If(spent & ~self.credit):
            m.d.sync += reserved.eq(reserved + 1)
        with m.Elif(self.credit & ~spent):
            m.d.sync += reserved.eq(reserved - 1)

    def _issue(self, m: Module, bursts: stream.Interface) -> stream.Interface:
        """Sends each burst on AR. Returns those in flight, oldest first, as they all have one ID."""
        tiling = self._tiling
        requests = drive_addresses(m, tiling, self.axi, "ar")
        burst = bursts.payload
        kept = ("matrix", "offset", "last_byte", "ends_row", "ends_panel")
        tag = {"word": len(burst.request.word)} | {name: tiling.burst.members[name] for name in kept}
        m.submodules.in_flight = in_flight = RamFifo(
            data.StructLayout(tag), depth=self._config.bursts, purpose="read_tag_ram"
        )
        m.d.comb += [
            bursts.ready.eq(requests.ready & in_flight.i.ready & ~self.stop),
            requests.valid.eq(bursts.valid & bursts.ready),
            requests.payload.eq(burst.request),
            in_flight.i.valid.eq(requests.valid),
            in_flight.i.payload.word.eq(burst.request.word),
            *(in_flight.i.payload[name].eq(burst[name]) for name in kept),
            self.bus_idle.eq(in_flight.empty),
        ]
        return in_flight.o

    def _assemble(self, m: Module, in_flight: stream.Interface) -> None:
        """Registers each beat of R, rotates its row's first byte to the bottom, and gathers the line."""
        tiling = self._tiling
        width = self._config.data_bytes
        r_valid = Signal()
        r = Signal(data.StructLayout({"data": 8 * width, "resp": axi.Response, "last": 1}), reset_less=True)
        m.d.sync += r_valid.eq(self.axi.rvalid)
        with m.If(self.axi.rvalid):
            m.d.sync += r.eq(Cat(self.axi.rdata, self.axi.rresp, self.axi.rlast))

        tag = in_flight.payload
        beat = Signal(range(tiling.line_beats))
        line = Signal.like(self.o.payload, reset_less=True)
        ends_line = r.last & tag.ends_row
        m.d.comb += [
            self.axi.rready.eq(1),
            in_flight.ready.eq(r_valid & r.last),
            self.fault.valid.eq(r_valid & axi.failed(r.resp)),
            self.fault.payload.address.eq(tag.word.shift_left(tiling.byte_bits)),
            self.fault.payload.response.eq(r.resp),
            self.o.payload.eq(line),
        ]
        m.d.sync += self.o.valid.eq(r_valid & ends_line)
        rotated = rotate_right(m, "rotated", r.data, tag.offset, unit=8)
        # These have a bit for each byte of the line. One is written by every beat up to the one that has it.
        in_row = Signal(tiling.line_bytes)
        still_to_come = Signal(tiling.line_bytes)
        wrapped = Signal(width)  # The bytes of `rotated` that belong to the word before.
        words = range(tiling.line_beats - 1)
        m.d.comb += [
            in_row.eq(mask_up_to(tag.last_byte, tiling.line_bytes)),
            wrapped.eq(~(ones(width) >> tag.offset)),
            still_to_come.eq(Cat(Mux(beat <= n, ones(width), Mux(beat == n + 1, wrapped, 0)) for n in words)),
        ]
        with m.If(r_valid):
            m.d.sync += [
                beat.eq(Mux(ends_line, 0, beat + 1)),
                line.matrix.eq(tag.matrix),
                line.ends_panel.eq(tag.ends_panel),
            ]
            for index in range(tiling.line_bytes):
                with m.If(still_to_come[index]):
                    value = Mux(in_row[index], rotated.word_select(index % width, 8), 0)
                    m.d.sync += line.data.word_select(index, 8).eq(value)
