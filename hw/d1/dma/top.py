"""A node's network interface: DMA, the list parser and semaphores, between its cores, SRAM and router.

dispatch ─► Commands ─► ListParser ─► Walker (pushes) ─┬─► Sender ─► o
                │                     Walker (pulls) ──┘     │
                ▼                        ▲                   │ sent
wake ◄───── Semaphores ◄─────────────────│───────────────────┘
                ▲ arrived                │
                └──────────────────── Receiver ◄──────────────────── i
"""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.sram.protocol import SramInterface, port_signature
from ...config import LINE_BYTES, DieNodeConfig, NodeConfig
from ...noc.link.flit import COORDINATE, COORDINATE_BITS, LinkInterface, link_signature
from ...noc.router.top import router_flit
from ...noc.table.lookup import MODE
from ..guard import GUARD
from ..node_ports import MESH, REGISTER_REQUEST, REGISTER_RESPONSE, node_members
from ..scalar.ports import DISPATCH, DISPATCH_WIDTH, RESULT, STOP, Cause, pulse
from .commands import Commands
from .list_parser import ListParser
from .packets import CLASSES, NOTICE, REQUESTS, RESPONSES, TRANSFER, Packet
from .peers import Peers
from .receiver import Receiver
from .semaphores import Semaphores
from .sender import Sender
from .splitter import MulticastSplitter
from .transfer_check import is_fetched, other_nodes
from .walker import Walker, drive_job

NETWORK_PORTS = ("watch", "fault", "dma_counters", "queued", "launched", "transferred", "arrival")
"""Its outputs that are also the node's."""


