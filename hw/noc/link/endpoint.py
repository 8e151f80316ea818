"""Joins a node's streams, one for each class, to a router's local links."""

from typing import Any

from amaranth import Cat, Module, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.select import one_hot_select
from .flit import link_signature
from .sender import Credits


class Injector(wiring.Component):
    """Sends a flit a cycle from the streams `i` that have a credit, in rotation. Stream n is channel n."""

    i: Any
    o: Any

    def __init__(self, flit: data.StructLayout, *, classes: int, channels: int, slots: int) -> None:
        self._channels, self._slots = channels, slots
        super().__init__(
            {"i": In(stream.Signature(flit)).array(classes), "o": Out(link_signature(flit, channels))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.credits = credits = Credits(channels=self._channels, slots=self._slots)
        m.submodules.rotation = rotation = RoundRobin(len(self.i))
        wiring.connect(m, wiring.flipped(self.o.credit), credits.returned)
        m.d.comb += [
            rotation.requests.eq(Cat(source.valid for source in self.i) & credits.available),
            credits.spend.eq(rotation.grant),
            Cat(source.ready for source in self.i).eq(rotation.grant),
            self.o.flit.valid.eq(rotation.requests.any()),
            self.o.flit.payload.eq(one_hot_select(rotation.grant, (Value.cast(s.payload) for s in self.i))),
            self.o.flit.payload.channel.eq(rotation.winner),
        ]
        return m


class Ejector(wiring.Component):
    """Queues channel n's flits for the stream `o[n]`, which offers each from the cycle after it came."""

    i: Any
    o: Any
    idle: Any

    def __init__(self, flit: data.StructLayout, *, classes: int, channels: int, slots: int) -> None:
        self._width, self._slots = flit.size, slots
        super().__init__(
            {
                "i": In(link_signature(flit, channels)),
                "o": Out(stream.Signature(flit)).array(classes),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        flit, credit = self.i.flit, self.i.credit
        for channel, sink in enumerate(self.o):
            m.submodules[f"queue_{channel}"] = queue = SyncFIFO(width=self._width, depth=self._slots)
            m.d.comb += [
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
