"""Address generation for vector loads: unit-stride, strided, gathered, broadcast and padded."""

from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import ADDRESS_BITS, WORD_BYTES
from ..isa import LANES, VECTOR_BYTES, Load
from .decode import ADDRESS, OFFSET_BITS, field, has_function, is_masked
from .elements import broadcast_first, byte_mask, thermometer
from .line_port import ORIGIN
from .ports import FORMAT_ENTRY, PAIR, REGISTER_BITS, SIZE_BITS, VECTOR_BITS
from .register_ports import DeferredRead, deferred_read
from .scheduler import ISSUE, IssueInterface

WRITEBACK_CONTROL = data.StructLayout(
    {
        "vd": REGISTER_BITS,
        "size": SIZE_BITS,  # Of the elements in memory.
        "broadcast": 1,  # The first element fills the register.
        "converts": 1,  # The elements are widened to FP32,
        "format": FORMAT_ENTRY,  # from this format.
    }
)
"""What becomes of a load's bytes."""

SEGMENT = data.StructLayout(
    {
        "low": VECTOR_BYTES,  # The bytes of the result that are in `base`'s line.
        "high": VECTOR_BYTES,  # Those that are in the next line.
        "base": ADDRESS,
        "origin": ORIGIN,
        "writeback": WRITEBACK_CONTROL,
        "last": 1,  # It completes its load.
    }
)
"""A part of a load in which byte j of the result is at `base` + j."""

_ALL_BYTES = Const(-1, VECTOR_BYTES).as_unsigned()


class _Step(NamedTuple):
    """The segment of this cycle, before it is split between its lines."""

    base: data.View
    byte_enables: Value
    last: Value


