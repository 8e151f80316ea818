"""A node's network interface: DMA, the list parser and semaphores, between its cores, SRAM and router."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.sram.protocol import port_signature
from ...config import LINE_BYTES, DieNodeConfig, NodeConfig
from ...noc.link.endpoint import Ejector, Injector
from ...noc.link.flit import COORDINATE, link_signature
from ...noc.router.top import router_flit
from ...noc.table.lookup import MODE
from ..guard import GUARD
from ..node_ports import MESH_SIZE, REGISTER_ACCESS, REGISTER_ANSWER, node_members
from ..scalar.ports import DISPATCH, DISPATCH_WIDTH, RESULT, STOP, Cause, pulse
from .commands import Commands
from .list_parser import ListParser
from .packets import CLASSES, NO_SEMAPHORE, REQUESTS, RESPONSES, TRANSFER, Kind, Packet
from .peers import Peers
from .receiver import Receiver
from .semaphores import Semaphores
from .sender import Sender
from .splitter import MulticastSplitter
from .transfer_check import other_nodes
from .walker import Walker, describe_job

NETWORK_PORTS = ("watch", "fault", "dma_counters", "queued", "launched", "transferred", "arrival")
"""Its outputs that are also the node's."""


class NetworkInterface(wiring.Component):
    """`credits`, `busy` and `wake` have a bit a thread. `quiet`: all that this node queued has left."""

    here: data.View
    mesh: data.View
    mode: data.View
    guard: data.View
    clear: Signal
    starting: Signal
    dispatch: Any
    credits: Signal
    busy: Signal
    result: Any
    stop: Any
    wake: Signal
    read: Any
    write: Any
    i: Any
    o: Any
    access: Any
    answer: data.View
    watch: Any
    fault: data.View
    dma_counters: data.View
    queued: Any
    launched: Any
    transferred: Any
    arrival: Any
    quiet: Signal
    idle: Signal

    def __init__(self, config: NodeConfig) -> None:
        self._config, threads, node = config, config.threads, node_members(config)
        link = link_signature(router_flit(config.router), CLASSES)
        super().__init__(
            {
                "here": In(COORDINATE),
                "mesh": In(MESH_SIZE),
                **({"mode": In(MODE)} if isinstance(config, DieNodeConfig) else {}),
                "guard": In(GUARD),
                "clear": In(1),
                "starting": In(threads),
                "dispatch": In(pulse(DISPATCH)).array(DISPATCH_WIDTH),
                **dict.fromkeys(("credits", "busy", "wake"), Out(threads)),
                "result": Out(stream.Signature(RESULT)),
                "stop": Out(STOP).array(threads),
                **dict.fromkeys(("read", "write"), Out(port_signature(LINE_BYTES))),
                "i": In(link),
                "o": Out(link),
                "access": Out(pulse(REGISTER_ACCESS)),
                "answer": In(REGISTER_ANSWER),
                **{name: node[name] for name in NETWORK_PORTS},
                **dict.fromkeys(("quiet", "idle"), Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        m.submodules.commands = commands = Commands(config)
        m.submodules.semaphores = semaphores = Semaphores(count=config.semaphores, threads=config.threads)
        m.submodules.parser = parser = ListParser(config)
        m.submodules.sender = sender = Sender()
        m.submodules.receiver = receiver = Receiver(config)
        walkers = [Walker() for _ in range(CLASSES)]
        m.submodules.push_walker, m.submodules.pull_walker = map(shared, walkers)
        for ends in (
            *zip(map(wiring.flipped, self.dispatch), commands.dispatch, strict=True),
            (commands.result, wiring.flipped(self.result)),
            (commands.orders, parser.i),
            (commands.queued, wiring.flipped(self.queued)),
            (parser.launched, wiring.flipped(self.launched)),
            (commands.change, semaphores.change),
            (parser.fetch, sender.fetch),
            (sender.fetched, parser.fetched),
            *((walker.o, steps) for walker, steps in zip(walkers, sender.steps, strict=True)),
            *((w.transferred, wiring.flipped(out)) for w, out in zip(walkers, self.transferred, strict=True)),
            (sender.memory, wiring.flipped(self.read)),
            (sender.sent, semaphores.raises[0]),
            (receiver.arrived, semaphores.raises[1]),
            (receiver.memory, wiring.flipped(self.write)),
            (receiver.pulls, walkers[RESPONSES].i),
            (receiver.answers, sender.whole[RESPONSES]),
            (receiver.access, wiring.flipped(self.access)),
            (receiver.arrival, wiring.flipped(self.arrival)),
        ):
            wiring.connect(m, *ends)
        self._launch(m, self._split(m, parser.o), walkers[REQUESTS], sender.whole[REQUESTS])
        self._track_peers(m, commands, parser)
        link_idle = self._link(m, sender, receiver)
        self._record_fault(m, parser, sender, receiver, semaphores)
        self._count(m, parser, sender, receiver)

        serving = Cat(walkers[RESPONSES].busy, *(event.valid for event in self.transferred)).any()
        m.d.comb += [
            *(part.mesh.eq(self.mesh) for part in (commands, parser)),
            *(part.guard.eq(self.guard) for part in (commands, parser)),
            *(part.clear.eq(self.clear) for part in (semaphores, parser, receiver)),
            *(part.starting.eq(self.starting) for part in (commands, semaphores)),
            *(ours.eq(theirs) for ours, theirs in zip(self.stop, commands.stop, strict=True)),
            *(ours.eq(theirs) for ours, theirs in zip(self.watch, semaphores.watch, strict=True)),
            commands.value.eq(semaphores.value),
            commands.refused.eq(semaphores.refused),
            receiver.answer.eq(self.answer),
            self.credits.eq(commands.credits),
            self.busy.eq(commands.busy),
            self.wake.eq(semaphores.wake),
            self.quiet.eq(
                ~self.busy.any()
                & parser.idle
                & ~walkers[REQUESTS].busy
                & sender.drained[REQUESTS]
                & semaphores.idle
            ),
            self.idle.eq(self.quiet & ~serving & sender.drained.all() & receiver.idle & link_idle),
        ]
        return m

    def _track_peers(self, m: Module, commands: Commands, parser: ListParser) -> None:
        m.submodules.peers = peers = Peers()
        m.d.comb += [
            peers.here.eq(self.here),
            peers.valid.eq(parser.launched.valid),
            peers.transfer.eq(parser.launched.payload.as_value()[: TRANSFER.size]),
            peers.clear.eq(commands.peers_taken | self.clear),
            commands.peers.eq(peers.boxes),
            commands.drained.eq(parser.idle),
        ]

    def _split(self, m: Module, transfers: Any) -> Any:
        """Only a router with a table needs its multicasts split."""
        if not isinstance(self._config, DieNodeConfig):
            return transfers
        m.submodules.splitter = splitter = MulticastSplitter()
        wiring.connect(m, transfers, splitter.i)
        m.d.comb += [splitter.here.eq(self.here), splitter.mode.eq(self.mode)]
        return splitter.o

    @staticmethod
    def _launch(m: Module, transfers: Any, walker: Walker, whole: Any) -> None:
        """A push goes to the walker. A pull is one flit, which follows the pushes before it."""
        transfer, flit = transfers.payload, whole.payload
        pulls = transfer.kind == Kind.PULL
        m.d.comb += [
            *describe_job(walker.i.payload, transfer, other_nodes(transfer), pull=False),
            walker.i.valid.eq(transfers.valid & ~pulls),
            whole.valid.eq(transfers.valid & pulls & ~walker.busy),
            flit.data.eq(transfer),
            flit.header.kind.eq(Packet.READ),
            flit.header.semaphore.eq(NO_SEMAPHORE),
            flit.dest.eq(other_nodes(transfer)),
            transfers.ready.eq(Mux(pulls, whole.ready & ~walker.busy, walker.i.ready)),
        ]

    def _link(self, m: Module, sender: Sender, receiver: Receiver) -> Signal:
        flit = router_flit(self._config.router)
        sizes = {"classes": CLASSES, "channels": CLASSES, "slots": self._config.slots}
        m.submodules.injector = injector = Injector(flit, **sizes)
        m.submodules.ejector = ejector = Ejector(flit, **sizes)
        wiring.connect(m, injector.o, wiring.flipped(self.o))
        wiring.connect(m, wiring.flipped(self.i), ejector.i)
        for source, sink in zip((*sender.o, *ejector.o), (*injector.i, *receiver.i), strict=True):
            m.d.comb += [
                sink.valid.eq(source.valid),
                sink.payload.eq(source.payload.as_value()),
                source.ready.eq(sink.ready),
            ]
        return ejector.idle

    def _record_fault(
        self, m: Module, parser: ListParser, sender: Sender, receiver: Receiver, semaphores: Semaphores
    ) -> None:
        with m.If(self.clear):
            m.d.sync += self.fault.eq(0)
        with m.Elif(self.fault.cause == Cause.NONE):
            for report, descriptor, node in (
                (semaphores.fault, 0, self.here),
                (receiver.far_fault, 0, receiver.source),
                (receiver.fault, 0, self.here),
                (sender.fault, 0, self.here),
                (parser.fault, parser.fetch.payload, self.here),
            ):
                with m.If(report.cause != Cause.NONE):
                    m.d.sync += [
                        self.fault.cause.eq(report.cause),
                        self.fault.value.eq(report.value),
                        self.fault.descriptor.eq(descriptor),
                        self.fault.node.eq(node),
                    ]

    def _count(self, m: Module, parser: ListParser, sender: Sender, receiver: Receiver) -> None:
        def moves(*streams: Any) -> Any:
            return Cat(each.valid & each.ready for each in streams).any()

        for name, event in {
            "transfers": moves(parser.o),
            "descriptors": parser.fetched.valid,
            "sent": moves(sender.o[REQUESTS]),
            "served": moves(sender.o[RESPONSES]),
            "received": moves(*receiver.i),
            "blocked": Cat(out.valid for out in sender.o).any() & ~self.o.flit.valid,
        }.items():
            with m.If(event):
                m.d.sync += self.dma_counters[name].eq(self.dma_counters[name] + 1)
