"""Checks the math block's calls, passes Dst's halves between the two sides, and queues the work."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, enum, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from ..faults import Cause
from ..tiles import DST_MODE, WORD_BITS
from .dst import DST_TILE, HALVES
from .ports import CallInterface, DrainOp, MathOp, call_signature


def _job(op: type[enum.Enum]) -> data.StructLayout:
    """A queued call."""
    return data.StructLayout(
        {
            "op": op,
            "word": WORD_BITS,  # The instruction of a MATRIX or a VECTOR.
            "tile": DST_TILE,  # That of a MATRIX or a SEND. The other jobs have only the side's `half`.
            "holds": 1,  # The side held that half. Only a VECTOR is queued without.
        }
    )


MATH_JOB = _job(MathOp)
DRAIN_JOB = _job(DrainOp)

_TILE_NUMBER = data.StructLayout({"low": 2, "four": 1, "eight": 1})
"""A Dst tile as a kernel numbers it, with the two bits whose meaning depends on the mode named by weight.

A kernel has 8 tiles, or twice as many with `whole`, or half as many with `wide`.
"""


def physical_tile(word: Value, mode: data.View, held_half: Value) -> Value:
    """The `DST_TILE` that a kernel's tile number means. One that is out of range wraps round."""
    number = _TILE_NUMBER(word[: _TILE_NUMBER.size])
    top_bit = Mux(mode.wide, number.four, number.eight)
    return Cat(number.low, number.four & ~mode.wide, Mux(mode.whole, top_bit, held_half))


class _DstOwner(wiring.Component):
    """One processor's side of the handshake for Dst, and its queue of jobs.

    Each half has a token that the two sides pass back and forth, and each side takes the halves in turn.
    With `mode.whole`, half 0's token stands for both. A call waits for its token, and for room in the queue.
    """

    call: CallInterface
    """The processor's calls."""
    mode: data.View
    """The `DST_MODE`."""
    restart: Signal
    """Returns it to its state after reset."""
    handed_over: Signal
    """Pulses a half's bit when the other side has finished with it."""
    o: stream.Interface
    """The queued jobs, from the cycle after their calls."""

    def __init__(self, op: type[enum.Enum], job: data.StructLayout, *, queue: int, tokens: int) -> None:
        self._queue = fifo.SyncFIFO(width=job.size, depth=queue)
        self._job = data.View(job, self._queue.w_data)
        self._tokens = Signal(HALVES, init=tokens, name="tokens")  # The halves that it could take now.
        self._holding = Signal(name="holding")
        self._half = Signal(name="half")  # The one that it holds, or will take next.
        super().__init__(
            {
                "call": In(call_signature(op)),
                "mode": In(DST_MODE),
                "restart": In(1),
                "handed_over": In(HALVES),
                "o": Out(stream.Signature(job)),
            }
        )

    def _accept(
        self,
        m: Module,
        *,
        acquires: Value,
        uses: Value,
        releases: Value,
        vectors: Value,
        permitted: ValueLike = 1,
    ) -> None:
        """A call `acquires` a half, `uses` its tile `a`, acquiring it if need be, or `releases` it.

        A release is queued behind the jobs that use the half, so its token passes to the other side only once
        they are done. A call that `vectors` is queued whether or not a half is held.
        """
        m.submodules.queue = queue = self._queue
        holding = self._holding
        half = self._half
        accepted = self.call.valid & self.call.ready
        needs_half = acquires | uses
        has_half = holding | self._tokens.bit_select(half, 1)
        needs_queue = uses | vectors | (releases & holding)
        m.d.comb += [
            self.call.ready.eq((has_half | ~needs_half) & (queue.w_rdy | ~needs_queue) & permitted),
            self.call.room.eq(queue.w_rdy),
            queue.w_en.eq(accepted & needs_queue),
            self._job.op.eq(self.call.op),
            self._job.word.eq(Mux(vectors, self.call.a, self.call.b)),
            self._job.tile.eq(physical_tile(Mux(uses, self.call.a, 0), self.mode, half)),
            self._job.holds.eq(holding),
            self.o.valid.eq(queue.r_rdy),
            self.o.payload.eq(queue.r_data),
            queue.r_en.eq(self.o.ready),
        ]
        takes_token = accepted & needs_half & ~holding
        m.d.sync += self._tokens.eq((self._tokens & ~(takes_token << half)) | self.handed_over)
        with m.If(self.restart):
            m.d.sync += [self._tokens.eq(self._tokens.init), holding.eq(0), half.eq(0)]
        with m.Elif(takes_token):
            m.d.sync += holding.eq(1)
        with m.Elif(accepted & releases & holding):
            m.d.sync += [holding.eq(0), half.eq(~half & ~self.mode.whole)]

    def _is_out_of_range(self, word: Value) -> Value:
        """Whether a kernel has no tile of that number in this mode."""
        number = _TILE_NUMBER(word[: _TILE_NUMBER.size])
        wide = self.mode.wide
        whole = self.mode.whole
        beyond_sixteen = word[_TILE_NUMBER.size :].any()
        beyond_eight = number.eight & (wide | ~whole)
        beyond_four = number.four & wide & ~whole
        return beyond_sixteen | beyond_eight | beyond_four

    def _report(self, m: Module, *, uses: Value, checks: Value, without_half: dict[Cause, Value]) -> None:
        """Drives `call.cause`, for a call that `uses` one tile or `checks` two.

        `without_half` has the calls that are warned of if no half is held.
        """
        bad_a = (uses | checks) & self._is_out_of_range(self.call.a)
        bad_b = checks & self._is_out_of_range(self.call.b)
        for cause, applies in without_half.items():
            with m.If(applies & ~self._holding):
                m.d.comb += self.call.cause.eq(cause)
        # The fault comes last, so that it overrides a warning.
        with m.If(bad_a | bad_b):
            m.d.comb += self.call.cause.eq(Cause.DST_INDEX)


