"""Turns AXI bursts into their beats."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.axi import PAGE_BYTES, Burst
from ...config import BridgeConfig

PAGE_BITS = PAGE_BYTES.bit_length() - 1
WRAP_BEATS = (2, 4, 8, 16)


def burst_layout(config: BridgeConfig) -> data.StructLayout:
    """What the bridge uses of AW and AR."""
    return data.StructLayout(
        {"id": config.id_bits, "addr": config.address_bits, "len": 8, "size": 3, "burst": 2}
    )


def beat_layout(config: BridgeConfig) -> data.StructLayout:
    return data.StructLayout({"id": config.id_bits, "address": config.address_bits, "last": 1, "illegal": 1})


class Bursts(wiring.Component):
    """Gives a beat a cycle, with no gap between bursts. The beats of one that AXI forbids are `illegal`."""

    i: Any
    o: Any

    def __init__(self, config: BridgeConfig) -> None:
        self._largest_size = config.data_bytes.bit_length() - 1
        super().__init__(
            {"i": In(stream.Signature(burst_layout(config))), "o": Out(stream.Signature(beat_layout(config)))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        burst, beat = self.i.payload, self.o.payload
        left = Signal.like(burst.len)
        step = Signal(PAGE_BITS)
        moving = Signal(PAGE_BITS)
        m.d.comb += [beat.last.eq(left == 0), self.i.ready.eq(~self.o.valid | self.o.ready & beat.last)]

        # The bits below a beat's size are left as they came: the strobes say which bytes count.
        in_page = beat.address[:PAGE_BITS]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [left.eq(left - 1), in_page.eq(in_page & ~moving | (in_page + step) & moving)]

        # From the first beat to the last, in bytes.
        reach = Signal(len(burst.len) + 7)
        width = Signal(PAGE_BITS)
        m.d.comb += [reach.eq(burst.len << burst.size), width.eq(1 << burst.size)]
        with m.If(self.i.ready):
            m.d.sync += self.o.valid.eq(self.i.valid)
            with m.If(self.i.valid):
                m.d.sync += [
                    beat.id.eq(burst.id),
                    beat.address.eq(burst.addr),
                    beat.illegal.eq(self._illegal(reach, width)),
                    left.eq(burst.len),
                    step.eq(Mux(burst.burst == Burst.FIXED, 0, width)),
                    moving.eq(Mux(burst.burst == Burst.WRAP, reach, PAGE_BYTES - 1)),
                ]
        return m

    def _illegal(self, reach: Value, width: Value) -> Value:
        burst = self.i.payload
        start = burst.addr[:PAGE_BITS]
        wraps = burst.len.matches(*(beats - 1 for beats in WRAP_BEATS)) & ~(start & (width - 1)).any()
        legal = (
            (burst.burst == Burst.FIXED)
            | (burst.burst == Burst.INCR) & (start + reach < PAGE_BYTES)
            | (burst.burst == Burst.WRAP) & wraps
        )
        return ~legal | (burst.size > self._largest_size)
