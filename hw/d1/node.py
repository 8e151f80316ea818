"""The `d1_node` block: both cores, their SRAM, the network interface and a router."""

from types import SimpleNamespace

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring

from ..common.arbiter import RoundRobin
from ..common.forward import forward
from ..common.shared import shared
from ..common.sram.protocol import Op
from ..common.sram.top import Sram
from ..config import DieNodeConfig, NodeConfig
from ..noc.link.flit import LinkInterface
from ..noc.router.top import Router
from ..noc.table.top import TableRouter
from ..noc.topology import SIDES, Direction
from ..riscv.isa import Opcode
from .dma.top import NETWORK_PORTS, NetworkInterface
from .guard import LINE_SHIFT
from .isa import FIELDS, NETWORK_GROUP
from .memory_order import AccessTable
from .node_ports import ACTIVITY, SCALAR_PORTS, TRACE_PORTS, VECTOR_PORTS, node_members
from .registers import ControlRegisters
from .scalar.ports import Cause
from .scalar.top import ScalarCore
from .snoop import snoop
from .vector.top import VectorCore


class Node(wiring.Component):
    """A D1 node: the scalar and vector cores, their SRAM, and a router with its network interface.

    The scalar core runs the threads, and dispatches the D1's own instructions to the vector pipeline or to
    the network interface. No output depends combinationally on an input, and no port has a `ready`.
    """

    x: Signal
    """This node's column."""
    y: Signal
    """This node's row."""
    columns: Signal
    """The mesh's width."""
    rows: Signal
    """The mesh's height."""
    dram_ports: Signal
    """A bit for each row that ends in a DRAM port. A die's node has no such port."""
    now: Signal
    """A cycle count that is the same at every node."""
    start: Signal
    """A bit for each thread to start. The control registers can do the same."""
    entry: Signal
    """The address at which they start."""
    clear: Signal
    """Zeroes the semaphores, `fault` and `router_fault`, forgets the peers, and ends the current DMA list."""

    # The router's links to its four neighbours.
    east_in: LinkInterface
    east_out: LinkInterface
    west_in: LinkInterface
    west_out: LinkInterface
    south_in: LinkInterface
    south_out: LinkInterface
    north_in: LinkInterface
    north_out: LinkInterface

    # From the scalar core.
    status: list[data.View]
    """Each thread's `STATUS`."""
    counters: data.View
    """The cycles run, and the issue slots lost to each kind of stall."""
    console: stream.Interface
    """The bytes that the threads print."""
    retire: list[stream.Interface]
    """For each unit, the instructions that it retires."""
    complete: list[stream.Interface]
    """The values of rd that come after their instructions have retired."""

    # From the vector pipeline.
    vector_counters: data.View
    """The `VECTOR_COUNTERS`."""
    active: data.View
    """Which of its units have work."""
    written: list[stream.Interface]
    """For each write port of the vector registers, the values written."""
    stored: stream.Interface
    """The lines that it stores."""
    accessed: list[stream.Interface]
    """For each load port and then the store port, the bytes touched."""

    # From the network interface.
    watch: list[data.View]
    """Each thread's `WATCH`."""
    fault: data.View
    """The first `NODE_FAULT` since `clear`."""
    dma_counters: data.View
    """The `DMA_COUNTERS`."""
    queued: stream.Interface
    """`QUEUED`: a thread's transfer or list has joined the queue."""
    launched: stream.Interface
    """`LAUNCHED`: a transfer has reached the head of the queue."""
    transferred: list[stream.Interface]
    """`TRANSFERRED`: a push or a multicast (0), or another node's pull (1), has been read here."""
    arrival: stream.Interface
    """`ARRIVAL`: a transfer's last flit has committed here."""

    # From the router.
    router_fault: data.View
    """The first flit that it has dropped since `clear`."""
    router_flits: data.View
    """For each output, the flits sent."""
    router_stalls: data.View
    """For each output, the cycles in which a flit waited and none was sent."""

    activity: stream.Interface
    """The `ACTIVITY`, in the cycle after any of it changes."""
    idle: Signal
    """No state changes until a flit, a credit, `start` or `clear` comes. Sleeping threads are idle."""
    table: stream.Interface
    """Writes to the `TableRouter`'s table. Only a die's node has this port and the next."""
    core_off: Signal
    """The node routes, and does not compute."""

    def __init__(self, config: NodeConfig) -> None:
        self._config = config
        members = node_members(config)
        internal = {} if config.trace else {name: members.pop(name) for name in TRACE_PORTS}
        super().__init__(members)
        # Without `trace` these are plain wires, as the control registers still read some of them.
        vars(self).update(wiring.Signature(internal).members.create(path=()))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        scalar = ScalarCore(config, snoops=2)
        vector = VectorCore(config.vector)
        sram = Sram(config.sram)
        network = NetworkInterface(config)
        router = TableRouter(config.router) if isinstance(config, DieNodeConfig) else Router(config.router)
        registers = ControlRegisters(config)
        m.submodules.scalar = shared(scalar)
        m.submodules.vector = shared(vector)
        m.submodules.sram = shared(sram)
        m.submodules.network = shared(network)
        m.submodules.router = shared(router)
        m.submodules.registers = shared(registers)

        self._expose(m, scalar, "x", "y", "now", *SCALAR_PORTS)
        self._expose(m, vector, "accessed", **VECTOR_PORTS)
        self._expose(m, network, *NETWORK_PORTS)
        self._connect_memory(m, sram, scalar, vector, network)
        order_idle = self._order_accesses(m, sram, scalar, vector)
        self._dispatch(m, scalar, vector, network)
        self._merge_results(m, scalar, vector, network)
        self._connect_router(m, router, network)
        self._connect_registers(m, registers, scalar, network)
        activity_reported = self._report_activity(m)

        parts_idle = Cat(part.idle for part in (scalar, vector, network, sram, router, registers)).all()
        m.d.comb += [
            registers.quiet.eq(scalar.idle & vector.idle & network.quiet),
            self.idle.eq(parts_idle & order_idle & activity_reported),
        ]
        return m

    def _expose(self, m: Module, part: wiring.Component, *names: str, **renamed: str) -> None:
        """Joins the node's ports to a part's: `names` at both, and `renamed` as the node's = the part's."""
        inner_names = {name: name for name in names} | renamed
        members = node_members(self._config)
        inner = SimpleNamespace(**{ours: getattr(part, theirs) for ours, theirs in inner_names.items()})
        forward(m, {name: members[name] for name in inner_names}, outer=self, inner=inner)

    @staticmethod
    def _connect_memory(
        m: Module, sram: Sram, scalar: ScalarCore, vector: VectorCore, network: NetworkInterface
    ) -> None:
        clients = (*scalar.data, scalar.code, *vector.load, vector.store, network.read, network.write)
        for number, client in enumerate(clients):
            wiring.connect(m, client, sram.port(number))
        vector_writes = snoop(m, "vector", vector.store.request)
        network_writes = snoop(m, "network", network.write.request)
        m.d.comb += [
            scalar.snoops.eq(Cat(vector_writes, network_writes)),
            # The bounds are the scalar core's CSRs, and each client checks its own accesses against them.
            vector.guard.eq(scalar.guard),
            network.guard.eq(scalar.guard),
        ]

    @staticmethod
    def _order_accesses(m: Module, sram: Sram, scalar: ScalarCore, vector: VectorCore) -> Value:
        """Holds a scalar access back while an earlier vector access may touch its line. Returns `idle`."""
        tables = [AccessTable() for _ in vector.progress]
        conflicts: list[list[Value]] = [[] for _ in scalar.data]
        for thread, (table, progress) in enumerate(zip(tables, vector.progress, strict=True)):
            port = thread % len(scalar.data)  # A thread always uses the same data port.
            request = scalar.data[port].request
            dispatching = (lane.valid & (lane.payload.thread == thread) for lane in scalar.dispatch)
            m.submodules[f"access_table_{thread}"] = shared(table)
            m.d.comb += [
                table.progress.eq(progress),
                table.dispatching.eq(Cat(dispatching).any()),
                table.taken.eq(sram.port(port).request.ready),
                table.probe.valid.eq(request.valid & (scalar.requesters[port] == thread)),
                table.probe.line.eq(request.payload.address[LINE_SHIFT:]),
                table.probe.writes.eq(request.payload.op != Op.READ),
            ]
            conflicts[port].append(table.conflict)
        # This overrides what `_connect_memory` made, so it must come after. The SRAM's `ready` needs `valid`.
        for port, held_back in enumerate(conflicts):
            with m.If(Cat(held_back).any()):
                m.d.comb += sram.port(port).request.valid.eq(0)
        return Cat(table.idle for table in tables).all()

    @staticmethod
    def _dispatch(m: Module, scalar: ScalarCore, vector: VectorCore, network: NetworkInterface) -> None:
        """Makes one coprocessor of the vector pipeline and the network interface."""
        lanes = zip(scalar.dispatch, vector.dispatch, network.dispatch, strict=True)
        for lane, to_vector, to_network in lanes:
            opcode = lane.payload.instruction[FIELDS["opcode"].bits]
            group = lane.payload.instruction[FIELDS["group"].bits]
            for_network = (opcode == Value.cast(Opcode.CUSTOM_3)) & (group == NETWORK_GROUP)
            m.d.comb += [
                to_vector.valid.eq(lane.valid & ~for_network),
                to_vector.payload.eq(lane.payload),
                to_network.valid.eq(lane.valid & for_network),
                to_network.payload.eq(lane.payload),
            ]
        for thread, stop in enumerate(scalar.dispatch_stop):
            vector_faulted = vector.stop[thread].cause != Cause.NONE
            m.d.comb += [
                scalar.dispatch_credits[thread].eq(vector.credits[thread] + network.credits[thread]),
                stop.eq(Mux(vector_faulted, vector.stop[thread], network.stop[thread])),
            ]
        m.d.comb += [
            # Every thread may dispatch, as the network's instructions need no vector context.
            scalar.dispatch_enable.eq(-1),
            scalar.dispatch_busy.eq(vector.busy | network.busy),
            scalar.wake.eq(network.wake),
            vector.start.eq(scalar.starting),
            network.starting.eq(scalar.starting),
        ]

    @staticmethod
    def _merge_results(m: Module, scalar: ScalarCore, vector: VectorCore, network: NetworkInterface) -> None:
        """The two share the scalar core's one port for results, round-robin."""
        m.submodules.result_arbiter = arbiter = RoundRobin(2)
        m.d.comb += [
            arbiter.requests.eq(Cat(vector.result.valid, network.result.valid)),
            arbiter.hold.eq(~scalar.result.ready),
            scalar.result.valid.eq(arbiter.requests.any()),
            scalar.result.payload.eq(Mux(arbiter.winner, network.result.payload, vector.result.payload)),
            Cat(vector.result.ready, network.result.ready).eq(Mux(scalar.result.ready, arbiter.grant, 0)),
        ]

    def _connect_router(self, m: Module, router: Router, network: NetworkInterface) -> None:
        self._expose(m, router, "x", "y", "now")
        for side in SIDES:
            self._expose(m, router, f"{side.label}_in", f"{side.label}_out")
        self._expose(m, router, router_fault="fault", router_flits="flits", router_stalls="stalls")
        wiring.connect(m, network.o, router.link_in(Direction.LOCAL))
        wiring.connect(m, router.link_out(Direction.LOCAL), network.i)
        dram_ports = Const(0) if isinstance(router, TableRouter) else self.dram_ports
        m.d.comb += [
            router.columns.eq(self.columns + dram_ports.any()),  # They are in the column beyond the last.
            router.rows.eq(self.rows + 1),  # A host bridge is in the row beyond the last.
            router.fault_clear.eq(network.clear),
            network.here.eq(Cat(self.x, self.y)),
            network.mesh.eq(Cat(self.columns, self.rows, dram_ports)),
        ]
        if isinstance(router, TableRouter):
            self._expose(m, router, "table", "core_off")
            m.d.comb += network.mode.eq(router.mode)

    def _connect_registers(
        self, m: Module, registers: ControlRegisters, scalar: ScalarCore, network: NetworkInterface
    ) -> None:
        """The registers read the node's ports whose names they share, and act beside its pins."""
        node_ports = node_members(self._config)
        mirrored = {
            name: member
            for name, member in registers.signature.members.items()
            if member.flow == wiring.In and name in node_ports
        }
        forward(m, mirrored, outer=self, inner=registers)
        wiring.connect(m, network.register_request, registers.request)
        wiring.connect(m, registers.notice, network.notice)
        m.d.comb += [
            network.register_response.eq(registers.response),
            network.clear.eq(self.clear | registers.clear),
            scalar.start.eq(self.start | registers.start),
            scalar.entry.eq(Mux(registers.start.any(), registers.entry, self.entry)),
        ]

    def _report_activity(self, m: Module) -> Value:
        """Sends `activity` when it changes. Returns whether there is nothing left to report."""
        current = Signal(ACTIVITY)
        reported = self.activity
        m.d.comb += [current[f"thread_{n}"].eq(status.state) for n, status in enumerate(self.status)]
        m.d.comb += [current[unit].eq(self.active[unit]) for unit in self.active.shape().members]
        m.d.sync += [reported.valid.eq(current != reported.payload), reported.payload.eq(current)]
        return (current == reported.payload) & ~reported.valid
