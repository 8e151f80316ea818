"""The sending end of a link: its credit counters, and the pipeline registers along its wires."""

from functools import reduce
from operator import or_

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import Slots
from .flit import CREDIT_BITS, LinkInterface, credit_layout, link_signature


class Credits(wiring.Component):
    """A credit counter for each virtual channel, which tracks the receiver's free slots.

    It starts with all of `slots` free. A returned credit can be spent from the next cycle.
    """

    returned: stream.Interface
    """Of `credit_layout`, from the receiver."""
    spend: Signal
    """One-hot or zero: a flit is sent in this channel. Raise it only with `available`."""
    available: Signal
    """A bit for each channel: it has a credit. A register."""

    def __init__(self, *, channels: int, slots: Slots) -> None:
        self._channels = channels
        self._slots = slots
        super().__init__(
            {
                "returned": In(stream.Signature(credit_layout(channels), always_ready=True)),
                "spend": In(channels),
                "available": Out(channels, init=(1 << channels) - 1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        returned = [Signal(CREDIT_BITS, name=f"returned_{channel}") for channel in range(self._channels)]
        for channel, count in enumerate(returned):
            m.d.comb += count.eq(Mux(self.returned.valid, self.returned.payload.count[channel], 0))
        if self._slots.shared:
            self._count_pool(m, returned)
        else:
            self._count_apart(m, returned)
        return m

    def _count_apart(self, m: Module, returned: list[Signal]) -> None:
        """Binary counters of free slots. `spend` comes late, so it only chooses between two results."""
        slots = self._slots.reserved
        for channel, spend in enumerate(self.spend):
            count = Signal(range(slots + 1), init=slots, name=f"count_{channel}")
            back = returned[channel]
            one_or_more = count.any() | back.any()
            two_or_more = count[1:].any() | back[1:].any() | (count[0] & back[0])
            m.d.sync += [
                count.eq(Mux(spend, (count - 1)[: len(count)] + back, count + back)),
                self.available[channel].eq(Mux(spend, two_or_more, one_or_more)),
            ]

    def _count_pool(self, m: Module, returned: list[Signal]) -> None:
        """Counts each channel's flits in a thermometer code, in which sums and comparisons are shallow."""
        reserved, shared = self._slots
        beyond_reserve = []
        reserve_full = []
        for channel, spend in enumerate(self.spend):
            used = Signal(self._slots.most, name=f"used_{channel}")
            remaining = Signal.like(used, name=f"remaining_{channel}")
            next_used = Signal.like(used, name=f"next_used_{channel}")
            m.d.comb += [
                remaining.eq(used >> returned[channel]),
                next_used.eq(Mux(spend, Cat(Const(1), remaining), remaining)),
            ]
            m.d.sync += used.eq(next_used)
            reserve_full.append(next_used[reserved - 1])
            beyond_reserve.append(next_used[reserved:])
        shared_used = _thermometer_sum(m, "shared_used", beyond_reserve)
        m.d.sync += self.available.eq(Mux(shared_used[shared - 1], ~Cat(reserve_full), -1))


def _thermometer_sum(m: Module, name: str, terms: list[Value]) -> Value:
    """The sum of thermometer codes of one width, in which bit n means more than n. It saturates."""
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    a = _thermometer_sum(m, f"{name}_low", terms[:half])
    b = _thermometer_sum(m, f"{name}_high", terms[half:])
    total = Signal(len(a), name=name)
    # If `a` is more than n, the sum is at least `b` + n + 1.
    shifted = [Mux(a[n], Cat(Const(-1, n + 1), b)[: len(a)], 0) for n in range(len(a))]
    m.d.comb += total.eq(reduce(or_, shifted, b))
    return total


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
        flits = delay_stream(m, "flit", self.i.flit, self.o.flit, self._flit_cycles)
        credits = delay_stream(m, "credit", self.o.credit, self.i.credit, self._credit_cycles)
        m.d.comb += self.idle.eq(~Cat(*flits, *credits).any())
        return m


def delay_stream(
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
