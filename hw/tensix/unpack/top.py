"""The unpacker: tiles from L1, in any format, to beats of 32-bit words."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import Fault, Op, SramInterface, port_signature
from ...common.stage import Stage
from ...config import LINE_BYTES, TensixUnpackConfig
from ..tile_commands import queue_commands
from ..tile_layout import EXPONENT_BITS, LINE_BITS, LINE_NUMBER_BITS, OFFSET_BITS
from ..tiles import BEATS, FACE, UNPACK_COMMAND
from .row import RowDecoder
from .store import FaceStore
from .walker import STEP, Walker

STEPS_IN_FLIGHT = 8
"""Keeps the full rate while L1 takes up to five cycles to respond."""


class Unpacker(wiring.Component):
    """Reads a tile from L1 for each command, at up to a line a cycle, and sends it on as beats.

    Flow control is by credits: a step starts only once the store has room for its beat. So nothing after
    the walker waits for `o`, and a stalled unpacker leaves no request or response standing in L1's port.
    The first beat comes six cycles after its command at the soonest. docs/blocks/tensix_unpack.md has the
    other latencies.
    """

    command: stream.Interface
    """Of `UNPACK_COMMAND`: one for each tile."""
    l1: SramInterface
    """A 64-byte port of L1, whose requests come from registers."""
    o: stream.Interface
    """`BEATS`: 32 for each command, in order."""
    reading: Signal
    """Some command that was taken has yet to read L1, so its pages may not be freed."""
    refused: Signal
    """High for a cycle after L1 refuses a read. That line counts as zeros."""
    idle: Signal
    """No state will change until a command comes or `o` takes a beat."""

    def __init__(self, config: TensixUnpackConfig) -> None:
        self._config = config
        super().__init__(
            {
                "command": In(stream.Signature(UNPACK_COMMAND)),
                "l1": Out(port_signature(LINE_BYTES)),
                "o": Out(BEATS),
                "reading": Out(1),
                "refused": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.walker = walker = Walker()
        m.submodules.steps = steps = SyncFIFO(width=STEP.size, depth=STEPS_IN_FLIGHT)
        m.submodules.store = store = FaceStore()
        commands = queue_commands(m, self.command, walker.i, waiting=self._config.queue)
        wiring.connect(m, store.o, wiring.flipped(self.o))

        line = Signal(LINE_BITS, reset_less=True)  # The last line of elements that was read.
        exponents = Signal(LINE_BITS, reset_less=True)  # All 64 of a block float's.
        may_start = self._request(m, walker, steps, store)
        self._receive(m, steps, line, exponents)
        decoding = self._decode(m, steps, line, exponents, store)
        m.d.comb += [
            self.reading.eq(commands.r_rdy | self.l1.request.valid),
            self.idle.eq(~may_start & ~steps.r_rdy & ~decoding & ~self.refused & store.idle),
        ]
        return m

    def _request(self, m: Module, walker: Walker, steps: SyncFIFO, store: FaceStore) -> Signal:
        """Starts a step, and asks L1 for its line. Returns whether a step has all that it needs but L1."""
        request = self.l1.request
        step = walker.o.payload
        starts_beat = step.row_mask[0]  # The step that makes a beat's first row takes its credit.
        may_start = Signal()
        line_number = Signal(LINE_NUMBER_BITS, reset_less=True)
        m.d.comb += [
            may_start.eq(walker.o.valid & steps.w_rdy & (store.room | ~starts_beat)),
            walker.o.ready.eq(may_start & (~request.valid | request.ready)),
            steps.w_data.eq(step),
            steps.w_en.eq(walker.o.ready),
            store.reserve.eq(walker.o.ready & starts_beat),
            request.payload.op.eq(Op.READ),
            request.payload.address.eq(line_number << OFFSET_BITS),
        ]
        with m.If(walker.o.ready):
            m.d.sync += [request.valid.eq(step.fetch), line_number.eq(walker.line)]
        with m.Elif(request.ready):
            m.d.sync += request.valid.eq(0)
        return may_start

    def _receive(self, m: Module, steps: SyncFIFO, line: Signal, exponents: Signal) -> None:
        """Holds the oldest step until its line has come, and loads that into `line` or `exponents`."""
        response = self.l1.response
        step = STEP(steps.r_data)
        faulty = response.payload.fault != Fault.NONE
        received = Mux(faulty, 0, response.payload.data)
        m.d.comb += [
            response.ready.eq(steps.r_rdy & step.fetch),
            steps.r_en.eq(steps.r_rdy & (response.valid | ~step.fetch)),
        ]
        m.d.sync += self.refused.eq(response.valid & response.ready & faulty)
        with m.If(response.valid & response.ready):
            with m.If(step.exponents):
                m.d.sync += exponents.eq(received)
            with m.Else():
                m.d.sync += line.eq(received)

    @staticmethod
    def _decode(m: Module, steps: SyncFIFO, line: Signal, exponents: Signal, store: FaceStore) -> Value:
        """Writes a step's rows to the store, in the cycle after its line came. Returns whether it does so."""
        m.submodules.first_row = first_row = RowDecoder(with_32_bit=True)
        m.submodules.second_row = second_row = RowDecoder(with_32_bit=False)

        s1 = Stage(m, steps.r_en)
        s1_step = STEP(steps.r_data)
        beat_number = s1_step.index[1:]
        row_words = FACE >> s1_step.size.as_value()
        step = STEP(s1.register("step", steps.r_data))
        row_exponents = s1.register("exponents", exponents.word_select(beat_number, 2 * EXPONENT_BITS))
        # When a line has both of a beat's rows, the first is an even one, so OR does for an addition.
        second_position = s1.register("second_position", s1_step.position | row_words)

        s2 = s1.next()
        positions = (step.position, second_position)
        for row, decoder in enumerate((first_row, second_row)):
            m.d.comb += [
                decoder.line.eq(line),
                decoder.position.eq(positions[row]),
                decoder.size.eq(step.size),
                decoder.exponent.eq(row_exponents.word_select(row, EXPONENT_BITS)),
                decoder.broadcast_column.eq(step.broadcast_column),
            ]
        m.d.comb += [
            first_row.part.eq(step.part),
            store.write.eq(Mux(s2.valid, step.row_mask, 0)),
            store.beat.eq(Cat(first_row.o, Mux(step.same_rows, first_row.o, second_row.o))),
            store.transpose.eq(step.transpose),
        ]
        return s2.valid
