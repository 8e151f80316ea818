"""The vector registers of every thread, and the arbitration of their banks."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.register_file import RegisterAccess
from ...common.select import one_hot_select
from ...common.shared import shared
from ..isa import REGISTERS
from .ports import REGISTER_BITS, VECTOR_BITS, Writer
from .register_ports import (
    ADDRESS_BITS,
    ANNOUNCEMENT,
    READ,
    WRITE,
    DeferredRead,
    Write,
    deferred_read,
    parts,
    register_mask,
)
from .register_slice import BUSES, READ_PORTS, SLICE_BITS, STEERING, WRITE_BANKS, RegisterSlice

_BANK_BITS = exact_log2(WRITE_BANKS)
_BUS = data.StructLayout({"enable": 1, "address": ADDRESS_BITS})
"""A write that has a bus, and its bank."""
_PAIR = data.StructLayout({"even_row": ADDRESS_BITS - 1, "odd_row": ADDRESS_BITS - 1, "odd_first": 1})
"""Where a register and the next are."""


class VectorRegisters(wiring.Component):
    """A banked register file: it serves nine readers from three ports a bank, and four writers from one.

    The SIMD unit never waits. Each of its operands takes a port in one bank, even or odd, and leaves that
    port in the other. These spare ports serve the other units: a store or a gather first, and otherwise a
    product, whose A is collected in one cycle and whose B is read in another. While the SIMD unit reads
    nothing, a whole product and a store are served at once. A reader that is refused twice running makes it
    pause.

    A write waits while an earlier instruction has a claim on its register, or another write has its bank.
    A bank's three other registers cannot be written in every cycle, so none waits for ever. Every write
    but the SIMD unit's goes through a pipeline register, and can be read two cycles after it is taken.
    """

    simd_reads: Signal
    """The SIMD unit has the first choice of the ports. No operand is enabled without it."""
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
    finishing: stream.Interface
    """The `ANNOUNCEMENT` of the SIMD unit's write."""
    claimed: data.View
    """For each thread, a bit for each register that is claimed. The SIMD unit must not start on those."""
    congested: Signal
    """A register: the SIMD unit must read nothing in the next cycle."""
    idle: Signal
    """No write is in a pipeline register, and no refusal is remembered."""

    def __init__(self, *, threads: int) -> None:
        self._threads = threads
        super().__init__(
            {
                "simd_reads": In(1),
                "operands": In(READ).array(READ_PORTS),
                "a": In(deferred_read(2)),
                "b": In(deferred_read(2)),
                "stored": In(deferred_read(1)),
                "offsets": In(deferred_read(1)),
                "writes": In(WRITE).array(len(Writer)),
                "finishing": In(ANNOUNCEMENT),
                "claimed": Out(data.ArrayLayout(REGISTERS, threads)),
                "congested": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        slices = [RegisterSlice(threads=self._threads) for _ in range(VECTOR_BITS // SLICE_BITS)]
        rows = Signal.like(slices[0].rows, name="rows")
        sources = Signal.like(slices[0].sources, name="sources")
        written = Signal.like(slices[0].written, name="written")
        steering = Signal(STEERING)
        buses = [Signal(VECTOR_BITS, name=f"bus_{n}", reset_less=True) for n in range(BUSES)]
        for n, part in enumerate(slices):
            m.submodules[f"slice_{n}"] = shared(part)
            m.d.comb += [
                part.rows.eq(rows),
                part.steering.eq(steering),
                part.sources.eq(sources),
                part.written.eq(written),
                part.buses.eq(Cat(bus.word_select(n, SLICE_BITS) for bus in buses)),
            ]
        words = [part.words for part in slices]
        for n, operand in enumerate(self.operands):
            m.d.comb += operand.data.eq(Cat(each.operands[n] for each in words))
        m.d.comb += [
            self.a.data.eq(Cat(each.a[half] for half in range(2) for each in words)),
            self.b.data.eq(Cat(each.b[half] for half in range(2) for each in words)),
            self.stored.data.eq(Cat(each.single for each in words)),
            self.offsets.data.eq(self.stored.data),
        ]

        was_refused = self._watch_refusals(m, self._allocate_ports(m, rows, steering))
        granted = self._grant_writes(m, buses)
        self._decode_writes(m, granted, sources, written)
        m.d.comb += self.idle.eq(~Cat(was_refused, *(bus.enable for bus in granted)).any())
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

    def _allocate_ports(self, m: Module, rows: data.View, steering: data.View) -> Value:
        """Shares the read ports out. Gives whether a reader is refused."""
        simd_reads = self.simd_reads
        single_request = Signal()
        collected = Signal()  # A is in the collector.
        collects = Signal()
        a = _pair(self.a.address)
        b = _pair(self.b.address)
        stored = _single(self.stored.address)
        offsets = _single(self.offsets.address)
        m.d.comb += [
            single_request.eq(self.offsets.request | self.stored.request),
            collects.eq(simd_reads & self.a.claim & ~collected),
            steering.simd_reads.eq(simd_reads),
        ]

        # Every port that the SIMD unit leaves reads for the spare pair, but when it leaves them all, the
        # first reads A and the second the single register.
        spare_is_single = simd_reads & single_request
        spare_is_a = collects & ~single_request
        takes_single = (spare_is_single, single_request, spare_is_single)
        takes_a = (spare_is_a | ~simd_reads, spare_is_a, spare_is_a)
        others = [Signal(_PAIR, name=f"port_{port}_other") for port in range(READ_PORTS)]
        for other, is_single, is_a in zip(others, takes_single, takes_a, strict=True):
            gathers = self.offsets.request
            choices = (is_single & gathers, is_single & ~gathers, is_a, ~is_single & ~is_a)
            m.d.comb += other.eq(one_hot_select(choices, (offsets, stored, a, b)))
        m.d.comb += steering.spare_odd.eq(others[-1].odd_first)

        left = [Signal(READ_PORTS, name=f"{bank}_ports_left") for bank in ("even", "odd")]
        for port, (operand, other) in enumerate(zip(self.operands, others, strict=True)):
            for bank, other_row in enumerate((other.even_row, other.odd_row)):
                m.d.comb += [
                    left[bank][port].eq(~operand.enable | (operand.address[0] != bank)),
                    rows[port][bank].eq(Mux(left[bank][port], other_row, operand.address[1:])),
                ]
            m.d.comb += steering.odd[port].eq(Mux(operand.enable, operand.address[0], other.odd_first))
        for bank, free in enumerate(left):
            last_free = Cat(~free[1:].any(), free[1] & ~free[2], free[2])
            m.d.comb += steering.spare_ports[bank].eq(last_free)

        def has_a_port(reader: DeferredRead) -> Value:
            return Mux(reader.address[0], left[1].any(), left[0].any())

        pair_served = Signal()
        m.d.comb += [
            pair_served.eq(left[0].any() & left[1].any() & ~(simd_reads & single_request)),
            self.offsets.ready.eq(has_a_port(self.offsets)),
            self.stored.ready.eq(has_a_port(self.stored) & ~self.offsets.request),
            self.a.ready.eq(self.b.ready),
            self.b.ready.eq(pair_served & ~collects),
            steering.collects.eq(collects & pair_served),
        ]
        with m.If(steering.collects):
            m.d.sync += collected.eq(1)
        with m.If(self.b.request & self.b.ready):
            m.d.sync += collected.eq(0)
        single_served = Mux(self.offsets.request, self.offsets.ready, self.stored.ready)
        return (single_request & ~single_served) | (self.b.request & ~pair_served)

    def _watch_refusals(self, m: Module, refused: Value) -> Value:
        """One pause serves every reader, unless a gather and a store both wait. Gives `refused`, delayed."""
        was_refused = Signal()
        needs_another = ~self.congested | (self.offsets.request & self.stored.request)
        m.d.sync += [
            was_refused.eq(refused),
            self.congested.eq(refused & was_refused & needs_another),
        ]
        return was_refused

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
            rivals = [(self.finishing.valid, self.finishing.payload)]
            rivals += [(each.enable & each.ready, each.address) for each in earlier]
            taken = [writes & (_bank(address) == _bank(port.address)) for writes, address in rivals]
            return ~Cat(claimed, taken).any()

        granted = [Signal(_BUS, name=f"bus_{n}_write") for n in range(BUSES)]
        shared_enable = (load_0.enable & load_0.ready) | (matrix.enable & matrix.ready)
        m.d.comb += [
            simd.ready.eq(1),
            load_0.ready.eq(~matrix_has_bus & is_free(load_0)),
            matrix.ready.eq(matrix_has_bus & is_free(matrix)),
            load_1.ready.eq(is_free(load_1, load_0, matrix)),
            granted[0].eq(Cat(simd.enable, simd.address)),
            buses[0].eq(simd.data),
        ]
        m.d.sync += [granted[1].enable.eq(shared_enable), granted[2].enable.eq(load_1.enable & load_1.ready)]
        with m.If(load_0.enable | matrix.enable):
            m.d.sync += [
                granted[1].address.eq(Mux(matrix_has_bus, matrix.address, load_0.address)),
                buses[1].eq(Mux(matrix_has_bus, matrix.data, load_0.data)),
            ]
        with m.If(load_1.enable):
            m.d.sync += [granted[2].address.eq(load_1.address), buses[2].eq(load_1.data)]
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


def _single(address: Value) -> Value:
    """A `_PAIR` whose first register is at `address`, and whose second does not matter."""
    return Cat(address[1:], address[1:], address[0])


def _pair(address: Value) -> Value:
    """The `_PAIR` that starts at `address`."""
    return Cat(_next(address)[1:], address[1:], address[0])


def _bank(address: Value) -> Value:
    """The number of a register's write bank, among those of all threads."""
    return Cat(address[:_BANK_BITS], parts(address).thread)
