"""The `circular_buffer` block: the queues of pages in L1 through which a Tensix core's kernels talk."""

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...config import CircularBufferConfig
from ..faults import FAULT_PORTS, Cause, FaultRegister, connect_fault_ports
from ..noc_ports import NOCS
from ..transfers import TransfersInterface, transfers_signature
from .client import Client
from .levels import LevelCounters
from .pipeline import Pipeline
from .ports import COMMAND, PAGE_BITS, RESPONSE, SETUP, WAIT
from .table import DescriptorTable
from .transfers import TransferBoundsCheck, TransferScoreboard


class CircularBuffers(wiring.Component):
    """Keeps the counts and pointers of circular buffers for several clients, and reports their misuse.

    A client has one command at a time, and the clients take turns in one pipeline. A response comes three
    cycles after its command's turn, or after that of the push or pop that wakes its client. A setup holds
    back the turns for three cycles. No output depends combinationally on an input.
    """

    setup: stream.Interface
    """Of `SETUP`: creates, replaces or removes a buffer."""
    command: list[stream.Interface]
    """Of `COMMAND`, for each client."""
    response: list[stream.Interface]
    """Of `RESPONSE`, for each client: one for each command."""
    transfers: TransfersInterface
    """From the NoC. Only the checks for misuse read it."""
    waits: list[data.View]
    """A `WAIT` for each client: what it sleeps for."""
    levels: list[Signal]
    """The pages in each buffer."""
    idle: Signal
    """No state changes until a setup, a command, a transfer or `fault_clear` arrives."""

    # See `FaultPorts`.
    tolerate: Signal
    fault: data.View
    warning: data.View
    warnings: Signal
    fault_clear: Signal

    def __init__(self, config: CircularBufferConfig) -> None:
        self._config = config
        super().__init__(
            {
                "setup": In(stream.Signature(SETUP)),
                "command": In(stream.Signature(COMMAND)).array(config.clients),
                "response": Out(stream.Signature(RESPONSE)).array(config.clients),
                "transfers": In(transfers_signature(NOCS * config.transfers)),
                "waits": Out(WAIT).array(config.clients),
                "levels": Out(PAGE_BITS).array(config.buffers),
                "idle": Out(1),
                **FAULT_PORTS,
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.table = table = DescriptorTable(self._config)
        m.submodules.counters = counters = LevelCounters(self._config)
        m.submodules.pipeline = pipeline = Pipeline(self._config)
        wiring.connect(m, wiring.flipped(self.setup), table.setup)
        wiring.connect(m, table.buffer_init, counters.buffer_init)
        wiring.connect(m, pipeline.lookup, table.lookup)
        wiring.connect(m, pipeline.level, counters.port)
        m.d.comb += [
            counters.exists.eq(table.exists),
            pipeline.exists.eq(table.exists),
            pipeline.tolerate.eq(self.tolerate),
            # The pipeline drains before the setup is written, so no buffer changes under a command.
            pipeline.stall.eq(table.busy),
        ]
        m.d.comb += [port.eq(level) for port, level in zip(self.levels, counters.levels, strict=True)]

        clients = [Client(self._config) for _ in self.command]
        for number, client in enumerate(clients):
            m.submodules[f"client_{number}"] = shared(client)
            wiring.connect(m, wiring.flipped(self.command[number]), client.command)
            wiring.connect(m, client.response, wiring.flipped(self.response[number]))
            wiring.connect(m, table.buffer_init, client.buffer_init)
            wiring.connect(m, client.pipeline, pipeline.clients[number])
            m.d.comb += [
                client.result.eq(pipeline.result),
                client.tolerates_abort.eq(self.tolerate[Cause.NO_SUCH_BUFFER.value]),
                self.waits[number].eq(client.wait),
            ]
        m.d.comb += self.idle.eq(~table.busy & Cat(client.idle for client in clients).all())
        if self._config.faults:
            self._add_checks(m, table, pipeline, clients)
        return m

    def _add_checks(
        self, m: Module, table: DescriptorTable, pipeline: Pipeline, clients: list[Client]
    ) -> None:
        """Adds the checks on the NoC's transfers, and gathers every report in the fault register."""
        scoreboard = TransferScoreboard(self._config)
        # As a module of its own, it has its comparators mapped for their own depth.
        m.submodules.scoreboard = shared(scoreboard)
        wiring.connect(m, wiring.flipped(self.transfers), scoreboard.transfers)
        wiring.connect(m, pipeline.hazard, scoreboard.query)

        m.submodules.bounds_check = bounds_check = TransferBoundsCheck(self._config)
        wiring.connect(m, wiring.flipped(self.transfers.issued), bounds_check.issued)
        wiring.connect(m, table.buffer_init, bounds_check.buffer_init)
        m.d.comb += bounds_check.exists.eq(table.exists)

        m.submodules.faults = faults = FaultRegister(reporters=5)
        connect_fault_ports(m, outer=self, inner=faults)
        *command_reports, abort_report, setup_report, transfer_report = faults.reports  # In priority order.
        for source, report in zip(pipeline.reports, command_reports, strict=True):
            wiring.connect(m, source, report)
        wiring.connect(m, table.report, setup_report)
        wiring.connect(m, bounds_check.report, transfer_report)
        m.d.comb += [
            abort_report.payload.cause.eq(Cause.NO_SUCH_BUFFER),
            abort_report.payload.buffer.eq(table.buffer_init.payload.buffer),
        ]
        # The last assignment wins, so the lowest of the sleepers that a setup turns away is the one named.
        for number, client in reversed(list(enumerate(clients))):
            with m.If(client.aborted):
                m.d.comb += [
                    abort_report.valid.eq(1),
                    abort_report.payload.client.eq(number),
                    abort_report.payload.address.eq(client.response.payload.address),
                ]
