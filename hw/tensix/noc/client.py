"""Runs one client's commands in order. Each client has its own, so that no wait holds up another."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...config import TensixNocConfig
from ..faults import CAUSES, CLIENT_BITS, REPORT, Cause
from ..noc_ports import BARRIERS, CLIENT, NOCS, RESPONSE, SEMAPHORE_WAITS, Op
from .decoder import DECODED, KINDS, PINS, Decoder, among
from .semaphore import CHANGE, WORD_ACCESS, Semaphore
from .tracker import FETCHED, PENDING, TRANSFER

BARRIER_WAITS_FOR = {
    Op.READ_BARRIER: "reads",
    Op.WRITE_BARRIER: "writes",
    Op.WRITES_FLUSHED: "unsent",
    Op.ATOMIC_BARRIER: "atomics",
}


class ClientUnit(wiring.Component):
    """Checks a command as it takes it, carries it out from the next cycle, and queues its response.

    A transfer is offered on `issue` for the NoC `noc`. `has_tag`, `pending` and `fetched` are by NoC.
    """

    number: Signal
    tolerate: Signal
    port: Any
    issue: Any
    noc: Signal
    has_tag: Signal
    pending: Any
    fetched: Any
    changes: Any
    l1: Any
    report: Any
    idle: Signal

    def __init__(self, config: TensixNocConfig, *, writers: int) -> None:
        self._l1_size, self._faults = config.l1_size, config.faults
        super().__init__(
            {
                **PINS,
                "number": In(CLIENT_BITS),
                "tolerate": In(CAUSES),
                "port": In(CLIENT),
                "issue": Out(stream.Signature(TRANSFER)),
                "noc": Out(range(NOCS)),
                "has_tag": In(NOCS),
                "pending": In(PENDING).array(NOCS),
                "fetched": In(stream.Signature(FETCHED, always_ready=True)).array(NOCS),
                "changes": In(CHANGE).array(writers),
                "l1": Out(WORD_ACCESS),
                "report": Out(stream.Signature(REPORT, always_ready=True)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.responses = responses = SyncFIFO(width=RESPONSE.size, depth=2)
        m.submodules.semaphore = semaphore = Semaphore(writers=len(self.changes))
        current = Signal(DECODED, reset_less=True)
        valid = Signal()
        acts = Signal()
        running = Signal()
        finishes = Signal()
        blocked = Signal()
        self._take(m, current, valid, acts, finishes)

        # Nothing starts until its response has a place, which no other command can then take.
        result = RESPONSE(responses.w_data)
        cause = Signal(Cause)
        response = self.port.response
        m.d.comb += [
            running.eq(valid & responses.w_rdy),
            cause.eq(current.cause),
            responses.w_en.eq(finishes),
            response.valid.eq(responses.r_rdy),
            response.payload.eq(responses.r_data),
            responses.r_en.eq(response.ready),
        ]
        if self._faults:
            m.d.comb += result.cause.eq(Mux(self.tolerate.bit_select(cause.as_value(), 1), Cause.NONE, cause))
        self._join(m, semaphore, current, blocked)
        with m.If(running):
            with m.If(acts & among(current.op, *KINDS)):
                self._transfer(m, current, finishes, blocked, cause, result.value)
            with m.Elif(acts & among(current.op, Op.SEMAPHORE_SET, *SEMAPHORE_WAITS)):
                m.d.comb += [
                    semaphore.active.eq(1),
                    finishes.eq(semaphore.done),
                    result.value.eq(semaphore.found),
                    blocked.eq(semaphore.unmet),
                ]
            with m.Elif(among(current.op, *BARRIERS)):
                pending = PENDING(Mux(current.noc, *reversed(self.pending)))
                unmet = Cat((current.op == op) & pending[name] for op, name in BARRIER_WAITS_FOR.items())
                m.d.comb += [finishes.eq(~unmet.any()), blocked.eq(unmet.any())]
            with m.Else():
                m.d.comb += finishes.eq(1)
        arriving = Cat(self.report.valid, response.valid, *(fetched.valid for fetched in self.fetched))
        m.d.comb += self.idle.eq(~arriving.any() & semaphore.idle & (~valid | blocked))
        return m

    def _take(self, m: Module, current: Any, valid: Signal, acts: Signal, finishes: Signal) -> None:
        m.submodules.decoder = decoder = Decoder(l1_size=self._l1_size, faults=self._faults)
        command, decoded = self.port.command, decoder.decoded
        m.d.comb += [getattr(decoder, pin).eq(getattr(self, pin)) for pin in PINS]
        m.d.comb += [decoder.command.eq(command.payload), command.ready.eq(~valid | finishes)]
        harmless = (decoded.cause == Cause.INCONGRUENT) & self.tolerate[Cause.INCONGRUENT.value]
        with m.If(command.ready):
            m.d.sync += valid.eq(command.valid)
        m.d.sync += self.report.valid.eq(0)
        with m.If(command.valid & command.ready):
            m.d.sync += [
                current.eq(decoded),
                acts.eq(((decoded.cause == Cause.NONE) | harmless) & ~decoded.empty),
                self.report.valid.eq(decoded.cause != Cause.NONE),
            ]
        report = self.report.payload
        m.d.comb += [
            report.cause.eq(current.cause),
            report.client.eq(self.number),
            report.address.eq(current.address),
            self.issue.payload.eq(current.transfer),
            self.issue.payload.client.eq(self.number),
            self.noc.eq(current.noc),
        ]

    def _join(self, m: Module, semaphore: Semaphore, current: Any, blocked: Signal) -> None:
        """Connects the semaphore unit, and says what the client waits for."""
        wiring.connect(m, semaphore.l1, wiring.flipped(self.l1))
        for ours, theirs in zip(self.changes, semaphore.changes, strict=True):
            wiring.connect(m, wiring.flipped(ours), theirs)
        m.d.comb += [
            semaphore.op.eq(current.op),
            semaphore.address.eq(current.transfer.local),
            semaphore.value.eq(current.transfer.operands.value),
        ]
        wait = self.port.wait
        with m.If(blocked):
            m.d.comb += [wait.blocked.eq(1), wait.op.eq(current.op), wait.address.eq(current.address)]
            with m.If(semaphore.unmet):
                m.d.comb += [wait.wanted.eq(semaphore.value), wait.found.eq(semaphore.found)]
            with m.Else():
                m.d.comb += wait.noc.eq(current.noc)

    def _transfer(
        self, m: Module, current: Any, finishes: Signal, blocked: Signal, cause: Any, value: Value
    ) -> None:
        fetching = Signal()
        with m.If(~fetching):
            m.d.comb += [
                self.issue.valid.eq(1),
                finishes.eq(self.issue.ready & ~current.transfer.fetch),
                blocked.eq(~self.has_tag.bit_select(current.noc, 1)),
            ]
            m.d.sync += fetching.eq(self.issue.ready & current.transfer.fetch)
        with m.Else():
            m.d.comb += blocked.eq(1)
            for fetched in self.fetched:
                with m.If(fetched.valid & (fetched.payload.client == self.number)):
                    m.d.comb += [
                        finishes.eq(1),
                        cause.eq(fetched.payload.cause),
                        value.eq(fetched.payload.value),
                    ]
                    m.d.sync += fetching.eq(0)
