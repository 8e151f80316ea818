"""The `tensix_math` block: Src, the matrix and vector units, and Dst."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...config import TensixMathConfig
from ..fpu.top import MatrixUnit
from ..tiles import BEATS, DST_MODE, FACE, QUADS, TILE
from .calls import DrainCalls, MathCalls
from .dst import HALVES, Dst
from .ports import MATH_STATUS, CallInterface, DrainOp, MathOp, call_signature
from .reader import BEAT_ROWS, TileReader
from .src import Src
from .vector import VECTOR_ROWS, VectorUnit

_MATH_THREAD = 0
_PACK_THREAD = 1


class TileMath(wiring.Component):
    """Computes on the tiles from `a` and `b` as `math` asks, and sends results to `o` as `drain` asks.

    Src is a FIFO and Dst is double-buffered, so that unpacking, math and packing overlap. Calls are queued,
    and act in order. A call's `ready` and `cause` depend combinationally on it, and no other output on any
    input. docs/blocks/tensix_math.md has the rules and the timing.
    """

    a: stream.Interface
    """`QUADS` for Src A. It stalls while that holds three tiles."""
    b: stream.Interface
    """The same for Src B."""
    o: stream.Interface
    """`BEATS` for the packer: 32 for each SEND."""
    math: CallInterface
    """The math processor's calls, each a `MathOp`."""
    drain: CallInterface
    """The pack processor's calls, each a `DrainOp`."""
    status: data.View
    """A `MATH_STATUS`."""
    idle: Signal
    """No state will change until a call is taken, or a beat moves."""

    def __init__(self, config: TensixMathConfig) -> None:
        self._config = config
        super().__init__(
            {
                "a": In(QUADS),
                "b": In(QUADS),
                "o": Out(BEATS),
                "math": In(call_signature(MathOp)),
                "drain": In(call_signature(DrainOp)),
                "status": Out(MATH_STATUS),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.math_calls = math_calls = MathCalls(queue=self._config.queue)
        m.submodules.drain_calls = drain_calls = DrainCalls(queue=self._config.queue)
        rows = self._config.rows_per_cycle * TILE // FACE  # Of a face.
        m.submodules.matrix = matrix = MatrixUnit(rows=rows)
        m.submodules.vector = vector = VectorUnit()
        m.submodules.sender = sender = TileReader()
        writers = {"matrix": rows, "vector": VECTOR_ROWS}
        m.submodules.dst = dst = Dst(reads={**writers, "pack": BEAT_ROWS}, writes=writers)
        wiring.connect(m, wiring.flipped(self.math), math_calls.call)
        wiring.connect(m, wiring.flipped(self.drain), drain_calls.call)
        for name, quads, port, read_rows in (("a", self.a, matrix.a, FACE), ("b", self.b, matrix.b, rows)):
            src = Src(read_rows=read_rows, stash_rows=rows)
            m.submodules[f"src_{name}"] = shared(src)
            wiring.connect(m, wiring.flipped(quads), src.i)
            wiring.connect(m, port, src.user)
        for name, unit in (("matrix", matrix), ("vector", vector)):
            wiring.connect(m, unit.read, dst.read_port(name))
            wiring.connect(m, unit.write, dst.write_port(name))
        wiring.connect(m, sender.dst, dst.read_port("pack"))
        wiring.connect(m, sender.o, wiring.flipped(self.o))

        _dispatch_math(m, math_calls.o, matrix, vector)
        released = _dispatch_drain(m, drain_calls.o, sender, vector)

        # A CONFIGURE waits until both sides have finished, and then restarts them in its new mode.
        mode = Signal(DST_MODE)
        restart = Signal()
        configures = self.math.valid & (self.math.op == MathOp.CONFIGURE)
        with m.If(restart):
            m.d.sync += mode.eq(self.math.a)
        clears_both = restart | (mode.whole & released.any())
        m.d.comb += [
            restart.eq(configures & self.status.finished & self.status.drained & vector.finished.all()),
            dst.clear.eq(released | clears_both.replicate(HALVES)),
            math_calls.handed_over.eq(released),
            drain_calls.handed_over.eq(matrix.commits),
        ]
        m.d.comb += [part.mode.eq(mode) for part in (math_calls, drain_calls, matrix, vector, dst)]
        m.d.comb += [side.restart.eq(restart) for side in (math_calls, drain_calls)]

        for thread, side, op in ((_MATH_THREAD, math_calls, MathOp), (_PACK_THREAD, drain_calls, DrainOp)):
            m.d.comb += vector.drain[thread].eq(Mux(side.o.valid, side.o.payload.op != op.VECTOR, configures))
        # What a load macro has scheduled waits for the thread's next job, so no `status` waits for it.
        vector_done = vector.finished | vector.idle.replicate(len(vector.finished))
        # Only a job behind an empty Src, or a SEND, can wait while all the units are idle.
        math_can_start = math_calls.o.valid & ~matrix.needs.as_value().any()
        drain_can_start = drain_calls.o.valid & (drain_calls.o.payload.op != DrainOp.SEND)
        m.d.comb += [
            self.status.needs.eq(matrix.needs),
            self.status.multiplying.eq(matrix.working),
            self.status.vectoring.eq(vector.working),
            self.status.finished.eq(~math_calls.o.valid & matrix.finished & vector_done[_MATH_THREAD]),
            self.status.drained.eq(~drain_calls.o.valid & sender.empty & vector_done[_PACK_THREAD]),
            self.idle.eq(matrix.idle & vector.idle & sender.idle & ~math_can_start & ~drain_can_start),
        ]
        return m


def _offer_vector(m: Module, jobs: stream.Interface, thread: stream.Interface, may_go: Value) -> None:
    m.d.comb += [
        thread.valid.eq(jobs.valid & may_go),
        thread.payload.instruction.eq(jobs.payload.word),
        thread.payload.holding.holds.eq(jobs.payload.holds),
        thread.payload.holding.half.eq(jobs.payload.tile.half),
    ]


def _dispatch_math(m: Module, jobs: stream.Interface, matrix: MatrixUnit, vector: VectorUnit) -> None:
    """Only one unit works on math's half at a time. A COMMIT follows the matrix unit's steps."""
    thread = vector.i[_MATH_THREAD]
    is_vector = jobs.payload.op == MathOp.VECTOR
    vector_finished = vector.finished[_MATH_THREAD]
    _offer_vector(m, jobs, thread, is_vector & matrix.finished)
    m.d.comb += [
        matrix.i.valid.eq(jobs.valid & ~is_vector & vector_finished),
        matrix.i.payload.eq(jobs.payload),
        jobs.ready.eq(Mux(is_vector, thread.ready & matrix.finished, matrix.i.ready & vector_finished)),
    ]


def _dispatch_drain(m: Module, jobs: stream.Interface, sender: TileReader, vector: VectorUnit) -> Signal:
    """Runs the pack processor's jobs. Returns a bit for each half that is released now."""
    thread = vector.i[_PACK_THREAD]
    released = Signal(HALVES)
    op = jobs.payload.op
    may_drain = jobs.valid & vector.finished[_PACK_THREAD]
    releases = may_drain & (op == DrainOp.RELEASE)
    # A SEND leaves the queue with its last read of Dst, so the next job has nothing to wait for.
    _offer_vector(m, jobs, thread, op == DrainOp.VECTOR)
    m.d.comb += [
        sender.i.valid.eq(may_drain & (op == DrainOp.SEND)),
        sender.i.payload.eq(jobs.payload.tile),
        jobs.ready.eq((thread.valid & thread.ready) | sender.i.ready | releases),
        released.eq(Mux(releases, 1 << jobs.payload.tile.half, 0)),  # An empty queue's job is undefined.
    ]
    return released
