"""The `d1_node` block: both cores, their SRAM, the network interface and a router."""

from types import SimpleNamespace
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring

from ..common.arbiter import RoundRobin
from ..common.forward import forward
from ..common.shared import shared
from ..common.sram.protocol import Op
from ..common.sram.top import Sram
from ..config import DieNodeConfig, NodeConfig
from ..noc.router.top import Router
from ..noc.table.top import TableRouter
from ..noc.topology import Direction
from ..riscv.isa import Opcode
from .dma.top import NETWORK_PORTS, NetworkInterface
from .guard import LINE_SHIFT
from .isa import FIELDS, NETWORK_GROUP
from .memory_order import AccessTable
from .node_ports import ACTIVITY, SCALAR_PORTS, SIDES, VECTOR_PORTS, node_members
from .registers import ControlRegisters
from .scalar.ports import Cause
from .scalar.top import ScalarCore
from .snoop import snoop
from .vector.top import VectorCore


class Node(wiring.Component):
    """A D1 node: the scalar and vector cores, their SRAM, and a router with its network interface.

    No output depends combinationally on an input. While `idle`, no state changes until an input does.
    """

    x: Signal
    y: Signal
    columns: Signal
    rows: Signal
    now: Signal
    start: Signal
    entry: Signal
    clear: Signal
    status: Any
    active: Any
    activity: Any
    router_fault: Any
    router_flits: Any
    router_stalls: Any
    idle: Signal

    def __init__(self, config: NodeConfig) -> None:
        self._config = config
        super().__init__(node_members(config))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        scalar = ScalarCore(config, snoops=2)
        vector, network = VectorCore(config.vector), NetworkInterface(config)
        sram, registers = Sram(config.sram), ControlRegisters(config)
        router = TableRouter(config.router) if isinstance(config, DieNodeConfig) else Router(config.router)
        m.submodules.scalar, m.submodules.vector, m.submodules.sram = map(shared, (scalar, vector, sram))
        m.submodules.network, m.submodules.router = map(shared, (network, router))
        m.submodules.registers = shared(registers)
        clients = (*scalar.data, scalar.code, *vector.load, vector.store, network.read, network.write)
        for number, client in enumerate(clients):
            wiring.connect(m, client, sram.port(number))
        self._keep_order(m, scalar, vector, sram)
        snoops = snoop(m, "vector", vector.store.request), snoop(m, "network", network.write.request)
        m.d.comb += [
            scalar.snoops.eq(Cat(snoops)),
            vector.guard.eq(scalar.guard),
            network.guard.eq(scalar.guard),
        ]

        self._show(m, scalar, {name: name for name in ("x", "y", "now", *SCALAR_PORTS)})
        self._show(m, vector, VECTOR_PORTS | {"accessed": "accessed"})
        self._show(m, network, {name: name for name in NETWORK_PORTS})
        self._dispatch(m, scalar, vector, network)
        self._route(m, router, network)
        self._control(m, registers, scalar, network)
        settled = self._report_activity(m)
        m.d.comb += [
            registers.quiet.eq(scalar.idle & vector.idle & network.quiet),
            self.idle.eq(
                Cat(part.idle for part in (scalar, vector, network, sram, router, registers)).all() & settled
            ),
        ]
        return m

    @staticmethod
    def _keep_order(m: Module, scalar: ScalarCore, vector: VectorCore, sram: Sram) -> None:
        """Holds a scalar access back from the SRAM while an earlier vector access may touch its line."""
        conflicts: list[list[Value]] = [[] for _ in scalar.data]
        for thread, progress in enumerate(vector.progress):
            port = thread % len(scalar.data)
            request, table = scalar.data[port].request, AccessTable()
            m.submodules[f"access_table_{thread}"] = shared(table)
            m.d.comb += [
                table.progress.eq(progress),
                table.probe.valid.eq(request.valid & (scalar.requesters[port] == thread)),
                table.probe.line.eq(request.payload.address[LINE_SHIFT:]),
                table.probe.writes.eq(request.payload.op != Op.READ),
            ]
            conflicts[port].append(table.conflict)
        for port, client in enumerate(scalar.data):
            with m.If(Cat(conflicts[port]).any()):
                m.d.comb += [sram.port(port).request.valid.eq(0), client.request.ready.eq(0)]

    def _show(self, m: Module, part: Any, names: dict[str, str]) -> None:
        """Joins our ports to a part's, whose names are the values of `names`."""
        members = node_members(self._config)
        inner = SimpleNamespace(**{ours: getattr(part, theirs) for ours, theirs in names.items()})
        forward(m, {name: members[name] for name in names}, outer=self, inner=inner)

    @staticmethod
    def _dispatch(m: Module, scalar: Any, vector: VectorCore, network: NetworkInterface) -> None:
        """Makes one coprocessor of the vector pipeline and the network interface."""
        for lane, to_vector, to_network in zip(
            scalar.dispatch, vector.dispatch, network.dispatch, strict=True
        ):
            opcode, group = (lane.payload.instruction[FIELDS[name].bits] for name in ("opcode", "group"))
            for_network = (opcode == Value.cast(Opcode.CUSTOM_3)) & (group == NETWORK_GROUP)
            for port, chosen in ((to_vector, ~for_network), (to_network, for_network)):
                m.d.comb += [port.valid.eq(lane.valid & chosen), port.payload.eq(lane.payload)]
        for thread, stop in enumerate(scalar.dispatch_stop):
            m.d.comb += [
                scalar.dispatch_credits[thread].eq(vector.credits[thread] + network.credits[thread]),
                stop.eq(
                    Mux(vector.stop[thread].cause != Cause.NONE, vector.stop[thread], network.stop[thread])
                ),
            ]
        m.d.comb += [
            scalar.dispatch_enable.eq(-1),
            scalar.dispatch_busy.eq(vector.busy | network.busy),
            scalar.wake.eq(network.wake),
            vector.start.eq(scalar.starting),
            network.starting.eq(scalar.starting),
        ]
        m.submodules.results = turns = RoundRobin(2)
        m.d.comb += [
            turns.requests.eq(Cat(vector.result.valid, network.result.valid)),
            turns.hold.eq(~scalar.result.ready),
            scalar.result.valid.eq(turns.requests.any()),
            scalar.result.payload.eq(Mux(turns.winner, network.result.payload, vector.result.payload)),
            Cat(vector.result.ready, network.result.ready).eq(Mux(scalar.result.ready, turns.grant, 0)),
        ]

    def _route(self, m: Module, router: Router, network: NetworkInterface) -> None:
        links = [f"{side.label}_{end}" for side in SIDES for end in ("in", "out")]
        self._show(m, router, {name: name for name in ("x", "y", "columns", "now", *links)})
        self._show(m, router, {f"router_{name}": name for name in ("fault", "flits", "stalls")})
        wiring.connect(m, network.o, router.link_in(Direction.LOCAL))
        wiring.connect(m, router.link_out(Direction.LOCAL), network.i)
        m.d.comb += [
            router.rows.eq(self.rows + 1),  # A host bridge is in the row beyond the last.
            router.fault_clear.eq(network.clear),
            network.here.eq(Cat(self.x, self.y)),
            network.mesh.eq(Cat(self.columns, self.rows)),
        ]
        if isinstance(router, TableRouter):
            self._show(m, router, {name: name for name in ("table", "core_off")})
            m.d.comb += network.mode.eq(router.mode)

    def _control(self, m: Module, registers: Any, scalar: ScalarCore, network: NetworkInterface) -> None:
        """The registers watch the ports whose names they share, and act beside the pins."""
        ours = node_members(self._config)
        watched = {name: port for name, port in registers.signature.members.items() if port.flow == wiring.In}
        forward(
            m, {name: port for name, port in watched.items() if name in ours}, outer=self, inner=registers
        )
        wiring.connect(m, network.access, registers.access)
        m.d.comb += [
            network.answer.eq(registers.answer),
            network.clear.eq(self.clear | registers.clear),
            scalar.start.eq(self.start | registers.start),
            scalar.entry.eq(Mux(registers.start.any(), registers.entry, self.entry)),
        ]

    def _report_activity(self, m: Module) -> Value:
        """Returns whether there is nothing left to report."""
        present = Signal(ACTIVITY)
        reported = self.activity
        m.d.comb += [present[f"thread_{n}"].eq(status.state) for n, status in enumerate(self.status)]
        m.d.comb += [present[unit].eq(self.active[unit]) for unit in self.active.shape().members]
        m.d.sync += [reported.valid.eq(present != reported.payload), reported.payload.eq(present)]
        return (present == reported.payload) & ~reported.valid
