"""One port of the SRAM: it checks a request, takes it to its bank and answers it."""

from __future__ import annotations

from typing import Any

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2, exact_log2

from ...config import LINE_BYTES, SramConfig
from ..queue import BypassQueue
from ..shared import shared
from ..sram_map import locate
from .atomic import AtomicUnit
from .codec import Codec
from .crossbar import link_signature
from .protocol import (
    ADDRESS_BITS,
    WORD_BITS,
    WORD_BYTES,
    AtomicSize,
    Fault,
    Op,
    request_layout,
    response_layout,
)

HALF_BYTES = WORD_BYTES // 2
ADDRESS = data.StructLayout(
    {
        "byte": exact_log2(HALF_BYTES),
        "half": 1,
        "word": exact_log2(LINE_BYTES // WORD_BYTES),
        "line": ADDRESS_BITS - exact_log2(LINE_BYTES),
    }
)


class Phase(enum.Enum, shape=2):
    """An atomic takes all four. A write to part of an ECC word takes the first and last; the rest, one."""

    START = 0
    LOAD = 1
    COMPUTE = 2
    STORE = 3


def _pick(m: Module, whole: Value, index: Value, part: Signal) -> None:
    """Drives `part` with one of the equal parts of `whole`, where `word_select` would make a shifter."""
    with m.Switch(index):
        for number in range(len(whole) // len(part)):
            with m.Case(number):
                m.d.comb += part.eq(whole.word_select(number, len(part)))


class Port(wiring.Component):
    """Accepts a request in the cycle in which it commits, and offers the response in the next.

    A read-modify-write holds its bank, reading in every phase but the last. The request waits on `i`
    meanwhile, so it needs no register. Nothing starts until its response is sure of a place, so a
    stalled `o` never keeps a bank. `fault` and `fault_address` describe each response as it is made.
    """

    i: stream.Interface
    o: stream.Interface
    link: Any
    paused: Signal
    fault: enum.EnumView
    fault_address: Signal

    def __init__(self, config: SramConfig, *, width: int) -> None:
        self._config = config
        self._width = width
        super().__init__(
            {
                "i": In(stream.Signature(request_layout(width))),
                "o": Out(stream.Signature(response_layout(width))),
                "link": Out(link_signature(config)),
                "paused": In(1),
                "fault": Out(Fault),
                "fault_address": Out(ADDRESS_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        unit = AtomicUnit()
        m.submodules.atomic_unit = shared(unit)
        m.submodules.codec = codec = Codec(words=self._width // WORD_BYTES, ecc=self._config.ecc)
        m.submodules.responses = responses = BypassQueue(response_layout(self._width), depth=2)
        wiring.connect(m, responses.o, wiring.flipped(self.o))

        request = self.i.payload
        phase = Signal(Phase)
        atomic = Signal()
        m.d.comb += atomic.eq((request.op != Op.READ) & (request.op != Op.WRITE))
        refusal = self._check(m, atomic)
        self._sequence(m, phase, atomic, codec.partial, refusal, responses.room)
        self._move_data(m, phase, atomic, codec, unit)
        corrected, uncorrectable = self._watch_errors(m, atomic, codec)

        damaged = (phase == Phase.STORE) & uncorrectable
        m.d.comb += self.link.write.eq((request.op != Op.READ) & ~self.link.hold & ~damaged)

        # A read meets its errors as it responds; a read-modify-write has met them a cycle earlier.
        was_read = Signal()
        was_atomic = Signal()
        was_corrected = Signal()
        was_fault = Signal(Fault)
        m.d.sync += responses.i.valid.eq(self.i.ready)
        with m.If(self.i.ready):
            m.d.sync += [
                was_read.eq((refusal == Fault.NONE) & (request.op == Op.READ)),
                was_atomic.eq((refusal == Fault.NONE) & atomic),
                was_corrected.eq((phase == Phase.STORE) & corrected),
                was_fault.eq(Mux(damaged, Fault.UNCORRECTABLE, refusal)),
            ]
        response = responses.i.payload
        m.d.comb += [
            response.data.eq(Mux(was_read, codec.read_data, Mux(was_atomic, unit.old, 0))),
            response.corrected.eq(was_corrected | was_read & corrected),
            response.fault.eq(Mux(was_read & uncorrectable, Fault.UNCORRECTABLE, was_fault)),
            self.fault.eq(Mux(responses.i.valid, response.fault, Fault.NONE)),
        ]
        return m

    def _check(self, m: Module, atomic: Signal) -> enum.EnumView[Fault]:
        """The fault that keeps the request from its bank, if any."""
        request = self.i.payload
        atomic_bytes = Mux(request.atomic_size == AtomicSize.BITS_32, HALF_BYTES - 1, WORD_BYTES - 1)
        refusal = Signal(Fault)
        with m.If(request.op.as_value() >= len(Op)):
            m.d.comb += refusal.eq(Fault.ILLEGAL_OP)
        with m.Elif(request.address >= self._config.size):
            m.d.comb += refusal.eq(Fault.OUT_OF_RANGE)
        with m.Elif((request.address & Mux(atomic, atomic_bytes, self._width - 1)).any()):
            m.d.comb += refusal.eq(Fault.MISALIGNED)
        return refusal

    def _sequence(
        self,
        m: Module,
        phase: enum.EnumView[Phase],
        atomic: Signal,
        partial: Signal,
        refusal: enum.EnumView[Fault],
        room: Signal,
    ) -> None:
        """Bids for the bank, steps through the phases and accepts the request."""
        request, link = self.i.payload, self.link
        bank, row = locate(self._config, request.address[: ceil_log2(self._config.size)])
        active = Signal()
        m.d.comb += [
            active.eq(self.i.valid & room & ~self.paused),
            link.bid.eq(active & (refusal == Fault.NONE)),
            link.bank.eq(bank),
            link.row.eq(row),
            link.hold.eq((atomic | (request.op == Op.WRITE) & partial.any()) & (phase != Phase.STORE)),
            self.i.ready.eq(active & (refusal != Fault.NONE) | link.granted & ~link.hold),
        ]
        with m.If(active):
            m.d.sync += self.fault_address.eq(request.address)
        with m.If(link.granted):
            with m.If(~link.hold):
                m.d.sync += phase.eq(Phase.START)
            with m.Elif(atomic):
                m.d.sync += phase.eq(phase.as_value() + 1)
            with m.Else():
                m.d.sync += phase.eq(Phase.STORE)

    def _move_data(
        self, m: Module, phase: enum.EnumView[Phase], atomic: Signal, codec: Codec, unit: AtomicUnit
    ) -> None:
        """Joins the request, the atomic unit and the bank's row, of which a narrow port sees one word."""
        request, link = self.i.payload, self.link
        address, last_address = ADDRESS(request.address), ADDRESS(self.fault_address)
        half_mask = Const(2**HALF_BYTES - 1) << address.half * HALF_BYTES
        atomic_mask = Mux(request.atomic_size == AtomicSize.BITS_32, half_mask, 2**WORD_BYTES - 1)

        if self._width == LINE_BYTES:
            atomic_mask = atomic_mask << address.word * WORD_BYTES
            m.d.comb += [codec.from_bank.eq(link.read_data), link.mask.eq(codec.bank_mask)]
            _pick(m, codec.read_data, last_address.word, unit.word)
        else:
            _pick(m, link.read_data, last_address.word, codec.from_bank)
            m.d.comb += [
                unit.word.eq(codec.read_data),
                link.mask.word_select(address.word, len(codec.bank_mask)).eq(codec.bank_mask),
            ]
        m.d.comb += [
            unit.op.eq(request.op),
            unit.size.eq(request.atomic_size),
            unit.upper.eq(address.half),
            unit.operand.eq(request.data[:WORD_BITS]),
            unit.compare.eq(request.compare),
            unit.load.eq(phase == Phase.LOAD),
            unit.compute.eq(phase == Phase.COMPUTE),
            codec.write_data.eq(Mux(atomic, unit.updated.replicate(self._width // WORD_BYTES), request.data)),
            codec.write_mask.eq(Mux(atomic, atomic_mask, request.mask)),
            link.write_data.eq(codec.to_bank.replicate(LINE_BYTES // self._width)),
        ]

    def _watch_errors(self, m: Module, atomic: Signal, codec: Codec) -> tuple[Value, Value]:
        """Whether the last cycle's read met a correctable or an uncorrectable error in a word it needs."""
        if not self._config.ecc:
            return Const(0), Const(0)
        needed = Signal.like(codec.partial)
        with m.If(self.link.bid):
            is_read = self.i.payload.op == Op.READ
            m.d.sync += needed.eq(Mux(is_read, -1, Mux(atomic, codec.bank_mask, codec.partial)))
        corrected = Signal()
        uncorrectable = Signal()
        m.d.comb += [
            corrected.eq((codec.corrected & needed).any()),
            uncorrectable.eq((codec.uncorrectable & needed).any()),
        ]
        return corrected, uncorrectable
