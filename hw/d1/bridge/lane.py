"""One direction of the host bridge: beats become requests, and answers become their results."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.axi import Response
from ...common.sram.protocol import Fault
from ...config import LINE_BYTES, OFFSET_BITS, BridgeConfig
from ...noc.link.flit import COORDINATE_BITS
from ..scalar.ports import pulse
from .bursts import beat_layout

LINE_SHIFT = exact_log2(LINE_BYTES)
REGISTER_BASE = 1 << OFFSET_BITS - 1
ANSWER = data.StructLayout({"fault": Fault, "data": 8 * LINE_BYTES})


def address_layout(config: BridgeConfig) -> data.StructLayout:
    """An AXI address."""
    line = {"byte": LINE_SHIFT, "line": OFFSET_BITS - 1 - LINE_SHIFT}
    return data.StructLayout({**line, "register": 1, "x": config.column_bits, "y": config.row_bits})


def queue(m: Module, name: str, layout: Any, depth: int) -> tuple[Any, Any]:
    """A FIFO's two ends, as streams of `layout`. Neither depends combinationally on the other."""
    m.submodules[name] = fifo = SyncFIFO(width=data.Layout.cast(layout).size, depth=depth)
    ends: Any = (fifo.w_stream, fifo.r_stream)
    for end in ends:
        end.payload = data.View(layout, end.payload)
    return ends


class Lane(wiring.Component):
    """Offers a `request` for each beat of `i` that leads to a node, and gives every beat on `o`, in order.

    One node's answers of one kind keep their order, and no others do. So a beat for another node, or for
    its other space, waits until all before it are answered. Room is kept for each `answer`.
    """

    columns: Signal
    rows: Signal
    i: Any
    request: Any
    answer: Any
    o: Any
    empty: Signal

    def __init__(self, config: BridgeConfig, *, reads: bool) -> None:
        self._config, self._data = config, {"data": 8 * config.data_bytes} if reads else {}
        result = data.StructLayout({"id": config.id_bits, "last": 1, "resp": Response, **self._data})
        super().__init__(
            {
                **dict.fromkeys(("columns", "rows"), In(COORDINATE_BITS)),
                "i": In(stream.Signature(beat_layout(config))),
                "request": Out(stream.Signature(address_layout(config))),
                "answer": In(pulse(ANSWER)),
                "o": Out(stream.Signature(result)),
                "empty": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        layouts = {
            "notes": {"id": config.id_bits, "last": 1, "refusal": Response},
            "unanswered": {"byte": LINE_SHIFT},
            "answers": {"fault": Fault, **self._data},
        }
        notes, unanswered, answers = (
            queue(m, name, data.StructLayout(fields), config.beats) for name, fields in layouts.items()
        )
        self._ask(m, notes[0], *unanswered)
        self._collect(m, unanswered[1], answers[0])
        self._reply(m, notes[1], answers[1])
        return m

    def _ask(self, m: Module, notes: Any, asked: Any, unanswered: Any) -> None:
        beat, place = self.i.payload, self.request.payload
        target = Cat(place.register, place.x, place.y)
        current = Signal(len(target))
        refusal = notes.payload.refusal
        m.d.comb += place.eq(beat.address)
        with m.If((place.x >= self.columns) | (place.y >= self.rows)):
            m.d.comb += refusal.eq(Response.DECERR)
        with m.Elif(beat.illegal):
            m.d.comb += refusal.eq(Response.SLVERR)

        sendable, in_order = refusal == Response.OKAY, ~unanswered.valid | (target == current)
        m.d.comb += [
            self.request.valid.eq(self.i.valid & notes.ready & sendable & in_order),
            asked.valid.eq(self.request.valid & self.request.ready),
            asked.payload.byte.eq(place.byte),
            self.i.ready.eq(Mux(sendable, asked.valid, notes.ready)),
            notes.valid.eq(self.i.valid & self.i.ready),
            notes.payload.id.eq(beat.id),
            notes.payload.last.eq(beat.last),
        ]
        with m.If(asked.valid):
            m.d.sync += current.eq(target)

    def _collect(self, m: Module, unanswered: Any, answers: Any) -> None:
        answer, word = self.answer.payload, unanswered.payload.byte[exact_log2(self._config.data_bytes) :]
        m.d.comb += [
            unanswered.ready.eq(self.answer.valid),
            answers.valid.eq(self.answer.valid & unanswered.valid),
            answers.payload.fault.eq(answer.fault),
        ]
        if self._data:
            m.d.comb += answers.payload.data.eq(answer.data.word_select(word, self._data["data"]))

    def _reply(self, m: Module, notes: Any, answers: Any) -> None:
        note, answer, result = notes.payload, answers.payload, self.o.payload
        sent = note.refusal == Response.OKAY
        m.d.comb += [
            self.empty.eq(~notes.valid),
            self.o.valid.eq(notes.valid & (~sent | answers.valid)),
            notes.ready.eq(self.o.valid & self.o.ready),
            answers.ready.eq(notes.ready & sent),
            result.id.eq(note.id),
            result.last.eq(note.last),
        ]
        with m.If(~sent):
            m.d.comb += result.resp.eq(note.refusal)
        with m.Elif(answer.fault == Fault.NONE):
            m.d.comb += [result[field].eq(answer[field]) for field in self._data]
        with m.Else():
            m.d.comb += result.resp.eq(
                Mux(answer.fault == Fault.OUT_OF_RANGE, Response.DECERR, Response.SLVERR)
            )
