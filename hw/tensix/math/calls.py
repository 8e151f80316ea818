"""Checks the math block's calls, passes Dst's halves between the two sides, and queues the work."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from ..faults import Cause
from ..tiles import WORD_BITS
from .dst import DST_TILE, HALVES
from .ports import DST_MODE, FREE, INSTRUCTION, DrainOp, MathOp, call_signature

MATH_JOB = data.StructLayout(
    {"op": MathOp, "instruction": INSTRUCTION, "scalar": WORD_BITS, "source": DST_TILE, "target": DST_TILE}
)
"""A MULTIPLY has only its `target` and `instruction.free`, and a COMMIT only `target.half`."""

DRAIN_JOB = data.StructLayout({"op": DrainOp, "tile": DST_TILE})

_NUMBER_BITS = DST_TILE.size


class _Side(wiring.Component):
    """One processor's hold on Dst. `offered` has a bit for each half that the other side has finished with.

    With `mode.whole`, half 0 stands for both. `restart` returns it to its state after reset.
    """

    call: Any
    mode: data.View
    restart: Signal
    offered: Signal
    o: stream.Interface

    def __init__(self, op: type[enum.Enum], job: data.StructLayout, *, queue: int, available: int) -> None:
        self._queue = fifo.SyncFIFO(width=job.size, depth=queue)
        self._job = data.View(job, self._queue.w_data)
        self._available = Signal(HALVES, init=available, name="available")
        self._holding = Signal(name="holding")
        self._half = Signal(name="half")
        inputs = {"mode": In(DST_MODE), "restart": In(1), "offered": In(HALVES)}
        super().__init__({"call": In(call_signature(op)), **inputs, "o": Out(stream.Signature(job))})

    def _hold(self, m: Module, *, takes: Value, uses: Value, gives: Value, others_ready: Any = 1) -> None:
        """A call `takes` a half, `uses` one, taking it if need be, or `gives` it to the other side."""
        m.submodules.queue = queue = self._queue
        holding, half, done = self._holding, self._half, self.call.valid & self.call.ready
        can_hold = holding | self._available.bit_select(half, 1)
        queues = uses | (gives & holding)
        m.d.comb += [
            self.call.ready.eq((can_hold | ~(takes | uses)) & (queue.w_rdy | ~queues) & others_ready),
            queue.w_en.eq(done & queues),
            self._job.op.eq(self.call.op),
            self.o.valid.eq(queue.r_rdy),
            self.o.payload.eq(queue.r_data),
            queue.r_en.eq(self.o.ready),
        ]
        begins = done & (takes | uses) & ~holding
        m.d.sync += self._available.eq(self._available & ~(begins << half) | self.offered)
        with m.If(self.restart):
            m.d.sync += [self._available.eq(self._available.init), holding.eq(0), half.eq(0)]
        with m.Elif(begins):
            m.d.sync += holding.eq(1)
        with m.Elif(done & gives & holding):
            m.d.sync += [holding.eq(0), half.eq(~half & ~self.mode.whole)]

    def _is_beyond(self, number: Value) -> Value:
        wide, whole = self.mode.wide, self.mode.whole
        second_last, last = number[_NUMBER_BITS - 2], number[_NUMBER_BITS - 1]
        return number[_NUMBER_BITS:].any() | (last & (wide | ~whole)) | (second_last & wide & ~whole)

    def _place(self, number: Value) -> Value:
        """The `DST_TILE` that a kernel's tile number means now."""
        wide, second_last, last = self.mode.wide, number[_NUMBER_BITS - 2], number[_NUMBER_BITS - 1]
        half = Mux(self.mode.whole, Mux(wide, second_last, last), self._half)
        return Cat(number[: _NUMBER_BITS - 2], second_last & ~wide, half)

    def _name_cause(self, m: Module, *, beyond: Value, warnings: dict[Cause, Value]) -> None:
        for cause, applies in warnings.items():
            with m.If(applies & ~self._holding):
                m.d.comb += self.call.cause.eq(cause)
        with m.If(beyond):
            m.d.comb += self.call.cause.eq(Cause.DST_INDEX)


class MathCalls(_Side):
    """Takes the math processor's calls. A CONFIGURE is done when `restart` answers it."""

    def __init__(self, *, queue: int) -> None:
        super().__init__(MathOp, MATH_JOB, queue=queue, available=2**HALVES - 1)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        call, job = self.call, self._job
        configure, acquire, commit, tiles, multiply, vector = (call.op == op for op in MathOp)
        uses = multiply | vector
        self._hold(m, takes=acquire, uses=uses, gives=commit, others_ready=~configure | self.restart)
        self._name_cause(
            m,
            beyond=((tiles | multiply) & self._is_beyond(call.a)) | (tiles & self._is_beyond(call.b)),
            warnings={Cause.MATH_WITHOUT_ACQUIRE: uses, Cause.UNMATCHED_COMMIT: commit},
        )

        source = Signal(_NUMBER_BITS)
        target = Signal(_NUMBER_BITS)
        with m.If(self.restart):
            m.d.sync += Cat(source, target).eq(0)
        with m.Elif(call.valid & tiles):
            m.d.sync += [source.eq(call.a), target.eq(call.b)]

        m.d.comb += [
            job.instruction.eq(call.a),
            job.scalar.eq(call.b),
            job.source.eq(self._place(source)),
            job.target.eq(self._place(Mux(multiply, call.a, target))),
        ]
        with m.If(multiply):
            m.d.comb += job.instruction.free.eq(call.b[: FREE.size])
        with m.If(commit):
            m.d.comb += job.target.half.eq(self._half)
        return m


class DrainCalls(_Side):
    """Takes the pack processor's calls."""

    def __init__(self, *, queue: int) -> None:
        super().__init__(DrainOp, DRAIN_JOB, queue=queue, available=0)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        wait, send, release = (self.call.op == op for op in DrainOp)
        self._hold(m, takes=wait, uses=send, gives=release)
        self._name_cause(
            m,
            beyond=send & self._is_beyond(self.call.a),
            warnings={Cause.PACK_WITHOUT_WAIT: send, Cause.UNMATCHED_RELEASE: release},
        )
        m.d.comb += self._job.tile.eq(self._place(self.call.a))
        with m.If(release):
            m.d.comb += self._job.tile.half.eq(self._half)
        return m
