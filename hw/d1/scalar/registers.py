"""One thread's integer registers."""

from amaranth import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.multiport import Write, flop_regfile, lvt_regfile
from .pipeline import DESTINATION, REGISTER_BITS, REGISTERS
from .ports import THREAD_BITS, XLEN


class RegisterFile(wiring.Component):
    """A multiported register file. Reads are combinational, and see a write from the next cycle.

    With `lvt`, the storage is a copy for each write port and a live-value table, which fits an FPGA's LUT
    RAM. Otherwise it is flip-flops.
    """

    thread: Signal
    """The thread that owns these registers. It is a port so that all the threads share one module."""
    writebacks: list[data.View]
    """A `DESTINATION` for each write port. Those of other threads are ignored."""
    values: list[Signal]
    """The value of each writeback."""
    sources: list[Signal]
    """A register number for each read port."""
    operands: list[Signal]
    """The value of each source."""

    def __init__(self, *, reads: int, writes: int, lvt: bool = False) -> None:
        self._storage = lvt_regfile if lvt else flop_regfile
        super().__init__(
            {
                "thread": In(THREAD_BITS),
                "writebacks": In(DESTINATION).array(writes),
                "values": In(XLEN).array(writes),
                "sources": In(REGISTER_BITS).array(reads),
                "operands": Out(XLEN).array(reads),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        writes = []
        for port, (write, value) in enumerate(zip(self.writebacks, self.values, strict=True)):
            enable = Signal(name=f"write_{port}_enable")
            m.d.comb += enable.eq(write.valid & (write.thread == self.thread))
            writes.append(Write(enable, write.rd, value))
        values = self._storage(m, REGISTERS, writes, self.sources)
        m.d.comb += [operand.eq(value) for operand, value in zip(self.operands, values, strict=True)]
        return m
