"""The wait of a multicast for its path, which Blackhole reserves before it sends any data."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

from ...noc.link.flit import COORDINATE_BITS
from ...noc.topology import Direction
from ..torus.packet import FLIT, TAG_BITS
from ..torus.routing import POSITION_PORTS
from ..torus.topology import TRAVEL

PACKET_FLITS = 256
"""A reservation lasts for one of Blackhole's packets, which is at most 16 KiB."""
ISSUED = data.StructLayout({"tag": TAG_BITS, "linked": 1})


class _State(enum.Enum, shape=2):
    FREE = 0
    MEASURING = 1
    """It works out how far away the last receiver is."""
    WAITING = 2
    RESERVED = 3


class PathReservation(wiring.Component):
    """Holds back each packet of a multicast for 3 + hops × `hop_cycles` cycles, and the requests behind it.

    The hops are those to the farthest receiver. A packet that follows one of a `linked` transfer does not
    wait, and nor does a unicast. This is only the wait: the tori need no reservation, and no link is held.
    """

    # See `POSITION_PORTS`.
    x: Signal
    y: Signal
    columns: Signal
    rows: Signal

    issued: stream.Interface
    """Of `ISSUED`: each transfer, at least two cycles before its first flit."""
    i: stream.Interface
    """Of `FLIT`: the interface's requests. No state changes unless it is `valid`, or just after `issued`."""
    o: stream.Interface
    """Of `FLIT`, to the router, in the same cycle."""

    def __init__(self, *, noc: int, tags: int, hop_cycles: int) -> None:
        self._directions = TRAVEL[noc]
        self._tags = tags
        self._hop_cycles = hop_cycles
        super().__init__(
            {
                **POSITION_PORTS,
                "issued": In(stream.Signature(ISSUED, always_ready=True)),
                "i": In(stream.Signature(FLIT)),
                "o": Out(stream.Signature(FLIT)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        header = self.i.payload.header
        state = Signal(_State)
        passes = Signal()
        starts = Signal()
        m.d.comb += [
            passes.eq(~header.multicast | (state == _State.RESERVED)),
            starts.eq(self.i.valid & header.multicast & (state == _State.FREE)),
            self.o.payload.eq(self.i.payload),
            self.o.valid.eq(self.i.valid & passes),
            self.i.ready.eq(self.o.ready & passes),
        ]
        first_ring, second_ring = (self._reach(m, direction, starts) for direction in self._directions)
        linked = self._remember_links(m)

        hops = Signal(COORDINATE_BITS + 1)
        hop_timer = Signal(range(self._hop_cycles + 1))
        flits = Signal(range(PACKET_FLITS))
        with m.Switch(state):
            with m.Case(_State.FREE), m.If(starts):
                m.d.sync += state.eq(_State.MEASURING)
            with m.Case(_State.MEASURING):
                m.d.sync += [state.eq(_State.WAITING), hops.eq(first_ring + second_ring)]
            with m.Case(_State.WAITING):
                with m.If(hops == 0):
                    m.d.sync += state.eq(_State.RESERVED)
                with m.Elif(hop_timer == self._hop_cycles - 1):
                    m.d.sync += [hops.eq(hops - 1), hop_timer.eq(0)]
                with m.Else():
                    m.d.sync += hop_timer.eq(hop_timer + 1)
            with m.Case(_State.RESERVED), m.If(self.i.valid & self.o.ready & header.multicast):
                m.d.sync += flits.eq(Mux(header.last, 0, flits + 1))
                ends_packet = header.last | (flits == PACKET_FLITS - 1)
                with m.If(ends_packet & ~linked.bit_select(header.tag, 1)):
                    m.d.sync += state.eq(_State.FREE)
        return m

    def _remember_links(self, m: Module) -> Signal:
        """A bit for each tag: its transfer is `linked`. The tag comes late, so it is registered first."""
        linked = Signal(self._tags)
        is_new = Signal()
        newest = Signal(ISSUED)
        m.d.sync += is_new.eq(self.issued.valid)
        with m.If(self.issued.valid):
            m.d.sync += newest.eq(self.issued.payload)
        with m.If(is_new):
            m.d.sync += linked.bit_select(newest.tag, 1).eq(newest.linked)
        return linked

    def _reach(self, m: Module, direction: Direction, load: Signal) -> Value:
        """How many hops the flit goes round one ring. It is valid from the cycle after `load`."""
        axis = "x" if direction.step[0] else "y"
        here = self.x if axis == "x" else self.y
        size = self.columns if axis == "x" else self.rows

        def hops_to(corner: int) -> Signal:
            place = self.i.payload.dest[f"{axis}{corner}"]
            low, high = (here, place) if sum(direction.step) > 0 else (place, here)
            hops = Signal(COORDINATE_BITS, name=f"hops_to_{axis}{corner}")
            with m.If(load):
                m.d.sync += hops.eq(Mux(low <= high, high - low, high - low + size))
            return hops

        to_start = hops_to(0)
        to_end = hops_to(1)
        # A span that starts behind this node is not finished until the place just before it.
        return Mux(to_start > to_end, size - 1, to_end)[:COORDINATE_BITS]
