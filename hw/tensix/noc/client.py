"""The unit that runs one client's commands in order. Each client has its own, so no wait holds up another."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.countdown import Countdown
from ...config import TensixNocConfig
from ..faults import CAUSES, CLIENT_BITS, REPORT, Cause
from ..noc_ports import BARRIERS, CLIENT, NOCS, RESPONSE, NocClientInterface, Op
from ..torus.routing import POSITION_PORTS
from .decoder import DECODED, PACKET_KINDS, SEMAPHORE_OPS, Decoder, is_one_of
from .l1 import L1Access
from .semaphore import SNOOP, WORD_ACCESS, Semaphore
from .tracker import FETCHED, PENDING, TRANSFER

BARRIER_WAITS_FOR = {
    Op.READ_BARRIER: "reads",
    Op.WRITE_BARRIER: "writes",
    Op.WRITES_FLUSHED: "unsent",
    Op.ATOMIC_BARRIER: "atomics",
}
"""The field of `PENDING` that must be clear for each barrier to return."""


class _Execute:
    """The signals of the execute stage."""

    def __init__(self) -> None:
        self.valid = Signal(name="execute_valid")
        self.command = Signal(DECODED, name="execute_command", reset_less=True)
        self.enabled = Signal(name="execute_enabled")
        """The command is neither refused nor empty."""
        self.done = Signal(name="execute_done")
        """It finishes in this cycle, and its response is queued."""
        self.blocked = Signal(name="execute_blocked")
        """It waits for a semaphore, a barrier, a `fetch` or a free tag."""
        self.held = Signal(name="execute_held")
        """If it is a transfer, it is too soon to issue it."""
        self.cause = Signal(Cause, name="execute_cause")
        """Its fault, tolerated or not."""


class ClientUnit(wiring.Component):
    """A two-stage pipeline: it decodes a command as it takes it, and executes it from the next cycle.

    It runs up to a command a cycle, and responds two cycles after it at the soonest. The port's `command`
    stalls while the one before is still executing, or has no room for its response. Its reads are issued at
    least `read_interval` cycles apart, and its other transfers `write_interval`.
    """

    # See `POSITION_PORTS`.
    x: Signal
    y: Signal
    columns: Signal
    rows: Signal

    number: Signal
    """Which client this is. It is a pin so that all the clients are one Verilog module."""
    tolerate: Signal
    """A bit for each cause, which turns that fault into a warning."""
    port: NocClientInterface
    """From the client."""
    issue: stream.Interface
    """Of `TRANSFER`, to the interface of `noc`."""
    noc: Signal
    """The NoC that the command uses."""
    has_tag: Signal
    """A bit for each NoC that has a tag free."""
    pending: list[data.View]
    """This client's `PENDING` on each NoC."""
    fetched: list[stream.Interface]
    """Of `FETCHED`, from each NoC, for any client."""
    snoops: list[stream.Interface]
    """A `SNOOP` for each of the `writers`: the ports that can write L1."""
    l1: L1Access
    """A `WORD_ACCESS`, for semaphores."""
    report: stream.Interface
    """Of `REPORT`: the decoder's fault, in the cycle after the command is taken."""
    idle: Signal
    """It has no command, or is blocked, and nothing changes until an input does."""

    def __init__(self, config: TensixNocConfig, *, writers: int) -> None:
        self._l1_size = config.l1_size
        self._faults = config.faults
        self._read_interval = config.read_interval
        self._write_interval = config.write_interval
        super().__init__(
            {
                **POSITION_PORTS,
                "number": In(CLIENT_BITS),
                "tolerate": In(CAUSES),
                "port": In(CLIENT),
                "issue": Out(stream.Signature(TRANSFER)),
                "noc": Out(range(NOCS)),
                "has_tag": In(NOCS),
                "pending": In(PENDING).array(NOCS),
                "fetched": In(stream.Signature(FETCHED, always_ready=True)).array(NOCS),
                "snoops": In(SNOOP).array(writers),
                "l1": Out(WORD_ACCESS),
                "report": Out(stream.Signature(REPORT, always_ready=True)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = _Execute()
        command = stage.command
        self._decode(m, stage)
        timers = self._pace(m, stage)
        semaphore = self._add_semaphore(m, command)
        self._show_wait(m, stage, semaphore)

        m.submodules.responses = responses = SyncFIFO(width=RESPONSE.size, depth=2)
        result = RESPONSE(responses.w_data)
        response = self.port.response
        running = Signal()
        m.d.comb += [
            # Nothing starts until its response has a slot, which no other command can then take.
            running.eq(stage.valid & responses.w_rdy),
            stage.cause.eq(command.cause),
            responses.w_en.eq(stage.done),
            response.valid.eq(responses.r_rdy),
            response.payload.eq(responses.r_data),
            responses.r_en.eq(response.ready),
            self.issue.payload.eq(command.transfer),
            self.issue.payload.client.eq(self.number),
            self.noc.eq(command.noc),
        ]
        if self._faults:
            tolerated = self.tolerate.bit_select(stage.cause.as_value(), 1)
            m.d.comb += result.cause.eq(Mux(tolerated, Cause.NONE, stage.cause))

        with m.If(running):
            with m.If(stage.enabled & is_one_of(command.op, *PACKET_KINDS)):
                self._execute_transfer(m, stage, result.value)
            with m.Elif(stage.enabled & is_one_of(command.op, *SEMAPHORE_OPS)):
                m.d.comb += [
                    semaphore.active.eq(1),
                    stage.done.eq(semaphore.done),
                    result.value.eq(semaphore.found),
                    stage.blocked.eq(semaphore.unmet),
                ]
            with m.Elif(is_one_of(command.op, *BARRIERS)):
                self._execute_barrier(m, stage)
            with m.Else():  # A refused or empty command only responds.
                m.d.comb += stage.done.eq(1)

        fetches = [fetched.valid for fetched in self.fetched]
        activity = Cat(self.report.valid, response.valid, *fetches, *(timer.running for timer in timers))
        m.d.comb += self.idle.eq(~activity.any() & semaphore.idle & (~stage.valid | stage.blocked))
        return m

    def _decode(self, m: Module, stage: _Execute) -> None:
        """The first stage: loads `stage` with the decoded command, and reports its fault."""
        m.submodules.decoder = decoder = Decoder(l1_size=self._l1_size, faults=self._faults)
        command = self.port.command
        decoded = decoder.decoded
        m.d.comb += [getattr(decoder, pin).eq(getattr(self, pin)) for pin in POSITION_PORTS]
        m.d.comb += [
            decoder.command.eq(command.payload),
            command.ready.eq(~stage.valid | stage.done),
        ]
        with m.If(command.ready):
            m.d.sync += stage.valid.eq(command.valid)

        # INCONGRUENT is the only fault with which a command can still act, if it is tolerated.
        acts_anyway = (decoded.cause == Cause.INCONGRUENT) & self.tolerate[Cause.INCONGRUENT.value]
        m.d.sync += self.report.valid.eq(0)
        with m.If(command.valid & command.ready):
            m.d.sync += [
                stage.command.eq(decoded),
                stage.enabled.eq(((decoded.cause == Cause.NONE) | acts_anyway) & ~decoded.empty),
                self.report.valid.eq(decoded.cause != Cause.NONE),
            ]
        m.d.comb += [
            self.report.payload.cause.eq(stage.command.cause),
            self.report.payload.client.eq(self.number),
            self.report.payload.address.eq(stage.command.address),
        ]

    def _pace(self, m: Module, stage: _Execute) -> list[Countdown]:
        """Drives `held`, and returns the timers that it takes: one for reads, and one for the rest."""
        is_read = stage.command.op == Op.READ
        timers = []
        for name, interval, applies in (
            ("read", self._read_interval, is_read),
            ("write", self._write_interval, ~is_read),
        ):
            if interval > 1:
                m.submodules[f"{name}_timer"] = timer = Countdown(cycles=interval - 1)
                m.d.comb += timer.start.eq(self.issue.valid & self.issue.ready & applies)
                with m.If(timer.running & applies):
                    m.d.comb += stage.held.eq(1)
                timers.append(timer)
        return timers

    def _add_semaphore(self, m: Module, command: data.View) -> Semaphore:
        m.submodules.semaphore = semaphore = Semaphore(writers=len(self.snoops))
        wiring.connect(m, semaphore.l1, wiring.flipped(self.l1))
        for outer, inner in zip(self.snoops, semaphore.snoops, strict=True):
            wiring.connect(m, wiring.flipped(outer), inner)
        m.d.comb += [
            semaphore.op.eq(command.op),
            semaphore.address.eq(command.transfer.local),
            semaphore.value.eq(command.transfer.operands.value),
        ]
        return semaphore

    def _show_wait(self, m: Module, stage: _Execute, semaphore: Semaphore) -> None:
        """Says on the port's `wait` why the client is blocked."""
        wait = self.port.wait
        with m.If(stage.blocked):
            m.d.comb += [
                wait.blocked.eq(1),
                wait.op.eq(stage.command.op),
                wait.address.eq(stage.command.address),
            ]
            with m.If(semaphore.unmet):
                m.d.comb += [wait.wanted.eq(semaphore.value), wait.found.eq(semaphore.found)]
            with m.Else():
                m.d.comb += wait.noc.eq(stage.command.noc)

    def _execute_transfer(self, m: Module, stage: _Execute, result: Value) -> None:
        """A transfer is posted: it is done once issued, unless it must `fetch` a value for `result`."""
        fetch = stage.command.transfer.fetch
        awaiting_fetch = Signal()
        with m.If(~awaiting_fetch & ~stage.held):
            m.d.comb += [
                self.issue.valid.eq(1),
                stage.done.eq(self.issue.ready & ~fetch),
                # Losing the arbitration to another client is brief, and does not count as being blocked.
                stage.blocked.eq(~self.has_tag.bit_select(stage.command.noc, 1)),
            ]
            m.d.sync += awaiting_fetch.eq(self.issue.ready & fetch)
        with m.Elif(awaiting_fetch):
            m.d.comb += stage.blocked.eq(1)
            for fetched in self.fetched:
                with m.If(fetched.valid & (fetched.payload.client == self.number)):
                    m.d.comb += [
                        stage.done.eq(1),
                        stage.cause.eq(fetched.payload.cause),
                        result.eq(fetched.payload.value),
                    ]
                    m.d.sync += awaiting_fetch.eq(0)

    def _execute_barrier(self, m: Module, stage: _Execute) -> None:
        command = stage.command
        pending = PENDING(Mux(command.noc, self.pending[1], self.pending[0]))
        unmet = Cat((command.op == op) & pending[field] for op, field in BARRIER_WAITS_FOR.items()).any()
        m.d.comb += [stage.done.eq(~unmet), stage.blocked.eq(unmet)]