class MathCalls(_DstOwner):
    """Turns the math processor's calls into `MATH_JOB`s. It starts with both tokens.

    A CONFIGURE is done when `restart` answers it.
    """

    def __init__(self, *, queue: int) -> None:
        super().__init__(MathOp, MATH_JOB, queue=queue, tokens=2**HALVES - 1)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        op = self.call.op
        is_commit = op == MathOp.COMMIT
        is_tiles = op == MathOp.TILES
        is_matrix = op == MathOp.MATRIX
        self._accept(
            m,
            acquires=(op == MathOp.ACQUIRE) | is_tiles,
            uses=is_matrix,
            releases=is_commit,
            vectors=op == MathOp.VECTOR,
            permitted=(op != MathOp.CONFIGURE) | self.restart,
        )
        warnings = {Cause.MATH_WITHOUT_ACQUIRE: is_matrix | is_tiles, Cause.UNMATCHED_COMMIT: is_commit}
        self._report(m, uses=is_matrix, checks=is_tiles, without_half=warnings)
        return m


class DrainCalls(_DstOwner):
    """Turns the pack processor's calls into `DRAIN_JOB`s. It starts with no token."""

    def __init__(self, *, queue: int) -> None:
        super().__init__(DrainOp, DRAIN_JOB, queue=queue, tokens=0)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        op = self.call.op
        is_send = op == DrainOp.SEND
        is_tiles = op == DrainOp.TILES
        is_release = op == DrainOp.RELEASE
        self._accept(
            m,
            acquires=(op == DrainOp.WAIT) | is_tiles,
            uses=is_send,
            releases=is_release,
            vectors=op == DrainOp.VECTOR,
        )
        warnings = {Cause.PACK_WITHOUT_WAIT: is_send | is_tiles, Cause.UNMATCHED_RELEASE: is_release}
        self._report(m, uses=is_send, checks=is_tiles, without_half=warnings)
        return m
