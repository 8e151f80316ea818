"""One port of the SRAM: it checks a request, takes it to its bank and answers it."""

from __future__ import annotations

from typing import NamedTuple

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
from .crossbar import CrossbarLink, link_signature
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
        "byte": exact_log2(HALF_BYTES),  # Within a half word.
        "half": 1,  # Within a word.
        "word": exact_log2(LINE_BYTES // WORD_BYTES),  # Within a line.
        "line": ADDRESS_BITS - exact_log2(LINE_BYTES),
    }
)


class Phase(enum.Enum, shape=2):
    """The cycles of a request. An atomic takes all four, and a write to part of an ECC word takes two."""

    START = 0
    """The only cycle of a plain read or write. A read-modify-write reads its row."""
    LOAD = 1
    """The atomic unit captures the old value."""
    COMPUTE = 2
    """The atomic unit computes the new value."""
    STORE = 3
    """A read-modify-write writes its row back."""


class _EccErrors(NamedTuple):
    """What the last cycle's read found in the words that its request needs."""

    corrected: Value
    uncorrectable: Value


def _select_word(m: Module, whole: Value, index: Value, part: Signal) -> None:
    """Drives `part` with one of the equal parts of `whole`, where `word_select` would make a shifter."""
    with m.Switch(index):
        for number in range(len(whole) // len(part)):
            with m.Case(number):
                m.d.comb += part.eq(whole.word_select(number, len(part)))


class Port(wiring.Component):
    """Accepts a request in the cycle in which it commits, and offers the response in the next.

    A read-modify-write locks its bank, and reads it in every phase but the last. The request waits on `i`
    meanwhile, so it needs no register. A request starts only when the response queue has room for its
    answer, so back-pressure on `o` never keeps a bank locked.
    """

    i: stream.Interface
    """Of `request_layout`. A request must stay unchanged until it is accepted."""
    o: stream.Interface
    """Of `response_layout`: one for each request, in order."""
    link: CrossbarLink
    """To the crossbar and the banks."""
    paused: Signal
    """Starts no request, as the banks are being cleared."""
    fault: enum.EnumView
    """The `Fault` of the response that is made in this cycle, even if `o` is stalled. Otherwise `NONE`."""
    fault_address: Signal
    """The address of the request that was active last, and so of the one that `fault` is for."""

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
        atomic_unit = AtomicUnit()
        m.submodules.atomic_unit = shared(atomic_unit)
        m.submodules.codec = codec = Codec(words=self._width // WORD_BYTES, ecc=self._config.ecc)
        m.submodules.responses = responses = BypassQueue(response_layout(self._width), depth=2)
        wiring.connect(m, responses.o, wiring.flipped(self.o))

        request = self.i.payload
        phase = Signal(Phase)
        atomic = Signal()
        m.d.comb += atomic.eq((request.op != Op.READ) & (request.op != Op.WRITE))
        request_fault = self._check_request(m, atomic)
        self._sequence(m, phase, atomic, codec.partial, request_fault, responses.room)
        self._connect_datapath(m, phase, atomic, codec, atomic_unit)
        errors = self._find_ecc_errors(m, atomic, codec)

        # Writing back a word with two errors would give it valid check bits, and so hide the damage.
        abort_store = (phase == Phase.STORE) & errors.uncorrectable
        m.d.comb += self.link.write.eq((request.op != Op.READ) & ~self.link.lock & ~abort_store)

        # The response is made in the cycle after the handshake, when a read's data comes from its bank.
        was_read = Signal()
        was_atomic = Signal()
        was_corrected = Signal()
        was_fault = Signal(Fault)
        m.d.sync += responses.i.valid.eq(self.i.ready)
        with m.If(self.i.ready):
            m.d.sync += [
                was_read.eq((request_fault == Fault.NONE) & (request.op == Op.READ)),
                was_atomic.eq((request_fault == Fault.NONE) & atomic),
                was_corrected.eq((phase == Phase.STORE) & errors.corrected),
                was_fault.eq(Mux(abort_store, Fault.UNCORRECTABLE, request_fault)),
            ]
        # A read finds its ECC errors only now. A read-modify-write found them a cycle ago, as it stored.
        response = responses.i.payload
        m.d.comb += [
            response.data.eq(Mux(was_read, codec.read_data, Mux(was_atomic, atomic_unit.old, 0))),
            response.corrected.eq(was_corrected | (was_read & errors.corrected)),
            response.fault.eq(Mux(was_read & errors.uncorrectable, Fault.UNCORRECTABLE, was_fault)),
            self.fault.eq(Mux(responses.i.valid, response.fault, Fault.NONE)),
        ]
        return m

    def _check_request(self, m: Module, atomic: Signal) -> enum.EnumView[Fault]:
        """The fault that keeps the request from its bank, if any."""
        request = self.i.payload
        atomic_alignment = Mux(request.atomic_size == AtomicSize.BITS_32, HALF_BYTES - 1, WORD_BYTES - 1)
        alignment_mask = Mux(atomic, atomic_alignment, self._width - 1)
        request_fault = Signal(Fault)
        with m.If(request.op.as_value() >= len(Op)):
            m.d.comb += request_fault.eq(Fault.ILLEGAL_OP)
        with m.Elif(request.address >= self._config.size):
            m.d.comb += request_fault.eq(Fault.OUT_OF_RANGE)
        with m.Elif((request.address & alignment_mask).any()):
            m.d.comb += request_fault.eq(Fault.MISALIGNED)
        return request_fault

    def _sequence(
        self,
        m: Module,
        phase: enum.EnumView[Phase],
        atomic: Signal,
        partial: Signal,
        request_fault: enum.EnumView[Fault],
        response_room: Signal,
    ) -> None:
        """Requests the bank, steps through the phases and accepts the request."""
        request = self.i.payload
        link = self.link
        bank, row = locate(self._config, request.address[: ceil_log2(self._config.size)])
        active = Signal()
        read_modify_write = atomic | ((request.op == Op.WRITE) & partial.any())
        # A faulty request is accepted at once, and never reaches a bank.
        rejected = active & (request_fault != Fault.NONE)
        commits = link.grant & ~link.lock
        m.d.comb += [
            active.eq(self.i.valid & response_room & ~self.paused),
            link.request.eq(active & (request_fault == Fault.NONE)),
            link.bank.eq(bank),
            link.row.eq(row),
            link.lock.eq(read_modify_write & (phase != Phase.STORE)),
            self.i.ready.eq(rejected | commits),
        ]
        with m.If(active):
            m.d.sync += self.fault_address.eq(request.address)
        with m.If(link.grant):
            with m.If(~link.lock):
                m.d.sync += phase.eq(Phase.START)
            with m.Elif(atomic):
                m.d.sync += phase.eq(phase.as_value() + 1)
            with m.Else():  # A partial write has nothing to compute.
                m.d.sync += phase.eq(Phase.STORE)

    def _connect_datapath(
        self, m: Module, phase: enum.EnumView[Phase], atomic: Signal, codec: Codec, atomic_unit: AtomicUnit
    ) -> None:
        """Connects the request, the atomic unit and the bank's row, of which a narrow port sees one word."""
        request = self.i.payload
        link = self.link
        address = ADDRESS(request.address)
        read_address = ADDRESS(self.fault_address)  # Last cycle's address, which the read data belongs to.
        half_mask = Const(2**HALF_BYTES - 1) << (address.half * HALF_BYTES)
        atomic_mask = Mux(request.atomic_size == AtomicSize.BITS_32, half_mask, 2**WORD_BYTES - 1)

        if self._width == LINE_BYTES:
            atomic_mask = atomic_mask << (address.word * WORD_BYTES)
            m.d.comb += [codec.from_bank.eq(link.read_data), link.mask.eq(codec.bank_mask)]
            _select_word(m, codec.read_data, read_address.word, atomic_unit.word)
        else:
            # The word is selected before it is decoded, so a narrow port needs only one ECC decoder.
            _select_word(m, link.read_data, read_address.word, codec.from_bank)
            m.d.comb += [
                atomic_unit.word.eq(codec.read_data),
                link.mask.word_select(address.word, len(codec.bank_mask)).eq(codec.bank_mask),
            ]
        m.d.comb += [
            atomic_unit.op.eq(request.op),
            atomic_unit.size.eq(request.atomic_size),
            atomic_unit.upper.eq(address.half),
            atomic_unit.operand.eq(request.data[:WORD_BITS]),
            atomic_unit.compare.eq(request.compare),
            atomic_unit.load.eq(phase == Phase.LOAD),
            atomic_unit.compute.eq(phase == Phase.COMPUTE),
        ]
        # Write data is repeated across the row, and the mask picks the copy that is stored.
        atomic_data = atomic_unit.updated.replicate(self._width // WORD_BYTES)
        m.d.comb += [
            codec.write_data.eq(Mux(atomic, atomic_data, request.data)),
            codec.write_mask.eq(Mux(atomic, atomic_mask, request.mask)),
            link.write_data.eq(codec.to_bank.replicate(LINE_BYTES // self._width)),
        ]

    def _find_ecc_errors(self, m: Module, atomic: Signal, codec: Codec) -> _EccErrors:
        """A read checks all its words, an atomic its one word, and a write those that it changes in part."""
        if not self._config.ecc:
            return _EccErrors(corrected=Const(0), uncorrectable=Const(0))
        checked_words = Signal.like(codec.partial)
        with m.If(self.link.request):
            is_read = self.i.payload.op == Op.READ
            m.d.sync += checked_words.eq(Mux(is_read, -1, Mux(atomic, codec.bank_mask, codec.partial)))
        corrected = Signal()
        uncorrectable = Signal()
        m.d.comb += [
            corrected.eq((codec.corrected & checked_words).any()),
            uncorrectable.eq((codec.uncorrectable & checked_words).any()),
        ]
        return _EccErrors(corrected=corrected, uncorrectable=uncorrectable)
