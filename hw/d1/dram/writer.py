"""Turns the flits of pushes into AXI writes, and tells each sender when its push has committed."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common import axi
from ...common.sram.protocol import ADDRESS_BITS, Fault
from ...config import LINE_BYTES
from ...dram.writer import AxiWriter, masked_write_layout
from ...noc.link.flit import COORDINATE
from ..dma.packets import FLIT, SEMAPHORE_BITS, Packet
from ..dma.transfer_check import OFFSET_BITS
from ..dma.walker import LINE_BITS, line_address
from .faults import fault_of, is_beyond

WRITE_CONTEXT = data.StructLayout(
    {
        "line": LINE_BITS,
        "sender": COORDINATE,
        "semaphore": SEMAPHORE_BITS,
        "ends_push": 1,  # It is the last flit, and the sender could read all of the source.
        "on_bus": 1,  # It has bytes to write, in the memory.
        "refused": 1,  # It has bytes to write, beyond the memory.
    }
)
"""What is kept of a flit until its write has finished."""
AXI_WRITE = masked_write_layout(address_bits=ADDRESS_BITS, data_bytes=LINE_BYTES, context=WRITE_CONTEXT)
OUTCOME = data.StructLayout({"context": WRITE_CONTEXT, "fault": Fault})
OUTCOME_SLOTS = 2
"""They pass a write a cycle, and keep BREADY from depending on the router's credits."""


def _is_on_bus(context: Value) -> Value:
    return WRITE_CONTEXT(context).on_bus


class Writer(wiring.Component):
    """Makes a one-beat AXI burst of each flit, and answers in the cycle after B has come.

    A flit with nothing to write only waits its turn, so that an answer never overtakes the writes before it.
    `i` stalls while AW or W does, or while `lines` flits are in flight.
    """

    i: stream.Interface
    """Of `FLIT`: each `WRITE`."""
    o: stream.Interface
    """Of `FLIT`: a `COMMITTED` for the last flit of each push, and for each flit that failed here."""
    axi: axi.WriteChannels
    """To the memory, driven from registers."""
    finished: Signal
    """The oldest flit has been written, and any answer is being taken. So a fence follows its fault."""

    def __init__(self, *, address_bits: int, lines: int) -> None:
        self._address_bits = address_bits
        self._lines = lines
        channels = axi.write_members(address_bits=address_bits, data_bytes=LINE_BYTES)
        super().__init__(
            {
                "i": In(stream.Signature(FLIT)),
                "o": Out(stream.Signature(FLIT)),
                "axi": Out(wiring.Signature(channels)),
                "finished": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.master = master = AxiWriter(
            AXI_WRITE, address_bits=self._address_bits, depth=self._lines, is_write=_is_on_bus
        )
        wiring.connect(m, master.axi, wiring.flipped(self.axi))
        self._issue(m, master.i)
        self._answer(m, master)
        return m

    def _issue(self, m: Module, requests: stream.Interface) -> None:
        flit = self.i.payload
        header = flit.header
        request = requests.payload
        # The sender has reported a source that it could not read, so such a flit is only dropped.
        sound = header.fault == Fault.NONE
        has_bytes = sound & header.mask.any()
        beyond = is_beyond(header.address, self._address_bits)
        m.d.comb += [
            requests.valid.eq(self.i.valid),
            self.i.ready.eq(requests.ready),
            request.address.eq(header.address),
            request.mask.eq(header.mask),
            request.data.eq(flit.data),
            request.context.line.eq(header.address[OFFSET_BITS:]),
            request.context.sender.eq(flit.source),
            request.context.semaphore.eq(header.semaphore),
            request.context.ends_push.eq(sound & header.last),
            request.context.on_bus.eq(has_bytes & ~beyond),
            request.context.refused.eq(has_bytes & beyond),
        ]

    def _answer(self, m: Module, master: AxiWriter) -> None:
        m.submodules.outcomes = outcomes = SyncFIFO(width=OUTCOME.size, depth=OUTCOME_SLOTS)
        completed = master.o.payload.context
        own_fault = Mux(completed.refused, Fault.OUT_OF_RANGE, Fault.NONE)
        m.d.comb += [
            master.o_room.eq(outcomes.w_rdy),
            outcomes.w_en.eq(master.o.valid),
            outcomes.w_data.eq(Cat(completed, Mux(completed.on_bus, fault_of(self.axi.bresp), own_fault))),
        ]

        oldest = data.View(OUTCOME, outcomes.r_data)
        context = oldest.context
        is_answered = context.ends_push | (oldest.fault != Fault.NONE)
        flit = self.o.payload
        m.d.comb += [
            self.o.valid.eq(outcomes.r_rdy & is_answered),
            self.finished.eq(outcomes.r_rdy & (self.o.ready | ~is_answered)),
            outcomes.r_en.eq(self.finished),
            flit.header.kind.eq(Packet.COMMITTED),
            flit.header.address.eq(line_address(context.line)),
            flit.header.fault.eq(oldest.fault),
            flit.header.semaphore.eq(context.semaphore),
            flit.header.last.eq(context.ends_push),
            flit.dest.eq(Cat(context.sender, context.sender)),
        ]
