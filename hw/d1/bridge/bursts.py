"""Splits AXI4 bursts into their beats, each with its own address."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.axi import PAGE_BYTES, Burst
from ...config import BridgeConfig

PAGE_BITS = PAGE_BYTES.bit_length() - 1
WRAP_BEATS = (2, 4, 8, 16)
"""The lengths that AXI allows for a wrapping burst."""
LARGEST_SIZE = 7
"""The most that AxSIZE can encode. A beat has 2^size bytes."""


def burst_layout(config: BridgeConfig) -> data.StructLayout:
    """What the bridge uses of AW and AR, by AXI's names. `len` is one less than the number of beats."""
    return data.StructLayout(
        {"id": config.id_bits, "addr": config.address_bits, "len": 8, "size": 3, "burst": 2}
    )


def beat_layout(config: BridgeConfig) -> data.StructLayout:
    """One beat. It is `illegal` if AXI forbids its burst."""
    return data.StructLayout({"id": config.id_bits, "address": config.address_bits, "last": 1, "illegal": 1})


class BurstSplitter(wiring.Component):
    """Gives a beat a cycle, from the cycle after it takes a burst, with no gap between bursts.

    An illegal burst still gives all of its beats, as AXI has no way to end a burst early.
    """

    i: stream.Interface
    """Of `burst_layout`. It stalls until the last beat of the burst before is taken."""
    o: stream.Interface
    """Of `beat_layout`."""

    def __init__(self, config: BridgeConfig) -> None:
        self._bus_size = config.data_bytes.bit_length() - 1
        super().__init__(
            {
                "i": In(stream.Signature(burst_layout(config))),
                "o": Out(stream.Signature(beat_layout(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        burst = self.i.payload
        beat = self.o.payload
        beats_left = Signal.like(burst.len)
        m.d.comb += [
            beat.last.eq(beats_left == 0),
            self.i.ready.eq(~self.o.valid | (self.o.ready & beat.last)),
        ]

        # One adder serves all three kinds of burst: FIXED adds 0, and WRAP masks off the carry. It is only
        # as wide as a page, which no burst may leave. The bits below a beat's size are left as they came,
        # as the strobes say which bytes count.
        increment = Signal(PAGE_BITS)
        wrap_mask = Signal(PAGE_BITS)
        offset = beat.address[:PAGE_BITS]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [
                beats_left.eq(beats_left - 1),
                offset.eq((offset & ~wrap_mask) | ((offset + increment) & wrap_mask)),
            ]

        span = Signal(len(burst.len) + LARGEST_SIZE)  # From the first beat to the last, in bytes.
        beat_bytes = Signal(PAGE_BITS)
        m.d.comb += [span.eq(burst.len << burst.size), beat_bytes.eq(1 << burst.size)]
        with m.If(self.i.ready):
            m.d.sync += self.o.valid.eq(self.i.valid)
            with m.If(self.i.valid):
                m.d.sync += [
                    beat.id.eq(burst.id),
                    beat.address.eq(burst.addr),
                    beat.illegal.eq(self._is_illegal(span, beat_bytes)),
                    beats_left.eq(burst.len),
                    increment.eq(Mux(burst.burst == Burst.FIXED, 0, beat_bytes)),
                    wrap_mask.eq(Mux(burst.burst == Burst.WRAP, span, PAGE_BYTES - 1)),
                ]
        return m

    def _is_illegal(self, span: Value, beat_bytes: Value) -> Value:
        burst = self.i.payload
        start = burst.addr[:PAGE_BITS]
        within_page = start + span < PAGE_BYTES
        wrap_length = burst.len.matches(*(beats - 1 for beats in WRAP_BEATS))
        aligned = ~(start & (beat_bytes - 1)).any()
        legal_fixed = burst.burst == Burst.FIXED
        legal_incr = (burst.burst == Burst.INCR) & within_page
        legal_wrap = (burst.burst == Burst.WRAP) & (wrap_length & aligned)
        return ~(legal_fixed | legal_incr | legal_wrap) | (burst.size > self._bus_size)