class LoadWalker(wiring.Component):
    """Gives one segment for a load of consecutive elements, and otherwise one for each element.

    The first comes in the cycle after the load issues, or after a gather has read its offsets, and the rest
    one a cycle while `o` is ready. Unless the walker is `full`, it does only `vload`.
    """

    issue: IssueInterface
    """It is free when it is empty, or `o` takes a load's last segment."""
    offsets: DeferredRead
    """Only if `full`: a gather's offsets."""
    o: stream.Interface
    """Of `SEGMENT`."""
    busy: Signal
    """It holds a load."""

    def __init__(self, *, full: bool) -> None:
        self._full = full
        offsets = {"offsets": Out(deferred_read(1))} if full else {}
        super().__init__({"issue": In(ISSUE), **offsets, "o": Out(stream.Signature(SEGMENT)), "busy": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        issue = self.issue
        op = issue.op
        address = Signal(ADDRESS_BITS, reset_less=True)
        mask = Signal(VECTOR_BYTES, reset_less=True)  # A bit for each element that is still to be loaded,
        masked = Signal(reset_less=True)  # if the load obeys the mask.
        origin = Signal(ORIGIN, reset_less=True)
        writeback = Signal(WRITEBACK_CONTROL, reset_less=True)
        if self._full:
            step = self._walk(m, address, mask, masked, writeback)
        else:
            with m.If(issue.valid):
                m.d.sync += mask.eq(issue.state.mask)
            step = _Step(ADDRESS(address), byte_mask(m, Mux(masked, mask, -1), writeback.size), last=Const(1))

        # A broadcast's element may straddle two lines, and then so does every copy of it.
        before_boundary = Signal(VECTOR_BYTES)
        in_low_line = Signal(VECTOR_BYTES)
        first_word = broadcast_first(before_boundary[:WORD_BYTES], writeback.size)
        copies = first_word.replicate(VECTOR_BYTES // WORD_BYTES)
        low = step.byte_enables & in_low_line
        high = step.byte_enables & ~in_low_line
        m.d.comb += [
            before_boundary.eq(_ALL_BYTES >> step.base.offset),
            in_low_line.eq(Mux(writeback.broadcast, copies, before_boundary)),
            self.o.payload.eq(Cat(low, high, step.base, origin, writeback, step.last)),
            self.o.valid.eq(self.busy & ~self.offsets.claim if self._full else self.busy),
            issue.free.eq(~self.busy | (self.o.valid & self.o.ready & step.last)),
        ]

        m.d.sync += self.busy.eq(issue.valid | ~issue.free)
        with m.If(issue.valid):
            m.d.sync += [
                address.eq(op.scalar),
                masked.eq(is_masked(op)),
                origin.eq(Cat(issue.thread, op.pc)),
                writeback.vd.eq(field(op, "vd")),
                writeback.size.eq(issue.operands.size),
                writeback.broadcast.eq(has_function(op, Load.BROADCAST) & self._full),
                writeback.converts.eq(op.control.format & self._full),
                writeback.format.eq(issue.formats.a if self._full else 0),
            ]
        return m

    def _walk(self, m: Module, address: Value, mask: Value, masked: Value, writeback: data.View) -> _Step:
        """Steps through the elements of a strided or gathered load. Other loads are one step."""
        issue = self.issue
        op = issue.op
        size = writeback.size
        is_walk = has_function(op, Load.GATHER) | has_function(op, Load.STRIDED)
        gathers = Signal(reset_less=True)
        by_element = Signal(reset_less=True)
        index = Signal(OFFSET_BITS, reset_less=True)
        position = Signal(OFFSET_BITS, reset_less=True)  # That element's first byte in the register.
        stride = Signal(ADDRESS_BITS, reset_less=True)
        strided_offset = Signal(ADDRESS_BITS, reset_less=True)  # `index` × `stride`, by repeated addition.
        # This is a register, as `issue.free` needs it early. So a walk has at least two steps.
        last = Signal(reset_less=True)
        last_index = Signal(OFFSET_BITS)
        with m.If(issue.valid):
            m.d.sync += [
                gathers.eq(has_function(op, Load.GATHER)),
                by_element.eq(is_walk),
                stride.eq(op.rs2),
            ]
        with m.If(issue.valid | (self.o.valid & self.o.ready)):
            with m.If(self.busy & ~last):
                m.d.sync += [
                    index.eq(index + 1),
                    position.eq(position + (Const(1) << size)),
                    strided_offset.eq(strided_offset + stride),
                    mask.eq(mask >> 1),
                    # The walk ends early when the mask has no more elements.
                    last.eq((index == last_index - 1) | (masked & ~mask[2:].any())),
                ]
            with m.Else():
                m.d.sync += [
                    index.eq(0),
                    position.eq(0),
                    strided_offset.eq(0),
                    mask.eq(issue.state.mask),
                    last.eq(~is_walk),
                ]
        gather_offset = self._read_offsets(m, gathers)

        # `base` is set back by the element's position in the register, so that it is rotated into place.
        base = Signal(ADDRESS)
        m.d.comb += [
            base.eq(address + Mux(gathers, gather_offset, strided_offset) - position),
        ]

        # A conversion fills 16 lanes, and a gather has 16 offsets, though only 8 of the widest elements fit.
        sixteen_elements = writeback.converts | (gathers & ~size.all())
        m.d.comb += last_index.eq(Mux(sixteen_elements, LANES - 1, (VECTOR_BYTES - 1) >> size))

        active = Signal(VECTOR_BYTES)
        byte_enables = Signal(VECTOR_BYTES)
        element_bytes = thermometer(Const(1) << size, WORD_BYTES) << position
        enabled = Mux(masked, mask, _ALL_BYTES)
        m.d.comb += active.eq(
            enabled & self._inside_window(m) & Mux(writeback.converts, (1 << LANES) - 1, -1)
        )
        all_bytes = byte_mask(m, active, size)
        m.d.comb += byte_enables.eq(Mux(by_element, Mux(enabled[0], element_bytes, 0), all_bytes))
        return _Step(base, byte_enables, last)

    def _read_offsets(self, m: Module, gathers: Value) -> Value:
        """Copies a gather's offsets to a shift register. Gives that of the element which is next."""
        issue = self.issue
        port = self.offsets
        offsets = Signal(VECTOR_BITS, reset_less=True)
        m.d.comb += port.request.eq(port.claim)
        with m.If(port.claim | (self.o.valid & self.o.ready & gathers)):
            m.d.sync += offsets.eq(Mux(port.claim, port.data, offsets.shift_right(ADDRESS_BITS)))
        address = Signal.like(port.address, name="offsets_register", reset_less=True)
        m.d.comb += port.address.eq(address)
        issues = issue.valid & issue.op.control.vb  # No other load has a vb.
        m.d.sync += port.claim.eq(issues | (port.claim & ~port.ready))
        with m.If(issue.valid):
            m.d.sync += address.eq(Cat(issue.operands.b, issue.thread))
        return offsets[:ADDRESS_BITS]

    def _inside_window(self, m: Module) -> Value:
        """Implicit 2D padding: a bit for each element inside the window. Only `vpadded` has any outside."""
        issue = self.issue
        padded = Signal(reset_less=True)
        start = Signal(PAIR, reset_less=True)  # The column and row of element 0, which are signed.
        window = Signal(PAIR, reset_less=True)
        with m.If(issue.valid):
            m.d.sync += [
                padded.eq(has_function(issue.op, Load.PADDED)),
                start.eq(issue.op.rs2),
                window.eq(issue.state.window),
            ]

        def left_of(column: Value | int, name: str) -> Value:
            """A bit for each element to the left of `column`. Their count saturates at none and at all."""
            count = Signal(signed(len(start.x) + 2), name=name)
            m.d.comb += count.eq(column - start.x.as_signed())
            some = Mux(count[OFFSET_BITS:].any(), -1, thermometer(count[:OFFSET_BITS], VECTOR_BYTES))
            return Mux(count[-1], 0, some)

        row_inside = ~start.y[-1] & (start.y < window.y)
        columns_inside = (left_of(window.x, "to_right_edge") & ~left_of(0, "to_left_edge"))[:VECTOR_BYTES]
        return Mux(padded, Mux(row_inside, columns_inside, 0), _ALL_BYTES)
