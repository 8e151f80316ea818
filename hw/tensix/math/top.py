"""The `tensix_math` block: Src, the matrix and vector units, and Dst."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...config import TensixMathConfig
from ..tiles import BEATS
from .calls import DrainCalls, MathCalls
from .dst import HALVES, Dst
from .matrix import MatrixUnit
from .ports import DST_MODE, MATH_STATUS, CallInterface, DrainOp, MathOp, call_signature
from .reader import TileReader
from .src import Src
from .vector import VectorUnit


class TileMath(wiring.Component):
    """Computes on the tiles from `a` and `b` as `math` asks, and sends results to `o` as `drain` asks.

    Src and Dst are both double-buffered, so that unpacking, math and packing overlap. Calls are queued, and
    act in order. A call's `ready` and `cause` depend combinationally on it, and no other output on any input.
    docs/blocks/tensix_math.md has the rules and the timing.
    """

    a: stream.Interface
    """`BEATS` for Src A. It stalls while that holds two tiles."""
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
                "a": In(BEATS),
                "b": In(BEATS),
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
        m.submodules.matrix = matrix = MatrixUnit(self._config.matmul)
        m.submodules.vector = vector = VectorUnit()
        m.submodules.dst = dst = Dst()
        m.submodules.sender = sender = TileReader()
        wiring.connect(m, wiring.flipped(self.math), math_calls.call)
        wiring.connect(m, wiring.flipped(self.drain), drain_calls.call)
        for name, beats, users in (("a", self.a, (matrix.a, vector.a)), ("b", self.b, (matrix.b, vector.b))):
            src = Src()
            m.submodules[f"src_{name}"] = shared(src)
            wiring.connect(m, wiring.flipped(beats), src.i)
            for user, port in zip(users, src.users, strict=True):
                wiring.connect(m, user, port)

        _dispatch(m, math_calls.o, matrix, vector)
        _share_dst(m, dst, matrix, vector)
        released = self._drain(m, drain_calls.o, dst, sender)

        # A CONFIGURE waits until both sides have finished, and then restarts them in its new mode.
        mode = Signal(DST_MODE)
        restart = Signal()
        configures = self.math.valid & (self.math.op == MathOp.CONFIGURE)
        with m.If(restart):
            m.d.sync += mode.eq(self.math.a)
        clears_both = restart | (mode.whole & released.any())
        m.d.comb += [
            restart.eq(configures & self.status.finished & self.status.drained),
            matrix.drop.eq(restart),
            dst.wide.eq(mode.wide),
            dst.clear.eq(released | clears_both.replicate(HALVES)),
            math_calls.handed_over.eq(released),
            drain_calls.handed_over.eq(matrix.commits | vector.commits),
        ]
        for side in (math_calls, drain_calls):
            m.d.comb += [side.mode.eq(mode), side.restart.eq(restart)]

        job_starts = Cat(jobs.valid & jobs.ready for jobs in (math_calls.o, drain_calls.o))
        m.d.comb += [
            self.status.needs.eq(matrix.needs.as_value() | vector.needs.as_value()),
            self.status.multiplying.eq(matrix.working),
            self.status.vectoring.eq(vector.working),
            self.status.finished.eq(~math_calls.o.valid & matrix.finished & vector.finished),
            self.status.drained.eq(~drain_calls.o.valid & sender.empty),
            self.idle.eq(matrix.idle & vector.idle & sender.idle & ~job_starts.any()),
        ]
        return m

    def _drain(self, m: Module, jobs: stream.Interface, dst: Dst, sender: TileReader) -> Signal:
        """Runs the pack processor's jobs. Returns a bit for each half that is released now."""
        wiring.connect(m, sender.dst, dst.pack)
        wiring.connect(m, sender.o, wiring.flipped(self.o))
        released = Signal(HALVES)
        is_send = jobs.payload.op == DrainOp.SEND
        # A SEND leaves the queue with its last read of Dst, so a RELEASE has nothing to wait for.
        m.d.comb += [
            sender.i.valid.eq(jobs.valid & is_send),
            sender.i.payload.eq(jobs.payload.tile),
            jobs.ready.eq(~is_send | sender.i.ready),
            released.eq((jobs.valid & ~is_send) << jobs.payload.tile.half),
        ]
        return released


def _dispatch(m: Module, jobs: stream.Interface, matrix: MatrixUnit, vector: VectorUnit) -> None:
    """Only one unit works at a time. A COMMIT goes to the one that has results to write."""
    is_for_vector = (jobs.payload.op != MathOp.MULTIPLY) & ~matrix.has_run & matrix.finished
    m.d.comb += [
        # The matrix unit sees every job, as a VECTOR makes it close its run and write that to Dst.
        matrix.i.valid.eq(jobs.valid & vector.finished),
        matrix.i.payload.eq(jobs.payload),
        vector.i.valid.eq(jobs.valid & is_for_vector),
        vector.i.payload.eq(jobs.payload),
        jobs.ready.eq(Mux(is_for_vector, vector.i.ready, matrix.i.ready)),
    ]


def _share_dst(m: Module, dst: Dst, matrix: MatrixUnit, vector: VectorUnit) -> None:
    """Joins both units to Dst's math ports. As they never work at once, it needs no arbiter."""
    m.d.comb += [
        dst.write.valid.eq(matrix.write.valid | vector.write.valid),
        dst.write.payload.eq(Mux(matrix.write.valid, matrix.write.payload, vector.write.payload)),
        dst.math.valid.eq(matrix.dst.valid | vector.dst.valid),
        dst.math.address.eq(Mux(matrix.dst.valid, matrix.dst.address, vector.dst.address)),
    ]
    for port in (matrix.dst, vector.dst):
        m.d.comb += [
            port.ready.eq(dst.math.ready),
            port.data.eq(dst.math.data),
            port.blank.eq(dst.math.blank),
        ]
