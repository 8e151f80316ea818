"""The `tensix_noc` block: a Tensix node's two routers, its two NoC interfaces and its L1."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.interface import Interface
from ...common.select import one_hot_select
from ...common.shared import shared
from ...common.sram import protocol as sram
from ...common.sram.top import Sram
from ...config import TensixNocConfig
from ..faults import FAULT_PORTS, FaultRegister, connect_fault_ports
from ..noc_ports import CLIENT, NOCS, OWN_L1_PORTS, NocClientInterface, l1_config
from ..torus.packet import REQUEST, RESPONSE, Kind
from ..torus.router import TorusNode, TorusRouter
from ..torus.routing import POSITION_PORTS
from ..transfers import TransfersInterface, transfers_signature
from .client import ClientUnit
from .interface import NocInterface
from .l1 import OFFSET_BITS, SharedPort
from .reservation import PathReservation
from .semaphore import SNOOP, WORD_ACCESS
from .tracker import TRANSFER

# The numbers of the `OWN_L1_PORTS`. The first two are indexed by NoC.
READ_PORTS = range(0, 2 * NOCS, 2)
WRITE_PORTS = range(1, 2 * NOCS, 2)
SEMAPHORE_PORT = 2 * NOCS


class TensixNoc(TorusNode):
    """Moves data between this node's L1 and any other node, on the commands of its clients.

    `client` and `l1_port` give its numbered ports, and `noc_ports` their layouts. The node issues one
    transfer a cycle, and each NoC moves a line a cycle. No link depends combinationally on an input.
    """

    transfers: TransfersInterface
    """To the circular buffers. NoC n has the tags from n × `config.transfers`."""
    idle: Signal
    """No state changes until a flit, a credit, a command, an L1 request or `fault_clear` arrives."""

    # See `FaultPorts`.
    tolerate: Signal
    fault: data.View
    warning: data.View
    warnings: Signal
    fault_clear: Signal

    def __init__(self, config: TensixNocConfig) -> None:
        self._config = config
        self.probes: dict[str, Interface] = {}
        members = {
            **{f"client_{number}": In(CLIENT) for number in range(config.clients)},
            **{f"l1_port_{n}": In(sram.port_signature(width)) for n, width in enumerate(config.l1_ports)},
            "transfers": Out(transfers_signature(NOCS * config.transfers)),
            **FAULT_PORTS,
            "idle": Out(1),
        }
        super().__init__(members, ring=config.ring)

    def client(self, number: int) -> NocClientInterface:
        """The port `client_<number>`."""
        if number not in range(self._config.clients):
            raise ValueError(f"client must be 0 to {self._config.clients - 1}, not {number}")
        return getattr(self, f"client_{number}")

    def l1_port(self, number: int) -> sram.SramInterface:
        """The port `l1_port_<number>`, by which the core reaches L1."""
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
        interfaces = [self._add_interface(m, noc, router, l1) for noc, router in enumerate(routers)]

        snoops = self._snoop_writes(m, l1)
        m.submodules.semaphores = semaphores = SharedPort(
            WORD_ACCESS, width=sram.WORD_BYTES, users=config.clients
        )
        wiring.connect(m, semaphores.port, l1.port(SEMAPHORE_PORT))
        self.probes["semaphore_access"] = semaphores.port.request
        clients = [self._add_client(m, number, interfaces, snoops) for number in range(config.clients)]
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

    def _add_interface(self, m: Module, noc: int, router: TorusRouter, l1: Sram) -> NocInterface:
        interface = NocInterface(self._config)
        m.submodules[f"interface_{noc}"] = shared(interface)
        wiring.connect(m, interface.read_port, l1.port(READ_PORTS[noc]))
        wiring.connect(m, interface.write_port, l1.port(WRITE_PORTS[noc]))
        requests = interface.send[REQUEST]
        if self._config.reserve_cycles:
            requests = self._reserve_paths(m, noc, interface)
        for message_class, send in ((REQUEST, requests), (RESPONSE, interface.send[RESPONSE])):
            wiring.connect(m, send, router.send[message_class])
            wiring.connect(m, router.receive[message_class], interface.receive[message_class])
        return interface

    def _reserve_paths(self, m: Module, noc: int, interface: NocInterface) -> stream.Interface:
        """The interface's requests, with each multicast held back until its path is reserved."""
        config = self._config
        reservation = PathReservation(noc=noc, tags=config.transfers, hop_cycles=config.reserve_cycles)
        m.submodules[f"reservation_{noc}"] = shared(reservation)
        wiring.connect(m, interface.send[REQUEST], reservation.i)
        m.d.comb += [getattr(reservation, pin).eq(getattr(self, pin)) for pin in POSITION_PORTS]
        m.d.comb += [
            reservation.issued.valid.eq(interface.issue.valid),
            reservation.issued.payload.tag.eq(interface.next_tag),
            reservation.issued.payload.linked.eq(interface.issue.payload.linked),
        ]
        return reservation.o

    def _snoop_writes(self, m: Module, l1: Sram) -> list[stream.Interface]:
        """A `SNOOP` for each port that can write. `l1` is not idle while one is valid."""
        snoops = []
        for number in range(len(OWN_L1_PORTS) + len(self._config.l1_ports)):
            if number in READ_PORTS:
                continue
            request = l1.port(number).request
            snoop = SNOOP.create(path=(f"snoop_{number}",))
            m.d.sync += snoop.valid.eq(request.valid & request.ready & (request.payload.op != sram.Op.READ))
            with m.If(request.valid):
                m.d.sync += snoop.payload.eq(request.payload.address[OFFSET_BITS:])
            snoops.append(snoop)
        return snoops

    def _add_client(
        self, m: Module, number: int, interfaces: list[NocInterface], snoops: list[stream.Interface]
    ) -> ClientUnit:
        client = ClientUnit(self._config, writers=len(snoops))
        m.submodules[f"client_unit_{number}"] = shared(client)
        wiring.connect(m, wiring.flipped(self.client(number)), client.port)
        m.d.comb += [getattr(client, pin).eq(getattr(self, pin)) for pin in POSITION_PORTS]
        m.d.comb += [
            client.number.eq(number),
            client.tolerate.eq(self.tolerate),
            client.has_tag.eq(Cat(interface.issue.ready for interface in interfaces)),
        ]
        for snoop, port in zip(snoops, client.snoops, strict=True):
            wiring.connect(m, snoop, port)
        for noc, interface in enumerate(interfaces):
            wiring.connect(m, interface.fetched, client.fetched[noc])
            m.d.comb += client.pending[noc].eq(interface.pending[number])
        return client

    def _issue(self, m: Module, clients: list[ClientUnit], interfaces: list[NocInterface]) -> None:
        """Issues one transfer a cycle, by two levels of round-robin: among a NoC's clients, then among NoCs.

        Each NoC has its own arbiter for the clients, so that the other's traffic cannot skew their turns.
        """
        m.submodules.noc_arbiter = noc_arbiter = RoundRobin(NOCS)
        client_arbiters = []
        for noc, interface in enumerate(interfaces):
            m.submodules[f"client_arbiter_{noc}"] = arbiter = RoundRobin(len(clients))
            requests = Cat(client.issue.valid & (client.noc == noc) for client in clients)
            m.d.comb += [
                # A NoC with no free tag stays out, so that it cannot hold up the other.
                arbiter.requests.eq(Mux(interface.issue.ready, requests, 0)),
                arbiter.hold.eq(~noc_arbiter.grant[noc]),
                interface.issue.valid.eq(noc_arbiter.grant[noc]),
            ]
            client_arbiters.append(arbiter)

        client_grant = Signal(len(clients))
        transfer = Signal(TRANSFER)
        offered = [Value.cast(client.issue.payload) for client in clients]
        m.d.comb += [
            noc_arbiter.requests.eq(Cat(arbiter.requests.any() for arbiter in client_arbiters)),
            client_grant.eq(
                one_hot_select(noc_arbiter.grant, (arbiter.grant for arbiter in client_arbiters))
            ),
            Cat(client.issue.ready for client in clients).eq(client_grant),
            transfer.eq(one_hot_select(client_grant, offered)),
        ]
        m.d.comb += [interface.issue.payload.eq(transfer) for interface in interfaces]

        # Tell the circular buffers. Each client's end is added up beside the arbitration, not after it.
        issued = self.transfers.issued
        tags = [noc * self._config.transfers | interface.next_tag for noc, interface in enumerate(interfaces)]
        ends = [client.issue.payload.local + client.issue.payload.length for client in clients]
        uses_l1 = transfer.kind.as_value().matches(Kind.READ, Kind.WRITE)
        m.d.comb += self.transfers.busy.eq(Cat(interface.busy for interface in interfaces))
        m.d.sync += issued.valid.eq(client_grant.any() & uses_l1)
        with m.If(client_grant.any()):
            m.d.sync += [
                issued.payload.tag.eq(one_hot_select(noc_arbiter.grant, tags)),
                issued.payload.client.eq(transfer.client),
                issued.payload.fills.eq(transfer.kind == Kind.READ),
                issued.payload.start.eq(transfer.local),
                issued.payload.end.eq(one_hot_select(client_grant, ends)),
            ]
