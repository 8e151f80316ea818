"""The vector scheduler: each thread's context, the choice of two instructions, and their way to the units."""

from typing import NamedTuple, Protocol

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface
from ...common.select import one_hot_select
from ...common.shared import shared
from ..isa import REDUCTION_STEPS, REGISTERS
from ..scalar.ports import DISPATCH_WIDTH, STOP, THREAD_BITS
from .decode import DECODED, UNITS
from .ports import VECTOR_FLAGS
from .queue import WINDOW, VectorQueue
from .scoreboard import STALL, VectorScoreboard
from .state import FORMAT_PAIR, STATE, VectorState


class IssueInterface(Interface, Protocol):
    """An instruction on its way to a unit.

    Unlike a stream's, its `valid` waits for the receiver: it is high only while the unit is `free`.
    """

    valid: Signal
    """The unit must take the instruction. While this is low, the fields below `free` mean nothing."""
    free: Signal
    """From the unit: it can take an instruction in this cycle."""
    thread: Signal
    op: data.View
    """The `DECODED` instruction."""
    formats: data.View
    """The `FORMAT_PAIR` that it names."""
    state: data.View
    """Its thread's `STATE`."""
    step: Signal
    """Which step of a reduction this is. For any other instruction it is 0."""


ISSUE = wiring.Signature(
    {
        "valid": Out(1),
        "free": In(1),
        "thread": Out(THREAD_BITS),
        "op": Out(DECODED),
        "formats": Out(FORMAT_PAIR),
        "state": Out(STATE),
        "step": Out(range(REDUCTION_STEPS)),
    }
)
"""The signature of an `IssueInterface`, as the scheduler sees it."""

COMPLETION = data.StructLayout(
    {
        "written": REGISTERS,  # A bit for each register that an instruction which issues next may read.
        "claimed": REGISTERS,  # A bit for each that a unit has yet to read.
        "store_finished": 1,
        "flags": VECTOR_FLAGS,  # Those that are raised.
        "fault": STOP,  # Of a load or a store, or 0.
    }
)
"""What the units report about one thread in a cycle."""


class _Context(NamedTuple):
    """One thread's part of the scheduler."""

    queue: VectorQueue
    state: VectorState
    scoreboard: VectorScoreboard


