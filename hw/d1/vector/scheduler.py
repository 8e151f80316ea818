"""The vector scheduler: each thread's context, the choice of two instructions, and their way to the units."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface
from ...common.shared import shared
from ..isa import REDUCTION_STEPS, REGISTERS
from ..scalar.ports import DISPATCH_WIDTH, STOP, THREAD_BITS
from .decode import DECODED, UNITS, field
from .elements import format_size
from .ports import REGISTER_BITS, SIZE_BITS, VECTOR_FLAGS
from .queue import WINDOW, VectorQueue, by_age, oldest_of
from .scoreboard import STALL, VectorScoreboard
from .state import FORMAT_PAIR, STATE, VectorState

OPERANDS = data.StructLayout(
    {
        "a": REGISTER_BITS,  # va. The later steps of a reduction go on from the partial result in vd.
        "b": REGISTER_BITS,  # vb, or va if there is none.
        "size": SIZE_BITS,  # Of the elements: that of the format, if there is one.
    }
)
"""Fields that are chosen before an instruction issues, as a unit has no time to choose after."""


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
    operands: data.View
    """Its `OPERANDS`."""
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
        "operands": Out(OPERANDS),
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
        "fault": STOP,  # Of a load or a store, unless its cause is `NONE`.
    }
)
"""What the units report about one thread in a cycle."""


class _Context(NamedTuple):
    """One thread's part of the scheduler."""

    queue: VectorQueue
    state: VectorState
    scoreboard: VectorScoreboard
    operands: list[data.View]
    """The `OPERANDS` of each bank's instruction."""
    oldest: data.View
    """Its oldest `DECODED` instruction."""
    issued: Signal
    """A bit for each of its two oldest that issues, oldest first."""


