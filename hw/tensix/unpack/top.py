"""The unpacker: tiles from L1, in any format, to beats of 32-bit words."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import Fault, Op, port_signature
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
    """Reads a tile from L1 for each command, and sends it on as beats of 32-bit words.

    A step starts only once the store has room for its beat. So nothing after the walker waits for `o`, and
    a stalled unpacker leaves no request or response standing in L1's port.
    """

    command: Any
    l1: Any
    o: Any
    reading: Signal
    refused: Signal
    idle: Signal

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
        walker = Walker()
        commands = queue_commands(m, self.command, walker, waiting=self._config.queue)
        m.submodules.steps = steps = SyncFIFO(width=STEP.size, depth=STEPS_IN_FLIGHT)
        m.submodules.store = store = FaceStore()
        wiring.connect(m, store.o, wiring.flipped(self.o))
        may_start = self._request(m, walker, steps, store)
        line, exponents = self._receive(m, steps)
        decoding = self._decode(m, steps, line, exponents, store)
        m.d.comb += [
            self.reading.eq(commands.r_rdy | self.l1.request.valid),
            self.idle.eq(~may_start & ~steps.r_rdy & ~decoding & ~self.refused & store.idle),
        ]
        return m

    def _request(self, m: Module, walker: Walker, steps: SyncFIFO, store: FaceStore) -> Signal:
        """Starts a step, and asks for its line."""
        request, step = self.l1.request, walker.o.payload
        may_start = Signal()
        number = Signal(LINE_NUMBER_BITS, reset_less=True)
        m.d.comb += [
            may_start.eq(walker.o.valid & steps.w_rdy & (store.room | ~step.rows[0])),
            walker.o.ready.eq(may_start & (~request.valid | request.ready)),
            steps.w_data.eq(step),
            steps.w_en.eq(walker.o.ready),
            store.reserve.eq(walker.o.ready & step.rows[0]),
            request.payload.op.eq(Op.READ),
            request.payload.address.eq(number << OFFSET_BITS),
        ]
        with m.If(walker.o.ready):
            m.d.sync += [request.valid.eq(step.fetch), number.eq(walker.line)]
        with m.Elif(request.ready):
            m.d.sync += request.valid.eq(0)
        return may_start

    def _receive(self, m: Module, steps: SyncFIFO) -> tuple[Signal, Signal]:
        """Holds the oldest step until its line has come."""
        response, step = self.l1.response, STEP(steps.r_data)
        line = Signal(LINE_BITS, reset_less=True)
        exponents = Signal(LINE_BITS, reset_less=True)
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
        return line, exponents

    @staticmethod
    def _decode(m: Module, steps: SyncFIFO, line: Signal, exponents: Signal, store: FaceStore) -> Any:
        """Makes the step's rows, in the cycle after its line came, and writes them to the store."""
        m.submodules.first = first = RowDecoder(words=True)
        m.submodules.second = second = RowDecoder(words=False)
        s1, coming = Stage(m, steps.r_en), STEP(steps.r_data)
        step = STEP(s1.keep("step", steps.r_data))
        pair = s1.keep("exponents", exponents.word_select(coming.index[1:], 2 * EXPONENT_BITS))
        next_position = s1.keep("next_position", coming.position | (FACE >> coming.size.as_value()))
        for row, (decoder, position) in enumerate(((first, step.position), (second, next_position))):
            m.d.comb += [
                decoder.line.eq(line),
                decoder.position.eq(position),
                decoder.size.eq(step.size),
                decoder.exponent.eq(pair.word_select(row, EXPONENT_BITS)),
                decoder.first_column.eq(step.first_column),
            ]
        s2 = s1.next()
        m.d.comb += [
            first.part.eq(step.part),
            store.write.eq(Mux(s2.valid, step.rows, 0)),
            store.data.eq(Cat(first.o, Mux(step.same_rows, first.o, second.o))),
            store.transpose.eq(step.transpose),
        ]
        return s2.valid
