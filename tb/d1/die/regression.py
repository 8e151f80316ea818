"""The `d1_die` testbench: a small die in the middle of a system, whose other nodes the bench plays."""

from collections.abc import Iterator
from functools import partial

from ....hw.config import LINE_BYTES, PRESETS, DieConfig
from ....hw.d1.die import edges
from ....hw.d1.dma.packets import CLASSES, Packet
from ....hw.d1.registers import REGISTERS
from ....hw.noc.topology import Direction
from ....sim.golden.d1.network import Message
from ....sim.golden.noc import mesh as noc
from ....sim.golden.noc.mesh import Node, Rectangle
from ....sim.golden.noc.tables import Tables
from ....sim.routing.dead import CutOff, Dead, Layout
from ....sim.routing.tables import routing_tables, table_writes
from ...kit import Beat, Rig, case
from ...noc.flits import rectangle_of
from ...noc.links import Receiver, Sender
from ..scalar.bench import with_clearing

_SMALLEST = {
    "threads": 1,
    "issue_width": 1,
    "icache_size": 128,
    "sram_size": 4096,
    "sram_banks": 1,
    "slots": 2,
}
REGRESSION = (DieConfig(**{**PRESETS["tiny"][DieConfig], **_SMALLEST, "link_latency": 2}),)
MOST_NODES = 6
"""It is compiled whole."""
WHOLE_LINE = (1 << LINE_BYTES) - 1


def is_small(config: DieConfig) -> bool:
    return (
        config.die_columns * config.die_rows <= MOST_NODES and min(config.dies_across, config.dies_down) >= 3
    )


die_case = partial(case, cycles=with_clearing(20_000), when=is_small)


class Bench:
    """Holds every flit that leaves the die to the link that its route gives, and to its content."""

    def __init__(self, rig: Rig[DieConfig]) -> None:
        config, self.rig, self.random = rig.config, rig, rig.new_random()
        self.layout, self.tables = Layout(config, (3, 3)), None
        self.inside = self.layout.by_die[1, 1]
        self.outside = [place for place in self.layout.graph if place not in self.inside]
        self.origin = x, y = self.inside[0]
        self.off = {(x + dx, y + dy) for dx, dy in config.spare_places}
        for pin, value in zip(("x", "y", "columns", "rows"), (x, y, *self.layout.mesh), strict=True):
            rig.write(pin, value)
        link = {"classes": CLASSES, "slots": config.link.depth}
        self._senders = {edge: Sender(rig, f"{edge}_in", **link) for edge in edges(config)}
        self._receivers = [Receiver(rig, f"{edge}_out", **link) for edge in edges(config)]
        self._boards = {edge: rig.scoreboard(f"{edge}_out_flit", key=self._flow) for edge in edges(config)}

    @property
    def workers(self) -> list[Node]:
        return [place for place in self.inside if place not in self.off]

    def turn_off(self, place: Node) -> None:
        self.off.add(place)
        self.rig.write("cores_off", 1 << self.inside.index(place))

    async def load(self, tables: Tables) -> None:
        for place in self.inside:
            self.rig.write("table_for_x", place[0])
            self.rig.write("table_for_y", place[1])
            for beat in table_writes(tables, place):
                self.rig.source("table").send(beat)
            await self.rig.drain()
        self.tables = tables

    def send(self, source: Node, to: Node, message: Message) -> None:
        """Whenever its route enters the die, and with whatever of it leaves again expected."""
        flit = self._flit(source, to, message)
        for edge, entering in self._crossings(source, to):
            (self._senders[edge].send if entering else self._boards[edge].expect)(flit)

    def ask(self, node: Node, request: Message, data: int | None = None, source: Node | None = None) -> None:
        """From `source`, or anywhere outside. A node that computes answers, with `data` if that is given."""
        source = source or self.random.choice(self.outside)
        self.send(source, node, request)
        answer = self._flit(node, source, Message(Packet.ACKNOWLEDGE, request.address, data=data or 0))
        if node not in self.off:
            edge, _ = next(self._crossings(node, source))
            unchecked = ("header",) if data is not None else ("header", "data")
            self._boards[edge].expect(
                {name: value for name, value in answer.items() if name not in unchecked}
            )

    async def settle(self) -> None:
        await self.rig.drain()
        await self.rig.until(lambda: all(end.settled for end in (*self._senders.values(), *self._receivers)))
        await self.rig.until(
            lambda: self.rig.read("idle") and not any(b.pending for b in self._boards.values())
        )

    async def reset(self) -> None:
        for end in (*self._senders.values(), *self._receivers):
            end.reset()
        await self.rig.reset()
        self.tables = None

    def _crossings(self, source: Node, to: Node) -> Iterator[tuple[str, bool]]:
        for here, side in self.tables.route(source, to) if self.tables else noc.route(source, to):
            there = noc.neighbour(here, side)
            if (entering := there in self.inside) != (here in self.inside):
                (x, y), facing = (there, side.opposite) if entering else (here, side)
                along_row = facing in (Direction.EAST, Direction.WEST)
                yield f"{facing.label}_{y - self.origin[1] if along_row else x - self.origin[0]}", entering

    @staticmethod
    def _flit(source: Node, to: Node, message: Message) -> Beat:
        flit = {"header": message.header, "data": message.data, "channel": int(message.is_response)}
        corners = {f"dest_{corner}": value for corner, value in Rectangle.at(to)._asdict().items()}
        return flit | corners | {"source_x": source[0], "source_y": source[1]}

    @staticmethod
    def _flow(flit: Beat) -> object:
        return flit["source_x"], flit["source_y"], rectangle_of(flit), flit["channel"]


