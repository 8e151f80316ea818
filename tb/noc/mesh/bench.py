"""The test environment of `mesh`: a link driver, a receiver and a scoreboard at every node.

Whatever a test in `regression.py` sends, the reference model predicts which nodes receive it and which links
carry it.
"""

from functools import partial

import numpy as np

from ....hw.config import MeshConfig
from ....hw.noc.link.flit import TIME_BITS
from ....hw.noc.topology import Direction, mesh_links
from ....sim.golden.noc import mesh as noc
from ....sim.golden.noc.mesh import Node, Rectangle
from ...kit import Beat, Rig
from ..flits import NONE, counters, flow_of, random_flit, read_fault, rectangle_of
from ..links import router_receiver, router_sender


def prefix(node: Node) -> str:
    return f"node_{node[0]}_{node[1]}"


class Bench:
    """Checks deliveries and `idle` in every cycle, and each link's flit count in `settle`.

    Create it straight after a reset, as it predicts the flits' timestamps from that cycle.
    """

    def __init__(self, rig: Rig[MeshConfig], *, idle: float = 0, stall: float = 0) -> None:
        config = rig.config
        self.rig, self.random = rig, rig.new_random()
        self.whole = Rectangle(0, 0, config.columns - 1, config.rows - 1)
        self.nodes = self.whole.nodes()
        local = Direction.LOCAL
        self.senders = {
            node: router_sender(rig, f"{prefix(node)}_in", local, idle=idle) for node in self.nodes
        }
        self.receivers = {n: router_receiver(rig, f"{prefix(n)}_out", local, stall=stall) for n in self.nodes}
        self._boards = {node: rig.scoreboard(f"{prefix(node)}_out_flit", key=flow_of) for node in self.nodes}
        self._links = {
            (x, y, side): rig.monitor(f"link_{x}_{y}_{side.label}_flit")
            for (x, y), side, _ in mesh_links(config.columns, config.rows)
        }
        self._start()
        for node, sender in self.senders.items():
            sender.monitor.on_beat(partial(self._enter, node))
        rig.each_cycle(self._check_idle)

    def _start(self) -> None:
        self._epoch = self.rig.cycle + 1
        self._owed = 0
        self._sent: list[tuple[int, ...]] = []
        self._earlier = {link: len(monitor.beats) for link, monitor in self._links.items()}

    async def reset(self) -> None:
        for agent in (*self.senders.values(), *self.receivers.values()):
            agent.reset()
        await self.rig.reset()
        self._start()

    def send(self, source: Node, rectangle: Rectangle, channel: int = 0, **fields: int) -> None:
        self.senders[source].send(random_flit(self.random, self.rig.config, rectangle, channel) | fields)

    def send_random(self, count: int) -> None:
        """Queues `count` packets at each node, about a third of them to random rectangles."""
        for source in self.nodes * count:
            one, other = self.random.choices(self.nodes, k=2)
            xs, ys = zip(one, other if self.random.random() < 1 / 3 else one, strict=True)
            channel, skip = self.random.randrange(self.rig.config.classes), self.random.getrandbits(1)
            self.send(source, Rectangle(min(xs), min(ys), max(xs), max(ys)), channel, skip_source=skip)

    def faults(self) -> dict[Node, Beat]:
        faults = {node: read_fault(self.rig, f"{prefix(node)}_fault") for node in self.nodes}
        return {node: fault for node, fault in faults.items() if fault["cause"] != NONE}

    async def settle(self, faults: dict[Node, Beat] | None = None) -> None:
        """Empties the mesh, and checks its loads and that it has these faults alone."""
        rig, agents = self.rig, (*self.senders.values(), *self.receivers.values())
        await rig.until(lambda: all(agent.settled for agent in agents) and not self._undelivered())
        await rig.step(2 + rig.config.link_delay)
        assert rig.read("idle"), "the mesh is empty and not idle"
        assert self.faults() == (faults or {}), f"the faults are {self.faults()}, not {faults}"
        sent = np.array(self._sent, int).reshape(-1, 7)
        loads = noc.link_loads(rig.config.columns, rig.config.rows, sent[:, :2], sent[:, 2:6], sent[:, 6])
        for x, y in self.nodes:
            flits = counters(rig.read(f"{prefix((x, y))}_flits"))
            assert flits == loads[y, x].tolist(), f"({x}, {y}) counted {flits}, not {loads[y, x]}"
        for (x, y, side), monitor in self._links.items():
            carried = len(monitor.beats) - self._earlier[x, y, side]
            assert carried == loads[y, x, side], f"{monitor.stream.name} carried {carried} flits"

    def _undelivered(self) -> int:
        return sum(board.pending for board in self._boards.values())

    def _enter(self, source: Node, flit: Beat) -> None:
        """Expects a flit that has entered at `source`, with its source and timestamp, at each receiver."""
        config, rectangle, skip = self.rig.config, rectangle_of(flit), flit["skip_source"]
        birth = (self.rig.cycle - self._epoch) % (1 << TIME_BITS)
        flit = flit | {"source_x": source[0], "source_y": source[1], "birth": birth}
        self._sent.append((*source, *rectangle, skip))
        if rectangle.fits(config.columns, config.rows):
            for node in noc.receivers(source, rectangle, bool(skip)):
                self._boards[node].expect(flit, inputs=f"{prefix(source)}_in in cycle {self.rig.cycle}")

    def _check_idle(self) -> None:
        assert not (self._owed and self.rig.read("idle")), f"idle with {self._owed} flits on their way"
        self._owed = self._undelivered()
