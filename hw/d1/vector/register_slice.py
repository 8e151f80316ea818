"""The storage of the vector registers, for a few bits of each."""

from amaranth import Array, Module, Signal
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


class RegisterSlice(wiring.Component):
    """`SLICE_BITS` bits of every register, in flip-flops. Reads are combinational.

    A register's index is its address. Its read bank is the lowest bit of that, and its row the rest.
    """

    rows: data.View
    """For each read port and bank, the row to read."""
    words: data.View
    """What each of them reads."""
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
                "words": Out(data.ArrayLayout(data.ArrayLayout(SLICE_BITS, READ_BANKS), READ_PORTS)),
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

        # An `Array` becomes a decoder and an AND-OR multiplexer, which is half the area of a binary tree.
        for port in range(READ_PORTS):
            for bank in range(READ_BANKS):
                m.d.comb += self.words[port][bank].eq(
                    Array(registers[bank::READ_BANKS])[self.rows[port][bank]]
                )
        return m
