"""Keeps a thread's scalar accesses behind its earlier vector accesses to the same lines.

This is memory disambiguation, as in a load-store queue. The scalar core runs ahead of the vector pipeline, so
the lines of each unfinished vector access are kept in a content-addressed table, which every scalar access
searches on its way to the SRAM. The other order needs no table: a vector access is not dispatched until its
thread's scalar accesses have finished, so all that a search finds is earlier in the program.
"""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from .scalar.ports import DISPATCH_WIDTH
from .vector.decode import SPAN

ENTRIES = 24
"""A full queue of instructions, and what the ports usually hold beside it."""
TICKET_BITS = 5
"""More than the accesses that one thread can have for one port."""

PORTS = data.StructLayout({"load_0": 1, "load_1": 1, "store": 1})
ACCESS = data.StructLayout({"span": SPAN, "port": PORTS})
"""A vector load or store. `port` is one-hot, or 0 for none."""

PROGRESS = data.StructLayout(
    {"arriving": data.ArrayLayout(ACCESS, DISPATCH_WIDTH), "finished": PORTS, "empty": 1}
)
"""What becomes of one thread's vector accesses in a cycle. Each port finishes them in order.

`empty`: none is left from earlier cycles, though after a fault not all will have finished.
"""

PROBE = data.StructLayout({"valid": 1, "line": SPAN["first"].shape, "writes": 1})
"""A scalar access that is ready to go."""

_ENTRY = data.StructLayout({"access": ACCESS, "ticket": TICKET_BITS})
_TICKETS = data.StructLayout(dict.fromkeys(PORTS.members, TICKET_BITS))


class AccessTable(wiring.Component):
    """One thread's unfinished vector accesses. `conflict` answers `probe` in the same cycle.

    Two loads never conflict. An access that is only now arriving, or that found the table full, is taken to
    cover every line: the first for that cycle, and the second until the thread's pipeline is empty.
    """

    progress: data.View
    probe: data.View
    conflict: Signal

    def __init__(self) -> None:
        super().__init__({"progress": In(PROGRESS), "probe": In(PROBE), "conflict": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        entries = [Signal(_ENTRY, name=f"entry_{n}", reset_less=True) for n in range(ENTRIES)]
        valid = Signal(ENTRIES)
        overflowed = Signal()

        tickets, serving = self._count_tickets(m)
        kept = Signal(ENTRIES)
        m.d.comb += kept.eq(Mux(self.progress.empty, 0, valid & ~self._finishing(entries, serving)))
        with m.If(self.progress.empty):
            m.d.sync += overflowed.eq(0)
        self._allocate(m, entries, tickets, valid, kept, overflowed)

        probe = self.probe
        hits = Cat(
            (entry.access.port.store | probe.writes)
            & (entry.access.span.first <= probe.line)
            & (entry.access.span.last >= probe.line)
            for entry in entries
        )
        arriving = Cat(
            access.port.store | probe.writes & access.port.as_value().any()
            for access in self.progress.arriving
        )
        with m.If(probe.valid):
            m.d.comb += self.conflict.eq((hits & valid).any() | arriving.any() | overflowed)
        return m

    def _count_tickets(self, m: Module) -> tuple[list[Signal], data.View]:
        """Numbers each port's accesses. Returns the arriving ones' tickets, and the next to finish."""
        issued = Signal(_TICKETS)
        serving = Signal(_TICKETS)
        tickets = [Signal(TICKET_BITS, name=f"ticket_{lane}") for lane in range(DISPATCH_WIDTH)]
        for port in PORTS.members:
            count = issued[port]
            for access, ticket in zip(self.progress.arriving, tickets, strict=True):
                with m.If(access.port[port]):
                    m.d.comb += ticket.eq(count)
                count = count + access.port[port]
            m.d.sync += [
                issued[port].eq(count),
                serving[port].eq(
                    Mux(self.progress.empty, issued[port], serving[port] + self.progress.finished[port])
                ),
            ]
        return tickets, serving

    def _finishing(self, entries: list[data.View], serving: data.View) -> Value:
        """A bit for each entry whose access finishes in this cycle."""
        finishing = 0
        for port in PORTS.members:
            oldest = Cat(entry.access.port[port] & (entry.ticket == serving[port]) for entry in entries)
            finishing |= Mux(self.progress.finished[port], oldest, 0)
        return Value.cast(finishing)

    def _allocate(
        self,
        m: Module,
        entries: list[data.View],
        tickets: list[Signal],
        valid: Signal,
        kept: Signal,
        overflowed: Signal,
    ) -> None:
        """Each arriving access takes the lowest entry that is still free."""
        taken: Value = valid
        chosen = [Signal(ENTRIES, name=f"chosen_{lane}") for lane in range(DISPATCH_WIDTH)]
        for access, ticket, choice in zip(self.progress.arriving, tickets, chosen, strict=True):
            with m.If(access.port.as_value().any()):
                m.d.comb += choice.eq(~taken & taken + 1)
                with m.If(taken.all()):
                    m.d.sync += overflowed.eq(1)
                for entry, is_chosen in zip(entries, choice, strict=True):
                    with m.If(is_chosen):
                        m.d.sync += entry.eq(Cat(access, ticket))
            taken = taken | choice
        m.d.sync += valid.eq(kept | taken & ~valid)
