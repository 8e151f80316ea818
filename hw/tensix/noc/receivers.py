"""What a NoC interface does with the flits that reach it: it serves requests, and sinks responses."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.sram import protocol as sram
from ...config import LINE_BYTES
from ...noc.link.flit import RECTANGLE
from ..noc_ports import SEMAPHORE_BYTES
from ..torus.packet import FLIT, HEADER, L1_ADDRESS_BITS, TAG_BITS, Kind, Status
from .l1 import L1Access, access_signature, byte_mask, line_address
from .packetiser import OPERANDS, READ_ACCESS, Packetiser

VALUE_BITS = 8 * SEMAPHORE_BYTES
WRITE_CONTEXT = data.StructLayout({"tag": TAG_BITS, "status": Status, "last": 1})
"""The fields of a response's header that go with its data through L1, to become its `COMPLETION`."""
COMPLETION = data.StructLayout({**WRITE_CONTEXT.members, "value": VALUE_BITS})
"""A response that has had its effect. `value` is what an atomic found."""

WRITE_ACCESS = access_signature(
    width=LINE_BYTES, fields=("op", "address", "mask", "data", "compare"), context=WRITE_CONTEXT
)
ATOMIC_OPS = {
    Kind.INCREMENT: sram.Op.ADD,
    Kind.SWAP: sram.Op.SWAP,
    Kind.COMPARE_SWAP: sram.Op.COMPARE_SWAP,
}
REPLY = data.StructLayout({"header": HEADER, "dest": RECTANGLE})
"""A response's flit, without its data."""
ACK_SLOTS = 4
"""Write flits and atomics that can be between their request to L1 and their ACK."""


