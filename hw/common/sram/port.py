"""One port of the SRAM: it checks a request, takes it to its bank and answers it."""

from __future__ import annotations

from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2, exact_log2

from ...config import LINE_BYTES, SramConfig, SramPort
from ..queue import BypassQueue
from ..shared import shared
from ..sram_map import locate
from ..stage import delayed
from .atomic import AtomicUnit
from .codec import Codec
from .crossbar import CrossbarLink, link_signature, reads_bank
from .protocol import (
    ADDRESS_BITS,
    WORD_BITS,
    WORD_BYTES,
    AtomicSize,
    Fault,
    legal_ops,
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


_OUTCOME = data.StructLayout({"read": 1, "atomic": 1, "corrected": 1, "fault": Fault})
"""What is known of a response when its request is accepted."""


class Phase(enum.Enum, shape=3):
    """The cycles of a request. A write to part of an ECC word has no `LOAD` or `COMPUTE`."""

    START = 0
    """The only cycle of a plain read or write. A read-modify-write reads its row."""
    LOAD = 1
    """The atomic unit captures the old value."""
    COMPUTE = 2
    """The atomic unit computes the new value."""
    STORE = 3
    """A read-modify-write writes its row back."""
    WAIT = 4
    """Follows `START` if the banks have output registers, which the row is entering."""


class _EccErrors(NamedTuple):
    """What was found in the row that is arriving, in the words that its request needs."""

    corrected: Value
    uncorrectable: Value


class Port(wiring.Component):
    """Accepts a request in the cycle in which it commits, and offers the response `config.latency` later.

    A read-modify-write locks its bank, and reads it in every phase but the last. The request waits on `i`
    meanwhile, so it needs no register. A request starts only when the response queue has room for its
    answer, so back-pressure on `o` never keeps a bank locked.
    """

    i: stream.Interface
    """Of `request_layout`. A request must stay unchanged until it is accepted."""
    o: stream.Interface
    """Of `response_layout`: one for each request, in order. A port that is not buffered ignores `ready`."""
    link: CrossbarLink
    """To the crossbar and the banks."""
    paused: Signal
    """Starts no request, as the banks are being cleared."""
    fault: enum.EnumView
    """The `Fault` of the response that is made in this cycle, even if `o` is stalled. Otherwise `NONE`."""
    fault_address: Signal
    """The address of the request that `fault` is for."""
    owes_response: Signal
    """A request has been accepted, and its response has not been taken."""

    def __init__(self, config: SramConfig, port: SramPort) -> None:
        self._config = config
        self._port = port
        super().__init__(
            {
                "i": In(stream.Signature(request_layout(port.width))),
                "o": Out(stream.Signature(response_layout(port.width))),
                "link": Out(link_signature(config, port)),
                "paused": In(1),
                "fault": Out(Fault),
                "fault_address": Out(ADDRESS_BITS),
                "owes_response": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        port = self._port
        request = self.i.payload
        codec = Codec(words=port.width // WORD_BYTES, ecc=self._config.ecc, encodes=port.writes)
        m.submodules.codec = codec

        # Only a legal request uses these three, so each looks at no more of `op` than it must.
        phase = Signal(Phase)
        atomic = Signal()
        is_read = Signal()
        read_modify_write = Signal()
        m.d.comb += [
            atomic.eq(request.op.as_value()[1:].any() if port.has_atomics else 0),
            is_read.eq(~atomic & ~request.op.as_value()[0] if port.reads and port.writes else port.reads),
            read_modify_write.eq(atomic | (~is_read & codec.partial.any())),
        ]
        request_fault = self._check_request(m, atomic)
        room = Signal()
        active = Signal()
        m.d.comb += active.eq(self.i.valid & room & ~self.paused)
        self._ask_for_bank(m, active, request_fault, read_modify_write & (phase != Phase.STORE))
        if port.has_atomics or (port.writes and self._config.ecc):
            self._step_phases(m, phase, atomic)

        self._connect_codec(m, codec)
        old_value = self._add_atomic_unit(m, phase, atomic, codec) if port.has_atomics else Const(0)
        errors = self._find_ecc_errors(m, is_read, atomic, codec)
        # Writing back a word with two errors would give it valid check bits, and so hide the damage.
        abort_store = (phase == Phase.STORE) & errors.uncorrectable
        if port.writes:
            m.d.comb += self.link.write.eq(~is_read & ~self.link.lock & ~abort_store)

        outcome = Signal(_OUTCOME)
        m.d.comb += [
            outcome.read.eq((request_fault == Fault.NONE) & is_read),
            outcome.atomic.eq((request_fault == Fault.NONE) & atomic),
            outcome.corrected.eq((phase == Phase.STORE) & errors.corrected),
            outcome.fault.eq(Mux(abort_store, Fault.UNCORRECTABLE, request_fault)),
        ]
        latency = self._config.latency
        was = _OUTCOME(delayed(m, outcome, latency, name="earlier_outcome", enable=self.i.valid))
        address = delayed(m, request.address, latency, name="earlier_address", enable=self.i.valid)

        # A read finds its ECC errors only now. A read-modify-write found them as it stored.
        response = Signal(response_layout(port.width))
        m.d.comb += [
            response.data.eq(Mux(was.read, codec.read_data, Mux(was.atomic, old_value, 0))),
            response.corrected.eq(was.corrected | (was.read & errors.corrected)),
            response.fault.eq(Mux(was.read & errors.uncorrectable, Fault.UNCORRECTABLE, was.fault)),
            self.fault_address.eq(address),
        ]
        self._respond(m, response, room)
        return m

    def _check_request(self, m: Module, atomic: Signal) -> enum.EnumView[Fault]:
        """The fault that keeps the request from its bank, if any."""
        request = self.i.payload
        atomic_alignment = Mux(request.atomic_size == AtomicSize.BITS_32, HALF_BYTES - 1, WORD_BYTES - 1)
        alignment_mask = Mux(atomic, atomic_alignment, self._port.width - 1)
        request_fault = Signal(Fault)
        with m.If(~request.op.as_value().matches(*legal_ops(self._port))):
            m.d.comb += request_fault.eq(Fault.ILLEGAL_OP)
        with m.Elif(request.address >= self._config.size):
            m.d.comb += request_fault.eq(Fault.OUT_OF_RANGE)
        with m.Elif((request.address & alignment_mask).any()):
            m.d.comb += request_fault.eq(Fault.MISALIGNED)
        return request_fault

    def _ask_for_bank(self, m: Module, active: Signal, fault: enum.EnumView[Fault], lock: Value) -> None:
        """A request is accepted with its last grant. For a faulty one that is its first."""
        link = self.link
        bank, row = locate(self._config, self.i.payload.address[: ceil_log2(self._config.size)])
        m.d.comb += [
            link.request.eq(active),
            link.refused.eq(fault != Fault.NONE),
            link.bank.eq(bank),
            link.row.eq(row),
            link.lock.eq(lock & (fault == Fault.NONE)),
            self.i.ready.eq(link.grant & ~link.lock),
        ]

    def _step_phases(self, m: Module, phase: enum.EnumView[Phase], atomic: Signal) -> None:
        """Only `START` can wait for a grant, as the bank is locked from then on."""
        row_arrives = Mux(atomic, Phase.LOAD, Phase.STORE)  # A partial write has nothing to compute.
        with m.Switch(phase):
            with m.Case(Phase.START):
                with m.If(self.link.grant & self.link.lock):
                    m.d.sync += phase.eq(Phase.WAIT if self._config.output_register else row_arrives)
            if self._config.output_register:
                with m.Case(Phase.WAIT):
                    m.d.sync += phase.eq(row_arrives)
            with m.Case(Phase.LOAD):
                m.d.sync += phase.eq(Phase.COMPUTE)
            with m.Case(Phase.COMPUTE):
                m.d.sync += phase.eq(Phase.STORE)
            with m.Default():
                m.d.sync += phase.eq(Phase.START)

    def _connect_codec(self, m: Module, codec: Codec) -> None:
        """Puts the codec between the request and the link, which is a row wide or a word wide."""
        request = self.i.payload
        link = self.link
        word = ADDRESS(request.address).word
        is_narrow = self._port.width < LINE_BYTES
        if is_narrow:
            m.d.comb += link.word.eq(word)
        if reads_bank(self._config, self._port):
            m.d.comb += codec.from_bank.eq(link.read_data)
        if self._port.writes:
            mask = link.mask.word_select(word, len(codec.bank_mask)) if is_narrow else link.mask
            m.d.comb += [
                codec.write_data.eq(request.data),
                codec.write_mask.eq(request.mask),
                link.write_data.eq(codec.to_bank),
                mask.eq(codec.bank_mask),
            ]

    def _add_atomic_unit(self, m: Module, phase: enum.EnumView[Phase], atomic: Signal, codec: Codec) -> Value:
        """For an atomic, the unit's result replaces the request's data. Returns the value that it found."""
        unit = AtomicUnit()
        m.submodules.atomic_unit = shared(unit)
        request = self.i.payload
        address = ADDRESS(request.address)
        words = self._port.width // WORD_BYTES
        half_mask = Const(2**HALF_BYTES - 1) << (address.half * HALF_BYTES)
        mask = Mux(request.atomic_size == AtomicSize.BITS_32, half_mask, 2**WORD_BYTES - 1)
        if words == 1:
            m.d.comb += unit.word.eq(codec.read_data)
        else:
            mask = mask << (address.word * WORD_BYTES)
            with m.Switch(ADDRESS(self.fault_address).word):  # `word_select` would make a shifter.
                for word in range(words):
                    with m.Case(word):
                        m.d.comb += unit.word.eq(codec.read_data.word_select(word, WORD_BITS))
        m.d.comb += [
            unit.op.eq(request.op),
            unit.size.eq(request.atomic_size),
            unit.upper.eq(address.half),
            unit.operand.eq(request.data[:WORD_BITS]),
            unit.compare.eq(request.compare),
            unit.load.eq(phase == Phase.LOAD),
            unit.compute.eq(phase == Phase.COMPUTE),
        ]
        with m.If(atomic):  # The value is repeated across the line, and the mask picks the copy to store.
            m.d.comb += [codec.write_data.eq(unit.updated.replicate(words)), codec.write_mask.eq(mask)]
        return unit.old

    def _find_ecc_errors(self, m: Module, is_read: Signal, atomic: Signal, codec: Codec) -> _EccErrors:
        """A read checks all its words, an atomic its one word, and a write those that it changes in part."""
        if not self._config.ecc:
            return _EccErrors(corrected=Const(0), uncorrectable=Const(0))
        needed = Signal.like(codec.partial)
        m.d.comb += needed.eq(Mux(is_read, -1, Mux(atomic, codec.bank_mask, codec.partial)))
        checked_words = delayed(m, needed, self._config.latency, name="checked_words", enable=self.i.valid)
        corrected = Signal()
        uncorrectable = Signal()
        m.d.comb += [
            corrected.eq((codec.corrected & checked_words).any()),
            uncorrectable.eq((codec.uncorrectable & checked_words).any()),
        ]
        return _EccErrors(corrected=corrected, uncorrectable=uncorrectable)

    def _respond(self, m: Module, response: data.View, room: Signal) -> None:
        """Offers `response` when a read's data would arrive, and drives `room` for another request."""
        latency = self._config.latency
        accepted = Signal(latency)  # Bit n: a request was accepted n + 1 cycles ago.
        due = accepted[-1]
        m.d.sync += accepted.eq(Cat(self.i.ready, accepted))
        m.d.comb += self.fault.eq(Mux(due, response.fault, Fault.NONE))
        if not self._port.buffered:
            m.d.comb += [
                self.o.valid.eq(due),
                self.o.payload.eq(response),
                self.owes_response.eq(accepted.any()),
                room.eq(1),
            ]
            return

        # One slot more than the latency lets a request go in every cycle, without looking at `o.ready`.
        slots = latency + 1
        kept = {name: field.shape for name, field in response.shape() if name != "data" or self._port.reads}
        m.submodules.responses = responses = BypassQueue(data.StructLayout(kept), depth=slots)
        for name in kept:
            m.d.comb += [
                responses.i.payload[name].eq(response[name]),
                self.o.payload[name].eq(responses.o.payload[name]),
            ]
        owed = Signal(slots)  # A thermometer code, which `i.ready` can update however late it comes.
        taken = self.o.valid & self.o.ready
        left = Mux(taken, owed >> 1, owed)
        m.d.sync += owed.eq(Mux(self.i.ready, Cat(1, left), left))
        m.d.comb += [
            responses.i.valid.eq(due),
            responses.o.ready.eq(self.o.ready),
            self.o.valid.eq(responses.o.valid),
            self.owes_response.eq(owed[0]),
            room.eq(~owed[-1]),
        ]
