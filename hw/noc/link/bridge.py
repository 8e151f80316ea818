"""The `link_bridge` block: one end of a long link, such as a SerDes between dies."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...common.deep_queue import DeepQueue
from ...common.shared import shared
from ...config import LinkBridgeConfig, Slots
from .endpoint import Ejector, Injector
from .flit import LinkInterface, flit_layout, link_signature


class LinkBridge(wiring.Component):
    """Joins a router's link, `near`, to a long one, `far`, which has another bridge at its end.

    A router's few slots could not keep a long link busy, so the far link has a credit loop of its own. Its
    receive queues are sized to the bandwidth-delay product: all that the other end can send while a credit
    goes round. What it sends is rate-limited to `link_bytes_per_cycle`.

    A lone flit takes 3 cycles through both bridges, plus the wire's delay. A blocked class holds up no
    other. No output depends combinationally on an input.
    """

    near_in: LinkInterface
    """From the router, with the credits of a link between routers."""
    near_out: LinkInterface
    """To the router, likewise."""
    far_in: LinkInterface
    """From the other bridge, with a credit for each entry of a receive queue."""
    far_out: LinkInterface
    """To the other bridge, likewise."""
    idle: Signal
    """No state changes until a flit or a credit arrives."""

    def __init__(self, config: LinkBridgeConfig) -> None:
        self._config = config
        self._flit = flit_layout(
            data_bytes=config.data_bytes, header=config.header_bits, channels=config.classes
        )
        link = link_signature(self._flit, config.classes)
        super().__init__(
            {
                "near_in": In(link),
                "near_out": Out(link),
                "far_in": In(link),
                "far_out": Out(link),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        transmit_idle = self._transmit(m)
        receive_idle = self._receive(m)
        m.d.comb += self.idle.eq(transmit_idle & receive_idle)
        return m

    def _transmit(self, m: Module) -> Value:
        """From `near_in` to `far_out`. Returns whether this half is idle."""
        config = self._config
        sizes = {"classes": config.classes, "channels": config.classes}
        m.submodules.from_near = from_near = Ejector(self._flit, **sizes, slots=config.link_slots)
        m.submodules.to_far = to_far = Injector(self._flit, **sizes, slots=Slots(config.depth))
        wiring.connect(m, wiring.flipped(self.near_in), from_near.i)
        wiring.connect(m, to_far.o, wiring.flipped(self.far_out))

        # A leaky bucket limits the rate. `backlog` counts the bytes that are still to go down the wire,
        # and the next flit may start in the cycle in which they finish.
        rate = min(config.link_bytes_per_cycle, config.data_bytes)
        backlog = Signal(range(config.data_bytes + 1))
        for source, sink in zip(from_near.o, to_far.i, strict=True):
            m.d.comb += [
                sink.valid.eq(source.valid & (backlog < rate)),
                sink.payload.eq(source.payload),
                source.ready.eq(sink.ready),  # An injector is ready only for a stream that is valid.
            ]
        with m.If(self.far_out.flit.valid):
            m.d.sync += backlog.eq(backlog + (config.data_bytes - rate))
        with m.Else():
            m.d.sync += backlog.eq(Mux(backlog < rate, 0, backlog - rate))
        return from_near.idle & (backlog == 0)

    def _receive(self, m: Module) -> Value:
        """From `far_in` to `near_out`, by a queue in SRAM for each class. Returns whether it is idle."""
        config = self._config
        flit = self.far_in.flit
        credit = self.far_in.credit
        to_near = Injector(
            self._flit, classes=config.classes, channels=config.classes, slots=config.link_slots
        )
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
