"""Gathers a Tensix core's faults and warnings into one stream."""

from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..faults import CAUSES, WARNING_MASK, Cause
from .ports import INCIDENT


def _is_mild(cause: Any, tolerate: Value) -> Value:
    return (tolerate | WARNING_MASK).bit_select(cause.as_value(), 1)


class Slot(wiring.Component):
    """Offers an `i` that has a cause from the next cycle. It may replace a waiting warning, never a fault."""

    i: Any
    tolerate: Signal
    o: Any

    def __init__(self) -> None:
        super().__init__({"i": In(INCIDENT), "tolerate": In(CAUSES), "o": Out(stream.Signature(INCIDENT))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        free = ~self.o.valid | self.o.ready | _is_mild(self.o.payload.cause, self.tolerate)
        with m.If((self.i.cause != Cause.NONE) & free):
            m.d.sync += [self.o.valid.eq(1), self.o.payload.eq(self.i)]
        with m.Elif(self.o.ready):
            m.d.sync += self.o.valid.eq(0)
        return m


class Incidents(wiring.Component):
    """Passes one of `reports` a cycle to `incident`, the lowest first, and keeps the first `fault`.

    `halt` rises with `fault`, in the cycle after that report's handshake.
    """

    reports: Any
    tolerate: Signal
    incident: Any
    fault: data.View
    halt: Signal
    idle: Signal

    def __init__(self, *, reporters: int) -> None:
        super().__init__(
            {
                "reports": In(stream.Signature(INCIDENT)).array(reporters),
                "tolerate": In(CAUSES),
                "incident": Out(stream.Signature(INCIDENT, always_ready=True)),
                "fault": Out(INCIDENT),
                "halt": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        waiting = Signal(len(self.reports))
        chosen = Signal(INCIDENT)
        m.d.comb += [
            waiting.eq(Cat(report.valid for report in self.reports)),
            Cat(report.ready for report in self.reports).eq(waiting & -waiting),
            self.idle.eq(~waiting.any() & ~self.incident.valid),
        ]
        for report in reversed(self.reports):
            with m.If(report.valid):
                m.d.comb += chosen.eq(report.payload)
        m.d.sync += self.incident.valid.eq(waiting.any())
        with m.If(waiting.any()):
            m.d.sync += self.incident.payload.eq(chosen)
            with m.If(~self.halt & ~_is_mild(chosen.cause, self.tolerate)):
                m.d.sync += [self.fault.eq(chosen), self.halt.eq(1)]
        return m
