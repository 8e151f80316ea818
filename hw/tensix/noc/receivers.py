"""What a NoC interface does with the flits that reach it: it serves requests, and sinks responses."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.sram import protocol as sram
from ...config import LINE_BYTES
from ...noc.link.flit import RECTANGLE
from ..noc_ports import SEMAPHORE_BYTES
from ..torus.packet import FLIT, HEADER, L1_ADDRESS_BITS, TAG_BITS, Kind, Status
from .l1 import access_signature, byte_mask, line_address
from .streamer import OPERANDS, READ_ACCESS, Streamer

VALUE_BITS = 8 * SEMAPHORE_BYTES
ANSWER_NOTE = data.StructLayout({"tag": TAG_BITS, "status": Status, "last": 1})
ANSWER = data.StructLayout({**ANSWER_NOTE.members, "value": VALUE_BITS})
"""A response that has had its effect. `value` is what an atomic found."""

WRITE_ACCESS = access_signature(
    width=LINE_BYTES, fields=("op", "address", "mask", "data", "compare"), note=ANSWER_NOTE
)
ATOMIC_OPS = {
    Kind.INCREMENT: sram.Op.ADD,
    Kind.SWAP: sram.Op.SWAP,
    Kind.COMPARE_SWAP: sram.Op.COMPARE_SWAP,
}
ACK = data.StructLayout({"header": HEADER, "dest": RECTANGLE})
ACK_SLOTS = 4


class Server(wiring.Component):
    """Serves requests strictly in order of arrival: a flit a cycle, in or out, and an atomic in four.

    Reads and changes use different ports of L1, so each waits until the other sort has been answered.
    """

    i: Any
    o: Any
    reads: Any
    writes: Any
    idle: Signal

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
        m.submodules.streamer = streamer = Streamer(serves=True)
        m.submodules.acks = acks = SyncFIFO(width=ACK.size, depth=ACK_SLOTS)
        m.submodules.found = found = SyncFIFO(width=VALUE_BITS, depth=ACK_SLOTS)
        wiring.connect(m, streamer.l1, wiring.flipped(self.reads))

        flit, header = self.i.payload, self.i.payload.header
        is_read = Signal()
        missing = Signal()
        reply = Signal(ACK)
        length = Mux(header.kind.as_value().matches(Kind.READ, Kind.WRITE), header.length, SEMAPHORE_BYTES)
        low, high = header.address[:L1_ADDRESS_BITS], header.address[L1_ADDRESS_BITS:]
        job, write = streamer.i.payload, self.writes.request
        m.d.comb += [
            is_read.eq(header.kind == Kind.READ),
            missing.eq(high.any() | (low + length > self._l1_size)),
            reply.header.eq(header),
            reply.header.kind.eq(Mux(is_read, Kind.READ_DATA, Kind.ACK)),
            reply.header.status.eq(Mux(missing, Status.NO_ADDRESS, Status.OK)),
            reply.dest.eq(Cat(flit.source, flit.source)),
            streamer.i.valid.eq(self.i.valid & is_read & ~acks.r_rdy),
            job.header.eq(reply.header),
            job.dest.eq(reply.dest),
            job.bare.eq(missing),
            write.valid.eq(self.i.valid & ~is_read & streamer.idle & acks.w_rdy),
            acks.w_en.eq(write.valid & write.ready),
            acks.w_data.eq(reply),
            found.w_en.eq(self.writes.done.valid),
            found.w_data.eq(self.writes.done.payload.data),
            self.i.ready.eq(streamer.i.valid & streamer.i.ready | acks.w_en),
            self.idle.eq(streamer.idle & ~acks.r_rdy),
        ]
        self._change(m, missing)
        self._respond(m, streamer, acks, found)
        return m

    def _change(self, m: Module, missing: Value) -> None:
        """A refused request goes to L1 too, as a write of nothing, which keeps the answers in order."""
        flit, header, access = self.i.payload, self.i.payload.header, self.writes.request.payload
        m.d.comb += [
            access.op.eq(sram.Op.WRITE),
            access.address.eq(line_address(header.address)),
            access.mask.eq(Mux(missing, 0, byte_mask(header.address, header.length))),
            access.data.eq(flit.data),
            access.compare.eq(OPERANDS(flit.data[: OPERANDS.size]).compare),
        ]
        for kind, op in ATOMIC_OPS.items():
            with m.If((header.kind == kind) & ~missing):
                m.d.comb += [access.op.eq(op), access.address.eq(header.address)]

    def _respond(self, m: Module, streamer: Streamer, acks: SyncFIFO, found: SyncFIFO) -> None:
        ack, flit = ACK(acks.r_data), self.o.payload
        owed = Signal()
        m.d.comb += [
            owed.eq(ack.header.last | (ack.header.status != Status.OK)),
            self.o.valid.eq(streamer.o.valid | found.r_rdy & owed),
            streamer.o.ready.eq(self.o.ready),
            found.r_en.eq(found.r_rdy & (~owed | self.o.ready)),
            acks.r_en.eq(found.r_en),
        ]
        with m.If(acks.r_rdy):
            m.d.comb += [flit.data.eq(found.r_data), flit.header.eq(ack.header), flit.dest.eq(ack.dest)]
        with m.Else():
            m.d.comb += flit.eq(streamer.o.payload)


class Sink(wiring.Component):
    """Stores READ_DATA, and passes on as `answers` the responses that are `last` or failed.

    It waits for nothing but L1, so responses always drain.
    """

    i: Any
    writes: Any
    answers: Any

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(FLIT)),
                "writes": Out(WRITE_ACCESS),
                "answers": Out(stream.Signature(ANSWER, always_ready=True)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        flit, header = self.i.payload, self.i.payload.header
        write, done = self.writes.request, self.writes.done
        is_ack = Signal()
        note = Signal(ANSWER_NOTE)
        m.d.comb += [note[name].eq(header[name]) for name, _ in ANSWER_NOTE]
        m.d.comb += [
            is_ack.eq(header.kind == Kind.ACK),
            write.valid.eq(self.i.valid & ~is_ack),
            write.payload.op.eq(sram.Op.WRITE),
            write.payload.address.eq(line_address(header.local)),
            write.payload.mask.eq(Mux(header.status == Status.OK, byte_mask(header.local, header.length), 0)),
            write.payload.data.eq(flit.data),
            write.payload.note.eq(note),
            self.i.ready.eq(Mux(is_ack, ~done.valid, write.ready)),
        ]
        m.d.sync += self.answers.valid.eq(0)
        with m.If(done.valid):
            stored = done.payload.note
            m.d.sync += [
                self.answers.valid.eq(stored.last | (stored.status != Status.OK)),
                self.answers.payload.eq(stored),
            ]
        with m.Elif(self.i.valid & is_ack):
            m.d.sync += [self.answers.valid.eq(1), self.answers.payload.eq(Cat(note, flit.data[:VALUE_BITS]))]
        return m
