"""The store unit of the vector pipeline."""

from functools import reduce
from operator import or_
from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.sram.protocol import Op, SramInterface, port_signature
from ...numeric.encoder import Encoder
from ...numeric.formats import FLAGS, FP32, SEED_BITS, Format
from ...numeric.random_source import RandomHash
from ..guard import GUARD
from ..isa import LANES, VECTOR_BYTES
from ..scalar.ports import STOP, THREAD_BITS, pulse
from .decode import ADDRESS, OFFSET_BITS, field, is_masked
from .elements import byte_mask, rotate_bytes_down, thermometer
from .line_port import ORIGIN, LinePort
from .ports import ACCESSED, FORMAT_ENTRY, REGISTER_BITS, SHAPE, SIZE_BITS, STORED, VECTOR_BITS, VECTOR_FLAGS
from .register_ports import DeferredRead, deferred_read
from .scheduler import ISSUE, IssueInterface

ROW = data.StructLayout({"data": VECTOR_BITS, "last": 1})
"""A row that the matrix units have drained for an `mstore`."""

RAISED = data.StructLayout({"thread": THREAD_BITS, "flags": VECTOR_FLAGS})
"""The flags that a conversion raises, and whose they are."""

_FP32_SIZE = 2

_CONTROL = data.StructLayout(
    {
        "mask": VECTOR_BYTES,  # A bit for each element to store.
        "address": ADDRESS,
        "origin": ORIGIN,
        "format": FORMAT_ENTRY,
        "size": SIZE_BITS,  # Of the elements in memory.
        "converts": 1,
    }
)
"""Where and how a register or a row is stored. It goes down the pipeline beside the data."""

_COMMAND = data.StructLayout(
    {"control": _CONTROL, "seed": SEED_BITS, "count": SEED_BITS, "stride": SHAPE["stride"].shape}
)
"""A store that has issued. `seed` and `count` are for stochastic rounding, and `stride` for an `mstore`."""


class _Source(NamedTuple):
    """The register or the row that is next to enter the pipeline."""

    valid: Value
    command: data.View
    """Its `_COMMAND`."""
    value: Value
    last: Value
    """It ends its instruction."""
    busy: Value
    """The unit holds a command, even if that has no row ready."""


class _Stage(NamedTuple):
    """What a pipeline stage holds, apart from its data."""

    valid: Value
    control: data.View
    """A `_CONTROL`."""
    last: Value


