"""Dimension-order routing on a unidirectional torus, with tree multicast and dateline virtual channels.

A flit goes round the first ring, and forks into the second wherever its rectangle lies. A ring is a cycle of
buffers, which could deadlock. So a flit moves to a second set of virtual channels at the ring's dateline, the
link that wraps round. No flit goes the whole way round, so neither set forms a cycle.
"""

from itertools import product
from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...noc.link.flit import COORDINATE, COORDINATE_BITS, RECTANGLE
from ...noc.topology import Direction, Turn
from .packet import CLASSES
from .topology import TRAVEL

# A router's ports: its own node, and its two rings in dimension order.
LOCAL = 0
FIRST = 1
SECOND = 2
PORTS = range(3)

EXITS = {LOCAL: (LOCAL, FIRST, SECOND), FIRST: (LOCAL, FIRST, SECOND), SECOND: (LOCAL, SECOND)}
"""The outputs that each input can reach. A flit never turns from the second ring back into the first."""
CROSSED = len(CLASSES)
"""Added to the channel of a flit on or beyond its ring's dateline."""

POSITION_PORTS = dict.fromkeys(("x", "y", "columns", "rows"), In(COORDINATE_BITS))
"""A node's coordinates, and the size of its torus."""


def _next_offsets(entry: int, offset: int, output: int) -> tuple[int, ...]:
    """The channel offsets, 0 or `CROSSED`, with which a flit that came with `offset` may leave."""
    if output == LOCAL:
        return (0,)
    if output == entry and offset == CROSSED:
        return (CROSSED,)
    return (0, CROSSED)


def torus_turns() -> list[Turn]:
    """Every path through a router's switch, from an input's channel to an output's.

    Each output has a read port of its own at every input, so a multicast forks at full rate.
    """
    turns = []
    for entry, exits in EXITS.items():
        offsets = (0,) if entry == LOCAL else (0, CROSSED)
        for message_class, offset in product(CLASSES, offsets):
            channel = message_class + offset
            for read_port, output in enumerate(exits):
                for next_offset in _next_offsets(entry, offset, output):
                    turns.append(Turn(entry, channel, output, message_class + next_offset, read_port))
    return sorted(turns)


def _precedes(a: Value, b: Value) -> Value:
    """Whether `a` + 1 = `b`, with no carry chain: if so, the bits that carry are those that fall to 0."""
    return (a ^ b) == Cat(Const(1), a & ~b)[: len(a)]


class _RingRoute(NamedTuple):
    """Where a flit stands on one ring."""

    in_span: Signal
    """This place is within the rectangle's span on that ring."""
    continues: Signal
    """The flit has places further round the ring to reach."""
    at_dateline: Signal
    """The link out of this place is the one that wraps round."""


class TorusRouting(wiring.Component):
    """Route computation for the flit that arrives at the port `entry`. Combinational.

    A flit reaches each receiver by the links and channels that a unicast would take, which keeps order
    between the two. It never goes the whole way round a ring.
    """

    # See `POSITION_PORTS`.
    x: Signal
    y: Signal
    columns: Signal
    rows: Signal

    source: data.View
    """The `COORDINATE` of the flit's sender."""
    dest: data.View
    """The `RECTANGLE` of its receivers."""
    skip_source: Signal
    """Its sender is not a receiver, even if it lies in the rectangle."""
    route: Signal
    """A bit for each of `torus_turns` from `entry`. The switch ignores those of the other input channels."""

    def __init__(self, *, noc: int, entry: int) -> None:
        self._directions = TRAVEL[noc]
        self._entry = entry
        self._turns = [turn for turn in torus_turns() if turn.input == entry]
        super().__init__(
            {
                **POSITION_PORTS,
                "source": In(COORDINATE),
                "dest": In(RECTANGLE),
                "skip_source": In(1),
                "route": Out(len(self._turns)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        first = self._route_on_ring(m, self._directions[0])
        second = self._route_on_ring(m, self._directions[1])
        # A flit never comes back round to its sender, so only the local input has one to skip.
        skip_local = self.skip_source if self._entry == LOCAL else 0
        wants_output = {
            LOCAL: first.in_span & second.in_span & (skip_local == 0),
            FIRST: first.continues,
            SECOND: first.in_span & second.continues,
        }
        at_dateline = {FIRST: first.at_dateline, SECOND: second.at_dateline}

        def takes(turn: Turn) -> Value:
            stays_crossed = turn.output == turn.input and turn.channel >= CROSSED
            if turn.output == LOCAL or stays_crossed:
                return wants_output[turn.output]
            # This output has two turns, and the dateline chooses between their channels.
            crosses = turn.next_channel >= CROSSED
            return wants_output[turn.output] & (at_dateline[turn.output] == crosses)

        m.d.comb += self.route.eq(Cat(takes(turn) for turn in self._turns))
        return m

    def _route_on_ring(self, m: Module, direction: Direction) -> _RingRoute:
        axis = "x" if direction.step[0] else "y"
        here = self.x if axis == "x" else self.y
        size = self.columns if axis == "x" else self.rows
        source = self.source[axis]
        start = self.dest[f"{axis}0"]
        end = self.dest[f"{axis}1"]
        ascending = sum(direction.step) > 0

        def no_later(a: Value, b: Value) -> Value:
            return a <= b if ascending else a >= b

        def span_contains(place: Value) -> Value:
            from_start = no_later(start, place)
            up_to_end = no_later(place, end)
            # A span that ends before it starts wraps round the ring.
            return Mux(no_later(start, end), from_start & up_to_end, from_start | up_to_end)

        in_span = Signal(name=f"{axis}_in_span")
        continues = Signal(name=f"{axis}_continues")
        at_dateline = Signal(name=f"{axis}_at_dateline")
        if ascending:
            m.d.comb += at_dateline.eq(_precedes(here, size))
            source_is_next = Mux(at_dateline, source == 0, _precedes(here, source))
        else:
            m.d.comb += at_dateline.eq(here == 0)
            source_is_next = Mux(at_dateline, _precedes(source, size), _precedes(source, here))

        # If the span starts behind the source, its first places are reached last, on the way back round.
        starts_behind = span_contains(source) & (source != start)
        m.d.comb += [
            in_span.eq(span_contains(here)),
            continues.eq(~source_is_next & ((here != end) | starts_behind)),
        ]
        return _RingRoute(in_span, continues, at_dateline)
