"""The data side of a DRAM port's reads: sends bursts on AXI, and packs their beats into flits."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common import axi
from ...common.shared import shared
from ...common.sram.protocol import ADDRESS_BITS, Fault
from ...config import LINE_BYTES
from ...dram.ordering import PAGE_OFFSET_BITS
from ...dram.reader import AxiReader, read_request_layout
from ...noc.link.flit import COORDINATE
from ..dma.packets import FLIT, Packet
from ..dma.sender import READ_FAULT
from ..dma.walker import JOB, Walker, byte_mask, funnel_shift, line_address
from ..node_ports import TRANSFERRED
from ..scalar.ports import pulse
from .bursts import BURST, INDEX_BITS
from .faults import fault_of, is_beyond

AXI_READ = read_request_layout(address_bits=ADDRESS_BITS, length_bits=PAGE_OFFSET_BITS + 1, context=1)
"""The walker knows what each beat is for, so the context is not used. Verilog has no empty vector."""


class Reader(wiring.Component):
    """Reads `bursts` from the memory, and walks `jobs` again as their lines come, to give a flit a cycle.

    The walker is the one that a node serves pulls with, so a row takes the same cycles as between nodes. A
    line beyond the memory is refused on both sides, and never goes on the bus. A flit is offered in the cycle
    after its last beat came, and a stall there holds up R.
    """

    bursts: stream.Interface
    """Of `BURST`: the lines of `jobs`, in order. It stalls while `lines` or more are in flight."""
    jobs: stream.Interface
    """Of `JOB`."""
    requester: data.View
    """The `COORDINATE` of the node that asked for the job on `jobs`."""
    o: stream.Interface
    """Of `FLIT`: each `DATA`. From a job's first failed line on, they go to its requester alone."""
    axi: axi.ReadChannels
    """To the memory, driven from registers."""
    transferred: stream.Interface
    """A `TRANSFERRED` event for each job."""
    idle: Signal
    """No job is in hand, and nothing waits on `o`."""

    def __init__(self, *, address_bits: int, lines: int) -> None:
        self._address_bits = address_bits
        self._lines = lines
        channels = axi.read_members(address_bits=address_bits, data_bytes=LINE_BYTES)
        super().__init__(
            {
                "bursts": In(stream.Signature(BURST)),
                "jobs": In(stream.Signature(JOB)),
                "requester": In(COORDINATE),
                "o": Out(stream.Signature(FLIT)),
                "axi": Out(wiring.Signature(channels)),
                "transferred": Out(pulse(TRANSFERRED)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.master = master = AxiReader(
            AXI_READ, address_bits=self._address_bits, data_bytes=LINE_BYTES, bursts=self._lines
        )
        walker = Walker()
        m.submodules.walker = shared(walker)
        # The walker holds two jobs at most: one whose last row is in progress, and the next.
        m.submodules.requesters = requesters = SyncFIFO(width=COORDINATE.size, depth=2)
        # Two slots pass a line a cycle, and keep RREADY from depending on the router's credits.
        m.submodules.flits = flits = SyncFIFO(width=FLIT.size, depth=2)
        wiring.connect(m, master.axi, wiring.flipped(self.axi))
        wiring.connect(m, wiring.flipped(self.jobs), walker.i)
        wiring.connect(m, walker.transferred, wiring.flipped(self.transferred))
        self._issue(m, master)

        step = walker.o.payload
        reads_line = Signal()  # A row's last flit may lie wholly in the line before.
        needs_beat = Signal()
        advance = Signal()
        m.d.comb += [
            reads_line.eq(~step.empty & (step.preload | (step.shift + step.last_byte >= LINE_BYTES - 1))),
            needs_beat.eq(reads_line & ~is_beyond(line_address(step.source), self._address_bits)),
            master.o_room.eq(walker.o.valid & needs_beat & flits.w_rdy),
            advance.eq(Mux(needs_beat, master.o.valid, walker.o.valid & flits.w_rdy)),
            walker.o.ready.eq(advance),
            requesters.w_en.eq(self.jobs.valid & self.jobs.ready),
            requesters.w_data.eq(self.requester),
            requesters.r_en.eq(advance & step.last),
        ]
        line_fault = Mux(
            needs_beat, fault_of(self.axi.rresp), Mux(reads_line, Fault.OUT_OF_RANGE, Fault.NONE)
        )
        read_fault = self._track_fault(m, step, line_fault, advance)
        m.d.comb += [
            flits.w_en.eq(advance & ~step.preload),
            flits.w_data.eq(self._pack(m, step, master.o, read_fault, requesters.r_data)),
            self.o.valid.eq(flits.r_rdy),
            self.o.payload.eq(flits.r_data),
            flits.r_en.eq(self.o.ready),
            self.idle.eq(~walker.busy & ~flits.r_rdy),  # That flit also outlasts the job's event.
        ]
        return m

    def _issue(self, m: Module, master: AxiReader) -> None:
        """Limits the lines in flight, and not the bursts, so that a write never waits long in the memory."""
        burst = self.bursts.payload
        address = line_address(burst.first.as_value())
        refused = is_beyond(address, self._address_bits)
        in_flight = Signal(range(self._lines + 2**INDEX_BITS))
        has_room = in_flight < self._lines
        m.d.comb += [
            master.i.valid.eq(self.bursts.valid & ~refused & has_room),
            master.i.payload.address.eq(address),
            master.i.payload.length.eq(burst.lines * LINE_BYTES),
            self.bursts.ready.eq(master.i.ready & has_room),
        ]
        issued = master.i.valid & master.i.ready
        with m.If(issued | master.o.valid):
            m.d.sync += in_flight.eq(in_flight + Mux(issued, burst.lines, 0) - master.o.valid)

    @staticmethod
    def _track_fault(m: Module, step: data.View, line_fault: Value, advance: Signal) -> data.View:
        """The `READ_FAULT` of the job in hand. It is sticky, so no later flit of the job is written."""
        earlier_fault = Signal(READ_FAULT)
        read_fault = Signal(READ_FAULT)
        this_line = Cat(line_fault, line_address(step.source))
        m.d.comb += read_fault.eq(Mux(earlier_fault.fault == Fault.NONE, this_line, earlier_fault))
        with m.If(advance):
            m.d.sync += earlier_fault.eq(Mux(step.last, 0, read_fault))
        return read_fault

    def _pack(
        self, m: Module, step: data.View, beat: stream.Interface, read_fault: data.View, requester: Value
    ) -> data.View:
        """The `FLIT` of a step."""
        line = Signal(8 * LINE_BYTES)
        previous_line = Signal.like(line)
        # At other times the bus may hold anything. `beat.valid` would say so too late for the shifter.
        with m.If(self.axi.rvalid):
            m.d.comb += line.eq(beat.payload.data)
        with m.If(beat.valid):
            m.d.sync += previous_line.eq(beat.payload.data)
        read_ok = read_fault.fault == Fault.NONE
        flit = Signal(FLIT)
        m.d.comb += [
            flit.data.eq(funnel_shift(m, step.shift, previous_line, line)),
            flit.header.kind.eq(Packet.DATA),
            flit.header.mask.eq(byte_mask(step)),
            flit.header.address.eq(Mux(read_ok, line_address(step.target), read_fault.address)),
            flit.header.fault.eq(read_fault.fault),
            flit.header.semaphore.eq(step.context.arrived),
            flit.header.last.eq(step.last),
            flit.dest.eq(Mux(read_ok, step.context.nodes, Cat(requester, requester))),
        ]
        return flit
