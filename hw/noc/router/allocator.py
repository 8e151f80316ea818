"""Switch allocation: decides which waiting flit each output of a switch sends."""

from collections.abc import Sequence
from itertools import combinations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ..link.flit import TIME_BITS
from ..topology import Turn

_ByTurn = dict[Turn, Signal]


class AgeArbiter(wiring.Component):
    """Age-based arbitration: grants the request with the earliest birth, and breaks ties round-robin.

    Plain round-robin at each hop would halve a source's share for every router on its way. Ages are
    compared a cycle ahead, off the critical path, so a new request has no priority in its first cycle.
    The grant comes in the same cycle as the requests.
    """

    requests: Signal
    """A bit for each requester."""
    next_requests: Signal
    """The requesters that are sure to ask in the next cycle. Only these are compared."""
    next_births: data.View
    """The births of the flits that they will ask for."""
    hold: Signal
    """The grant went unused, so the winner keeps its priority, as in `RoundRobin`."""
    grant: Signal
    """One-hot, or zero if there is no request."""

    def __init__(self, count: int) -> None:
        super().__init__(
            {
                "requests": In(count),
                "next_requests": In(count),
                "next_births": In(data.ArrayLayout(TIME_BITS, count)),
                "hold": In(1),
                "grant": Out(count),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        count = len(self.requests)
        # An age matrix: for each requester, whether each of the others is strictly older.
        older: list[list[Value]] = [[] for _ in range(count)]
        for a, b in combinations(range(count), 2):
            # Births wrap, so the sign of the difference tells which came first.
            difference = Signal(TIME_BITS, name=f"birth_difference_{a}_{b}")
            m.d.comb += difference.eq(self.next_births[a] - self.next_births[b])
            negative = difference[-1]
            older[b].append(self.next_requests[a] & negative)
            older[a].append(self.next_requests[b] & ~negative & difference.any())
        has_older = Cat(Cat(others).any() for others in older)
        oldest = Signal(count)
        m.d.sync += oldest.eq(self.next_requests & ~has_older)

        m.submodules.arbiter = arbiter = RoundRobin(count)
        m.d.comb += [
            arbiter.requests.eq(Mux(oldest.any(), oldest, self.requests)),
            arbiter.hold.eq(self.hold),
            self.grant.eq(arbiter.grant),
        ]
        return m


class Allocator(wiring.Component):
    """A separable, output-first switch allocator. It grants at most one turn an output, and one a read port.

    First each output picks a virtual channel that has a flit and a credit, round-robin, and offers itself
    to the oldest flit of that channel. Then each read port accepts one of its offers, round-robin. There is
    one iteration, within the cycle. As in iSLIP, an output's priority moves on only when its offer is
    accepted.

    Every port has an element for each of `turns`.
    """

    waiting: Signal
    """The turn's queue has a flit."""
    next_waiting: Signal
    """It still has one after this cycle's `take`."""
    next_births: data.View
    """The birth of the flit that is then at its head."""
    has_credit: Signal
    """The turn's output has a credit in its `next_channel`."""
    take: Signal
    """The grants: the head of the turn's queue crosses the switch in this cycle."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._turns = tuple(turns)
        count = len(turns)
        super().__init__(
            {
                "waiting": In(count),
                "next_waiting": In(count),
                "next_births": In(data.ArrayLayout(TIME_BITS, count)),
                "has_credit": In(count),
                "take": Out(count),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        offers = {turn: Signal(name=f"offer_{_label(turn)}") for turn in self._turns}
        takes = {turn: Signal(name=f"take_{_label(turn)}") for turn in self._turns}
        for output in sorted({turn.output for turn in self._turns}):
            self._output_stage(m, output, offers, takes)
        for source, read_port in sorted({(turn.input, turn.read_port) for turn in self._turns}):
            self._input_stage(m, source, read_port, offers, takes)
        m.d.comb += self.take.eq(Cat(takes.values()))
        return m

    def _output_stage(self, m: Module, output: int, offers: _ByTurn, takes: _ByTurn) -> None:
        """Offers an output to one of the turns that lead to it."""
        turns = [turn for turn in self._turns if turn.output == output]
        channels = sorted({turn.next_channel for turn in turns})
        m.submodules[f"output_{output}_arbiter"] = channel_arbiter = RoundRobin(len(channels))
        eligible = []
        for channel, channel_granted in zip(channels, channel_arbiter.grant, strict=True):
            contenders = [turn for turn in turns if turn.next_channel == channel]
            indices = [self._turns.index(turn) for turn in contenders]
            # Each channel has an age arbiter of its own, which works in parallel with the channel arbiter.
            age_arbiter = AgeArbiter(len(contenders))
            m.submodules[f"output_{output}_channel_{channel}_arbiter"] = age_arbiter
            m.d.comb += [
                age_arbiter.requests.eq(Cat(self.waiting[index] for index in indices)),
                age_arbiter.next_requests.eq(Cat(self.next_waiting[index] for index in indices)),
                age_arbiter.next_births.eq(Cat(self.next_births[index] for index in indices)),
                age_arbiter.hold.eq(~Cat(takes[turn] for turn in contenders).any()),
            ]
            for turn, granted in zip(contenders, age_arbiter.grant, strict=True):
                m.d.comb += offers[turn].eq(granted & channel_granted)
            # The contenders share one credit counter, so the first speaks for all.
            eligible.append(age_arbiter.requests.any() & self.has_credit[indices[0]])
        m.d.comb += [
            channel_arbiter.requests.eq(Cat(eligible)),
            channel_arbiter.hold.eq(~Cat(takes[turn] for turn in turns).any()),
        ]

    def _input_stage(self, m: Module, source: int, read_port: int, offers: _ByTurn, takes: _ByTurn) -> None:
        """Accepts one of the offers to a read port of the input `source`."""
        turns = [turn for turn in self._turns if turn.input == source and turn.read_port == read_port]
        outputs = sorted({turn.output for turn in turns})
        m.submodules[f"input_{source}_read_{read_port}_arbiter"] = arbiter = RoundRobin(len(outputs))
        requests = []
        for output, granted in zip(outputs, arbiter.grant, strict=True):
            to_output = [turn for turn in turns if turn.output == output]
            requests.append(Cat(offers[turn] for turn in to_output).any())
            m.d.comb += [takes[turn].eq(offers[turn] & granted) for turn in to_output]
        m.d.comb += arbiter.requests.eq(Cat(requests))


def _label(turn: Turn) -> str:
    """A turn, as it appears in the names of signals."""
    return f"{turn.input}_{turn.channel}_{turn.output}_{turn.next_channel}"