class VectorScheduler(wiring.Component):
    """Issues one instruction from each of two threads, or else two from one, to different units.

    An instruction can issue two cycles after it arrives.
    """

    start: Signal
    """A bit for each thread whose state and fault are reset."""
    decoded: list[data.View]
    """The `DECODED` instruction of each dispatch lane."""
    arriving: list[Signal]
    """For each thread, a bit for each of `decoded` that is its own."""
    completions: list[data.View]
    """A `COMPLETION` for each thread."""
    simd: IssueInterface
    load_0: IssueInterface
    load_1: IssueInterface
    store: IssueInterface
    matrix: IssueInterface
    credits: list[Signal]
    """For each thread, how many instructions left its queue in the cycle before."""
    dropped: list[Signal]
    """For each thread, the instruction that a fault discards in this cycle, or 0."""
    stop: list[data.View]
    """A `STOP` for each thread: its first fault."""
    busy: Signal
    """A bit for each thread with a register write or a store outstanding."""
    issued: Signal
    """How many instructions issue in this cycle."""
    stall: data.View
    """The `STALL` of the lowest-numbered thread that has one."""
    empty: Signal
    """A bit for each thread whose queue is empty."""

    def __init__(self, *, threads: int) -> None:
        super().__init__(
            {
                "start": In(threads),
                "decoded": In(DECODED).array(DISPATCH_WIDTH),
                "arriving": In(DISPATCH_WIDTH).array(threads),
                "completions": In(COMPLETION).array(threads),
                **{str(unit): Out(ISSUE) for unit in UNITS.members},
                "credits": Out(range(WINDOW + 1)).array(threads),
                "dropped": Out(DECODED["instruction"].width).array(threads),
                "stop": Out(STOP).array(threads),
                "busy": Out(threads),
                "issued": Out(2),
                "stall": Out(STALL),
                "empty": Out(threads),
            }
        )

    def issue_port(self, unit: str) -> IssueInterface:
        """The port to one of the `UNITS`."""
        return getattr(self, unit)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        contexts = [self._context(m, thread) for thread in range(len(self.start))]
        scoreboards = [context.scoreboard for context in contexts]
        self._select(m, scoreboards)
        for unit in UNITS.members:
            self._steer(m, unit, contexts)
        # The last assignment wins, so the lowest thread is assigned last.
        for scoreboard in reversed(scoreboards):
            with m.If(scoreboard.stall.as_value().any()):
                m.d.comb += self.stall.eq(scoreboard.stall)
        m.d.comb += self.empty.eq(Cat(context.queue.empty for context in contexts))
        return m

    def _context(self, m: Module, thread: int) -> _Context:
        queue = VectorQueue()
        state = VectorState()
        scoreboard = VectorScoreboard()
        m.submodules[f"queue_{thread}"] = shared(queue)
        m.submodules[f"state_{thread}"] = shared(state)
        m.submodules[f"scoreboard_{thread}"] = shared(scoreboard)
        for port, decoded in zip(queue.decoded, self.decoded, strict=True):
            m.d.comb += port.eq(decoded)
        for slot, op in enumerate(queue.window):
            m.d.comb += [
                state.window[slot].eq(op),
                scoreboard.window[slot].eq(op),
                scoreboard.masks[slot].eq(queue.masks[slot]),
                scoreboard.formats[slot].eq(state.formats[slot]),
            ]

        completion = self.completions[thread]
        dropping = queue.present[0] & scoreboard.stop.cause.as_value().any()
        m.d.comb += [
            queue.arriving.eq(self.arriving[thread]),
            queue.take.eq(scoreboard.take),
            state.start.eq(self.start[thread]),
            state.issued.eq(scoreboard.issued),
            state.raised.eq(completion.flags),
            scoreboard.start.eq(self.start[thread]),
            scoreboard.present.eq(queue.present),
            scoreboard.free.eq(Cat(self.issue_port(unit).free for unit in UNITS.members)),
            scoreboard.written.eq(completion.written),
            scoreboard.claimed.eq(completion.claimed),
            scoreboard.store_finished.eq(completion.store_finished),
            scoreboard.access_fault.eq(completion.fault),
            self.stop[thread].eq(scoreboard.stop),
            self.busy[thread].eq(scoreboard.busy),
            self.dropped[thread].eq(Mux(dropping, queue.window[0].instruction, 0)),
        ]
        m.d.sync += self.credits[thread].eq(scoreboard.take[0] + scoreboard.take[1])
        return _Context(queue, state, scoreboard)

    def _select(self, m: Module, scoreboards: list[VectorScoreboard]) -> None:
        """Picks a leading thread round robin, and then the lowest other one that needs none of its units."""
        threads = len(scoreboards)
        ready = Signal(threads)
        passed_over = Signal(threads)
        m.d.comb += ready.eq(Cat(scoreboard.ready[0] for scoreboard in scoreboards))
        leader = self._lead(m, ready, passed_over)

        units = [scoreboard.window[0].units.as_value() for scoreboard in scoreboards]
        disjoint = []
        for ours in units:
            overlaps = [(ours & theirs).any() for theirs in units]
            disjoint.append(~one_hot_select(leader, overlaps))
        candidates = Signal(threads)
        partner = Signal(threads)
        m.d.comb += [
            candidates.eq(ready & ~leader & Cat(disjoint)),
            partner.eq(Cat(bit & ~candidates[:n].any() for n, bit in enumerate(candidates))),
        ]

        # The turn moves on while a unit is busy, which could starve a thread. So those that were ready and
        # lost go first when their unit is next free, and no others join them until all have been served.
        waiting = ready | Cat(scoreboard.stall.unit for scoreboard in scoreboards)
        unserved = Mux(passed_over.any(), passed_over & waiting, ready)
        m.d.sync += passed_over.eq(unserved & ~(leader | partner))

        # With no partner, the leader may issue its second instruction too.
        for scoreboard, leads, joins in zip(scoreboards, leader, partner, strict=True):
            second = leads & scoreboard.ready[1] & ~candidates.any()
            m.d.comb += scoreboard.issued.eq(Cat(leads | joins, second))
        dual_issue = candidates.any() | Cat(scoreboard.issued[1] for scoreboard in scoreboards).any()
        m.d.comb += self.issued.eq(Mux(dual_issue, 2, leader.any()))

    @staticmethod
    def _lead(m: Module, ready: Value, passed_over: Value) -> Value:
        """A matrix arbiter: the order of the threads comes from registers, as `ready` comes late.

        Those that were passed over are first, and then those whose turn in this round is still to come.
        """
        threads = range(len(ready))
        had_turn = Signal(len(ready))
        leader = Signal(len(ready))
        ranks = [Cat(had_turn[n], ~passed_over[n]) for n in threads]
        for ours in threads:
            ahead = Cat(ranks[n] <= ranks[ours] if n < ours else ranks[n] < ranks[ours] for n in threads)
            m.d.comb += leader[ours].eq(ready[ours] & ~(ready & ahead).any())
        with m.If(ready.any()):
            m.d.sync += had_turn.eq(Cat(leader[n:].any() for n in threads))
        return leader

    def _steer(self, m: Module, unit: str, contexts: list[_Context]) -> None:
        """Gives a unit whichever instruction issues to it.

        A thread can give it only the older of its instructions that need it, which is known early. So only
        the choice of the thread waits for the scheduler's decision, and thread 0 is the default.
        """
        port = self.issue_port(unit)
        issues = Signal(len(contexts), name=f"issues_to_{unit}")
        m.d.comb += port.valid.eq(issues.any())
        for thread, context in enumerate(contexts):
            window = context.queue.window
            needs = Cat(op.units[unit] for op in window)
            m.d.comb += issues[thread].eq((context.scoreboard.issued & needs).any())
            with m.If(issues[thread] if thread else Const(1)):
                m.d.comb += [
                    port.thread.eq(thread),
                    port.step.eq(context.scoreboard.step),
                    port.op.eq(Mux(needs[0], *window)),
                    port.formats.eq(Mux(needs[0], *context.state.formats)),
                    port.state.eq(context.state.state),
                ]