class Server(wiring.Component):
    """The target side of a NoC interface: serves other nodes' requests, strictly in order of arrival.

    It moves a flit a cycle, in or out, and does an atomic in four. Reads use one port of L1, and writes and
    atomics another. To keep their order, `i` stalls until the other sort's responses have all left.
    """

    i: stream.Interface
    """Of `FLIT`: the requests."""
    o: stream.Interface
    """Of `FLIT`: their READ_DATA and ACKs."""
    reads: L1Access
    """A `READ_ACCESS`."""
    writes: L1Access
    """A `WRITE_ACCESS`, for writes and atomics."""
    idle: Signal
    """Every request that it has taken is finished."""

    def __init__(self, *, l1_size: int) -> None:
        self._l1_size = l1_size
        super().__init__(
            {
                "i": In(stream.Signature(FLIT)),
                "o": Out(stream.Signature(FLIT)),
                "reads": Out(READ_ACCESS),
                "writes": Out(WRITE_ACCESS),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.packetiser = packetiser = Packetiser(serves_reads=True)
        wiring.connect(m, packetiser.l1, wiring.flipped(self.reads))
        # A write or an atomic enters `acks` as it goes to L1, and `results` once it has committed. So a
        # slot in the first reserves one in the second.
        m.submodules.acks = acks = SyncFIFO(width=REPLY.size, depth=ACK_SLOTS)
        m.submodules.results = results = SyncFIFO(width=VALUE_BITS, depth=ACK_SLOTS)

        flit = self.i.payload
        header = flit.header
        is_read = Signal()
        out_of_range = Signal()
        reply = Signal(REPLY)
        is_copy = header.kind.as_value().matches(Kind.READ, Kind.WRITE)
        end = header.address[:L1_ADDRESS_BITS] + Mux(is_copy, header.length, SEMAPHORE_BYTES)
        m.d.comb += [
            is_read.eq(header.kind == Kind.READ),
            out_of_range.eq(header.address[L1_ADDRESS_BITS:].any() | (end > self._l1_size)),
            reply.header.eq(header),
            reply.header.kind.eq(Mux(is_read, Kind.READ_DATA, Kind.ACK)),
            reply.header.status.eq(Mux(out_of_range, Status.NO_ADDRESS, Status.OK)),
            reply.dest.eq(Cat(flit.source, flit.source)),
        ]

        read = packetiser.i
        write = self.writes.request
        m.d.comb += [
            read.valid.eq(self.i.valid & is_read & ~acks.r_rdy),
            read.payload.header.eq(reply.header),
            read.payload.dest.eq(reply.dest),
            read.payload.immediate.eq(out_of_range),
            write.valid.eq(self.i.valid & ~is_read & packetiser.idle & acks.w_rdy),
            acks.w_en.eq(write.valid & write.ready),
            acks.w_data.eq(reply),
            results.w_en.eq(self.writes.done.valid),
            results.w_data.eq(self.writes.done.payload.data),
            self.i.ready.eq(read.valid & read.ready | acks.w_en),
            self.idle.eq(packetiser.idle & ~acks.r_rdy),
        ]
        self._drive_write(m, out_of_range)
        self._respond(m, packetiser, acks, results)
        return m

    def _drive_write(self, m: Module, out_of_range: Value) -> None:
        """A refused request goes to L1 too, as a write of no bytes, which keeps the ACKs in order."""
        flit = self.i.payload
        header = flit.header
        access = self.writes.request.payload
        operands = OPERANDS(flit.data[: OPERANDS.size])
        m.d.comb += [
            access.op.eq(sram.Op.WRITE),
            access.address.eq(line_address(header.address)),
            access.mask.eq(Mux(out_of_range, 0, byte_mask(header.address, header.length))),
            access.data.eq(flit.data),
            access.compare.eq(operands.compare),
        ]
        for kind, op in ATOMIC_OPS.items():
            with m.If((header.kind == kind) & ~out_of_range):
                m.d.comb += [access.op.eq(op), access.address.eq(header.address)]

    def _respond(self, m: Module, packetiser: Packetiser, acks: SyncFIFO, results: SyncFIFO) -> None:
        """Merges the READ_DATA and the ACKs. It needs no arbiter, as only one sort is ever outstanding."""
        ack = REPLY(acks.r_data)
        flit = self.o.payload
        # One ACK covers a whole transfer, so its other flits get none unless they fail.
        needs_ack = Signal()
        m.d.comb += [
            needs_ack.eq(ack.header.last | (ack.header.status != Status.OK)),
            self.o.valid.eq(packetiser.o.valid | results.r_rdy & needs_ack),
            packetiser.o.ready.eq(self.o.ready),
            results.r_en.eq(results.r_rdy & (~needs_ack | self.o.ready)),
            acks.r_en.eq(results.r_en),
        ]
        with m.If(acks.r_rdy):
            m.d.comb += [
                flit.data.eq(results.r_data),
                flit.header.eq(ack.header),
                flit.dest.eq(ack.dest),
            ]
        with m.Else():
            m.d.comb += flit.eq(packetiser.o.payload)


class ResponseSink(wiring.Component):
    """Stores READ_DATA in L1, and passes on a completion for each response that is `last` or failed.

    A completion comes in the cycle after its ACK is taken, or after its data's write is `done`. The sink
    waits for nothing but L1, so responses always drain, which the NoC needs to be free of deadlock.
    """

    i: stream.Interface
    """Of `FLIT`: the responses to this node's requests."""
    writes: L1Access
    """A `WRITE_ACCESS`."""
    completions: stream.Interface
    """Of `COMPLETION`. It has no back-pressure."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(FLIT)),
                "writes": Out(WRITE_ACCESS),
                "completions": Out(stream.Signature(COMPLETION, always_ready=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        flit = self.i.payload
        header = flit.header
        write = self.writes.request
        done = self.writes.done
        is_ack = Signal()
        context = Signal(WRITE_CONTEXT)
        m.d.comb += [context[name].eq(header[name]) for name in WRITE_CONTEXT.members]
        m.d.comb += [
            is_ack.eq(header.kind == Kind.ACK),
            write.valid.eq(self.i.valid & ~is_ack),
            write.payload.op.eq(sram.Op.WRITE),
            write.payload.address.eq(line_address(header.local)),
            # A READ_DATA that failed goes to L1 too, as a write of no bytes, to complete in order.
            write.payload.mask.eq(Mux(header.status == Status.OK, byte_mask(header.local, header.length), 0)),
            write.payload.data.eq(flit.data),
            write.payload.context.eq(context),
            # `done` cannot wait, so an ACK gives way to it.
            self.i.ready.eq(Mux(is_ack, ~done.valid, write.ready)),
        ]

        m.d.sync += self.completions.valid.eq(0)
        with m.If(done.valid):
            stored = done.payload.context
            m.d.sync += [
                self.completions.valid.eq(stored.last | (stored.status != Status.OK)),
                self.completions.payload.eq(stored),
            ]
        with m.Elif(self.i.valid & is_ack):
            m.d.sync += [
                self.completions.valid.eq(1),
                self.completions.payload.eq(Cat(context, flit.data[:VALUE_BITS])),
            ]
        return m
