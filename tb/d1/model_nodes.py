"""A bus functional model of the other nodes of a D1 mesh, attached to the links of a block under test.

It decodes the flits that leave the block, applies them to the network's reference model, and sends the
responses back after a random delay. The `d1_bridge` and `d1_node` testbenches use it.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from ...hw.d1.dma.packets import CLASSES, Kind, Packet
from ...sim.golden.d1.network import Endpoint, Mesh, Message, Transfer
from ...sim.golden.noc.mesh import Node, Rectangle
from ..kit import Beat, Rig
from ..noc.flits import rectangle_of
from ..noc.links import Receiver, Sender


class ModelNodes:
    """Plays the nodes of `mesh` that lie beyond the block's links.

    Each packet is delayed, each way, by a number of cycles drawn from `latency`, and keeps only the order
    that the network promises. `exits` maps each link out of the block to the nodes that lie beyond it.
    `entries` maps each link into the block to the nodes whose packets arrive by it. Nothing reaches or leaves
    a node while it is in `held`.
    """

    def __init__(
        self,
        rig: Rig[Any],
        mesh: Mesh,
        *,
        exits: Mapping[str, Iterable[Node]],
        entries: Mapping[str, Iterable[Node]],
    ) -> None:
        self._rig, self._random = rig, rig.new_random()
        self.mesh, self.latency = mesh, range(1, 2)
        self.held: set[Node] = set()
        self.on_packet: Callable[[Node, Message], object] = lambda node, message: None
        """Called once a packet from the block has taken effect."""
        link = {"classes": CLASSES, "slots": rig.config.link_slots}
        self.receivers = [Receiver(rig, name, **link, stall=0) for name in exits]
        self.senders = [Sender(rig, name, **link, idle=0) for name in entries]
        for receiver, nodes in zip(self.receivers, exits.values(), strict=True):
            receiver.monitor.on_beat(partial(self._route, set(nodes)))
        pairs = zip(self.senders, entries.values(), strict=True)
        self._entry = {node: sender for sender, nodes in pairs for node in nodes}
        self.endpoints = {node: Endpoint(mesh, node) for node in self._entry}
        self._flows: defaultdict[tuple[Node, object], deque[tuple[int, Callable[[], object]]]]
        self._flows = defaultdict(deque)
        rig.each_cycle(self._deliver)

    @property
    def settled(self) -> bool:
        return not self._flows and all(end.settled for end in (*self.senders, *self.receivers))

    def disturb(self, rate: float) -> None:
        """Withholds credits and flits in this fraction of the cycles, and delays packets to match."""
        self.latency = range(1, 2 + int(40 * rate))
        for receiver in self.receivers:
            receiver.stall = rate
        for sender in self.senders:
            sender.idle = rate

    def issue(self, node: Node, transfer: Transfer, here: Node) -> None:
        """Starts a transfer at a model node. What it sends to `here` goes into the block."""
        for message in self.endpoints[node].issue(transfer):
            for other in transfer.rectangle.nodes():
                if other == here:
                    self.send(node, Rectangle.at(here), message)
                elif other != node or transfer.kind != Kind.MULTICAST:
                    for response in self.endpoints[other].take(message):
                        self.endpoints[node].take(response)

    def send(self, node: Node, to: Rectangle, message: Message) -> None:
        """Queues `message` as a flit from `node` into the block."""
        flit = {"header": message.header, "data": message.data, "channel": int(message.is_response)}
        flit |= {"source_x": node[0], "source_y": node[1], "birth": self._rig.cycle % 2**16}
        flit |= {f"dest_{corner}": value for corner, value in to._asdict().items()}
        # Acknowledgements may pass data.
        way = "out", message.is_response, message.kind == Packet.ACKNOWLEDGE
        self._later(node, way, partial(self._entry[node].send, flit))

    def reset(self) -> None:
        """Call it with `Rig.reset`."""
        self._flows.clear()
        for end in (*self.senders, *self.receivers):
            end.reset()

    def _route(self, beyond: set[Node], flit: Beat) -> None:
        """Checks a flit that left the block, and schedules its arrival at each destination in `beyond`."""
        message, source = Message.decode(flit["header"], flit["data"]), (flit["source_x"], flit["source_y"])
        nodes = [node for node in rectangle_of(flit).nodes() if node in beyond]
        assert nodes, f"{message} left for {rectangle_of(flit)}, which is not that way"
        assert flit["channel"] == message.is_response, f"{message} came in class {flit['channel']}"
        for node in nodes:
            self._later(node, ("in", flit["channel"]), partial(self._arrive, node, source, message))

    def _arrive(self, node: Node, source: Node, message: Message) -> None:
        for response in self.endpoints[node].take(message):
            self.send(node, Rectangle.at(source), response)
        self.on_packet(node, message)

    def _later(self, node: Node, way: object, action: Callable[[], object]) -> None:
        """Schedules `action` after a random delay. Actions with the same `node` and `way` stay in order."""
        self._flows[node, way].append((self._rig.cycle + self._random.choice(self.latency), action))

    def _deliver(self) -> None:
        for key, flow in list(self._flows.items()):
            while flow and flow[0][0] <= self._rig.cycle and key[0] not in self.held:
                flow.popleft()[1]()
            if not flow:
                del self._flows[key]
