"""The store port of the vector pipeline."""

from functools import reduce
from operator import or_
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.sram.protocol import Op, port_signature
from ...numeric.encoder import Encoder
from ...numeric.formats import FP32, SEED_BITS, Format
from ...numeric.random_source import RandomHash
from ..guard import GUARD
from ..isa import LANES, VECTOR_BYTES, Store
from ..scalar.ports import STOP, THREAD_BITS, pulse
from .decode import ADDRESS, OFFSET_BITS, does, field
from .elements import below, byte_mask, size_of
from .line_port import ORIGIN, LinePort
from .ports import ACCESSED, ENTRY, SHAPE, STORED, VECTOR_BITS, VECTOR_FLAGS
from .registers import READ, read
from .scheduler import ISSUE

ROW = data.StructLayout({"data": VECTOR_BITS, "last": 1})
"""A row that the matrix units have drained for an `mstore`."""

RAISED = data.StructLayout({"thread": THREAD_BITS, "flags": VECTOR_FLAGS})

_PLAN = data.StructLayout(
    {"elements": VECTOR_BYTES, "address": ADDRESS, "origin": ORIGIN, "entry": ENTRY, "size": 2, "converts": 1}
)
"""Where and how a register or a row is stored."""

_COMMAND = data.StructLayout(
    {"plan": _PLAN, "seed": SEED_BITS, "count": SEED_BITS, "stride": SHAPE["stride"].shape}
)