class _Rivalry(NamedTuple):
    """How one thread's oldest instruction stands against each thread's. It is known early in the cycle."""

    overlaps: Value
    """A bit for each other thread that needs one of the same units."""
    outranked: Value
    """A bit for each that has the higher priority."""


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
        ready = Signal(len(contexts))
        m.d.comb += ready.eq(Cat(scoreboard.ready[0] for scoreboard in scoreboards))
        rivalries = self._select(m, contexts, ready)
        for unit in UNITS.members:
            self._steer(m, unit, contexts, ready, rivalries)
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
        operands = [Signal(OPERANDS, name=f"operands_{thread}_{bank}") for bank in range(WINDOW)]
        for bank, op in enumerate(queue.window):
            m.d.comb += [
                operands[bank].a.eq(Mux(scoreboard.step.any(), field(op, "vd"), field(op, "va"))),
                operands[bank].b.eq(Mux(op.control.vb, field(op, "vb"), field(op, "va"))),
                operands[bank].size.eq(
                    Mux(op.control.format, format_size(state.formats[bank].a), field(op, "size"))
                ),
                state.window[bank].eq(op),
                scoreboard.window[bank].eq(op),
                scoreboard.masks[bank].eq(queue.masks[bank]),
                scoreboard.formats[bank].eq(state.formats[bank]),
            ]

        completion = self.completions[thread]
        oldest = Signal(DECODED, name=f"oldest_{thread}")
        issued = Signal(WINDOW, name=f"issued_{thread}")
        dropping = by_age(queue.head, queue.present)[0] & scoreboard.stop.cause.as_value().any()
        m.d.comb += [
            oldest.eq(Mux(queue.head, queue.window[1], queue.window[0])),
            queue.arriving.eq(self.arriving[thread]),
            queue.take.eq(scoreboard.take),
            state.start.eq(self.start[thread]),
            state.oldest.eq(oldest),
            state.issued.eq(scoreboard.issued),
            state.oldest_issues.eq(issued[0]),
            state.raised.eq(completion.flags),
            scoreboard.start.eq(self.start[thread]),
            scoreboard.present.eq(queue.present),
            scoreboard.head.eq(queue.head),
            scoreboard.oldest.eq(oldest),
            scoreboard.issued.eq(by_age(queue.head, issued)),
            scoreboard.free.eq(Cat(self.issue_port(unit).free for unit in UNITS.members)),
            scoreboard.written.eq(completion.written),
            scoreboard.claimed.eq(completion.claimed),
            scoreboard.store_finished.eq(completion.store_finished),
            scoreboard.access_fault.eq(completion.fault),
            self.stop[thread].eq(scoreboard.stop),
            self.busy[thread].eq(scoreboard.busy),
            self.dropped[thread].eq(Mux(dropping, oldest.instruction, 0)),
        ]
        m.d.sync += self.credits[thread].eq(scoreboard.take[0] + scoreboard.take[1])
        return _Context(queue, state, scoreboard, operands, oldest, issued)

    def _select(self, m: Module, contexts: list[_Context], ready: Value) -> list[_Rivalry]:
        """Picks a leading thread round robin, and then the lowest other one that has its units to itself.

        It is a matrix arbiter: the order of the threads comes from registers, as `ready` comes late.
        """
        threads = len(contexts)
        had_turn = Signal(threads)
        passed_over = Signal(threads)
        # Those that were passed over are first, and then those whose turn in this round is still to come.
        ranks = [Cat(had_turn[n], ~passed_over[n]) for n in range(threads)]
        rivalries = [self._rivalry(m, contexts, ranks, thread) for thread in range(threads)]

        leader = Signal(threads)
        candidates = Signal(threads)
        partner = Signal(threads)
        alone = Signal(threads)  # Every other thread that is ready needs one of its units.
        for thread, rivalry in enumerate(rivalries):
            rivals = ready & rivalry.outranked
            m.d.comb += [
                leader[thread].eq(ready[thread] & ~rivals.any()),
                candidates[thread].eq(ready[thread] & rivals.any() & ~(rivals & rivalry.overlaps).any()),
                alone[thread].eq(~(ready & ~rivalry.overlaps & ~Const(1 << thread, threads)).any()),
            ]
        m.d.comb += partner.eq(Cat(bit & ~candidates[:n].any() for n, bit in enumerate(candidates)))
        with m.If(ready.any()):
            m.d.sync += had_turn.eq(Cat(leader[n:].any() for n in range(threads)))

        # The turn moves on while a unit is busy, which could starve a thread. So those that were ready and
        # lost go first when their unit is next free, and no others join them until all have been served.
        waiting = ready | Cat(context.scoreboard.stall.unit for context in contexts)
        unserved = Mux(passed_over.any(), passed_over & waiting, ready)
        m.d.sync += passed_over.eq(unserved & ~(leader | partner))

        # A leader that is alone may issue its second instruction too.
        for context, leads, joins, is_alone in zip(contexts, leader, partner, alone, strict=True):
            m.d.comb += context.issued.eq(Cat(leads | joins, leads & is_alone & context.scoreboard.ready[1]))
        dual_issue = candidates.any() | Cat(context.issued[1] for context in contexts).any()
        m.d.comb += self.issued.eq(Mux(dual_issue, 2, leader.any()))
        return rivalries

    @staticmethod
    def _rivalry(m: Module, contexts: list[_Context], ranks: Sequence[Value], ours: int) -> _Rivalry:
        overlaps = Signal(len(contexts), name=f"overlaps_{ours}")
        outranked = Signal(len(contexts), name=f"outranked_{ours}")
        units = [context.oldest.units.as_value() for context in contexts]
        for theirs, rank in enumerate(ranks):
            if theirs != ours:
                m.d.comb += [
                    overlaps[theirs].eq((units[ours] & units[theirs]).any()),
                    outranked[theirs].eq(rank <= ranks[ours] if theirs < ours else rank < ranks[ours]),
                ]
        return _Rivalry(overlaps, outranked)

    def _steer(
        self, m: Module, unit: str, contexts: list[_Context], ready: Value, rivalries: list[_Rivalry]
    ) -> None:
        """Gives a unit whichever instruction issues to it.

        A thread can give it only the older of its instructions that need it, which is known early. The choice
        of the thread does not wait for `_select` either, but follows the same rules. Thread 0 is the default.
        """
        port = self.issue_port(unit)
        valid = []
        for thread, context in enumerate(contexts):
            window = context.queue.window
            formats = context.state.formats
            operands = context.operands
            needs = Cat(op.units[unit] for op in window)
            valid.append((context.issued & by_age(context.queue.head, needs)).any())
            bank = Signal(name=f"{unit}_bank_{thread}")
            m.d.comb += bank.eq(oldest_of(context.queue.head, needs))
            overlaps, outranked = rivalries[thread]
            has_no_need = Mux(context.oldest.units[unit], 0, ~Const(1 << thread, len(contexts)))
            gives_way_to = (overlaps & outranked) | (~overlaps & has_no_need)
            has_unit = ready[thread] & ~(ready & gives_way_to).any()
            with m.If(has_unit if thread else Const(1)):
                m.d.comb += [
                    port.thread.eq(thread),
                    port.step.eq(context.scoreboard.step),
                    port.op.eq(Mux(bank, window[1], window[0])),
                    port.operands.eq(Mux(bank, operands[1], operands[0])),
                    port.formats.eq(Mux(bank, formats[1], formats[0])),
                    port.state.eq(context.state.state),
                ]
        m.d.comb += port.valid.eq(Cat(valid).any())