class NetworkInterface(wiring.Component):
    """A remote DMA engine with counting semaphores, which the scalar core drives as a coprocessor.

    It reads one line of the SRAM a cycle and writes one. It serves other nodes' pushes, pulls and register
    accesses with no help from this node's threads.
    """

    here: data.View
    """This node's `COORDINATE`."""
    mesh: data.View
    """The `MESH`."""
    mode: data.View
    """The `MODE` of the router's table. Only a die's node has this port."""
    guard: data.View
    """The node's `GUARD`, against which transfers are checked."""
    clear: Signal
    """Zeroes the semaphores and `fault`, forgets the peers, and ends the list that is being followed."""
    starting: Signal
    """A bit for each thread that is being started."""
    dispatch: list[stream.Interface]
    """Of `DISPATCH`: the network group's instructions, with no back-pressure."""
    credits: Signal
    """A bit for each thread, which returns a dispatch credit."""
    busy: Signal
    """A bit for each thread that has an unfinished instruction here."""
    wake: Signal
    """A pulse for each thread, when the semaphore that it watches holds enough."""
    result: stream.Interface
    """Of `RESULT`: one for each instruction."""
    stop: list[data.View]
    """For each thread, the `STOP` of its first fault."""
    read: SramInterface
    """Reads the sources of transfers, and descriptors."""
    write: SramInterface
    """Writes what arrives."""
    i: LinkInterface
    """From the router's `local_out`."""
    o: LinkInterface
    """To the router's `local_in`."""
    register_request: stream.Interface
    """Of `REGISTER_REQUEST`, to the control registers, with no back-pressure."""
    register_response: data.View
    """Their `REGISTER_RESPONSE`, in the next cycle."""
    notice: stream.Interface
    """Of `NOTICE`: an interrupt to send to the host's bridge."""
    watch: list[data.View]
    """Each thread's `WATCH`."""
    fault: data.View
    """The first `NODE_FAULT` since `clear`."""
    dma_counters: data.View
    """The `DMA_COUNTERS`."""
    queued: stream.Interface
    """`QUEUED` events."""
    launched: stream.Interface
    """`LAUNCHED` events."""
    transferred: list[stream.Interface]
    """`TRANSFERRED` events: for this node's pushes and multicasts, and for the pulls that it serves."""
    arrival: stream.Interface
    """`ARRIVAL` events."""
    quiet: Signal
    """All that this node queued has left. It may still be serving other nodes."""
    idle: Signal
    """No state changes until an input does."""

    def __init__(self, config: NodeConfig) -> None:
        self._config = config
        threads = config.threads
        node = node_members(config)
        link = link_signature(router_flit(config.router), CLASSES)
        table_mode = {"mode": In(MODE)} if isinstance(config, DieNodeConfig) else {}
        super().__init__(
            {
                "here": In(COORDINATE),
                "mesh": In(MESH),
                **table_mode,
                "guard": In(GUARD),
                "clear": In(1),
                "starting": In(threads),
                "dispatch": In(pulse(DISPATCH)).array(DISPATCH_WIDTH),
                "credits": Out(threads),
                "busy": Out(threads),
                "wake": Out(threads),
                "result": Out(stream.Signature(RESULT)),
                "stop": Out(STOP).array(threads),
                "read": Out(port_signature(LINE_BYTES)),
                "write": Out(port_signature(LINE_BYTES)),
                "i": In(link),
                "o": Out(link),
                "register_request": Out(pulse(REGISTER_REQUEST)),
                "register_response": In(REGISTER_RESPONSE),
                "notice": In(stream.Signature(NOTICE)),
                **{name: node[name] for name in NETWORK_PORTS},
                "quiet": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        m.submodules.commands = commands = Commands(config)
        m.submodules.semaphores = semaphores = Semaphores(count=config.semaphores, threads=config.threads)
        m.submodules.parser = parser = ListParser(config)
        m.submodules.sender = sender = Sender(config.router)
        m.submodules.receiver = receiver = Receiver(config)
        # Each class has a walker of its own, so that a response never waits behind a blocked request.
        push_walker = self._add_walker(m, "push_walker", sender, REQUESTS)
        pull_walker = self._add_walker(m, "pull_walker", sender, RESPONSES)

        self._connect_commands(m, commands, parser)
        self._connect_semaphores(m, semaphores, commands, sender, receiver)
        self._connect_transmit(m, parser, push_walker, sender)
        self._connect_receive(m, receiver, pull_walker, sender)
        self._track_peers(m, commands, parser)
        self._record_fault(m, parser, sender, receiver, semaphores)
        self._count(m, parser, sender, receiver)

        none_queued = ~self.busy.any() & parser.idle
        serving = Cat(pull_walker.busy, *(event.valid for event in self.transferred)).any()
        m.d.comb += [
            self.quiet.eq(none_queued & ~push_walker.busy & sender.drained[REQUESTS] & semaphores.idle),
            self.idle.eq(self.quiet & ~serving & sender.drained.all() & receiver.idle),
        ]
        return m

    def _add_walker(self, m: Module, name: str, sender: Sender, channel: int) -> Walker:
        walker = Walker()
        m.submodules[name] = shared(walker)
        wiring.connect(m, walker.o, sender.steps[channel])
        wiring.connect(m, walker.transferred, wiring.flipped(self.transferred[channel]))
        return walker

    def _connect_commands(self, m: Module, commands: Commands, parser: ListParser) -> None:
        """From the scalar core to the transfer queue."""
        for outer, inner in zip(self.dispatch, commands.dispatch, strict=True):
            wiring.connect(m, wiring.flipped(outer), inner)
        wiring.connect(m, commands.result, wiring.flipped(self.result))
        wiring.connect(m, commands.enqueue, parser.i)
        wiring.connect(m, commands.queued, wiring.flipped(self.queued))
        m.d.comb += [outer.eq(inner) for outer, inner in zip(self.stop, commands.stop, strict=True)]
        m.d.comb += [
            commands.mesh.eq(self.mesh),
            commands.guard.eq(self.guard),
            commands.starting.eq(self.starting),
            self.credits.eq(commands.credits),
            self.busy.eq(commands.busy),
        ]

    def _connect_semaphores(
        self, m: Module, semaphores: Semaphores, commands: Commands, sender: Sender, receiver: Receiver
    ) -> None:
        wiring.connect(m, commands.change, semaphores.change)
        wiring.connect(m, sender.sent, semaphores.increments[0])
        wiring.connect(m, receiver.arrived, semaphores.increments[1])
        m.d.comb += [outer.eq(inner) for outer, inner in zip(self.watch, semaphores.watch, strict=True)]
        m.d.comb += [
            semaphores.clear.eq(self.clear),
            semaphores.starting.eq(self.starting),
            commands.semaphore_value.eq(semaphores.value),
            commands.change_refused.eq(semaphores.refused),
            self.wake.eq(semaphores.wake),
        ]

    def _connect_transmit(self, m: Module, parser: ListParser, push_walker: Walker, sender: Sender) -> None:
        """From the transfer queue to the sender."""
        wiring.connect(m, parser.launched, wiring.flipped(self.launched))
        wiring.connect(m, parser.fetch, sender.fetch)
        wiring.connect(m, sender.fetched, parser.fetched)
        wiring.connect(m, sender.memory, wiring.flipped(self.read))
        wiring.connect(m, sender.o, wiring.flipped(self.o))
        m.d.comb += [
            parser.mesh.eq(self.mesh),
            parser.guard.eq(self.guard),
            parser.clear.eq(self.clear),
            parser.hold.eq(sender.needs_pull),
            sender.pull.eq(parser.o.payload),
        ]
        self._launch(m, parser.o, push_walker, sender.short[REQUESTS])

    def _launch(
        self, m: Module, transfers: stream.Interface, walker: Walker, reads: stream.Interface
    ) -> None:
        """A push goes to the walker. A pull is one `READ`, which waits for the pushes before it.

        A multicast from DRAM is a `READ` too, as it is the port that sends the data.
        """
        is_read = Signal()
        pushes = stream.Signature(TRANSFER).create(path=("pushes",))
        m.d.comb += [
            is_read.eq(is_fetched(transfers.payload)),
            pushes.valid.eq(transfers.valid & ~is_read),
            pushes.payload.eq(transfers.payload),
            reads.valid.eq(transfers.valid & is_read & ~walker.busy),
            reads.payload.kind.eq(Packet.READ),
            reads.payload.dest.eq(self._far_end(transfers.payload)),  # Both its corners are the same.
            transfers.ready.eq(Mux(is_read, reads.ready, pushes.ready)),
        ]
        if isinstance(self._config, DieNodeConfig):  # Only a router with a table needs multicasts split.
            m.submodules.splitter = splitter = MulticastSplitter()
            wiring.connect(m, pushes, splitter.i)
            m.d.comb += [splitter.here.eq(self.here), splitter.mode.eq(self.mode)]
            pushes = splitter.o
        drive_job(m, walker.i.payload, pushes.payload, self._far_end(pushes.payload), pull=False)
        m.d.comb += [walker.i.valid.eq(pushes.valid), pushes.ready.eq(walker.i.ready)]

    def _far_end(self, transfer: data.View) -> Value:
        """The `RECTANGLE` to which this node sends a transfer's flits: its DRAM port, or its other nodes."""
        port = Cat(self.mesh.columns, (transfer.dram - 1)[:COORDINATE_BITS])
        return Mux(transfer.dram.any(), Cat(port, port), other_nodes(transfer))

    def _connect_receive(self, m: Module, receiver: Receiver, pull_walker: Walker, sender: Sender) -> None:
        """From the receiver to the SRAM and the registers, and to the sender for the responses."""
        wiring.connect(m, wiring.flipped(self.i), receiver.i)
        wiring.connect(m, receiver.memory, wiring.flipped(self.write))
        wiring.connect(m, receiver.pulls, pull_walker.i)
        self._merge_notices(m, receiver.acks, sender.short[RESPONSES])
        wiring.connect(m, receiver.register_request, wiring.flipped(self.register_request))
        wiring.connect(m, receiver.arrival, wiring.flipped(self.arrival))
        m.d.comb += [
            receiver.clear.eq(self.clear),
            receiver.dram_column.eq(self.mesh.columns),
            receiver.register_response.eq(self.register_response),
        ]

    def _merge_notices(self, m: Module, acks: stream.Interface, short: stream.Interface) -> None:
        """A notice goes to the bridge, at (0, `rows`), ahead of the acknowledgements. There are few."""
        packet = short.payload
        m.d.comb += [
            short.valid.eq(self.notice.valid | acks.valid),
            self.notice.ready.eq(short.ready),
            acks.ready.eq(short.ready & ~self.notice.valid),
        ]
        with m.If(self.notice.valid):
            m.d.comb += [
                packet.data.eq(self.notice.payload),
                packet.kind.eq(Packet.NOTICE),
                packet.dest.y.eq(self.mesh.rows),
            ]
        with m.Else():
            m.d.comb += packet.eq(acks.payload)

    def _track_peers(self, m: Module, commands: Commands, parser: ListParser) -> None:
        m.submodules.peers = peers = Peers()
        m.d.comb += [
            peers.here.eq(self.here),
            peers.valid.eq(parser.launched.valid),
            peers.transfer.eq(parser.launched.payload.as_value()[: TRANSFER.size]),
            peers.clear.eq(commands.clear_peers | self.clear),
            peers.clear_ports.eq(commands.clear_ports | self.clear),
            commands.peers.eq(peers.boxes),
            commands.used_ports.eq(peers.ports),
            commands.queue_empty.eq(parser.idle),
        ]

    def _record_fault(
        self, m: Module, parser: ListParser, sender: Sender, receiver: Receiver, semaphores: Semaphores
    ) -> None:
        """A sticky register, which keeps the first fault until `clear`."""

        def record(report: data.View, node: data.View, descriptor: Value | int = 0) -> None:
            with m.If(report.cause != Cause.NONE):
                m.d.sync += [
                    self.fault.cause.eq(report.cause),
                    self.fault.value.eq(report.value),
                    self.fault.descriptor.eq(descriptor),
                    self.fault.node.eq(node),
                ]

        with m.If(self.clear):
            m.d.sync += self.fault.eq(0)
        with m.Elif(self.fault.cause == Cause.NONE):
            # Of several in one cycle, the last here wins.
            record(semaphores.fault, self.here)
            record(receiver.remote_fault, receiver.source)
            record(receiver.fault, self.here)
            record(sender.fault, self.here)
            record(parser.fault, self.here, descriptor=parser.fetch.payload)

    def _count(self, m: Module, parser: ListParser, sender: Sender, receiver: Receiver) -> None:
        flit = self.o.flit
        events = {
            "transfers": parser.o.valid & parser.o.ready,
            "descriptors": parser.fetched.valid,
            "sent": flit.valid & (flit.payload.channel == REQUESTS),
            "served": flit.valid & (flit.payload.channel == RESPONSES),
            "received": receiver.admitted,
            "blocked": sender.blocked,
        }
        for name, event in events.items():
            with m.If(event):
                m.d.sync += self.dma_counters[name].eq(self.dma_counters[name] + 1)
