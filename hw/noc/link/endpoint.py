"""Injection and ejection: joins a node's streams, one for each message class, to a router's local links."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.select import one_hot_select
from ...common.shared import shared
from ...config import Slots
from .flit import LinkInterface, arrivals, link_signature
from .sender import Credits
from .slots import ClassQueues


class Injector(wiring.Component):
    """Sends one flit a cycle onto a link, round-robin among the streams that have a credit.

    Adds no latency. A stream with no credit stalls, and holds up no other.
    """

    i: list[stream.Interface]
    """Flits of each class. Class n is sent in virtual channel n, whatever its `channel` field says."""
    o: LinkInterface
    """To a receiver whose buffer is `slots`."""

    def __init__(self, flit: data.StructLayout, *, classes: int, channels: int, slots: Slots) -> None:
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
        credits = Credits(channels=self._channels, slots=self._slots)
        m.submodules.credits = shared(credits)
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
    """Takes flits off a link into a FIFO for each class.

    A flit is offered from the cycle after it arrives, and its credit returns in the cycle after it is taken.
    A class that stalls holds up no other.
    """

    i: LinkInterface
    """From a sender that counts credits for `slots`."""
    o: list[stream.Interface]
    """Stream n has the flits of virtual channel n."""
    idle: Signal
    """It holds no flit and owes no credit."""

    def __init__(self, flit: data.StructLayout, *, classes: int, channels: int, slots: Slots) -> None:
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
        queues = ClassQueues(width=self._width, classes=len(self.o), slots=self._slots)
        m.submodules.queues = queues
        m.d.comb += [
            queues.arrive.eq(arrivals(flit, len(self.o))),
            queues.payload.eq(flit.payload),
            credit.payload.eq(queues.freed.as_value()),
            credit.valid.eq(queues.freed.as_value().any()),
            self.idle.eq(queues.idle),
        ]
        for queue, sink in zip(queues.o, self.o, strict=True):
            m.d.comb += [
                sink.valid.eq(queue.valid),
                sink.payload.eq(queue.payload),
                queue.ready.eq(sink.ready),
            ]
        return m
