"""The vector scheduler: each thread's context, the choice of two instructions, and their way to the units."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.select import one_hot_select
from ...common.shared import shared
from ..isa import REDUCTION_STEPS, REGISTERS
from ..scalar.ports import DISPATCH_WIDTH, STOP, THREAD_BITS
from .decode import DECODED, UNITS
from .ports import VECTOR_FLAGS
from .queue import VectorQueue
from .scoreboard import WAITS, VectorScoreboard
from .state import ENTRIES, STATE, VectorState

ISSUE = wiring.Signature(
    {
        "valid": Out(1),
        "free": In(1),
        "thread": Out(THREAD_BITS),
        "op": Out(DECODED),
        "entries": Out(ENTRIES),
        "state": Out(STATE),
        "step": Out(range(REDUCTION_STEPS)),
    }
)
"""An instruction on its way to a unit, which must take it. `valid` is high only while the unit is `free`."""

OUTCOME = data.StructLayout(
    {"released": REGISTERS, "store_finished": 1, "raised": VECTOR_FLAGS, "failed": STOP}
)
"""What the units report about one thread in a cycle."""


class VectorScheduler(wiring.Component):
    """Issues one instruction from each of two threads, or else two from one, to the interfaces in `UNITS`.

    `arriving` has, for each thread, a bit for each of the `decoded`. `dropped` shows, by thread, the
    instruction that a fault discards in this cycle, or 0. `waits` is the lowest waiting thread's.
    """

    start: Signal
    decoded: Any
    arriving: Any
    outcomes: Any
    credits: Any
    dropped: Any
    stop: Any
    busy: Signal
    issued: Signal
    waits: data.View
    empty: Signal
    """A bit for each thread whose queue is."""

    def __init__(self, *, threads: int) -> None:
        super().__init__(
            {
                "start": In(threads),
                "decoded": In(DECODED).array(DISPATCH_WIDTH),
                "arriving": In(DISPATCH_WIDTH).array(threads),
                "outcomes": In(OUTCOME).array(threads),
                **{str(unit): Out(ISSUE) for unit in UNITS.members},
                "credits": Out(2).array(threads),
                "dropped": Out(32).array(threads),
                "stop": Out(STOP).array(threads),
                "busy": Out(threads),
                "issued": Out(2),
                "waits": Out(WAITS),
                "empty": Out(threads),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        contexts = [self._context(m, thread) for thread in range(len(self.start))]
        self._choose(m, [board for _, _, board in contexts])
        for unit in UNITS.members:
            port = getattr(self, str(unit))
            for thread, (queue, state, board) in enumerate(contexts):
                for op, entries, issued in zip(queue.window, state.entries, board.issued, strict=True):
                    with m.If(issued & op.units[unit]):
                        m.d.comb += [port.valid.eq(1), port.thread.eq(thread), port.step.eq(board.step)]
                        m.d.comb += [port.op.eq(op), port.entries.eq(entries), port.state.eq(state.state)]
        for _, _, board in reversed(contexts):
            with m.If(board.waits.as_value().any()):
                m.d.comb += self.waits.eq(board.waits)
        m.d.comb += self.empty.eq(Cat(queue.empty for queue, _, _ in contexts))
        return m

    def _context(self, m: Module, thread: int) -> tuple[VectorQueue, VectorState, VectorScoreboard]:
        queue, state, board = VectorQueue(), VectorState(), VectorScoreboard()
        for name, part in (("queue", queue), ("state", state), ("scoreboard", board)):
            m.submodules[f"{name}_{thread}"] = shared(part)
        outcome = self.outcomes[thread]
        for ours, theirs in (
            (queue.entries, self.decoded),
            (state.window, queue.window),
            (board.window, queue.window),
            (board.entries, state.entries),
        ):
            m.d.comb += [port.eq(value) for port, value in zip(ours, theirs, strict=True)]
        m.d.comb += [
            queue.arriving.eq(self.arriving[thread]),
            queue.take.eq(board.take),
            state.start.eq(self.start[thread]),
            state.issued.eq(board.issued),
            state.raised.eq(outcome.raised),
            board.start.eq(self.start[thread]),
            board.present.eq(queue.present),
            board.free.eq(Cat(getattr(self, str(unit)).free for unit in UNITS.members)),
            board.released.eq(outcome.released),
            board.store_finished.eq(outcome.store_finished),
            board.failed.eq(outcome.failed),
            self.stop[thread].eq(board.stop),
            self.busy[thread].eq(board.busy),
            self.dropped[thread].eq(
                Mux(queue.present[0] & board.stop.cause.as_value().any(), queue.window[0].instruction, 0)
            ),
        ]
        m.d.sync += self.credits[thread].eq(board.take[0] + board.take[1])
        return queue, state, board

    def _choose(self, m: Module, boards: list[VectorScoreboard]) -> None:
        m.submodules.turns = turns = RoundRobin(len(boards))
        leader, units = turns.grant, [board.window[0].units.as_value() for board in boards]
        others = Signal(len(boards))
        partner = Signal(len(boards))
        # The turn moves on while a unit is busy, so threads that lost it go first when it is next free.
        ready = Signal(len(boards))
        owed = Signal(len(boards))
        m.d.comb += ready.eq(Cat(board.ready[0] for board in boards))
        waiting = ready | Cat(board.waits.unit for board in boards)
        m.d.sync += owed.eq(Mux(owed.any(), owed & waiting, ready) & ~(leader | partner))
        m.d.comb += [
            turns.requests.eq(Mux((ready & owed).any(), ready & owed, ready)),
            others.eq(
                ready
                & ~leader
                & Cat(~one_hot_select(leader, ((ours & theirs).any() for theirs in units)) for ours in units)
            ),
            partner.eq(others & -others),
        ]
        for board, leads, joins in zip(boards, leader, partner, strict=True):
            m.d.comb += board.issued.eq(Cat(leads | joins, leads & board.ready[1] & ~others.any()))
        pair = others.any() | Cat(board.issued[1] for board in boards).any()
        m.d.comb += self.issued.eq(Mux(pair, 2, leader.any()))
