"""The storage and the data paths of the vector register file, for a few bits of each register."""

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ..isa import REGISTERS

SLICE_BITS = 64
READ_BANKS = 2
"""The even registers of every thread are one bank to a read, and the odd ones another."""
READ_PORTS = 3
"""Of each of those."""
WRITE_BANKS = 8
"""A thread's registers whose numbers are equal modulo this share one write port."""
BUSES = 3
"""The write buses. The last reaches only the odd registers."""


STEERING = data.StructLayout(
    {
        "odd": READ_PORTS,  # A bit for each port that gives its odd bank's word first.
        "spare_ports": data.ArrayLayout(READ_PORTS, READ_BANKS),  # For each bank, its spare port, one-hot.
        "spare_odd": 1,  # The spare pair starts with its odd register.
        "simd_reads": 1,  # A comes from the collector, and the single register from the spare pair.
        "collects": 1,  # The collector takes the spare pair.
    }
)
"""Where the words that the ports read go."""

WORDS = data.StructLayout(
    {
        "operands": data.ArrayLayout(SLICE_BITS, READ_PORTS),
        "a": data.ArrayLayout(SLICE_BITS, 2),
        "b": data.ArrayLayout(SLICE_BITS, 2),
        "single": SLICE_BITS,  # For a store or a gather.
    }
)
"""One slice's share of what each reader gets."""


class RegisterSlice(wiring.Component):
    """`SLICE_BITS` bits of every register, in flip-flops. Reads are combinational.

    A register's index is its address. Its read bank is the lowest bit of that, and its row the rest.
    """

    rows: data.View
    """For each read port and bank, the row to read."""
    steering: data.View
    """The `STEERING`."""
    words: data.View
    """The `WORDS`."""
    buses: data.View
    """The word on each write bus."""
    sources: data.View
    """For each write bank of each thread in turn, the bus that it takes, one-hot."""
    written: Signal
    """A bit for each register that takes its bank's word."""

    def __init__(self, *, threads: int) -> None:
        registers = threads * REGISTERS
        row = range(registers // READ_BANKS)
        super().__init__(
            {
                "rows": In(data.ArrayLayout(data.ArrayLayout(row, READ_BANKS), READ_PORTS)),
                "steering": In(STEERING),
                "words": Out(WORDS),
                "buses": In(data.ArrayLayout(SLICE_BITS, BUSES)),
                "sources": In(data.ArrayLayout(BUSES, threads * WRITE_BANKS)),
                "written": In(registers),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bank_words = []
        for bank in range(len(self.sources)):
            buses = range(BUSES if bank % 2 else BUSES - 1)
            word = Signal(SLICE_BITS, name=f"bank_{bank}_word")
            m.d.comb += word.eq(
                one_hot_select(self.sources[bank][: len(buses)], (self.buses[n] for n in buses))
            )
            bank_words.append(word)

        registers = []
        for index, written in enumerate(self.written):
            thread, number = divmod(index, REGISTERS)
            register = Signal(SLICE_BITS, name=f"thread_{thread}_v{number}", reset_less=True)
            with m.If(written):
                m.d.sync += register.eq(bank_words[thread * WRITE_BANKS + number % WRITE_BANKS])
            registers.append(register)

        self._read(m, registers)
        return m

    def _read(self, m: Module, registers: list[Signal]) -> None:
        steering = self.steering
        ports = []
        for port in range(READ_PORTS):
            even = Signal(SLICE_BITS, name=f"port_{port}_even")
            odd = Signal(SLICE_BITS, name=f"port_{port}_odd")
            ports.append((even, odd))
            # An `Array` becomes a decoder and an AND-OR multiplexer, which is far smaller than a binary tree.
            m.d.comb += [
                even.eq(Array(registers[0::READ_BANKS])[self.rows[port][0]]),
                odd.eq(Array(registers[1::READ_BANKS])[self.rows[port][1]]),
                self.words.operands[port].eq(Mux(steering.odd[port], odd, even)),
            ]

        spare = [Signal(SLICE_BITS, name=f"spare_{bank}") for bank in ("even", "odd")]
        for bank, word in enumerate(spare):
            m.d.comb += word.eq(one_hot_select(steering.spare_ports[bank], (port[bank] for port in ports)))
        collector = Signal(2 * SLICE_BITS, reset_less=True)
        with m.If(steering.collects):
            m.d.sync += collector.eq(self.words.b)
        first_pair = Mux(steering.odd[0], Cat(reversed(ports[0])), Cat(ports[0]))
        spare_pair = Mux(steering.spare_odd, Cat(reversed(spare)), Cat(spare))
        second_word = Mux(steering.odd[1], *reversed(ports[1]))
        m.d.comb += [
            self.words.a.eq(Mux(steering.simd_reads, collector, first_pair)),
            self.words.b.eq(spare_pair),
            self.words.single.eq(Mux(steering.simd_reads, spare_pair[:SLICE_BITS], second_word)),
        ]
