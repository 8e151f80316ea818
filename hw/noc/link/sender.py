"""The sending end of a link, and the wire itself."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from .flit import credit_layout, link_signature


class Credits(wiring.Component):
    """Counts the receiver's free slots. `available`, `spend`: a bit a channel. A return counts next cycle."""

    returned: stream.Interface
    spend: Signal
    available: Signal

    def __init__(self, *, channels: int, slots: int) -> None:
        self._channels, self._slots = channels, slots
        returned = stream.Signature(credit_layout(channels), always_ready=True)
        super().__init__({"returned": In(returned), "spend": In(channels), "available": Out(channels)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        counts = [
            Signal(range(self._slots + 1), init=self._slots, name=f"count_{c}") for c in range(self._channels)
        ]
        for channel, count in enumerate(counts):
            returned = Mux(self.returned.valid, self.returned.payload.count[channel], 0)
            m.d.sync += count.eq(count + returned - self.spend[channel])
        m.d.comb += self.available.eq(Cat(count.any() for count in counts))
        return m


class Delay(wiring.Component):
    """Registers along a link: flits take `flit_cycles` from `i` to `o`, and credits `credit_cycles` back."""

    i: Any
    o: Any
    idle: Signal

    def __init__(
        self, flit: data.StructLayout, *, channels: int, flit_cycles: int, credit_cycles: int
    ) -> None:
        self._cycles = {"flit": flit_cycles, "credit": credit_cycles}
        link = link_signature(flit, channels)
        super().__init__({"i": In(link), "o": Out(link), "idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        busy = []
        for name, start, end in (
            ("flit", self.i.flit, self.o.flit),
            ("credit", self.o.credit, self.i.credit),
        ):
            valid, payload = start.valid, Value.cast(start.payload)
            for stage in range(self._cycles[name]):
                later_valid = Signal(name=f"{name}_valid_{stage}")
                later_payload = Signal(len(payload), name=f"{name}_{stage}", reset_less=True)
                m.d.sync += later_valid.eq(valid)
                with m.If(valid):
                    m.d.sync += later_payload.eq(payload)
                valid, payload = later_valid, later_payload
                busy.append(valid)
            m.d.comb += [end.valid.eq(valid), end.payload.eq(payload)]
        m.d.comb += self.idle.eq(~Cat(busy).any())
        return m
