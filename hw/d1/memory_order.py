"""Keeps a thread's scalar accesses behind its earlier vector accesses to the same lines.

This is memory disambiguation, as in a load-store queue. The scalar core runs ahead of the vector pipeline, so
the lines of each unfinished vector access are kept in a content-addressable table, which a scalar access
searches before it goes to the SRAM. The other order needs no table: a vector access is not dispatched until
its thread's scalar accesses have finished, so all that a search finds is earlier in the program.
"""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from .scalar.ports import DISPATCH_WIDTH
from .vector.decode import SPAN

ENTRIES = 24
"""A full queue of instructions, and what the ports usually hold beside it."""
SEQUENCE_BITS = 5
"""A sequence number wraps, but has more values than the accesses that one thread can have for one port."""

PORTS = data.StructLayout({"load_0": 1, "load_1": 1, "store": 1})
"""A bit for each of the vector pipeline's memory ports."""
ACCESS = data.StructLayout({"span": SPAN, "port": PORTS})
"""A vector load or store, and the lines that it may touch. `port` is one-hot, or 0 for no access."""

PROGRESS = data.StructLayout(
    {
        "arriving": data.ArrayLayout(ACCESS, DISPATCH_WIDTH),  # Those that are being dispatched, in order.
        "finished": PORTS,  # The port has finished its oldest. Each port finishes them in order.
        "empty": 1,  # None is left from earlier cycles, though after a fault not all will have finished.
    }
)
"""What becomes of one thread's vector accesses in a cycle."""

PROBE = data.StructLayout({"valid": 1, "line": SPAN["first"].shape, "writes": 1})
"""A scalar access that is ready to go."""

_ENTRY = data.StructLayout({"access": ACCESS, "sequence": SEQUENCE_BITS})
_SEQUENCE_NUMBERS = data.StructLayout(dict.fromkeys(PORTS.members, SEQUENCE_BITS))


