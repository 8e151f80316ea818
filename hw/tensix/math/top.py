"""The `tensix_math` block: Src, the matrix and vector units, and Dst."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...config import TensixMathConfig
from ..tiles import BEATS
from .calls import DrainCalls, MathCalls
from .dst import HALVES, Dst
from .matrix import MatrixUnit
from .ports import DST_MODE, MATH_STATUS, DrainOp, MathOp, call_signature
from .reader import TileReader
from .src import Src
from .vector import VectorUnit


class TileMath(wiring.Component):
    """Computes on the tiles from `a` and `b` as `math` asks, and sends results to `o` as `drain` asks.

    A call's `ready` and `cause` depend combinationally on it, and no other output on any input.
    docs/blocks/tensix_math.md has the rules and the timing.
    """

    a: stream.Interface
    b: stream.Interface
    o: stream.Interface
    math: Any
    drain: Any
    status: data.View
    idle: Signal

    def __init__(self, config: TensixMathConfig) -> None:
        self._config = config
        calls = {"math": In(call_signature(MathOp)), "drain": In(call_signature(DrainOp))}
        streams = {"a": In(BEATS), "b": In(BEATS), "o": Out(BEATS)}
        super().__init__({**streams, **calls, "status": Out(MATH_STATUS), "idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.math_calls = calls = MathCalls(queue=self._config.queue)
        m.submodules.drain_calls = drains = DrainCalls(queue=self._config.queue)
        m.submodules.matrix = matrix = MatrixUnit(self._config.matmul)
        m.submodules.vector = vector = VectorUnit()
        m.submodules.dst = dst = Dst()
        m.submodules.sender = sender = TileReader()
        wiring.connect(m, wiring.flipped(self.math), calls.call)
        wiring.connect(m, wiring.flipped(self.drain), drains.call)
        for name in "ab":
            src = Src()
            m.submodules[f"src_{name}"] = shared(src)
            wiring.connect(m, wiring.flipped(getattr(self, name)), src.i)
            for unit, user in zip((matrix, vector), src.users, strict=True):
                wiring.connect(m, getattr(unit, name), user)

        mode = Signal(DST_MODE)
        restart = Signal()
        asks = self.math.valid & (self.math.op == MathOp.CONFIGURE)
        with m.If(restart):
            m.d.sync += mode.eq(self.math.a)
        released = self._send(m, drains, dst, sender)
        m.d.comb += [
            restart.eq(asks & self.status.finished & self.status.drained),
            matrix.drop.eq(restart),
            dst.wide.eq(mode.wide),
            dst.clear.eq(released | (restart | (mode.whole & released.any())).replicate(HALVES)),
            calls.offered.eq(released),
            drains.offered.eq(matrix.commits | vector.commits),
        ]
        for side in calls, drains:
            m.d.comb += [side.mode.eq(mode), side.restart.eq(restart)]

        _dispatch(m, calls.o, matrix, vector)
        _share_dst(m, dst, matrix, vector)
        starts = Cat(jobs.valid & jobs.ready for jobs in (calls.o, drains.o))
        m.d.comb += [
            self.status.needs.eq(matrix.needs.as_value() | vector.needs.as_value()),
            self.status.multiplying.eq(matrix.working),
            self.status.vectoring.eq(vector.working),
            self.status.finished.eq(~calls.o.valid & matrix.finished & vector.finished),
            self.status.drained.eq(~drains.o.valid & sender.empty),
            self.idle.eq(matrix.idle & vector.idle & sender.idle & ~starts.any()),
        ]
        return m

    def _send(self, m: Module, drains: DrainCalls, dst: Dst, sender: TileReader) -> Signal:
        """Runs the pack processor's jobs. Returns a bit for each half that is released now."""
        wiring.connect(m, sender.dst, dst.pack)
        wiring.connect(m, sender.o, wiring.flipped(self.o))
        jobs, released = drains.o, Signal(HALVES, name="released")
        sends = jobs.payload.op == DrainOp.SEND
        m.d.comb += [
            sender.i.valid.eq(jobs.valid & sends),
            sender.i.payload.eq(jobs.payload.tile),
            jobs.ready.eq(~sends | sender.i.ready),
            released.eq((jobs.valid & ~sends) << jobs.payload.tile.half),
        ]
        return released


def _dispatch(m: Module, jobs: stream.Interface, matrix: MatrixUnit, vector: VectorUnit) -> None:
    """Only one unit works at a time. A COMMIT goes to the one that has results to write."""
    is_for_vector = (jobs.payload.op != MathOp.MULTIPLY) & ~matrix.has_run & matrix.finished
    m.d.comb += [
        matrix.i.valid.eq(jobs.valid & vector.finished),
        matrix.i.payload.eq(jobs.payload),
        vector.i.valid.eq(jobs.valid & is_for_vector),
        vector.i.payload.eq(jobs.payload),
        jobs.ready.eq(Mux(is_for_vector, vector.i.ready, matrix.i.ready)),
    ]


def _share_dst(m: Module, dst: Dst, matrix: MatrixUnit, vector: VectorUnit) -> None:
    m.d.comb += [
        dst.write.valid.eq(matrix.write.valid | vector.write.valid),
        dst.write.payload.eq(Mux(matrix.write.valid, matrix.write.payload, vector.write.payload)),
        dst.math.valid.eq(matrix.dst.valid | vector.dst.valid),
        dst.math.at.eq(Mux(matrix.dst.valid, matrix.dst.at, vector.dst.at)),
    ]
    for port in matrix.dst, vector.dst:
        m.d.comb += [
            port.ready.eq(dst.math.ready),
            port.data.eq(dst.math.data),
            port.blank.eq(dst.math.blank),
        ]
