"""The `circular_buffer` block: the queues of pages in L1 through which a Tensix core's kernels talk."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...config import CircularBufferConfig
from ..faults import FAULT_PORTS, FaultRegister
from ..transfers import transfers_signature
from .client import Client
from .levels import Levels
from .ports import COMMAND, PAGE_BITS, RESPONSE, SETUP, WAIT
from .table import Table
from .transfers import Containment, InFlight


class CircularBuffers(wiring.Component):
    """Keeps the counts and pointers of circular buffers for several clients, and names their misuse.

    A response comes two cycles after its command, or after the push or pop that frees it. No output
    depends combinationally on an input. While `idle`, no state changes until a setup, a command, a
    transfer or `fault_clear` arrives.
    """

    setup: stream.Interface
    command: Any
    response: Any
    transfers: Any
    waits: Any
    levels: Any
    idle: Signal
    tolerate: Signal

    def __init__(self, config: CircularBufferConfig) -> None:
        self._config = config
        super().__init__(
            {
                "setup": In(stream.Signature(SETUP)),
                "command": In(stream.Signature(COMMAND)).array(config.clients),
                "response": Out(stream.Signature(RESPONSE)).array(config.clients),
                "transfers": In(transfers_signature(2 * config.transfers)),
                "waits": Out(WAIT).array(config.clients),
                "levels": Out(PAGE_BITS).array(config.buffers),
                "idle": Out(1),
                **FAULT_PORTS,
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.table = table = Table(self._config)
        m.submodules.counts = counts = Levels(self._config)
        clients = [Client(self._config) for _ in self.command]
        wiring.connect(m, wiring.flipped(self.setup), table.setup)
        for user in (counts, *clients):
            wiring.connect(m, table.renewal, user.renewal)
        for number, client in enumerate(clients):
            m.submodules[f"client_{number}"] = shared(client)
            wiring.connect(m, wiring.flipped(self.command[number]), client.command)
            wiring.connect(m, client.response, wiring.flipped(self.response[number]))
            wiring.connect(m, client.lookup, table.lookups[number])
            wiring.connect(m, client.tally, counts.tallies[number])
            m.d.comb += [client.hold.eq(table.busy), self.waits[number].eq(client.awaited)]
        m.d.comb += [ours.eq(theirs) for ours, theirs in zip(self.levels, counts.levels, strict=True)]
        m.d.comb += [
            counts.exists.eq(table.exists),
            self.idle.eq(~table.busy & Cat(client.idle for client in clients).all()),
        ]
        if self._config.faults:
            self._check(m, table, clients)
        return m

    def _check(self, m: Module, table: Table, clients: list[Client]) -> None:
        m.submodules.in_flight = in_flight = InFlight(self._config)
        m.submodules.containment = containment = Containment(self._config)
        m.submodules.faults = faults = FaultRegister(reporters=len(clients) + 2)
        faults.serve(m, self)
        wiring.connect(m, wiring.flipped(self.transfers), in_flight.transfers)
        wiring.connect(m, wiring.flipped(self.transfers.issued), containment.issued)
        m.d.comb += containment.exists.eq(table.exists)
        m.d.comb += [ours.eq(theirs) for ours, theirs in zip(containment.bounds, table.bounds, strict=True)]
        wiring.connect(m, table.report, faults.reports[-2])
        wiring.connect(m, containment.report, faults.reports[-1])
        for number, client in enumerate(clients):
            wiring.connect(m, client.block, in_flight.blocks[number])
            report = faults.reports[number]
            m.d.comb += [
                client.tolerate.eq(self.tolerate),
                report.valid.eq(client.report.valid),
                report.payload.eq(client.report.payload),
                report.payload.client.eq(number),
            ]
