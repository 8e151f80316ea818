"""The `circular_buffer` block: the queues of pages in L1 through which a Tensix core's kernels talk."""

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...config import CircularBufferConfig
from ..faults import FAULT_PORTS, FaultRegister, connect_fault_ports
from ..noc_ports import NOCS
from ..transfers import TransfersInterface, transfers_signature
from .client import Client
from .levels import LevelCounters
from .ports import COMMAND, PAGE_BITS, RESPONSE, SETUP, WAIT
from .table import DescriptorTable
from .transfers import TransferBoundsCheck, TransferScoreboard


class CircularBuffers(wiring.Component):
    """Keeps the counts and pointers of circular buffers for several clients, and reports their misuse.

    A response comes two cycles after its command, or after the push or pop that wakes its client. A client
    has one command at a time, and never delays another. A setup stalls all of them for two cycles. No output
    depends combinationally on an input.
    """

    setup: stream.Interface
    """Of `SETUP`: creates, replaces or removes a buffer."""
    command: list[stream.Interface]
    """Of `COMMAND`, for each client. It feeds a multiplier, so drive it from registers."""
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
        wiring.connect(m, wiring.flipped(self.setup), table.setup)
        wiring.connect(m, table.buffer_init, counters.buffer_init)
        m.d.comb += counters.exists.eq(table.exists)
        m.d.comb += [port.eq(level) for port, level in zip(self.levels, counters.levels, strict=True)]

        clients = [Client(self._config) for _ in self.command]
        for number, client in enumerate(clients):
            m.submodules[f"client_{number}"] = shared(client)
            wiring.connect(m, wiring.flipped(self.command[number]), client.command)
            wiring.connect(m, client.response, wiring.flipped(self.response[number]))
            wiring.connect(m, table.buffer_init, client.buffer_init)
            wiring.connect(m, client.lookup, table.lookups[number])
            wiring.connect(m, client.level, counters.ports[number])
            m.d.comb += [
                # This keeps a setup from changing a buffer under a command that is executing.
                client.stall.eq(table.busy),
                self.waits[number].eq(client.wait),
            ]
        m.d.comb += self.idle.eq(~table.busy & Cat(client.idle for client in clients).all())
        if self._config.faults:
            self._add_checks(m, table, clients)
        return m

    def _add_checks(self, m: Module, table: DescriptorTable, clients: list[Client]) -> None:
        """Adds the checks on the NoC's transfers, and gathers every report in the fault register."""
        m.submodules.scoreboard = scoreboard = TransferScoreboard(self._config)
        wiring.connect(m, wiring.flipped(self.transfers), scoreboard.transfers)

        m.submodules.bounds_check = bounds_check = TransferBoundsCheck(self._config)
        wiring.connect(m, wiring.flipped(self.transfers.issued), bounds_check.issued)
        m.d.comb += bounds_check.exists.eq(table.exists)
        m.d.comb += [port.eq(bounds) for port, bounds in zip(bounds_check.bounds, table.bounds, strict=True)]

        m.submodules.faults = faults = FaultRegister(reporters=len(clients) + 2)
        connect_fault_ports(m, outer=self, inner=faults)
        *client_reports, setup_report, transfer_report = faults.reports  # In priority order.
        wiring.connect(m, table.report, setup_report)
        wiring.connect(m, bounds_check.report, transfer_report)
        for number, (client, report) in enumerate(zip(clients, client_reports, strict=True)):
            wiring.connect(m, client.hazard, scoreboard.queries[number])
            m.d.comb += [
                client.tolerate.eq(self.tolerate),
                report.valid.eq(client.report.valid),
                report.payload.eq(client.report.payload),
                # The number is added here, so that all the clients are one Verilog module.
                report.payload.client.eq(number),
            ]