class StoreUnit(wiring.Component):
    """Stores registers, and the rows of an `mstore`, in order: take, align, round, write.

    `finished` and `failed` belong to `thread`.
    """

    issue: Any
    source: Any
    rows: Any
    memory: Any
    raised: data.View
    finished: Signal
    failed: data.View
    thread: Signal
    stored: Any
    guard: data.View
    accessed: Any
    idle: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "issue": In(ISSUE),
                "source": Out(READ),
                "rows": In(stream.Signature(ROW)),
                "memory": Out(port_signature(VECTOR_BYTES)),
                "raised": Out(RAISED),
                "finished": Out(1),
                "failed": Out(STOP),
                "thread": Out(THREAD_BITS),
                "stored": Out(pulse(STORED)),
                "guard": In(GUARD),
                "accessed": Out(pulse(ACCESSED)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.port = port = LinePort(Op.WRITE, tag=data.StructLayout({"last": 1}))
        wiring.connect(m, port.memory, wiring.flipped(self.memory))
        wiring.connect(m, port.accessed, wiring.flipped(self.accessed))
        advance = Signal()
        request = self.memory.request
        trace = self.stored.payload
        command, taking, last, value, holding = self._take(m, advance)

        aligning = Signal()
        rounding = Signal()
        align = Signal(_PLAN)
        round_ = Signal(_PLAN)
        align_last = Signal()
        round_last = Signal()
        align_value = Signal(VECTOR_BITS, reset_less=True)
        with m.If(advance):
            m.d.sync += [aligning.eq(taking), rounding.eq(aligning)]
            with m.If(taking):
                m.d.sync += [align.eq(command.plan), align_last.eq(last), align_value.eq(value)]
            m.d.sync += [round_.eq(align), round_last.eq(align_last)]

        encoders = self._encode(m, advance & (taking | aligning), command, align, align_value)
        raised = (Mux(bit, encoder.flags, 0) for bit, encoder in zip(round_.elements, encoders, strict=False))
        m.d.comb += self.raised.eq(Mux(rounding, Cat(round_.origin.thread, reduce(or_, raised)), 0))
        self._write(m, port, advance, rounding, round_, round_last, [encoder.code for encoder in encoders])
        m.d.comb += [
            port.guard.eq(self.guard),
            port.touched.eq(port.content.mask),
            self.finished.eq(port.o.valid & port.o.payload.tag.last),
            self.failed.eq(port.failed),
            self.thread.eq(port.o.payload.origin.thread),
            self.stored.valid.eq(request.valid & request.ready & port.offered.mask.any()),
            trace.eq(Cat(port.offered.thread, request.payload.address, port.offered.mask, port.offered.data)),
            self.idle.eq(~(holding | aligning | rounding | port.i.valid) & port.idle),
        ]
        return m

    def _take(self, m: Module, advance: Value) -> tuple[Any, Value, Value, Value, Value]:
        """The next row or register: its command, whether there is one, whether it ends that, and its value.

        An `mstore` moves to the background, to leave room for one more store. The last result is whether
        a command is in either place.
        """
        issue, op, rows = self.issue, self.issue.op, self.rows
        held = Signal()
        is_matrix = Signal()
        draining = Signal()
        newest = Signal(_COMMAND)
        background = Signal(_COMMAND)
        read(m, self.source, issue.valid & does(op, Store.VECTOR), issue.thread, field(op, "vs"))
        m.d.comb += [
            issue.free.eq(~held | ~draining & (is_matrix | advance)),
            rows.ready.eq(draining & advance),
        ]
        with m.If(rows.valid & rows.ready):
            m.d.sync += [
                draining.eq(~rows.payload.last),
                background.plan.address.eq(background.plan.address.as_value() + background.stride),
                background.count.eq(background.count + 1),
            ]
        with m.If(held & is_matrix & ~draining):
            m.d.sync += [draining.eq(1), background.eq(newest)]
        with m.If(issue.free):
            m.d.sync += held.eq(issue.valid)
        with m.If(issue.valid):
            m.d.sync += is_matrix.eq(does(op, Store.MATRIX))
            self._plan(m, newest)

        command = Signal(_COMMAND)
        m.d.comb += command.eq(Mux(draining, background, newest))
        taking = Mux(draining, rows.valid, held & ~is_matrix)
        value = Mux(draining, rows.payload.data, self.source.data)
        return command, taking, ~draining | rows.payload.last, value, held | draining

    def _plan(self, m: Module, command: Any) -> None:
        op, state, entry, plan = self.issue.op, self.issue.state, self.issue.entries.a, command.plan
        shape, converts = SHAPE(op.rs2), op.control.format
        elements = Mux(op.control.masked & field(op, "masked"), state.mask, -1)
        lanes = Mux(
            does(op, Store.MATRIX), below(shape.columns[: LANES.bit_length()], LANES), elements[:LANES]
        )
        m.d.sync += [
            plan.elements.eq(Mux(converts, lanes, elements)),
            plan.address.eq(op.scalar),
            plan.origin.eq(Cat(self.issue.thread, op.pc)),
            plan.entry.eq(Mux(converts, entry, ENTRY.const({"type": Format.FLOAT32}))),  # Which is copied.
            plan.size.eq(Mux(converts, size_of(entry), field(op, "size"))),
            plan.converts.eq(converts),
            command.seed.eq(state.seed),
            command.count.eq(state.count),
            command.stride.eq(shape.stride),
        ]

    def _encode(self, m: Module, advance: Value, command: Any, plan: Any, value: Value) -> list[Encoder]:
        random, encoders = RandomHash(lanes=LANES), [Encoder() for _ in range(LANES)]
        m.submodules.random = random
        m.d.comb += [random.advance.eq(advance), random.seed.eq(command.seed), random.count.eq(command.count)]
        for lane, encoder in enumerate(encoders):
            m.submodules[f"encoder_{lane}"] = shared(encoder)
            m.d.comb += [
                encoder.advance.eq(advance),
                encoder.format.eq(plan.entry.type),
                encoder.bias.eq(plan.entry.bias),
                encoder.rounding.eq(plan.entry.rounding),
                encoder.value.eq(value.word_select(lane, FP32.bits)),
                encoder.draw.eq(random.draws[lane]),
            ]
        return encoders

    def _write(
        self,
        m: Module,
        port: LinePort,
        advance: Value,
        valid: Value,
        plan: Any,
        last: Value,
        codes: list[Signal],
    ) -> None:
        """Packs the codes, and writes them as one line, or as two."""
        packed = Signal(VECTOR_BITS, reset_less=True)
        address = Signal(ADDRESS)
        origin = Signal(ORIGIN)
        masks, arriving = (
            Signal(data.ArrayLayout(VECTOR_BYTES, 2), name=name) for name in ("masks", "arriving")
        )
        low = Signal()
        high = Signal()
        ends = Signal()
        beat = port.i.payload
        both = low & high
        m.d.comb += [
            arriving.eq(byte_mask(m, plan.elements, plan.size) << plan.address.offset),
            advance.eq(~port.i.valid | port.i.ready & ~both),
            beat.eq(Cat(ends & ~both, Mux(low, address.line, (address.line + 1)[:-1]), origin, low | high)),
            port.content.data.eq(packed.replicate(2) >> 8 * (-address.offset)[:OFFSET_BITS]),
            port.content.mask.eq(Mux(low, masks[0], masks[1])),
            port.content.thread.eq(origin.thread),
        ]
        with m.If(port.i.ready):
            m.d.sync += low.eq(0)
        with m.If(advance):
            m.d.sync += port.i.valid.eq(valid)
            with m.If(valid):
                bytes_, halves = (Cat(code[:bits] for code in codes) for bits in (8, 16))
                narrow = plan.converts & ~plan.size[1]
                m.d.sync += [
                    packed.eq(Mux(narrow, Mux(plan.size[0], halves, bytes_), Cat(codes))),
                    address.eq(plan.address),
                    origin.eq(plan.origin),
                    ends.eq(last),
                    masks.eq(arriving),
                    low.eq(arriving[0].any()),
                    high.eq(arriving[1].any()),
                ]
