"""A load or store unit's port to the SRAM, with its protection checks and its outstanding requests."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import Fault, Op, SramInterface, port_signature
from ..guard import GUARD, in_null_page, is_read_only
from ..isa import VECTOR_BYTES
from ..scalar.ports import PC_BITS, STOP, THREAD_BITS, Cause, pulse
from .decode import ADDRESS, OFFSET_BITS
from .ports import ACCESSED, VECTOR_BITS

ORIGIN = data.StructLayout({"thread": THREAD_BITS, "pc": PC_BITS})
"""The instruction that an access is for, which a fault reports."""

WRITE_DATA = data.StructLayout({"data": VECTOR_BITS, "mask": VECTOR_BYTES, "thread": THREAD_BITS})
"""A line to write, with its byte enables. `thread` is for the trace."""

_VIOLATION = data.StructLayout({"null": 1, "read_only": 1})
"""Which of the guard's bounds a beat breaks."""

_MAX_OUTSTANDING = 5


class LinePort(wiring.Component):
    """Reads or writes one line a cycle. Each beat of `i` comes back on `o`, in order, with its response.

    A skid buffer and a pipeline register stand before the SRAM, whose arbitration takes most of a cycle. So
    `i.ready` and the request both come from registers.

    A beat that `guard` forbids faults in its turn. It still goes to the SRAM, with no bytes to write, which
    keeps the comparisons off the arbiter's path.
    """

    i: stream.Interface
    """Of beats: a `line`, its `origin`, the unit's own `tag`, and whether to `access` memory at all."""
    write_data: data.View
    """On a port that writes: the `WRITE_DATA` of the beat on `i`."""
    offered_data: data.View
    """On a port that writes: the `WRITE_DATA` of the request that `memory` offers."""
    o: stream.Interface
    """The same beats. A read's data is on `memory.response` in the same cycle."""
    fault: data.View
    """The `STOP` of the beat on `o`. Its cause is `NONE` if there is no beat, or no fault."""
    memory: SramInterface
    """The 64-byte port."""
    guard: data.View
    """The `GUARD` bounds."""
    accessed_bytes: Signal
    """The bytes of its line that the beat on `i` is for. Only `accessed` uses them."""
    accessed: stream.Interface
    """Of `ACCESSED`: each access that `guard` allows, in the cycle after it is taken."""
    idle: Signal
    """No beat is outstanding."""

    def __init__(self, op: Op, *, tag: data.StructLayout) -> None:
        self._op = op
        beat = data.StructLayout({"tag": tag, "line": ADDRESS["line"].shape, "origin": ORIGIN, "access": 1})
        writing = {"write_data": In(WRITE_DATA), "offered_data": Out(WRITE_DATA)} if op is Op.WRITE else {}
        super().__init__(
            {
                "i": In(stream.Signature(beat)),
                **writing,
                "o": Out(stream.Signature(beat)),
                "fault": Out(STOP),
                "memory": Out(port_signature(VECTOR_BYTES)),
                "guard": In(GUARD),
                "accessed_bytes": In(VECTOR_BYTES),
                "accessed": Out(pulse(ACCESSED)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beat = self.i.payload
        violation = Signal(_VIOLATION)
        allowed = Signal()
        read_only = beat.access & is_read_only(self.guard, beat.line) if self._op is Op.WRITE else 0
        m.d.comb += [
            violation.null.eq(beat.access & in_null_page(self.guard, beat.line)),
            violation.read_only.eq(read_only),
            allowed.eq(~violation.as_value().any()),
        ]

        # Every beat waits here for its turn on `o`. Only those that access memory make a request too.
        context = Cat(beat, violation)
        m.submodules.outstanding = outstanding = fifo.SyncFIFO(width=len(context), depth=_MAX_OUTSTANDING)
        can_request = self._request(m, self.i.valid & beat.access & outstanding.w_rdy, allowed)
        m.d.comb += [
            self.i.ready.eq(can_request & outstanding.w_rdy),
            outstanding.w_en.eq(self.i.valid & can_request),
            outstanding.w_data.eq(context),
        ]

        oldest = self.o.payload
        oldest_violation = Signal(_VIOLATION)
        response = self.memory.response
        m.d.comb += [
            Cat(oldest, oldest_violation).eq(outstanding.r_data),
            response.ready.eq(oldest.access & self.o.ready),
            self.o.valid.eq(outstanding.r_rdy & (response.valid | ~oldest.access)),
            outstanding.r_en.eq(self.o.valid & self.o.ready),
            self.idle.eq(~outstanding.r_rdy),
        ]
        self._report_fault(m, oldest_violation)

        accessed = Signal(ACCESSED, name="last_accessed", reset_less=True)
        m.d.comb += self.accessed.payload.eq(accessed)
        m.d.sync += self.accessed.valid.eq(0)
        with m.If(self.i.valid & self.i.ready & beat.access & allowed):
            m.d.sync += [
                self.accessed.valid.eq(1),
                accessed.eq(Cat(beat.origin, _address_of(beat.line), self.accessed_bytes)),
            ]
        return m

    def _request(self, m: Module, valid: Value, allowed: Value) -> Value:
        """Sends the beat on `i` to the SRAM, through the skid buffer. Returns whether that has room."""
        line = self.i.payload.line
        request = self.memory.request
        writes = self._op is Op.WRITE
        writing = {"write_data": WRITE_DATA} if writes else {}
        layout = data.StructLayout({**writing, "line": len(line)})
        arriving = Signal(layout)
        skid = Signal(layout, reset_less=True)
        skid_full = Signal()
        oldest = Signal(layout, name="oldest_request")
        any_waits = skid_full | valid
        moves_on = request.ready | ~request.valid
        m.d.comb += [arriving.line.eq(line), oldest.eq(Mux(skid_full, skid, arriving))]
        m.d.sync += skid_full.eq(any_waits & ~moves_on)
        with m.If(valid & ~skid_full):
            m.d.sync += skid.eq(arriving)

        offered = Signal(layout, name="offered_request", reset_less=True)
        with m.If(moves_on):
            m.d.sync += request.valid.eq(any_waits)
            with m.If(any_waits):
                m.d.sync += offered.eq(oldest)
        if writes:
            m.d.comb += [
                arriving.write_data.eq(self.write_data),
                arriving.write_data.mask.eq(Mux(allowed, self.write_data.mask, 0)),
                self.offered_data.eq(offered.write_data),
                request.payload.mask.eq(self.offered_data.mask),
                request.payload.data.eq(self.offered_data.data),
            ]
        m.d.comb += [request.payload.op.eq(self._op), request.payload.address.eq(_address_of(offered.line))]
        return ~skid_full

    def _report_fault(self, m: Module, violation: data.View) -> None:
        """Drives `fault` for the oldest beat. The guard's causes come before the SRAM's."""
        oldest = self.o.payload
        sram_fault = self.memory.response.payload.fault
        cause = Signal(Cause)
        with m.If(violation.null):
            m.d.comb += cause.eq(Cause.NULL_POINTER)
        with m.Elif(violation.read_only):
            m.d.comb += cause.eq(Cause.READ_ONLY)
        with m.Elif(oldest.access & (sram_fault != Fault.NONE)):
            uncorrectable = sram_fault == Fault.UNCORRECTABLE
            m.d.comb += cause.eq(Mux(uncorrectable, Cause.UNCORRECTABLE, Cause.ACCESS_OUT_OF_RANGE))
        reported = Mux(self.o.valid, cause, Cause.NONE)
        m.d.comb += self.fault.eq(Cat(reported, oldest.origin.pc, _address_of(oldest.line)))


def _address_of(line: Value) -> Value:
    return Cat(Const(0, OFFSET_BITS), line)
