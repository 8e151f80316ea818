"""Joins the vector unit to the two sides' queues, and to Dst."""

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...config import TensixSfpuConfig
from ..sfpu.ports import THREADS
from ..sfpu.top import Sfpu
from ..tiles import BEAT, DST_MODE, WORD_BITS
from .calls import physical_tile
from .dst import DstReadInterface, dst_read, dst_write
from .rows import words_of

VECTOR_ROWS = 4
"""The vector unit reaches the even or the odd columns of this many rows at once."""

HOLDING = data.StructLayout({"holds": 1, "half": 1})
"""Whether a side holds a half of Dst, and which."""
VECTOR_JOB = data.StructLayout({"instruction": WORD_BITS, "holding": HOLDING})


class VectorUnit(wiring.Component):
    """The SFPU, with each thread's addresses translated to the half of Dst that its side holds."""

    i: list[stream.Interface]
    """Of `VECTOR_JOB`, for each thread. One with a new `holding` waits until the thread has `finished`."""
    mode: data.View
    """The `DST_MODE`."""
    read: DstReadInterface
    write: stream.Interface
    """The ports of Dst."""
    drain: Signal
    """A bit for each thread that waits to be `finished`. What its load macros have scheduled then runs."""
    finished: Signal
    """A bit for each thread: no job that was taken will still read or write Dst."""
    working: Signal
    """An instruction issues in this cycle."""
    idle: Signal
    """No state changes until a job is taken."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(VECTOR_JOB)).array(THREADS),
                "mode": In(DST_MODE),
                "read": Out(dst_read(VECTOR_ROWS)),
                "write": Out(dst_write(VECTOR_ROWS)),
                "drain": In(THREADS),
                "finished": Out(THREADS),
                "working": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sfpu = Sfpu(TensixSfpuConfig())
        m.submodules.sfpu = shared(sfpu)
        m.d.comb += [
            sfpu.mode.eq(self.mode),
            self.finished.eq(sfpu.finished),
            self.working.eq(sfpu.working),
            self.idle.eq(sfpu.idle),
        ]
        holdings = Signal(data.ArrayLayout(HOLDING, THREADS))
        for thread, (jobs, words) in enumerate(zip(self.i, sfpu.i, strict=True)):
            may_go = (jobs.payload.holding == holdings[thread]) | sfpu.finished[thread]
            m.d.comb += [
                words.valid.eq(jobs.valid & may_go),
                words.payload.eq(jobs.payload.instruction),
                jobs.ready.eq(words.ready & may_go),
            ]
            m.d.comb += sfpu.drain[thread].eq(self.drain[thread] | (jobs.valid & ~may_go))
            with m.If(jobs.valid & jobs.ready):
                m.d.sync += holdings[thread].eq(jobs.payload.holding)

        read = sfpu.read
        reads_odd = Signal(reset_less=True)
        with m.If(read.valid):
            m.d.sync += reads_odd.eq(read.address.odd)
        quad = words_of(self.read.data)
        m.d.comb += [
            self.read.valid.eq(read.valid & holdings[read.address.thread].holds),
            self.read.row.eq(self._first_row(read.address, holdings)),
            read.data.eq(Mux(reads_odd, Cat(quad[1::2]), Cat(quad[::2]))),
        ]

        write = sfpu.write.payload
        words = Signal(BEAT)
        m.d.comb += [
            words.eq(
                Cat(Mux(on, word, 0) for on, word in zip(write.lanes, words_of(write.data), strict=True))
            ),
            self.write.valid.eq(sfpu.write.valid & holdings[write.address.thread].holds),
            self.write.payload.row.eq(self._first_row(write.address, holdings)),
            self.write.payload.elements.eq(_interleave(list(write.lanes), write.address.odd)),
            self.write.payload.data.eq(_interleave(words_of(words.as_value()), write.address.odd)),
        ]
        return m

    def _first_row(self, address: data.View, holdings: data.View) -> Value:
        """The `DST_ROW` of a `VECTOR_ADDRESS`."""
        tile = physical_tile(address.tile, self.mode, holdings[address.thread].half)
        return Cat(C(0, range(VECTOR_ROWS)), address.quad, tile)


def _interleave(lanes: list[Value], odd: Value) -> Value:
    """Puts each lane in its odd or its even column, and zero in the other."""
    zero = C(0, len(lanes[0]))
    return Mux(odd, Cat(Cat(zero, lane) for lane in lanes), Cat(Cat(lane, zero) for lane in lanes))
