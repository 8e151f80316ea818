"""The `tensix_noc` block: a Tensix node's two routers, its two NoC interfaces and its L1."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.select import one_hot_select
from ...common.shared import shared
from ...common.sram import protocol as sram
from ...common.sram.top import Sram
from ...config import TensixNocConfig
from ..faults import FAULT_PORTS, FaultRegister, connect_fault_ports
from ..noc_ports import CLIENT, NOCS, OWN_L1_PORTS, l1_config
from ..torus.packet import CLASSES, Kind
from ..torus.router import TorusNode
from ..transfers import transfers_signature
from .client import ClientUnit
from .decoder import PINS
from .interface import NocInterface
from .l1 import OFFSET_BITS, SharedPort
from .semaphore import CHANGE, WORD_ACCESS
from .tracker import TRANSFER

READ_PORTS, WRITE_PORTS, SEMAPHORE_PORT = range(0, 2 * NOCS, 2), range(1, 2 * NOCS, 2), 2 * NOCS


class TensixNoc(TorusNode):
    """Moves data between this node's L1 and any other node, on the commands of its clients.

    `noc_ports` describes the ports. No link depends combinationally on an input. While `idle`, no state
    changes until a flit, a credit, a command, an L1 request or `fault_clear` arrives.
    """

    transfers: Any
    tolerate: Signal
    fault: data.View
    warning: data.View
    warnings: Signal
    fault_clear: Signal
    idle: Signal

    def __init__(self, config: TensixNocConfig) -> None:
        self._config = config
        self.probes: dict[str, Any] = {}
        members = {
            **{f"client_{number}": In(CLIENT) for number in range(config.clients)},
            **{f"l1_port_{n}": In(sram.port_signature(width)) for n, width in enumerate(config.l1_ports)},
            "transfers": Out(transfers_signature(NOCS * config.transfers)),
            **FAULT_PORTS,
            "idle": Out(1),
        }
        super().__init__(members, hop_cycles=config.hop_cycles)

    def client(self, number: int) -> Any:
        """The interface `client_<number>`, with its `command` and `response` streams and its `wait`."""
        if number not in range(self._config.clients):
            raise ValueError(f"client must be 0 to {self._config.clients - 1}, not {number}")
        return getattr(self, f"client_{number}")

    def l1_port(self, number: int) -> Any:
        """The interface `l1_port_<number>`, with its `request` and `response` streams."""
        if number not in range(len(self._config.l1_ports)):
            raise ValueError(f"port must be 0 to {len(self._config.l1_ports) - 1}, not {number}")
        return getattr(self, f"l1_port_{number}")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        m.submodules.l1 = l1 = Sram(l1_config(config))
        for number in range(len(config.l1_ports)):
            wiring.connect(m, wiring.flipped(self.l1_port(number)), l1.port(len(OWN_L1_PORTS) + number))
        routers = self.add_routers(m)
        interfaces = [NocInterface(config) for _ in routers]
        for noc, (router, interface) in enumerate(zip(routers, interfaces, strict=True)):
            m.submodules[f"interface_{noc}"] = shared(interface)
            wiring.connect(m, interface.read_port, l1.port(READ_PORTS[noc]))
            wiring.connect(m, interface.write_port, l1.port(WRITE_PORTS[noc]))
            for kind in CLASSES:
                wiring.connect(m, interface.send[kind], router.send[kind])
                wiring.connect(m, router.receive[kind], interface.receive[kind])

        changes = self._watch_l1(m, l1)
        m.submodules.semaphores = semaphores = SharedPort(
            WORD_ACCESS, width=sram.WORD_BYTES, users=config.clients
        )
        wiring.connect(m, semaphores.port, l1.port(SEMAPHORE_PORT))
        self.probes["semaphore_access"] = semaphores.port.request
        clients = [self._add_client(m, number, interfaces, changes) for number in range(config.clients)]
        for client, user in zip(clients, semaphores.users, strict=True):
            wiring.connect(m, client.l1, user)
        self._issue(m, clients, interfaces)

        if config.faults:
            m.submodules.faults = faults = FaultRegister(reporters=NOCS + config.clients)
            connect_fault_ports(m, outer=self, inner=faults)
            for reporter, report in zip((*interfaces, *clients), faults.reports, strict=True):
                wiring.connect(m, reporter.report, report)
        parts = (l1, semaphores, *routers, *interfaces, *clients)
        m.d.comb += self.idle.eq(Cat(part.idle for part in parts).all())
        return m

    def _watch_l1(self, m: Module, l1: Sram) -> list[Any]:
        """For each port that can write, the line that it wrote. `l1` is not idle while one is valid."""
        changes = []
        for number in range(len(OWN_L1_PORTS) + len(self._config.l1_ports)):
            if number not in READ_PORTS:
                request, change = l1.port(number).request, CHANGE.create(path=(f"change_{number}",))
                m.d.sync += change.valid.eq(
                    request.valid & request.ready & (request.payload.op != sram.Op.READ)
                )
                with m.If(request.valid):
                    m.d.sync += change.payload.eq(request.payload.address[OFFSET_BITS:])
                changes.append(change)
        return changes

    def _add_client(
        self, m: Module, number: int, interfaces: list[NocInterface], changes: list[Any]
    ) -> ClientUnit:
        client = ClientUnit(self._config, writers=len(changes))
        m.submodules[f"client_unit_{number}"] = shared(client)
        wiring.connect(m, wiring.flipped(self.client(number)), client.port)
        m.d.comb += [getattr(client, pin).eq(getattr(self, pin)) for pin in (*PINS, "tolerate")]
        m.d.comb += [
            client.number.eq(number),
            client.has_tag.eq(Cat(interface.issue.ready for interface in interfaces)),
        ]
        for change, theirs in zip(changes, client.changes, strict=True):
            wiring.connect(m, change, theirs)
        for noc, interface in enumerate(interfaces):
            wiring.connect(m, interface.fetched, client.fetched[noc])
            m.d.comb += client.pending[noc].eq(interface.pending[number])
        return client

    def _issue(self, m: Module, clients: list[ClientUnit], interfaces: list[NocInterface]) -> None:
        """Issues one transfer a cycle. Each NoC has its own rotation, so that the other cannot skew it."""
        m.submodules.among_nocs = among_nocs = RoundRobin(NOCS)
        wanted, grants = [], []
        for noc, interface in enumerate(interfaces):
            m.submodules[f"among_clients_{noc}"] = rotation = RoundRobin(len(clients))
            asking = Cat(client.issue.valid & (client.noc == noc) for client in clients)
            m.d.comb += [
                rotation.requests.eq(Mux(interface.issue.ready, asking, 0)),
                rotation.hold.eq(~among_nocs.grant[noc]),
                interface.issue.valid.eq(among_nocs.grant[noc]),
            ]
            wanted.append(rotation.requests.any())
            grants.append(rotation.grant)
        granted = Signal(len(clients))
        transfer = Signal(TRANSFER)
        m.d.comb += [
            among_nocs.requests.eq(Cat(wanted)),
            granted.eq(one_hot_select(among_nocs.grant, grants)),
            Cat(client.issue.ready for client in clients).eq(granted),
            transfer.eq(one_hot_select(granted, (Value.cast(client.issue.payload) for client in clients))),
            self.transfers.busy.eq(Cat(interface.busy for interface in interfaces)),
        ]
        m.d.comb += [interface.issue.payload.eq(transfer) for interface in interfaces]

        issued = self.transfers.issued
        tags = [noc * self._config.transfers | interface.next_tag for noc, interface in enumerate(interfaces)]
        ends = [client.issue.payload.local + client.issue.payload.length for client in clients]
        m.d.sync += issued.valid.eq(granted.any() & transfer.kind.as_value().matches(Kind.READ, Kind.WRITE))
        with m.If(granted.any()):
            m.d.sync += [
                issued.payload.tag.eq(one_hot_select(among_nocs.grant, tags)),
                issued.payload.client.eq(transfer.client),
                issued.payload.fills.eq(transfer.kind == Kind.READ),
                issued.payload.start.eq(transfer.local),
                issued.payload.end.eq(one_hot_select(granted, ends)),
            ]
