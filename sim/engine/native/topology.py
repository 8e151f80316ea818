"""Describes a system: which design each node is, its constant pins, and how the nodes are joined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from ...tools.errors import UsageError, unknown
from ...verilog.emit import Design
from ...verilog.ports import Port
from ..streamline import combinational_paths
from .axi_memory import AxiMemory, master_ports
from .storage import Storage

LONGEST_DELAY = 65_535


@dataclass(frozen=True)
class Node:
    design: Design
    pins: Mapping[str, int]


@dataclass(frozen=True)
class Channel:
    """One stream between two nodes. The first pair of `ports` is its valid bit."""

    sender: int
    receiver: int
    ports: tuple[tuple[str, str], ...]
    delay: int

    @property
    def stream(self) -> str:
        """Its name at the sender."""
        return self.ports[0][0].removesuffix("_valid")


@dataclass(frozen=True)
class Crossing:
    """This end of a channel whose other end is in another `rank`."""

    rank: int
    outward: bool
    node: int
    ports: tuple[str, ...]
    delay: int


@cache
def _streams(design: Design, link: str) -> dict[str, list[Port]]:
    """The streams of an interface, by the rest of their names, each with its valid bit first."""
    ports = design.top.ports
    groups = [p.group for p in ports if p.field == "valid" and f"{p.group}_".startswith(f"{link}_")]
    if not groups:
        raise unknown(f"{design.top.name} link", link, [p.group for p in ports if p.field == "valid"])
    streams = {group.removeprefix(link): [p for p in ports if p.group == group] for group in groups}
    if any(p.field == "ready" for stream in streams.values() for p in stream):
        raise UsageError(
            f"{link} of {design.top.name} has a ready signal, which no link can carry: use credits"
        )
    return streams


@dataclass
class Topology:
    """The nodes of a system, and the channels and memories that are connected to them.

    Each thread is given a range of consecutive nodes, so add neighbours close together.
    """

    nodes: list[Node] = field(default_factory=list)
    channels: list[Channel] = field(default_factory=list)
    driven: set[tuple[int, str]] = field(default_factory=set)
    """The (node, port) of every input that a channel or a memory drives."""
    memories: dict[tuple[int, str], AxiMemory] = field(default_factory=dict)
    """By node, and the prefix of its master's ports."""
    storages: dict[tuple[int, str], Storage] = field(default_factory=dict)
    """The contents of those `memories` that the caller keeps."""
    crossings: list[Crossing] = field(default_factory=list)

    def add(self, design: Design, **pins: int) -> int:
        """Adds a copy of `design`, with those inputs held at those values. Returns its number."""
        self.nodes.append(Node(design, pins))
        return len(self.nodes) - 1

    def node(self, number: int) -> Node:
        if number not in range(len(self.nodes)):
            raise UsageError(f"node must be 0 to {len(self.nodes) - 1}, not {number}")
        return self.nodes[number]

    def check_links(self) -> None:
        """Refuses a combinational path from an input that the engine drives to a link's output.

        Each node is evaluated alone, once a cycle, so such an output would change a cycle late.
        """
        senders = [(channel.sender, [out for out, _ in channel.ports]) for channel in self.channels]
        senders += [(crossing.node, list(crossing.ports)) for crossing in self.crossings if crossing.outward]
        for node, outputs in senders:
            design = self.nodes[node].design
            paths = combinational_paths(design)
            for output in outputs:
                for input_ in paths.get(output, ()):
                    if (node, input_) in self.driven:
                        raise UsageError(
                            f"{output} of {design.top.name} depends combinationally on {input_}, which the "
                            "engine cannot run exactly: put a register between them"
                        )

    def part(self, owners: Sequence[int], rank: int) -> "Topology":
        """The nodes that `owners` gives to `rank`, numbered afresh in their order, for a `SplitEngine`."""
        if len(owners) != len(self.nodes):
            raise UsageError(f"{len(self.nodes)} nodes need an owner each, not {len(owners)}")
        kept = [node for node, owner in enumerate(owners) if owner == rank]
        own = {old: new for new, old in enumerate(kept)}
        part = Topology(
            nodes=[self.nodes[node] for node in own],
            driven={(own[node], port) for node, port in self.driven if node in own},
            memories={(own[node], name): each for (node, name), each in self.memories.items() if node in own},
            storages={(own[node], name): each for (node, name), each in self.storages.items() if node in own},
        )
        for channel in self.channels:
            sender = channel.sender
            receiver = channel.receiver
            outputs, inputs = zip(*channel.ports, strict=True)
            if sender in own and receiver in own:
                part.channels.append(replace(channel, sender=own[sender], receiver=own[receiver]))
            elif sender in own:
                part.crossings.append(Crossing(owners[receiver], True, own[sender], outputs, channel.delay))
            elif receiver in own:
                part.crossings.append(Crossing(owners[sender], False, own[receiver], inputs, channel.delay))
        return part

    def attach(self, node: int, master: str, memory: AxiMemory, storage: Storage | None = None) -> None:
        """Gives a memory of its own to the AXI4 master whose ports are `<master>_awaddr` and so on.

        Its contents are in `storage`, or else in one that lasts as long as the engine.
        """
        ports = master_ports(self.node(node).design, master)
        if (node, master) in self.memories:
            raise UsageError(f"{master} of node {node} has a memory already")
        width = next(port.width for port in ports if port.name == f"{master}_wstrb")
        if memory.bytes_per_cycle > width:
            raise UsageError(f"{master} carries {width} bytes a cycle, not {memory.bytes_per_cycle}")
        self.memories[node, master] = memory
        if storage:
            self.storages[node, master] = storage
        self.driven |= {(node, port.name) for port in ports if not port.output}

    def join(self, a: int, a_link: str, b: int, b_link: str, *, delay: int = 0) -> None:
        """Joins every stream of two interfaces, whichever way it runs, with `delay` extra cycles on each."""
        if delay not in range(LONGEST_DELAY + 1):
            raise UsageError(f"delay must be 0 to {LONGEST_DELAY}, not {delay}")
        ours = _streams(self.node(a).design, a_link)
        theirs = _streams(self.node(b).design, b_link)
        # The two ends must have the same fields, in opposite directions.
        shapes = [
            {name: [(p.field, p.width, p.output == way) for p in ports] for name, ports in streams.items()}
            for streams, way in ((ours, True), (theirs, False))
        ]
        if shapes[0] != shapes[1]:
            raise UsageError(
                f"{a_link} of node {a} and {b_link} of node {b} differ in fields or face the same way"
            )
        channels = []
        for name, ports in ours.items():
            ends = [(a, ports), (b, theirs[name])]
            (sender, outputs), (receiver, inputs) = ends if ports[0].output else reversed(ends)
            if (receiver, inputs[0].name) in self.driven:
                raise UsageError(f"{inputs[0].group} of node {receiver} is joined already")
            pairs = tuple((out.name, in_.name) for out, in_ in zip(outputs, inputs, strict=True))
            channels.append(Channel(sender, receiver, pairs, delay))
        self.channels += channels
        self.driven |= {(channel.receiver, port) for channel in channels for _, port in channel.ports}