def traffic(bench: Bench, count: int) -> None:
    """Flits that pass through, among writes to the nodes."""
    random = bench.random
    for _ in range(count):
        line = Message(Packet.WRITE, 0, WHOLE_LINE, acknowledge=1, data=random.getrandbits(8 * LINE_BYTES))
        source, to = random.sample(bench.outside, 2)
        bench.send(source, to, line)
        if random.random() < 0.3:
            bench.ask(random.choice(bench.inside), line)


async def read_pins(bench: Bench) -> None:
    for node in bench.inside:
        for name, value in zip(("x", "y", "columns", "rows"), (*node, *bench.layout.mesh), strict=True):
            bench.ask(node, Message(Packet.REGISTER_READ, REGISTERS[f"node_{name}"].offset), value)
    await bench.settle()


@die_case()
async def showcase(rig: Rig[DieConfig]) -> None:
    """The neighbour to the west asks the first node for its x. Then all are asked, amid other traffic."""
    bench = Bench(rig)
    x, y = bench.origin
    await rig.step()
    await bench.settle()
    with rig.in_view():
        bench.ask((x, y), Message(Packet.REGISTER_READ, REGISTERS["node_x"].offset), x, source=(x - 1, y))
        await bench.settle()
    traffic(bench, 10)
    await read_pins(bench)


@die_case()
async def flits_cross_it_and_only_the_nodes_that_compute_answer(rig: Rig[DieConfig]) -> None:
    bench = Bench(rig)
    traffic(bench, 400)
    await read_pins(bench)
    bench.turn_off(bench.random.choice(bench.workers))
    traffic(bench, 100)
    await read_pins(bench)


@die_case()
async def its_tables_take_flits_round_each_dead_link(rig: Rig[DieConfig]) -> None:
    bench = Bench(rig)
    links = {tuple(sorted(link)) for link in bench.layout.graph.edges(bench.inside)}
    for one, other in sorted(links):
        try:
            tables = routing_tables(Layout(rig.config, (3, 3), Dead(links=[(one, other)])))
        except CutOff:  # A die of one row has no way round.
            continue
        await bench.load(tables)
        traffic(bench, 60)
        await read_pins(bench)


@die_case()
async def a_reset_in_mid_traffic_leaves_it_empty(rig: Rig[DieConfig]) -> None:
    bench = Bench(rig)
    for _ in range(3):
        await bench.load(routing_tables(bench.layout))
        traffic(bench, 100)
        await rig.step(bench.random.randrange(5, 30))
        await bench.reset()
        await read_pins(bench)
