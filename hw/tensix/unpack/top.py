"""The unpacker: tiles from L1, in any format, to quads of 32-bit words."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import SramInterface, port_signature
from ...common.stage import Stage
from ...common.stream_fifo import StreamFifo
from ...config import LINE_BYTES, TensixUnpackConfig
from ..tile_commands import queue_commands
from ..tile_layout import BLOCK_SIZES, EXPONENT_BITS, LINE_BITS, QUAD_ROWS, Size
from ..tile_reader import LINES_AHEAD, LineReader
from ..tiles import FACE, QUADS, UNPACK_COMMAND
from .row import BYTE_BITS, RowDecoder
from .store import FaceStore
from .walker import STEP, Walker

_SHORTEST_ROW = FACE * min(BLOCK_SIZES.values())


class Unpacker(wiring.Component):
    """Reads a tile from L1 for each command, and sends it on, at up to a line and a quad a cycle.

    Flow control is by credits: a line is read only once the reader has room for it, and decoded only once the
    store has room for its quad. So no stage waits for `o`. docs/blocks/tensix_unpack.md has the latencies.
    """

    command: stream.Interface
    """Of `UNPACK_COMMAND`: one for each tile."""
    l1: SramInterface
    """A 64-byte port of L1, whose requests come from registers. Every response is taken at once."""
    o: stream.Interface
    """`QUADS`: 16 for each command, in order."""
    reading: Signal
    """Some command that was taken has yet to read L1, so its pages may not be freed."""
    refused: Signal
    """High for a cycle after L1 refuses a read. That line counts as zeros."""
    idle: Signal
    """No state will change until a command comes or `o` takes a quad."""

    def __init__(self, config: TensixUnpackConfig) -> None:
        self._config = config
        super().__init__(
            {
                "command": In(stream.Signature(UNPACK_COMMAND)),
                "l1": Out(port_signature(LINE_BYTES)),
                "o": Out(QUADS),
                "reading": Out(1),
                "refused": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.walker = walker = Walker()
        m.submodules.steps = steps = StreamFifo(STEP, depth=LINES_AHEAD)
        m.submodules.reader = reader = LineReader()
        m.submodules.store = store = FaceStore()
        queue_commands(m, self.command, walker.i, waiting=self._config.queue)
        wiring.connect(m, reader.l1, wiring.flipped(self.l1))
        wiring.connect(m, store.o, wiring.flipped(self.o))

        # A step waits in `steps` while its line is read.
        starts = Signal()
        m.d.comb += [
            walker.o.ready.eq(steps.i.ready & reader.i.ready),
            starts.eq(walker.o.valid & walker.o.ready),
            steps.i.valid.eq(starts),
            steps.i.payload.eq(walker.o.payload.step),
            reader.i.valid.eq(starts & walker.o.payload.step.fetch),
            reader.i.payload.eq(walker.o.payload.line),
        ]

        step = steps.o.payload
        starts_quad = step.row_mask[0]  # The step that makes a quad's first row takes its credit.
        s1 = Stage(m, steps.o.ready)
        m.d.comb += [
            steps.o.ready.eq(steps.o.valid & (reader.o.valid | ~step.fetch) & (store.room | ~starts_quad)),
            reader.o.ready.eq(s1.valid & step.fetch),
            store.reserve.eq(s1.valid & starts_quad),
        ]
        s2_line = Stage(m, reader.o.ready).register("line", reader.o.payload)
        s2_step = STEP(s1.register("step", step.as_value()))
        s2 = s1.next()
        s3_group, s3_exponents = _select(s2, s2_step, s2_line)
        s3_step = STEP(s2.register("step", s2_step.as_value()))
        s3 = s2.next()
        _decode(s3, s3_step, s3_group, s3_exponents, store)

        walks = starts | (walker.i.valid & ~walker.o.valid)
        m.d.comb += [
            self.reading.eq(walker.i.valid | walker.o.valid | self.l1.request.valid),
            self.refused.eq(reader.refused),
            self.idle.eq(~Cat(walks, s1.valid, s2.valid, s3.valid).any() & reader.idle & store.idle),
        ]
        return m


def _select(s2: Stage, step: data.View, line: Value) -> tuple[Signal, Signal]:
    """Stage 2: registers the step's group of rows, and their exponents."""
    m = s2.m
    exponents = Signal(LINE_BITS, reset_less=True)  # The line that has the tile's.
    with m.If(s2.valid & step.exponents):
        m.d.sync += exponents.eq(line)
    group = _bring_down(s2, "rows", line, step.offset, least=_SHORTEST_ROW)
    group_exponents = _bring_down(s2, "exponents", exponents, step.exponent_offset, least=EXPONENT_BITS)
    # The narrower block floats become `Bfp8_b`. Zero bits are +0 in every format.
    widened = Signal(LINE_BITS)
    with m.If(step.padding):
        m.d.comb += widened.eq(0)
    for size in (Size.BITS_4, Size.BITS_2):
        bits = BLOCK_SIZES[size]
        elements = (group.word_select(number, bits) for number in range(QUAD_ROWS * FACE))
        with m.Elif(step.size == size):
            m.d.comb += widened.eq(Cat(element.shift_left(BYTE_BITS - bits) for element in elements))
    with m.Else():
        m.d.comb += widened.eq(group)
    return (
        s2.register("group", widened),
        s2.register("exponents", group_exponents, QUAD_ROWS * EXPONENT_BITS),
    )


def _bring_down(stage: Stage, name: str, line: Value, offset: Value, *, least: int) -> Value:
    """Moves a field of `least` bits or more from byte `offset`, a multiple of its size, to bit 0.

    Each rank of multiplexers is half as wide as the last, as the field is in one half or in the other.
    """
    left_behind = []
    for takes_upper in reversed(list(offset)):
        half = len(line) // 2
        if half >= least:
            left_behind.insert(0, line[half:])
            line = stage.wire(f"{name}_{half}", Mux(takes_upper, line[half:], line[:half]))
    return Cat(line, *left_behind)


def _decode(s3: Stage, step: data.View, group: Value, exponents: Value, store: FaceStore) -> None:
    """Stage 3: widens the group's rows, and writes them to the store."""
    m = s3.m
    decoders = [RowDecoder(number=number) for number in range(QUAD_ROWS)]
    for number, decoder in enumerate(decoders):
        m.submodules[f"row_{number}"] = decoder
        m.d.comb += [
            decoder.group.eq(group),
            decoder.element.eq(step.element),
            decoder.size.eq(step.size),
            decoder.cut.eq(step.cut),
            decoder.exponent.eq(exponents.word_select(number, EXPONENT_BITS)),
            decoder.broadcast_column.eq(step.broadcast_column),
        ]
    first, second, *rest = (decoder.o for decoder in decoders)
    has_two, has_four = step.group_shift.any(), step.group_shift[-1]
    pair = Cat(first, Mux(has_two, second, first))
    m.d.comb += [
        store.write.eq(Mux(s3.valid, step.row_mask, 0)),
        store.quad.eq(Cat(pair, Mux(has_four, Cat(rest), pair))),
        store.transpose.eq(step.transpose),
    ]
