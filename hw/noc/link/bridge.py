"""The `link_bridge` block: one end of a long link, such as a SerDes between dies."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...common.deep_queue import DeepQueue
from ...common.shared import shared
from ...config import LinkBridgeConfig
from .endpoint import Ejector, Injector
from .flit import flit_layout, link_signature


class LinkBridge(wiring.Component):
    """Joins a router's link, `near`, to a long one, `far`, which has another bridge at its end.

    It paces what it sends, and has room for all that the other can send in a round trip. No output
    depends combinationally on an input. While `idle`, no state changes until a flit or a credit arrives.
    """

    near_in: Any
    near_out: Any
    far_in: Any
    far_out: Any
    idle: Signal

    def __init__(self, config: LinkBridgeConfig) -> None:
        self._config = config
        self._flit = flit_layout(
            data_bytes=config.data_bytes, header=config.header_bits, channels=config.classes
        )
        link = link_signature(self._flit, config.classes)
        ends = {"near_in": In(link), "near_out": Out(link), "far_in": In(link), "far_out": Out(link)}
        super().__init__(ends | {"idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.idle.eq(self._send(m) & self._receive(m))
        return m

    def _send(self, m: Module) -> Value:
        """Returns whether this half is idle."""
        config = self._config
        sizes = {"classes": config.classes, "channels": config.classes}
        m.submodules.waiting = waiting = Ejector(self._flit, **sizes, slots=config.slots)
        m.submodules.to_far = to_far = Injector(self._flit, **sizes, slots=config.depth)
        wiring.connect(m, wiring.flipped(self.near_in), waiting.i)
        wiring.connect(m, to_far.o, wiring.flipped(self.far_out))

        # The bytes that are still to go down the wire. A flit starts in the cycle in which they finish.
        rate = min(config.link_bytes_per_cycle, config.data_bytes)
        backlog = Signal(range(config.data_bytes + 1))
        for source, sink in zip(waiting.o, to_far.i, strict=True):
            m.d.comb += [
                sink.valid.eq(source.valid & (backlog < rate)),
                sink.payload.eq(source.payload),
                source.ready.eq(sink.ready),
            ]
        with m.If(self.far_out.flit.valid):
            m.d.sync += backlog.eq(backlog + (config.data_bytes - rate))
        with m.Else():
            m.d.sync += backlog.eq(Mux(backlog < rate, 0, backlog - rate))
        return waiting.idle & (backlog == 0)

    def _receive(self, m: Module) -> Value:
        """Returns whether this half is idle."""
        config, flit, credit = self._config, self.far_in.flit, self.far_in.credit
        to_near = Injector(self._flit, classes=config.classes, channels=config.classes, slots=config.slots)
        m.submodules.to_near = to_near
        wiring.connect(m, to_near.o, wiring.flipped(self.near_out))
        queues = [DeepQueue(width=self._flit.size, depth=config.depth) for _ in to_near.i]
        for channel, (queue, sink) in enumerate(zip(queues, to_near.i, strict=True)):
            m.submodules[f"queue_{channel}"] = shared(queue)
            m.d.comb += [
                queue.i.valid.eq(flit.valid & (flit.payload.channel == channel)),
                queue.i.payload.eq(flit.payload),
                sink.valid.eq(queue.o.valid),
                sink.payload.eq(queue.o.payload),
                queue.o.ready.eq(sink.ready),
            ]
            m.d.sync += credit.payload.count[channel].eq(queue.freed)
        m.d.comb += credit.valid.eq(credit.payload.as_value().any())
        return ~credit.valid & Cat(queue.empty for queue in queues).all()
