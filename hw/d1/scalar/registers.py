"""One thread's integer registers, with their bypass network."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.multiport import Write, flop_regfile, lvt_regfile
from .pipeline import REGISTER_BITS, REGISTERS, WRITEBACK
from .ports import THREAD_BITS, XLEN


class RegisterFile(wiring.Component):
    """A multiported register file. Reads are combinational, and see this cycle's writes.

    That write-through is the core's only bypass path. With `lvt`, the storage is a copy for each write port
    and a live-value table, which fits an FPGA's LUT RAM. Otherwise it is flip-flops.
    """

    thread: Signal
    """The thread that owns these registers. It is a port so that all the threads share one module."""
    writebacks: list[data.View]
    """A `WRITEBACK` for each write port. Those of other threads are ignored."""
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
                "writebacks": In(WRITEBACK).array(writes),
                "values": In(XLEN).array(writes),
                "sources": In(REGISTER_BITS).array(reads),
                "operands": Out(XLEN).array(reads),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ours = Signal(len(self.writebacks))
        m.d.comb += ours.eq(Cat(write.valid & (write.thread == self.thread) for write in self.writebacks))
        writes = list(zip(self.writebacks, self.values, ours, strict=True))
        commits = [Write(is_ours & write.commit, write.rd, value) for write, value, is_ours in writes]
        stored_values = self._storage(m, REGISTERS, commits, self.sources)

        for source, stored, operand in zip(self.sources, stored_values, self.operands, strict=True):
            bypassed = Mux(source.any(), stored, 0)  # x0 reads as 0.
            # The bypass need not wait for `commit`: whatever squashes the writer squashes this reader too.
            for write, value, is_ours in writes:
                bypassed = Mux(is_ours & (write.rd == source), value, bypassed)
            m.d.comb += operand.eq(bypassed)
        return m