class StoreUnit(wiring.Component):
    """Stores registers, and the rows of an `mstore`, in order.

    Its stages are select, draw, align, round and write. The random draws take the first three, and the
    encoders the third and fourth. They all stall together, when the SRAM is slow or an unaligned store takes
    a second cycle for its second line.
    """

    issue: IssueInterface
    """It is free when it holds no store, or that one moves on."""
    source: DeferredRead
    """The register to store, which is read as it enters the pipeline."""
    rows: stream.Interface
    """Of `ROW`, from the matrix unit."""
    memory: SramInterface
    """The 64-byte port."""
    raised: data.View
    """The flags of the write stage, as `RAISED`."""
    finished: Signal
    """The line that is answered in this cycle is its store's last."""
    fault: data.View
    """That line's `STOP`. Its cause is `NONE` if all is well."""
    response_thread: Signal
    """That line's thread."""
    stored: stream.Interface
    """Of `STORED`: the trace."""
    guard: data.View
    """The `GUARD` bounds."""
    accessed: stream.Interface
    """Of `ACCESSED`."""
    idle: Signal
    """No stage holds a store."""

    def __init__(self) -> None:
        super().__init__(
            {
                "issue": In(ISSUE),
                "source": Out(deferred_read(1)),
                "rows": In(stream.Signature(ROW)),
                "memory": Out(port_signature(VECTOR_BYTES)),
                "raised": Out(RAISED),
                "finished": Out(1),
                "fault": Out(STOP),
                "response_thread": Out(THREAD_BITS),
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
        source = self._select(m, advance)

        selecting = _Stage(source.valid, source.command.control, source.last)
        drawing = _next_stage(m, "draw", selecting, advance)
        aligning = _next_stage(m, "align", drawing, advance)
        rounding = _next_stage(m, "round", aligning, advance)
        draw_value = Signal(VECTOR_BITS, reset_less=True)
        align_value = Signal(VECTOR_BITS, reset_less=True)
        with m.If(advance & selecting.valid):
            m.d.sync += draw_value.eq(source.value)
        with m.If(advance & drawing.valid):
            m.d.sync += align_value.eq(draw_value)

        encoding = advance & (selecting.valid | drawing.valid | aligning.valid)
        encoders = self._encode(m, encoding, source.command, aligning.control.format, align_value)
        self._write(m, port, advance, rounding, encoders)

        request = self.memory.request
        offered = port.offered_data
        m.d.comb += [
            port.guard.eq(self.guard),
            port.o.ready.eq(1),
            self.finished.eq(port.o.valid & port.o.payload.tag.last),
            self.fault.eq(port.fault),
            self.response_thread.eq(port.o.payload.origin.thread),
            self.stored.valid.eq(request.valid & request.ready & offered.mask.any()),
            self.stored.payload.eq(Cat(offered.thread, request.payload.address, offered.mask, offered.data)),
            self.idle.eq(
                ~Cat(source.busy, drawing.valid, aligning.valid, rounding.valid, port.i.valid).any()
                & port.idle
            ),
        ]
        return m

    def _select(self, m: Module, advance: Value) -> _Source:
        """Holds the newest store. An `mstore` moves on to the background, to leave room for one more."""
        issue = self.issue
        rows = self.rows
        newest_valid = Signal()
        newest_is_mstore = Signal(reset_less=True)
        newest = self._capture(m)
        background = Signal(_COMMAND, reset_less=True)
        draining = Signal()  # `background` is valid.
        foreground = Signal(init=1)  # A copy of ~`draining` with few loads, for the handshakes.
        register = Signal(REGISTER_BITS, reset_less=True)
        m.d.comb += [
            self.source.request.eq(self.source.claim & foreground),
            self.source.address.eq(Cat(register, newest.control.origin.thread)),
            issue.free.eq(~newest_valid | (foreground & (newest_is_mstore | (advance & self.source.ready)))),
            rows.ready.eq(~foreground & advance),
        ]
        with m.If(rows.valid & rows.ready):
            address = background.control.address
            m.d.sync += [
                draining.eq(~rows.payload.last),
                foreground.eq(rows.payload.last),
                address.eq(address.as_value() + background.stride),
                background.count.eq(background.count + 1),
            ]
        with m.If(newest_valid & newest_is_mstore & ~draining):
            m.d.sync += [
                draining.eq(1),
                foreground.eq(0),
                background.eq(newest),
            ]
        m.d.sync += [
            newest_valid.eq(issue.valid | ~issue.free),
            self.source.claim.eq((issue.valid & ~issue.op.units.matrix) | (self.source.claim & ~issue.free)),
        ]
        with m.If(issue.valid):
            m.d.sync += [newest_is_mstore.eq(issue.op.units.matrix), register.eq(field(issue.op, "vs"))]

        # The background is the older, so it goes first.
        command = Signal(_COMMAND)
        m.d.comb += command.eq(Mux(draining, background, newest))
        return _Source(
            valid=Mux(draining, rows.valid, self.source.claim & self.source.ready),
            command=command,
            value=Mux(draining, rows.payload.data, self.source.data),
            last=~draining | rows.payload.last,
            busy=newest_valid | draining,
        )

    def _capture(self, m: Module) -> data.View:
        """Registers an instruction as it issues. Gives its `_COMMAND`."""
        op = self.issue.op
        state = self.issue.state
        shape = SHAPE(op.rs2)
        issued = Signal(_COMMAND, reset_less=True)
        masked = Signal(reset_less=True)
        columns = Signal(range(LANES + 1), reset_less=True)  # The elements that a conversion stores.
        control = issued.control
        with m.If(self.issue.valid):
            m.d.sync += [
                masked.eq(is_masked(op)),
                columns.eq(Mux(op.units.matrix, shape.columns, LANES)),
                control.mask.eq(state.mask),
                control.address.eq(op.scalar),
                control.origin.eq(Cat(self.issue.thread, op.pc)),
                control.format.eq(self.issue.formats.a),
                control.size.eq(self.issue.operands.size),
                control.converts.eq(op.control.format),
                issued.seed.eq(state.seed),
                issued.count.eq(state.count),
                issued.stride.eq(shape.stride),
            ]
        newest = Signal(_COMMAND)
        in_range = Mux(control.converts, thermometer(columns, LANES), -1)
        m.d.comb += [newest.eq(issued), newest.control.mask.eq(Mux(masked, control.mask, -1) & in_range)]
        with m.If(
            ~control.converts
        ):  # A plain store passes the encoders as FP32, which they copy bit for bit.
            m.d.comb += newest.control.format.eq(FORMAT_ENTRY.const({"type": Format.FLOAT32}))
        return newest

    def _encode(
        self, m: Module, advance: Value, selected: data.View, entry: data.View, value: Value
    ) -> list[Encoder]:
        """Narrows `value` from FP32 to the format `entry`. The draws start earlier, from `selected`."""
        m.submodules.random = random = RandomHash(lanes=LANES, latency=3)
        m.d.comb += [
            random.advance.eq(advance),
            random.seed.eq(selected.seed),
            random.count.eq(selected.count),
        ]
        encoders = [Encoder() for _ in range(LANES)]
        for lane, encoder in enumerate(encoders):
            m.submodules[f"encoder_{lane}"] = shared(encoder)
            m.d.comb += [
                encoder.advance.eq(advance),
                encoder.format.eq(entry.type),
                encoder.bias.eq(entry.bias),
                encoder.rounding.eq(entry.rounding),
                encoder.value.eq(value.word_select(lane, FP32.bits)),
                encoder.draw.eq(random.draws[lane]),
            ]
        return encoders

    def _write(
        self, m: Module, port: LinePort, advance: Value, rounded: _Stage, lanes: list[Encoder]
    ) -> None:
        """Packs the codes, and writes them as one line, or as two. Drives `advance` and `raised`."""
        codes = Signal(data.ArrayLayout(FP32.bits, LANES), reset_less=True)
        flags = [Signal(FLAGS.size, name=f"flags_{lane}", reset_less=True) for lane in range(LANES)]
        code_size = Signal(SIZE_BITS, reset_less=True)
        rotation = Signal(OFFSET_BITS, reset_less=True)  # It aligns the data for both lines.
        lines = Signal(data.ArrayLayout(ADDRESS["line"].shape, 2), reset_less=True)
        origin = Signal(ORIGIN, reset_less=True)
        last = Signal(reset_less=True)
        # For the low line and the high one.
        byte_enables = Signal(data.ArrayLayout(VECTOR_BYTES, 2), reset_less=True)
        # Whether each line has yet to be written. The low one goes first.
        low = Signal()
        high = Signal()
        both = low & high
        m.d.comb += [
            advance.eq(~port.i.valid | (port.i.ready & ~both)),
            port.i.payload.eq(Cat(last & ~both, Mux(low, lines[0], lines[1]), origin, low | high)),
            port.write_data.data.eq(rotate_bytes_down(m, _packed(codes, code_size), rotation)),
            port.write_data.mask.eq(Mux(low, byte_enables[0], byte_enables[1])),
            port.write_data.thread.eq(origin.thread),
            port.accessed_bytes.eq(port.write_data.mask),
            self.raised.eq(Mux(port.i.valid, Cat(origin.thread, reduce(or_, flags)), 0)),
        ]

        control = rounded.control
        next_enables = Signal.like(byte_enables)
        m.d.comb += next_enables.eq(byte_mask(m, control.mask, control.size) << control.address.offset)
        with m.If(port.i.ready):
            m.d.sync += low.eq(0)
        with m.If(advance):
            m.d.sync += port.i.valid.eq(rounded.valid)
            with m.If(rounded.valid):
                m.d.sync += [
                    codes.eq(Cat(lane.code for lane in lanes)),
                    # A masked element raises no flag.
                    Cat(flags).eq(Cat(Mux(control.mask[n], lane.flags, 0) for n, lane in enumerate(lanes))),
                    code_size.eq(Mux(control.converts, control.size, _FP32_SIZE)),
                    rotation.eq(-control.address.offset),
                    lines.eq(Cat(control.address.line, control.address.line + 1)),
                    origin.eq(control.origin),
                    last.eq(rounded.last),
                    byte_enables.eq(next_enables),
                    low.eq(next_enables[0].any()),
                    high.eq(next_enables[1].any()),
                ]


def _packed(codes: data.View, size: Value) -> Value:
    """The lanes' codes side by side from the bottom. The bytes above them are never stored."""
    words = codes.as_value()
    as_bytes = Cat(code[:8] for code in codes)
    as_halves = Cat(code[:16] for code in codes)
    narrow = Mux(size[0], as_halves, Cat(as_bytes, as_halves[len(as_bytes) :]))
    return Mux(size[1], words, Cat(narrow, words[len(narrow) :]))


def _next_stage(m: Module, name: str, stage: _Stage, advance: Value) -> _Stage:
    valid = Signal(name=f"{name}_valid")
    control = Signal(_CONTROL, name=f"{name}_control", reset_less=True)
    last = Signal(name=f"{name}_last", reset_less=True)
    with m.If(advance):
        m.d.sync += valid.eq(stage.valid)
        with m.If(stage.valid):
            m.d.sync += [control.eq(stage.control), last.eq(stage.last)]
    return _Stage(valid, control, last)
