"""Injection and ejection: joins a node's streams, one for each message class, to a router's local links."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.select import one_hot_select
from .flit import LinkInterface, link_signature
from .sender import Credits


class Injector(wiring.Component):
    """Sends one flit a cycle onto a link, round-robin among the streams that have a credit.

    Adds no latency. A stream with no credit stalls, and holds up no other.
    """

    i: list[stream.Interface]
    """Flits of each class. Class n is sent in virtual channel n, whatever its `channel` field says."""
    o: LinkInterface
    """To a receiver with `slots` slots in each channel."""

    def __init__(self, flit: data.StructLayout, *, classes: int, channels: int, slots: int) -> None:
        self._channels = channels
        self._slots = slots
        super().__init__(
            {
                "i": In(stream.Signature(flit)).array(classes),
                "o": Out(link_signature(flit, channels)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.credits = credits = Credits(channels=self._channels, slots=self._slots)
        m.submodules.arbiter = arbiter = RoundRobin(len(self.i))
        wiring.connect(m, wiring.flipped(self.o.credit), credits.returned)
        flits = [Value.cast(source.payload) for source in self.i]
        m.d.comb += [
            arbiter.requests.eq(Cat(source.valid for source in self.i) & credits.available),
            credits.spend.eq(arbiter.grant),
            Cat(source.ready for source in self.i).eq(arbiter.grant),
            self.o.flit.valid.eq(arbiter.requests.any()),
            self.o.flit.payload.eq(one_hot_select(arbiter.grant, flits)),
            self.o.flit.payload.channel.eq(arbiter.winner),
        ]
        return m


class Ejector(wiring.Component):
    """Takes flits off a link into a FIFO of `slots` entries for each class.

    A flit is offered from the cycle after it arrives, and its credit returns in the cycle after it is taken.
    A class that stalls holds up no other.
    """

    i: LinkInterface
    """From a sender that starts with `slots` credits in each channel."""
    o: list[stream.Interface]
    """Stream n has the flits of virtual channel n."""
    idle: Signal
    """It holds no flit and owes no credit."""

    def __init__(self, flit: data.StructLayout, *, classes: int, channels: int, slots: int) -> None:
        self._width = flit.size
        self._slots = slots
        super().__init__(
            {
                "i": In(link_signature(flit, channels)),
                "o": Out(stream.Signature(flit)).array(classes),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        flit = self.i.flit
        credit = self.i.credit
        for channel, sink in enumerate(self.o):
            m.submodules[f"queue_{channel}"] = queue = SyncFIFO(width=self._width, depth=self._slots)
            m.d.comb += [
                # The sender had a credit, so the FIFO has room.
                queue.w_en.eq(flit.valid & (flit.payload.channel == channel)),
                queue.w_data.eq(flit.payload),
                sink.valid.eq(queue.r_rdy),
                sink.payload.eq(queue.r_data),
                queue.r_en.eq(sink.ready),
            ]
            m.d.sync += credit.payload.count[channel].eq(sink.valid & sink.ready)
        m.d.comb += [
            credit.valid.eq(credit.payload.as_value().any()),
            self.idle.eq(~credit.valid & ~Cat(sink.valid for sink in self.o).any()),
        ]
        return m