class AccessTable(wiring.Component):
    """One thread's unfinished vector accesses. Two loads never conflict.

    The search is too slow to stand before the SRAM's arbiters. So a scalar access goes at once only if two
    registered flags show that there is nothing that it could conflict with. Otherwise it searches, and goes
    in the cycle after a search that finds nothing.

    The table follows `progress` by a cycle. An access that has no entry yet, or that found the table full, is
    taken to cover every line: the first for two cycles, and the second until the thread's pipeline is empty.

    The ports finish out of order with each other, so the table is no FIFO. Each entry has a sequence
    number within its port, and is freed when that port finishes the access with that number.
    """

    progress: data.View
    """The thread's `PROGRESS`, from the vector pipeline."""
    dispatching: Signal
    """The thread is dispatching some instruction. This is known well before `progress` says what it is."""
    probe: data.View
    """The thread's scalar access, as a `PROBE`. It stays unchanged until it is `taken`."""
    conflict: Signal
    """That access must wait. Once this is low, it stays so until the access is taken."""
    taken: Signal
    """The SRAM takes the access."""
    idle: Signal
    """The table is empty, and nothing is on its way in."""

    def __init__(self) -> None:
        super().__init__(
            {
                "progress": In(PROGRESS),
                "dispatching": In(1),
                "probe": In(PROBE),
                "conflict": Out(1),
                "taken": In(1),
                "idle": Out(1),
            }
        )
        self._seen = Signal(PROGRESS, name="seen")
        """The last cycle's `progress`."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        seen = self._seen
        m.d.sync += seen.eq(self.progress)
        entries = [Signal(_ENTRY, name=f"entry_{n}", reset_less=True) for n in range(ENTRIES)]
        valid = Signal(ENTRIES)
        overflowed = Signal()
        with m.If(seen.empty):
            m.d.sync += overflowed.eq(0)

        sequences, oldest = self._number_accesses(m)
        kept = Signal(ENTRIES)
        m.d.comb += kept.eq(Mux(seen.empty, 0, valid & ~self._finishing(entries, oldest)))
        allocated = self._allocate(m, entries, sequences, valid, overflowed)
        m.d.sync += valid.eq(kept | allocated)

        self._hold_back(m, entries, valid, overflowed)
        return m

    def _number_accesses(self, m: Module) -> tuple[list[Signal], data.View]:
        """Returns the arriving accesses' sequence numbers, and that of each port's oldest access."""
        next_sequence = Signal(_SEQUENCE_NUMBERS)
        oldest = Signal(_SEQUENCE_NUMBERS)
        sequences = [Signal(SEQUENCE_BITS, name=f"sequence_{lane}") for lane in range(DISPATCH_WIDTH)]
        for port in PORTS.members:
            count = next_sequence[port]
            for access, sequence in zip(self._seen.arriving, sequences, strict=True):
                with m.If(access.port[port]):
                    m.d.comb += sequence.eq(count)
                count = count + access.port[port]
            # A fault discards accesses that never finish, so `empty` brings the two counts together again.
            advanced = oldest[port] + self._seen.finished[port]
            m.d.sync += [
                next_sequence[port].eq(count),
                oldest[port].eq(Mux(self._seen.empty, next_sequence[port], advanced)),
            ]
        return sequences, oldest

    def _finishing(self, entries: list[data.View], oldest: data.View) -> Value:
        """A bit for each entry whose access finishes in this cycle."""
        finishing = 0
        for port in PORTS.members:
            is_oldest = Cat(entry.access.port[port] & (entry.sequence == oldest[port]) for entry in entries)
            finishing |= Mux(self._seen.finished[port], is_oldest, 0)
        return Value.cast(finishing)

    def _allocate(
        self, m: Module, entries: list[data.View], sequences: list[Signal], valid: Signal, overflowed: Signal
    ) -> Value:
        """Each arriving access takes the lowest entry that is still free. Returns a bit for each of those."""
        taken: Value = valid
        for lane, (access, sequence) in enumerate(zip(self._seen.arriving, sequences, strict=True)):
            first_free = Signal(ENTRIES, name=f"first_free_{lane}")
            with m.If(access.port.as_value().any()):
                m.d.comb += first_free.eq(~taken & (taken + 1))  # The lowest zero, one-hot.
                with m.If(taken.all()):
                    m.d.sync += overflowed.eq(1)
                for entry, selected in zip(entries, first_free, strict=True):
                    with m.If(selected):
                        m.d.sync += entry.eq(Cat(access, sequence))
            taken = taken | first_free
        return taken & ~valid

    def _hold_back(self, m: Module, entries: list[data.View], valid: Signal, overflowed: Signal) -> None:
        """Drives `conflict`, from registers and from what is known early."""
        probe = self.probe
        stores = Cat(entry.access.port.store for entry in entries)
        unsure = self.dispatching | overflowed
        loads_may_pass = Signal(init=1)
        stores_may_pass = Signal(init=1)
        m.d.sync += [
            loads_may_pass.eq(~unsure & ~_may_conflict(self._seen, writes=0) & ~(valid & stores).any()),
            stores_may_pass.eq(~unsure & ~_may_conflict(self._seen, writes=1) & ~valid.any()),
        ]
        was_clear = Signal()
        was_taken = Signal()  # `taken` comes late in the cycle, so it has a flip-flop to itself.
        # What arrived during the search is decoded too late for it, and so is looked at only now.
        just_arrived = _may_conflict(self._seen, writes=probe.writes)
        cleared = was_clear & ~was_taken & ~just_arrived
        may_pass = ~self.dispatching & Mux(probe.writes, stores_may_pass, loads_may_pass)
        m.d.comb += [
            self.conflict.eq(probe.valid & ~cleared & ~may_pass),
            self.idle.eq(stores_may_pass),
        ]

        found = Signal()
        with m.If(self.conflict):  # The condition lets a simulator skip the search.
            spans = (entry.access.span for entry in entries)
            overlaps = Cat((span.first <= probe.line) & (span.last >= probe.line) for span in spans)
            # `writes` is on the way to the SRAM too, so it chooses at the end, and has few loads.
            hit = Mux(probe.writes, (overlaps & valid).any(), (overlaps & valid & stores).any())
            m.d.comb += found.eq(hit | just_arrived | overflowed)
        m.d.sync += [was_clear.eq(probe.valid & ~found), was_taken.eq(self.taken)]


def _may_conflict(progress: data.View, *, writes: Value | int) -> Value:
    """Whether an arriving access could conflict with a scalar one, whatever their lines."""
    return Cat(
        access.port.store | (access.port.as_value().any() & writes) for access in progress.arriving
    ).any()
