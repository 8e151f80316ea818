"""Turns a vector load into the lines that it reads."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import ADDRESS_BITS
from ..isa import LANES, VECTOR_BYTES, Load
from .decode import ADDRESS, OFFSET_BITS, does, field
from .elements import below, byte_mask, repeat_first, size_of
from .line_port import ORIGIN
from .ports import ENTRY, PAIR
from .registers import READ, read
from .scheduler import ISSUE

RESULT = data.StructLayout({"vd": 5, "size": 2, "broadcast": 1, "converts": 1, "entry": ENTRY})
"""What becomes of the bytes."""

RUN = data.StructLayout(
    {
        "low": VECTOR_BYTES,
        "high": VECTOR_BYTES,
        "base": ADDRESS,
        "origin": ORIGIN,
        "result": RESULT,
        "last": 1,
    }
)
"""Byte j of the result is at `base` + j. `low` marks those in that line, and `high` those in the next."""


class Walker(wiring.Component):
    """Gives one run for a load of consecutive elements, and else one for each element, a cycle each.

    Unless it is `full`, it does only `vload`.
    """

    issue: Any
    offsets: Any
    o: Any

    def __init__(self, *, full: bool) -> None:
        self._full = full
        offsets = {"offsets": Out(READ)} if full else {}
        super().__init__({"issue": In(ISSUE), **offsets, "o": Out(stream.Signature(RUN))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        issue, op, run = self.issue, self.issue.op, self.o.payload
        address = Signal(ADDRESS_BITS)
        elements = Signal(VECTOR_BYTES)
        origin = Signal(ORIGIN)
        result = Signal(RESULT)
        if self._full:
            base, selected, last = self._walk(m, address, elements, result)
        else:
            base, selected, last = ADDRESS(address), byte_mask(m, elements, result.size), Const(1)

        in_line = Signal(VECTOR_BYTES)
        near = Signal(VECTOR_BYTES)
        m.d.comb += [
            in_line.eq(Const(-1, VECTOR_BYTES).as_unsigned() >> base.offset),
            near.eq(Mux(result.broadcast, repeat_first(in_line[:8], result.size).replicate(8), in_line)),
            run.eq(Cat(selected & near, selected & ~near, base, origin, result, last)),
            issue.free.eq(~self.o.valid | self.o.ready & last),
        ]
        with m.If(issue.free):
            m.d.sync += self.o.valid.eq(issue.valid)
        with m.If(issue.valid):
            m.d.sync += [
                address.eq(op.scalar),
                elements.eq(Mux(op.control.masked & field(op, "masked"), issue.state.mask, -1)),
                origin.eq(Cat(issue.thread, op.pc)),
                result.vd.eq(field(op, "vd")),
                result.size.eq(field(op, "size")),
            ]
            if self._full:
                m.d.sync += [
                    result.broadcast.eq(does(op, Load.BROADCAST)),
                    result.converts.eq(op.control.format),
                ]
                with m.If(op.control.format):
                    m.d.sync += [result.size.eq(size_of(issue.entries.a)), result.entry.eq(issue.entries.a)]
        return m

    def _walk(self, m: Module, address: Value, elements: Value, result: Any) -> tuple[Any, Value, Value]:
        """This cycle's run: its base, its bytes, and whether it is the last."""
        issue, op, size = self.issue, self.issue.op, result.size
        gathers = Signal()
        scattered = Signal()
        index = Signal(OFFSET_BITS)
        stride = Signal(ADDRESS_BITS)
        travelled = Signal(ADDRESS_BITS)
        read(m, self.offsets, issue.valid & does(op, Load.GATHER), issue.thread, field(op, "vb"))

        base = Signal(ADDRESS)
        place = Signal(OFFSET_BITS)
        final = Signal(OFFSET_BITS)
        last = Signal()
        offset = self.offsets.data.word_select(index[: (LANES - 1).bit_length()], ADDRESS_BITS)
        taking_part = Signal(VECTOR_BYTES)
        selected = Signal(VECTOR_BYTES)
        narrow = result.converts | gathers & ~size.all()
        m.d.comb += [
            place.eq(index << size),
            base.eq(address + Mux(gathers, offset, travelled) - place),
            final.eq(Mux(narrow, LANES - 1, (VECTOR_BYTES - 1) >> size)),
            last.eq(~scattered | (index == final) | ~elements[1:].any()),
            taking_part.eq(elements & self._window(m) & Mux(result.converts, (1 << LANES) - 1, -1)),
        ]
        one_element = below(Const(1) << size, 8) << place
        m.d.comb += selected.eq(
            Mux(scattered, Mux(elements[0], one_element, 0), byte_mask(m, taking_part, size))
        )

        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [index.eq(index + 1), travelled.eq(travelled + stride), elements.eq(elements >> 1)]
        with m.If(issue.valid):
            m.d.sync += [
                gathers.eq(does(op, Load.GATHER)),
                scattered.eq(does(op, Load.GATHER) | does(op, Load.STRIDED)),
                stride.eq(op.rs2),
                index.eq(0),
                travelled.eq(0),
            ]
        return base, selected, last

    def _window(self, m: Module) -> Value:
        """The elements that are inside the window."""
        issue = self.issue
        padded = Signal()
        place = Signal(PAIR)
        window = Signal(PAIR)
        with m.If(issue.valid):
            m.d.sync += [
                padded.eq(does(issue.op, Load.PADDED)),
                place.eq(issue.op.rs2),
                window.eq(issue.state.window),
            ]

        def before(column: Value | int, name: str) -> Value:
            count = Signal(signed(len(place.x) + 2), name=name)
            m.d.comb += count.eq(column - place.x.as_signed())
            return Mux(
                count[-1], 0, Mux(count[OFFSET_BITS:].any(), -1, below(count[:OFFSET_BITS], VECTOR_BYTES))
            )

        in_rows = ~place.y[-1] & (place.y < window.y)
        inside = (before(window.x, "to_right_edge") & ~before(0, "to_left_edge"))[:VECTOR_BYTES]
        return Mux(padded, Mux(in_rows, inside, 0), Const(-1, VECTOR_BYTES).as_unsigned())
