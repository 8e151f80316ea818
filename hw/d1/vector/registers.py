"""The vector registers of every thread, and the arbitration of their banks."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.register_file import RegisterAccess
from ...common.select import one_hot_select
from ...common.shared import shared
from ..isa import REGISTERS
from .ports import REGISTER_BITS, VECTOR_BITS, Writer
from .register_ports import (
    ADDRESS_BITS,
    READ,
    WRITE,
    DeferredRead,
    Write,
    deferred_read,
    parts,
    register_mask,
)
from .register_slice import BUSES, READ_BANKS, READ_PORTS, SLICE_BITS, WRITE_BANKS, RegisterSlice

_BANK_BITS = exact_log2(WRITE_BANKS)
_BUS = data.StructLayout({"enable": 1, "address": ADDRESS_BITS})
"""A write that has a bus, and its bank."""


class VectorRegisters(wiring.Component):
    """A banked register file: it serves nine readers from three ports a bank, and four writers from one.

    The SIMD unit never waits. Each of its operands takes a port in one bank, even or odd, and leaves that
    port in the other. These spare ports serve the other units: a store or a gather first, and otherwise a
    product, whose A is collected in one cycle and whose B is read in another. While the SIMD unit reads
    nothing, a whole product and a store are served at once. A reader that is refused twice running makes it
    pause.

    A write waits while an earlier instruction has a claim on its register, or another write has its bank.
    A bank's three other registers cannot be written in every cycle, so none waits for ever.
    """

    operands: list[RegisterAccess]
    """The SIMD unit's a, b and d."""
    a: DeferredRead
    """A product's first pair. Only its `claim` and `address` count: it is `ready` together with `b`."""
    b: DeferredRead
    """Its second pair, or without a claim on `a`, one register. `request` and `ready` take them."""
    stored: DeferredRead
    """The store unit's register."""
    offsets: DeferredRead
    """A gather's offsets."""
    writes: list[Write]
    """One for each `Writer`. The SIMD unit's is always ready, and the second load unit's address is odd."""
    claimed: data.View
    """For each thread, a bit for each register that is claimed. The SIMD unit must not start on those."""
    congested: Signal
    """A register: the SIMD unit must read nothing in the next cycle."""

    def __init__(self, *, threads: int) -> None:
        self._threads = threads
        super().__init__(
            {
                "operands": In(READ).array(READ_PORTS),
                "a": In(deferred_read(2)),
                "b": In(deferred_read(2)),
                "stored": In(deferred_read(1)),
                "offsets": In(deferred_read(1)),
                "writes": In(WRITE).array(len(Writer)),
                "claimed": Out(data.ArrayLayout(REGISTERS, threads)),
                "congested": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        slices = [RegisterSlice(threads=self._threads) for _ in range(VECTOR_BITS // SLICE_BITS)]
        rows = Signal.like(slices[0].rows, name="rows")
        sources = Signal.like(slices[0].sources, name="sources")
        written = Signal.like(slices[0].written, name="written")
        buses = [Signal(VECTOR_BITS, name=f"bus_{n}") for n in range(BUSES)]
        words = [
            [Signal(VECTOR_BITS, name=f"port_{port}_{bank}") for bank in ("even", "odd")]
            for port in range(READ_PORTS)
        ]
        for n, part in enumerate(slices):
            m.submodules[f"slice_{n}"] = shared(part)
            m.d.comb += [
                part.rows.eq(rows),
                part.sources.eq(sources),
                part.written.eq(written),
                part.buses.eq(Cat(bus.word_select(n, SLICE_BITS) for bus in buses)),
            ]
        for port, banks in enumerate(words):
            for bank, word in enumerate(banks):
                m.d.comb += word.eq(Cat(part.words[port][bank] for part in slices))

        self._read(m, rows, words)
        self._decode_writes(m, self._grant_writes(m, buses), sources, written)
        for thread in range(self._threads):
            ports = (self.a, self.b, self.stored, self.offsets)
            a, b, stored, offsets = (register_mask(port.claim, port.address, thread) for port in ports)
            pairs = Signal(REGISTERS, name=f"thread_{thread}_pairs")
            m.d.comb += [
                pairs.eq(a | b),
                self.claimed[thread].eq(
                    pairs | Mux(self.a.claim, pairs.rotate_left(1), 0) | stored | offsets
                ),
            ]
        return m

    def _claims(self) -> list[tuple[Value, Value]]:
        """Each register that may be claimed: whether it is, and its address."""
        ports = (self.a, self.b, self.stored, self.offsets)
        seconds = [(self.a.claim, _next(pair.address)) for pair in (self.a, self.b)]
        return [*((port.claim, port.address) for port in ports), *seconds]

    def _read(self, m: Module, rows: data.View, words: list[list[Signal]]) -> None:
        simd_reads = Signal()
        single_request = Signal()
        single_address = Signal(ADDRESS_BITS)
        collected = Signal()  # A is in `collector`.
        collects = Signal()
        pair_address = Signal(ADDRESS_BITS)
        spare_address = Signal(ADDRESS_BITS)
        m.d.comb += [
            simd_reads.eq(Cat(port.enable for port in self.operands).any()),
            single_request.eq(self.offsets.request | self.stored.request),
            single_address.eq(Mux(self.offsets.request, self.offsets.address, self.stored.address)),
            collects.eq(simd_reads & self.a.claim & ~collected),
            pair_address.eq(Mux(collects, self.a.address, self.b.address)),
            spare_address.eq(Mux(simd_reads & single_request, single_address, pair_address)),
        ]

        # Every port that the SIMD unit leaves reads for the spare pair, but when it leaves them all, the
        # first reads A and the second the single register.
        others = [Mux(simd_reads, spare_address, idle) for idle in (self.a.address, single_address)]
        left = [Signal(READ_PORTS, name=f"{bank}_ports_left") for bank in ("even", "odd")]
        for port, (operand, other) in enumerate(zip(self.operands, (*others, spare_address), strict=True)):
            for bank, other_row in enumerate((_next(other)[1:], other[1:])):
                m.d.comb += [
                    left[bank][port].eq(~operand.enable | (operand.address[0] != bank)),
                    rows[port][bank].eq(Mux(left[bank][port], other_row, operand.address[1:])),
                ]
            even, odd = words[port]
            m.d.comb += operand.data.eq(Mux(Mux(operand.enable, operand.address[0], other[0]), odd, even))

        spare = [Signal(VECTOR_BITS, name=f"spare_{bank}") for bank in ("even", "odd")]
        for bank in range(READ_BANKS):
            free = left[bank]
            last_free = (~free[1:].any(), free[1] & ~free[2], free[2])
            m.d.comb += spare[bank].eq(one_hot_select(last_free, (banks[bank] for banks in words)))
        spare_pair = Signal(2 * VECTOR_BITS)
        collector = Signal(2 * VECTOR_BITS, reset_less=True)
        direct_a = Cat(self.operands[0].data, Mux(self.a.address[0], *words[0]))
        single = Signal(VECTOR_BITS)
        m.d.comb += [
            spare_pair.eq(Mux(spare_address[0], Cat(reversed(spare)), Cat(spare))),
            single.eq(Mux(simd_reads, spare_pair[:VECTOR_BITS], self.operands[1].data)),
            self.a.data.eq(Mux(simd_reads, collector, direct_a)),
            self.b.data.eq(spare_pair),
            self.stored.data.eq(single),
            self.offsets.data.eq(single),
        ]

        single_served = Signal()
        pair_served = Signal()
        m.d.comb += [
            single_served.eq(Mux(single_address[0], left[1].any(), left[0].any())),
            pair_served.eq(left[0].any() & left[1].any() & ~(simd_reads & single_request)),
            self.offsets.ready.eq(single_served),
            self.stored.ready.eq(single_served & ~self.offsets.request),
            self.a.ready.eq(self.b.ready),
            self.b.ready.eq(pair_served & ~collects),
        ]
        with m.If(collects & pair_served):
            m.d.sync += [collector.eq(spare_pair), collected.eq(1)]
        with m.If(self.b.request & self.b.ready):
            m.d.sync += collected.eq(0)
        self._watch_refusals(m, (single_request & ~single_served) | (self.b.request & ~pair_served))

    def _watch_refusals(self, m: Module, refused: Value) -> None:
        """One pause serves every reader, unless a gather and a store both wait."""
        was_refused = Signal()
        needs_another = ~self.congested | (self.offsets.request & self.stored.request)
        m.d.sync += [
            was_refused.eq(refused),
            self.congested.eq(refused & was_refused & needs_another),
        ]

    def _grant_writes(self, m: Module, buses: list[Signal]) -> list[data.View]:
        """Puts the writes on the buses. Gives a `_BUS` for each."""
        simd, load_0, load_1, matrix = self.writes
        # `mget` is rare, so it shares the first load unit's bus. They take turns when both want it.
        matrix_first = Signal()
        matrix_has_bus = Signal()
        m.d.comb += matrix_has_bus.eq(matrix.enable & (matrix_first | ~load_0.enable))
        with m.If(matrix.enable & load_0.enable):
            m.d.sync += matrix_first.eq(~matrix_first)

        def is_free(port: Write, *earlier: Write) -> Value:
            claimed = [claim & (address == port.address) for claim, address in self._claims()]
            taken = [
                each.enable & each.ready & (_bank(each.address) == _bank(port.address)) for each in earlier
            ]
            return ~Cat(claimed, taken).any()

        granted = [Signal(_BUS, name=f"bus_{n}_write") for n in range(BUSES)]
        shared_enable = (load_0.enable & load_0.ready) | (matrix.enable & matrix.ready)
        m.d.comb += [
            simd.ready.eq(1),
            load_0.ready.eq(~matrix_has_bus & is_free(load_0, simd)),
            matrix.ready.eq(matrix_has_bus & is_free(matrix, simd)),
            load_1.ready.eq(is_free(load_1, simd, load_0, matrix)),
            granted[0].eq(Cat(simd.enable, simd.address)),
            granted[1].eq(Cat(shared_enable, Mux(matrix_has_bus, matrix.address, load_0.address))),
            granted[2].eq(Cat(load_1.enable & load_1.ready, load_1.address)),
            buses[0].eq(simd.data),
            buses[1].eq(Mux(matrix_has_bus, matrix.data, load_0.data)),
            buses[2].eq(load_1.data),
        ]
        return granted

    def _decode_writes(
        self, m: Module, granted: list[data.View], sources: data.View, written: Signal
    ) -> None:
        for thread in range(self._threads):
            masks = [register_mask(bus.enable, bus.address, thread) for bus in granted]
            m.d.comb += written.word_select(thread, REGISTERS).eq(reduce(or_, masks))
        for bank in range(len(sources)):
            m.d.comb += sources[bank].eq(Cat(bus.enable & (_bank(bus.address) == bank) for bus in granted))


def _next(address: Value) -> Value:
    """The second register of a pair."""
    register, thread = parts(address)
    return Cat((register + 1)[:REGISTER_BITS], thread)


def _bank(address: Value) -> Value:
    """The number of a register's write bank, among those of all threads."""
    return Cat(address[:_BANK_BITS], parts(address).thread)
