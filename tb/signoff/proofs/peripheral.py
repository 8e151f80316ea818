"""Proofs of the parts of `matmul_axi` that keep it within AXI's rules."""

from amaranth import Module, Signal
from amaranth.lib import data
from amaranth.utils import exact_log2

from ....hw.common.axi import PAGE_BYTES
from ....hw.common.stream_fifo import RamFifo
from ....hw.config import MatmulAxiConfig
from ....hw.numeric.matmul_axi.ports import Tiling
from ....hw.numeric.matmul_axi.walkers import BurstSplitter
from .common import queue_of
from .harness import Harness


class BurstsCoverTheirRow(Harness):
    """A row's bursts cover exactly the beats that hold it, in order, and none crosses a 4 KiB boundary."""

    def build(self, m: Module) -> None:
        tiling = Tiling(MatmulAxiConfig(units=1, data_bytes=8, address_bits=20))
        m.submodules.splitter = splitter = BurstSplitter(tiling)
        i, o = splitter.i, splitter.o
        m.d.comb += [i.valid.eq(self.free("valid")), i.payload.eq(self.free("row", tiling.row))]
        m.d.comb += o.ready.eq(self.free("ready"))

        # The words of the bus that the latest row has yet to ask for.
        request = o.payload.request
        owed = Signal()
        first = Signal.like(request.word)
        last = Signal.like(request.word)
        end = (request.word + request.last_beat)[: len(last)]
        with m.If(o.valid & o.ready):
            m.d.sync += [first.eq(end + 1), owed.eq(end != last)]
        with m.If(i.valid & i.ready):
            last_byte = i.payload.address + i.payload.last_byte
            m.d.sync += [
                first.eq(i.payload.address >> tiling.byte_bits),
                last.eq(last_byte >> tiling.byte_bits),
            ]
            m.d.sync += owed.eq(1)
            self.claim("none_lost", ~owed | (o.ready & (end == last)))

        page = slice(exact_log2(PAGE_BYTES) - tiling.byte_bits, None)
        self.claim("none_made_up", o.valid == owed)
        with m.If(o.valid):
            self.claim("in_order", request.word == first)
            self.claim("within_the_row", request.last_beat <= (last - first)[: len(last)])
            self.claim("ends_with_the_row", o.payload.ends_row == (end == last))
            self.claim("within_a_page", request.word[page] == end[page])
        self.cover("split", o.valid & o.ready & ~o.payload.ends_row)
        self.cover("longest", o.valid & (request.last_beat == tiling.line_beats - 1))


class RamFifoKeepsOrder(Harness):
    """A queue of four in a RAM gives every beat once and in order, from two cycles after it came."""

    DEPTH = 4

    def build(self, m: Module) -> None:
        layout = data.StructLayout({"value": 2})
        m.submodules.queue = queue = RamFifo(layout, depth=self.DEPTH, purpose="")
        i, o = queue.i, queue.o
        m.d.comb += [i.valid.eq(self.free("valid")), i.payload.eq(self.free("data", 2))]
        m.d.comb += o.ready.eq(self.free("ready"))
        enters, leaves = i.valid & i.ready, o.valid & o.ready
        count, oldest = queue_of(m, "model", self.DEPTH, push=enters, value=i.payload.value, pop=leaves)
        has_just_entered = Signal()
        m.d.sync += has_just_entered.eq(enters)

        self.claim("on_time", o.valid == (count > has_just_entered))
        self.claim("in_order", ~o.valid | (o.payload.value == oldest))
        self.claim("flags", (queue.empty == (count == 0)) & (i.ready == (count < self.DEPTH)))
        self.cover("full", count == self.DEPTH)
        self.cover("both_at_once", enters & leaves)
