"""The sending end of a link: its credit counters, and the pipeline registers along its wires."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from .flit import LinkInterface, credit_layout, link_signature


class Credits(wiring.Component):
    """A credit counter for each virtual channel, which tracks the receiver's free slots.

    Each starts at `slots`. A returned credit can be spent from the next cycle.
    """

    returned: stream.Interface
    """Of `credit_layout`, from the receiver."""
    spend: Signal
    """A bit for each channel: a flit is sent in it. Raise it only with `available`."""
    available: Signal
    """A bit for each channel: it has a credit. This depends on registers alone."""

    def __init__(self, *, channels: int, slots: int) -> None:
        self._channels = channels
        self._slots = slots
        super().__init__(
            {
                "returned": In(stream.Signature(credit_layout(channels), always_ready=True)),
                "spend": In(channels),
                "available": Out(channels),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        counts = []
        for channel in range(self._channels):
            count = Signal(range(self._slots + 1), init=self._slots, name=f"count_{channel}")
            returned = Mux(self.returned.valid, self.returned.payload.count[channel], 0)
            m.d.sync += count.eq(count + returned - self.spend[channel])
            counts.append(count)
        m.d.comb += self.available.eq(Cat(count.any() for count in counts))
        return m


class Delay(wiring.Component):
    """Pipeline registers along a link.

    Flits take `flit_cycles` from `i` to `o`, and credits take `credit_cycles` back. Either may be 0.
    Nothing stalls, as a flit is sent only when it has a slot at the far end.
    """

    i: LinkInterface
    """From the sender."""
    o: LinkInterface
    """To the receiver."""
    idle: Signal
    """No register holds a flit or a credit."""

    def __init__(
        self, flit: data.StructLayout, *, channels: int, flit_cycles: int, credit_cycles: int
    ) -> None:
        self._flit_cycles = flit_cycles
        self._credit_cycles = credit_cycles
        link = link_signature(flit, channels)
        super().__init__({"i": In(link), "o": Out(link), "idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        flits = _pipeline(m, "flit", self.i.flit, self.o.flit, self._flit_cycles)
        credits = _pipeline(m, "credit", self.o.credit, self.i.credit, self._credit_cycles)
        m.d.comb += self.idle.eq(~Cat(*flits, *credits).any())
        return m


def _pipeline(
    m: Module, name: str, source: stream.Interface, sink: stream.Interface, cycles: int
) -> list[Signal]:
    """Delays a stream that has no back-pressure. Returns each stage's valid bit."""
    valid = source.valid
    payload = Value.cast(source.payload)
    valid_bits = []
    for stage in range(cycles):
        stage_valid = Signal(name=f"{name}_valid_{stage}")
        stage_payload = Signal(len(payload), name=f"{name}_{stage}", reset_less=True)
        m.d.sync += stage_valid.eq(valid)
        with m.If(valid):  # An enable, so that synthesis can gate the clock of the wide register.
            m.d.sync += stage_payload.eq(payload)
        valid_bits.append(stage_valid)
        valid = stage_valid
        payload = stage_payload
    m.d.comb += [sink.valid.eq(valid), sink.payload.eq(payload)]
    return valid_bits
