"""Routing on a one-way torus: round the first ring, forking into the second wherever the rectangle lies."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...noc.link.flit import COORDINATE, COORDINATE_BITS, RECTANGLE
from ...noc.topology import Direction, Turn
from .packet import CLASSES
from .topology import TRAVEL

LOCAL, FIRST, SECOND = PORTS = range(3)
EXITS = {LOCAL: (LOCAL, FIRST, SECOND), FIRST: (LOCAL, FIRST, SECOND), SECOND: (LOCAL, SECOND)}
CROSSED = len(CLASSES)
"""Added to the channel of a flit on or beyond its ring's dateline, the link that wraps round."""


def torus_turns() -> list[Turn]:
    """Each output has a read port of its own at every input, so a multicast forks at full rate."""
    turns = []
    for entry, exits in EXITS.items():
        for before in (0,) if entry == LOCAL else (0, CROSSED):
            for read_port, output in enumerate(exits):
                stays_crossed = output == entry and before
                for after in (0,) if output == LOCAL else (CROSSED,) if stays_crossed else (0, CROSSED):
                    turns += [Turn(entry, kind + before, output, kind + after, read_port) for kind in CLASSES]
    return sorted(turns)


class TorusRouting(wiring.Component):
    """The turns that a flit takes from the port `entry`, a bit for each of `torus_turns`. Combinational.

    A flit reaches each receiver by the links and channels that a unicast would take, which keeps order
    between the two. It never goes the whole way round a ring.
    """

    x: Signal
    y: Signal
    columns: Signal
    rows: Signal
    source: data.View
    dest: data.View
    skip_source: Signal
    route: Signal

    def __init__(self, *, noc: int, entry: int) -> None:
        self._ways, self._entry = TRAVEL[noc], entry
        self._turns = [turn for turn in torus_turns() if turn.input == entry]
        super().__init__(
            {
                **dict.fromkeys(("x", "y", "columns", "rows"), In(COORDINATE_BITS)),
                "source": In(COORDINATE),
                "dest": In(RECTANGLE),
                "skip_source": In(1),
                "route": Out(len(self._turns)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        (on_first, first_goes_on, first_wraps), (on_second, second_goes_on, second_wraps) = (
            self._ring(m, way) for way in self._ways
        )
        skipped = self.skip_source if self._entry == LOCAL else 0
        wanted = {
            LOCAL: on_first & on_second & (skipped == 0),
            FIRST: first_goes_on,
            SECOND: on_first & second_goes_on,
        }
        wraps = {FIRST: first_wraps, SECOND: second_wraps}

        def takes(turn: Turn) -> Value:
            if turn.output == LOCAL or (turn.output == turn.input and turn.channel >= CROSSED):
                return wanted[turn.output]
            return wanted[turn.output] & (wraps[turn.output] == (turn.next_channel >= CROSSED))

        m.d.comb += self.route.eq(Cat(map(takes, self._turns)))
        return m

    def _ring(self, m: Module, way: Direction) -> tuple[Signal, Signal, Signal]:
        """On one ring: is this place in the span, has the flit further to go, and does the next link wrap?"""
        axis, size = ("x", self.columns) if way.step[0] else ("y", self.rows)
        here, source = getattr(self, axis), self.source[axis]
        start, end = self.dest[f"{axis}0"], self.dest[f"{axis}1"]
        rising = sum(way.step) > 0

        def no_later(a: Value, b: Value) -> Value:
            return a <= b if rising else a >= b

        def in_span(place: Value) -> Value:
            started, unfinished = no_later(start, place), no_later(place, end)
            return Mux(no_later(start, end), started & unfinished, started | unfinished)

        within, goes_on, wraps = (Signal(name=f"{axis}_{name}") for name in ("within", "goes_on", "wraps"))
        following = Signal(COORDINATE_BITS, name=f"{axis}_following")
        # If the span starts behind the source, its first places are reached last, on the way back round.
        starts_behind = in_span(source) & (source != start)
        m.d.comb += [
            wraps.eq(here == (size - 1 if rising else 0)),
            following.eq(Mux(wraps, 0, here + 1) if rising else Mux(wraps, size - 1, here - 1)),
            within.eq(in_span(here)),
            goes_on.eq((following != source) & ((here != end) | starts_behind)),
        ]
        return within, goes_on, wraps
