"""Decides which waiting flit each output of a switch sends."""

from collections.abc import Sequence
from itertools import combinations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ..link.flit import TIME_BITS
from ..topology import Turn


class OldestFirst(wiring.Component):
    """Grants the request with the earliest birth, and equals in rotation. `hold` is as for `RoundRobin`.

    Plain rotation at each hop would halve a source's share for every router on its way. The births
    are compared a cycle ahead, off the critical path: they are those of the requests that are `staying`
    for the next cycle. A new request has no priority in its first cycle.
    """

    requests: Signal
    staying: Signal
    births: data.View
    hold: Signal
    grant: Signal

    def __init__(self, count: int) -> None:
        births = data.ArrayLayout(TIME_BITS, count)
        super().__init__(
            {
                "requests": In(count),
                "staying": In(count),
                "births": In(births),
                "hold": In(1),
                "grant": Out(count),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        count = len(self.requests)
        elders: list[list[Value]] = [[] for _ in range(count)]
        for a, b in combinations(range(count), 2):
            # Births wrap, so the sign of the difference tells which came first.
            gap = Signal(TIME_BITS, name=f"gap_{a}_{b}")
            m.d.comb += gap.eq(self.births[a] - self.births[b])
            elders[b].append(self.staying[a] & gap[-1])
            elders[a].append(self.staying[b] & ~gap[-1] & gap.any())
        eldest = Signal(count)
        m.d.sync += eldest.eq(self.staying & ~Cat(Cat(others).any() for others in elders))

        m.submodules.rotation = rotation = RoundRobin(count)
        m.d.comb += [
            rotation.requests.eq(Mux(eldest.any(), eldest, self.requests)),
            rotation.hold.eq(self.hold),
            self.grant.eq(rotation.grant),
        ]
        return m


class Allocator(wiring.Component):
    """Picks the turns to `take` in this cycle, in one pass: at most one an output and one a read port.

    Each output alternates among the channels that have a flit and a credit, and offers itself to the
    oldest flit of that channel. Each read port then accepts one of its offers, in rotation.
    Every port has an element for each of `turns`, and `InputBuffer` says what they mean.
    """

    waiting: Signal
    staying: Signal
    births: data.View
    credited: Signal
    take: Signal

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._turns = tuple(turns)
        count = len(turns)
        births = data.ArrayLayout(TIME_BITS, count)
        super().__init__(
            {
                "waiting": In(count),
                "staying": In(count),
                "births": In(births),
                "credited": In(count),
                "take": Out(count),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        offers = {turn: Signal(name="offer_" + "_".join(map(str, turn[:4]))) for turn in self._turns}
        takes = {turn: Signal(name="take_" + "_".join(map(str, turn[:4]))) for turn in self._turns}
        for output in sorted({turn.output for turn in self._turns}):
            self._offer(m, output, offers, takes)
        for source, port in sorted({(turn.input, turn.read_port) for turn in self._turns}):
            turns = [turn for turn in self._turns if (turn.input, turn.read_port) == (source, port)]
            self._accept(m, f"input_{source}_read_{port}", turns, offers, takes)
        m.d.comb += self.take.eq(Cat(takes.values()))
        return m

    def _offer(self, m: Module, output: int, offers: dict[Turn, Signal], takes: dict[Turn, Signal]) -> None:
        turns = [turn for turn in self._turns if turn.output == output]
        channels = sorted({turn.next_channel for turn in turns})
        m.submodules[f"output_{output}"] = among_channels = RoundRobin(len(channels))
        ready = []
        for channel, chosen in zip(channels, among_channels.grant, strict=True):
            rivals = [turn for turn in turns if turn.next_channel == channel]
            indices = [self._turns.index(turn) for turn in rivals]
            m.submodules[f"output_{output}_channel_{channel}"] = by_age = OldestFirst(len(rivals))
            m.d.comb += [
                by_age.requests.eq(Cat(self.waiting[index] for index in indices)),
                by_age.staying.eq(Cat(self.staying[index] for index in indices)),
                by_age.births.eq(Cat(self.births[index] for index in indices)),
                by_age.hold.eq(~Cat(takes[turn] for turn in rivals).any()),
            ]
            m.d.comb += [
                offers[turn].eq(won & chosen) for turn, won in zip(rivals, by_age.grant, strict=True)
            ]
            ready.append(by_age.requests.any() & self.credited[indices[0]])
        m.d.comb += [
            among_channels.requests.eq(Cat(ready)),
            among_channels.hold.eq(~Cat(takes[turn] for turn in turns).any()),
        ]

    @staticmethod
    def _accept(
        m: Module, name: str, turns: list[Turn], offers: dict[Turn, Signal], takes: dict[Turn, Signal]
    ) -> None:
        outputs = sorted({turn.output for turn in turns})
        m.submodules[name] = among_outputs = RoundRobin(len(outputs))
        m.d.comb += among_outputs.requests.eq(
            Cat(Cat(offers[turn] for turn in turns if turn.output == output).any() for output in outputs)
        )
        m.d.comb += [
            takes[turn].eq(offers[turn] & among_outputs.grant[outputs.index(turn.output)]) for turn in turns
        ]
