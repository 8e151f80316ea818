"""Checks the math block's calls, passes Dst's halves between the two sides, and queues the work."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, enum, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from ..faults import Cause
from ..tiles import WORD_BITS
from .dst import DST_TILE, HALVES
from .ports import DST_MODE, FREE, INSTRUCTION, CallInterface, DrainOp, MathOp, call_signature

MATH_JOB = data.StructLayout(
    {
        "op": MathOp,
        "instruction": INSTRUCTION,
        "scalar": WORD_BITS,
        "source": DST_TILE,  # The tile that a VECTOR reads.
        "target": DST_TILE,  # The tile that is written.
    }
)
"""A queued call. A MULTIPLY has only its `target` and `instruction.free`, and a COMMIT only `target.half`."""

DRAIN_JOB = data.StructLayout({"op": DrainOp, "tile": DST_TILE})
"""A queued SEND, or a RELEASE, which has only `tile.half`."""

_TILE_NUMBER = data.StructLayout({"low": 2, "four": 1, "eight": 1})
"""A Dst tile as a kernel numbers it, with the two bits whose meaning depends on the mode named by weight.

A kernel has 8 tiles, or twice as many with `whole`, or half as many with `wide`.
"""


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
        self, m: Module, *, acquires: Value, uses: Value, releases: Value, permitted: ValueLike = 1
    ) -> None:
        """A call `acquires` a half, `uses` one, acquiring it if need be, or `releases` it to the other side.

        A release is queued behind the jobs that use the half, so its token passes only once they are done.
        """
        m.submodules.queue = queue = self._queue
        holding = self._holding
        half = self._half
        accepted = self.call.valid & self.call.ready
        needs_half = acquires | uses
        has_half = holding | self._tokens.bit_select(half, 1)
        needs_queue = uses | (releases & holding)
        m.d.comb += [
            self.call.ready.eq((has_half | ~needs_half) & (queue.w_rdy | ~needs_queue) & permitted),
            queue.w_en.eq(accepted & needs_queue),
            self._job.op.eq(self.call.op),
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

    def _physical_tile(self, word: Value) -> Value:
        """The `DST_TILE` that a kernel's tile number means now. One that is out of range wraps round."""
        number = _TILE_NUMBER(word[: _TILE_NUMBER.size])
        top_bit = Mux(self.mode.wide, number.four, number.eight)
        half = Mux(self.mode.whole, top_bit, self._half)
        return Cat(number.low, number.four & ~self.mode.wide, half)

    def _report(self, m: Module, *, out_of_range: Value, without_half: dict[Cause, Value]) -> None:
        """Drives `call.cause`. `without_half` has the calls that are warned of if no half is held."""
        for cause, applies in without_half.items():
            with m.If(applies & ~self._holding):
                m.d.comb += self.call.cause.eq(cause)
        # The fault comes last, so that it overrides a warning.
        with m.If(out_of_range):
            m.d.comb += self.call.cause.eq(Cause.DST_INDEX)


class MathCalls(_DstOwner):
    """Turns the math processor's calls into `MATH_JOB`s. It starts with both tokens.

    A CONFIGURE is done when `restart` answers it.
    """

    def __init__(self, *, queue: int) -> None:
        super().__init__(MathOp, MATH_JOB, queue=queue, tokens=2**HALVES - 1)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        call = self.call
        job = self._job
        is_configure = call.op == MathOp.CONFIGURE
        is_acquire = call.op == MathOp.ACQUIRE
        is_commit = call.op == MathOp.COMMIT
        is_tiles = call.op == MathOp.TILES
        is_multiply = call.op == MathOp.MULTIPLY
        computes = is_multiply | (call.op == MathOp.VECTOR)
        self._accept(
            m, acquires=is_acquire, uses=computes, releases=is_commit, permitted=~is_configure | self.restart
        )
        bad_a = (is_tiles | is_multiply) & self._is_out_of_range(call.a)
        bad_b = is_tiles & self._is_out_of_range(call.b)
        self._report(
            m,
            out_of_range=bad_a | bad_b,
            without_half={Cause.MATH_WITHOUT_ACQUIRE: computes, Cause.UNMATCHED_COMMIT: is_commit},
        )

        # TILES is not queued: each later job carries its own copy of these.
        source = Signal(_TILE_NUMBER.size)
        target = Signal(_TILE_NUMBER.size)
        with m.If(self.restart):
            m.d.sync += Cat(source, target).eq(0)
        with m.Elif(call.valid & is_tiles):
            m.d.sync += [source.eq(call.a), target.eq(call.b)]

        m.d.comb += [
            job.instruction.eq(call.a),
            job.scalar.eq(call.b),
            job.source.eq(self._physical_tile(source)),
            job.target.eq(self._physical_tile(Mux(is_multiply, call.a, target))),
        ]
        with m.If(is_multiply):
            m.d.comb += job.instruction.free.eq(call.b[: FREE.size])
        with m.If(is_commit):
            m.d.comb += job.target.half.eq(self._half)
        return m


class DrainCalls(_DstOwner):
    """Turns the pack processor's calls into `DRAIN_JOB`s. It starts with no token."""

    def __init__(self, *, queue: int) -> None:
        super().__init__(DrainOp, DRAIN_JOB, queue=queue, tokens=0)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        is_wait = self.call.op == DrainOp.WAIT
        is_send = self.call.op == DrainOp.SEND
        is_release = self.call.op == DrainOp.RELEASE
        self._accept(m, acquires=is_wait, uses=is_send, releases=is_release)
        self._report(
            m,
            out_of_range=is_send & self._is_out_of_range(self.call.a),
            without_half={Cause.PACK_WITHOUT_WAIT: is_send, Cause.UNMATCHED_RELEASE: is_release},
        )
        m.d.comb += self._job.tile.eq(self._physical_tile(self.call.a))
        with m.If(is_release):
            m.d.comb += self._job.tile.half.eq(self._half)
        return m
