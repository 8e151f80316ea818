"""Turns fetched chunks into the engine's commands."""

from amaranth import Cat, Elaboratable, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.stream_fifo import RamFifo, StreamFifo
from ...config import MatmulAxiConfig
from ..formats import Format
from ..matmul.dot_lane import TERMS
from ..matmul.ports import Op
from .operands import OperandBuffer
from .ports import Matrix, Tiling, pulse
from .shifts import mask_up_to
from .walkers import last_in_tile


class Step(enum.Enum, shape=3):
    """What the sequencer is doing. `LOAD`, `MULTIPLY` and `DRAIN` offer a command for each tile in turn."""

    WAIT = 0  # For a chunk's last line.
    LOAD = 1
    FETCH = 2  # Four reads of the buffers.
    STAGE = 3  # The last read's data is on its way.
    MULTIPLY = 4
    DRAIN = 5


class Sequencer(wiring.Component):
    """Runs each chunk through the block's upper row of tiles, and then through its lower.

    The two tiles of a row take turns, which hides the latency of the lanes. One row of tiles drains while the
    other multiplies. A pair of multiplications takes seven cycles here, and at least eight in the engine,
    whose input register holds the second while the next pair is fetched.
    """

    clear: Signal
    """A synchronous reset."""
    mode: data.View
    """The job's."""
    i: stream.Interface
    """Of `Tiling.shape`. `ready` means that a slot is free, and falls only when one is taken."""
    lines: stream.Interface
    """Of `Tiling.line`."""
    credit: Signal
    """A line of C has left its queue."""
    commands: stream.Interface
    """To the engine's `i`."""
    load: stream.Interface
    """To the engine's `load`."""

    def __init__(self, config: MatmulAxiConfig) -> None:
        self._tiling = tiling = Tiling(config)
        super().__init__(
            {
                "clear": In(1),
                "mode": In(tiling.job["mode"].shape),
                "i": In(stream.Signature(tiling.shape)),
                "lines": In(pulse(tiling.line)),
                "credit": Out(1),
                "commands": Out(stream.Signature(tiling.tile.command)),
                "load": Out(stream.Signature(tiling.tile.loaded)),
            }
        )

    def elaborate(self, platform: object) -> Elaboratable:
        m = Module()
        tiling = self._tiling
        m.submodules.buffer = buffer = OperandBuffer(tiling)
        m.submodules.shapes = shapes = StreamFifo(tiling.shape, depth=tiling.config.chunks)
        wiring.connect(m, wiring.flipped(self.lines), buffer.lines)
        wiring.connect(m, wiring.flipped(self.i), shapes.i)
        command = self.commands.payload
        settings = ("a_format", "a_bias", "b_format", "b_bias")
        m.d.comb += [
            buffer.a_is_wide.eq(self.mode.a_format == Format.BFLOAT16),
            buffer.b_is_wide.eq(self.mode.b_format == Format.BFLOAT16),
            command.a.eq(buffer.a),
            command.b.eq(buffer.b),
            *(command[name].eq(self.mode[name]) for name in settings),
        ]
        self._queue_loads(m)
        self._sequence(m, buffer, shapes.o)
        return ResetInserter(self.clear)(m)

    def _queue_loads(self, m: Module) -> None:
        m.submodules.loads = loads = RamFifo(
            self._tiling.tile.loaded, depth=self._tiling.block_lines, purpose="c_ram"
        )
        wiring.connect(m, loads.o, wiring.flipped(self.load))
        m.d.comb += [
            loads.i.valid.eq(self.lines.valid & (self.lines.payload.matrix == Matrix.C)),
            loads.i.payload.data.eq(self.lines.payload.data),
        ]
        m.d.sync += self.credit.eq(self.load.valid & self.load.ready)

    def _sequence(self, m: Module, buffer: OperandBuffer, shapes: stream.Interface) -> None:
        step = Signal(Step)
        shape = Signal.like(shapes.payload, reset_less=True)
        fetch = buffer.fetch.payload
        slot = Signal.like(fetch.slot)
        quad = Signal.like(fetch.quad)
        term = Signal.like(fetch.term)
        lower = Signal()
        right = Signal()
        more_quads = quad != shape.last_term[len(term) :]
        more_in_row = shape.last_column[-1] & ~right
        more_rows = shape.last_row[-1] & ~lower
        m.d.comb += [
            buffer.fetch.valid.eq(step == Step.FETCH),
            fetch.slot.eq(slot),
            fetch.lower.eq(lower),
            fetch.quad.eq(quad),
            fetch.term.eq(term),
            fetch.padding.eq(~more_quads & (term > shape.last_term[: len(term)])),
            buffer.right.eq(right),
        ]
        starts_sums = shape.opens & ~self.mode.accumulate & ~quad.any()
        self._offer(m, step, Cat(right, lower), last_in_tile(shape.last_row, lower), starts_sums)

        row_sent = self.commands.ready & ~more_in_row
        with m.If(self.commands.valid & self.commands.ready):
            m.d.sync += right.eq(more_in_row)

        def end_row() -> None:
            m.d.sync += [lower.eq(more_rows), step.eq(Mux(more_rows, Step.FETCH, Step.WAIT))]
            with m.If(~more_rows):
                m.d.sync += [slot.eq(slot + 1), freed.eq(1)]

        # The slot is given back a cycle late, which keeps the engine's `ready` off the queue's pointers.
        freed = Signal()
        arrived = Signal(range(self._tiling.config.chunks + 1))
        begins = (step == Step.WAIT) & arrived.any() & ~freed
        m.d.comb += shapes.ready.eq(freed)
        m.d.sync += [freed.eq(0), arrived.eq(arrived + buffer.filled - begins)]
        with m.Switch(step):
            with m.Case(Step.WAIT), m.If(begins):
                loads = shapes.payload.opens & self.mode.accumulate
                m.d.sync += [shape.eq(shapes.payload), step.eq(Mux(loads, Step.LOAD, Step.FETCH))]
            with m.Case(Step.LOAD), m.If(row_sent):
                m.d.sync += [lower.eq(more_rows), step.eq(Mux(more_rows, Step.LOAD, Step.FETCH))]
            with m.Case(Step.FETCH):
                m.d.sync += term.eq(term + 1)
                with m.If(term == TERMS - 1):
                    m.d.sync += step.eq(Step.STAGE)
            with m.Case(Step.STAGE):
                m.d.sync += step.eq(Step.MULTIPLY)
            with m.Case(Step.MULTIPLY), m.If(row_sent):
                m.d.sync += quad.eq(Mux(more_quads, quad + 1, 0))
                with m.If(more_quads):
                    m.d.sync += step.eq(Step.FETCH)
                with m.Elif(shape.closes):
                    m.d.sync += step.eq(Step.DRAIN)
                with m.Else():
                    end_row()
            with m.Case(Step.DRAIN), m.If(row_sent):
                end_row()

    def _offer(
        self, m: Module, step: "enum.EnumView[Step]", tile: Value, last_row: Value, starts_sums: Value
    ) -> None:
        """Drives the command's other fields. A tile's number is that of its accumulator set."""
        command = self.commands.payload
        op = command.op.as_value()
        m.d.comb += [
            self.commands.valid.eq(step.as_value().matches(Step.LOAD, Step.MULTIPLY, Step.DRAIN)),
            command.set.eq(tile),
            command.rows.eq(mask_up_to(last_row, len(command.rows))),
        ]
        with m.If(step == Step.MULTIPLY):
            m.d.comb += op.eq(Mux(starts_sums, Op.MULTIPLY, Op.MULTIPLY_ADD))
        with m.Else():
            m.d.comb += op.eq(Mux(step == Step.LOAD, Op.LOAD, Op.DRAIN))
