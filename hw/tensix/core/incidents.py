"""Gathers a Tensix core's faults and warnings into one stream."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..faults import CAUSES, WARNING_MASK, Cause
from .ports import INCIDENT


def _is_warning(incident: data.View, tolerate: Value) -> Value:
    """A tolerated fault counts as a warning."""
    return (tolerate | WARNING_MASK).bit_select(incident.cause.as_value(), 1)


class IncidentBuffer(wiring.Component):
    """A one-entry buffer between a source that cannot stall and the `IncidentArbiter`. It adds a cycle.

    While `o` stalls, a new incident replaces a waiting warning, and is dropped if a fault is waiting.
    """

    i: data.View
    """An `INCIDENT`, valid in each cycle in which its cause is not NONE."""
    tolerate: Signal
    """A bit for each cause that is to be only a warning."""
    o: stream.Interface
    """Of `INCIDENT`."""

    def __init__(self) -> None:
        super().__init__({"i": In(INCIDENT), "tolerate": In(CAUSES), "o": Out(stream.Signature(INCIDENT))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        may_load = ~self.o.valid | self.o.ready | _is_warning(self.o.payload, self.tolerate)
        with m.If((self.i.cause != Cause.NONE) & may_load):
            m.d.sync += [self.o.valid.eq(1), self.o.payload.eq(self.i)]
        with m.Elif(self.o.ready):
            m.d.sync += self.o.valid.eq(0)
        return m


class IncidentArbiter(wiring.Component):
    """A fixed-priority arbiter, which takes one report a cycle, and a sticky register for the first fault.

    `incident`, `fault` and `halt` all change in the cycle after a report's handshake.
    """

    reports: list[stream.Interface]
    """Of `INCIDENT`. The lowest-numbered wins."""
    tolerate: Signal
    """A bit for each cause that is to be only a warning."""
    incident: stream.Interface
    """Of `INCIDENT`: a beat for every report."""
    fault: data.View
    """The first `INCIDENT` that is not a warning, until reset."""
    halt: Signal
    """There is such a `fault`."""
    idle: Signal
    """No report is waiting or being passed on."""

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
        requests = Signal(len(self.reports))
        grant = requests & -requests  # The lowest bit that is set.
        m.d.comb += [
            requests.eq(Cat(report.valid for report in self.reports)),
            Cat(report.ready for report in self.reports).eq(grant),
            self.idle.eq(~requests.any() & ~self.incident.valid),
        ]
        winner = Signal(INCIDENT)
        for report in reversed(self.reports):
            with m.If(report.valid):
                m.d.comb += winner.eq(report.payload)

        m.d.sync += self.incident.valid.eq(requests.any())
        with m.If(requests.any()):
            m.d.sync += self.incident.payload.eq(winner)
            with m.If(~self.halt & ~_is_warning(winner, self.tolerate)):
                m.d.sync += [self.fault.eq(winner), self.halt.eq(1)]
        return m
