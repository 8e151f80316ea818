"""Sends packets through a mesh of RTL routers in the native engine, from an RTL traffic node at each."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from amaranth import Shape
from amaranth.lib import data
from numpy.typing import NDArray

from ..hw.config import RouterConfig, TableRouterConfig
from ..hw.noc.router.top import COUNTER_BITS
from ..hw.noc.topology import Direction, mesh_links
from ..hw.stimulus.traffic_node import LOG_ROW, LOG_ROWS, SCRIPT_ROW, SCRIPT_ROWS, TrafficNode
from .catalogue import BLOCKS
from .engine.native import Engine, Topology
from .routing.dead import Dead, Layout
from .routing.tables import load_tables, routing_tables
from .tools.errors import UsageError
from .verilog.emit import Design, emit


def _record(layout: Any) -> np.dtype[Any]:
    """The NumPy type with the same bytes as an Amaranth layout, whose fields must be whole bytes."""
    if isinstance(layout, data.StructLayout):
        return np.dtype([(str(name), _record(shape)) for name, shape in layout.members.items()])
    return np.dtype(f"<u{Shape.cast(layout).width // 8}")


PACKET = np.dtype(
    [("source", "<i4"), ("dest", "u1", 4), ("release", "<u4"), ("channel", "u1"), ("skip_source", "?")]
)
"""Nodes are numbered y × columns + x, and `dest` is (x0, y0, x1, y1). A source sends its packets in order."""
ARRIVAL = np.dtype([("packet", "<i8"), ("node", "<i4"), ("cycle", "<u4"), ("channel", "u1"), ("intact", "?")])


def router_design(config: RouterConfig) -> Design:
    return BLOCKS["table_router" if isinstance(config, TableRouterConfig) else "router"].design(config)


@cache
def _traffic_design(config: RouterConfig) -> Design:
    return emit(TrafficNode(config), "dojix_traffic")


def join_mesh(
    topology: Topology, routers: dict[tuple[int, int], int], *, delay: int = 0, layout: Layout | None = None
) -> None:
    """Joins the nodes at each (x, y) of a mesh by the links that a router has, if `layout` has them alive."""
    columns, rows = (1 + max(axis) for axis in zip(*routers, strict=True))
    for place, side, neighbour in layout.links if layout else mesh_links(columns, rows):
        topology.join(
            routers[place], f"{side.label}_out", routers[neighbour], f"{side.opposite.label}_in", delay=delay
        )


@dataclass(frozen=True)
class TrafficMesh:
    """A mesh of routers, each with a traffic node that plays a script and logs what arrives.

    The engine numbers the router of node n as 2n, and its traffic node as 2n + 1.
    """

    columns: int
    rows: int
    config: RouterConfig = RouterConfig()  # noqa: RUF009 - it is frozen
    delay: int = 0
    """Extra cycles that the engine adds to each link between routers."""
    dead: Dead | None = None
    """With a `TableRouterConfig` and whole dies: the routers and links that the tables are to avoid."""

    @property
    def nodes(self) -> int:
        return self.columns * self.rows

    @cached_property
    def layout(self) -> Layout | None:
        if self.dead is None:
            return None
        config = self.config
        if (
            not isinstance(config, TableRouterConfig)
            or self.columns % config.die_columns
            or self.rows % config.die_rows
        ):
            raise UsageError("dead parts need a TableRouterConfig, and a mesh of its whole dies")
        return Layout(config, (self.columns // config.die_columns, self.rows // config.die_rows), self.dead)

    def unicasts(self, sources: Any, targets: Any, release: Any = 1) -> NDArray[Any]:
        """Packets between numbered nodes. The first cycle in which one can be sent is 1."""
        sources, targets, release = np.broadcast_arrays(*map(np.atleast_1d, (sources, targets, release)))
        packets = np.zeros(len(sources), PACKET)
        y, x = np.divmod(targets, self.columns)
        packets["source"] = sources
        packets["dest"] = np.stack([x, y, x, y], 1)
        packets["release"] = release
        return packets

    def start(self, packets: NDArray[Any], **options: Any) -> Engine:
        """An engine, made with `options`, whose nodes are about to send `packets`."""
        if not (1 <= self.columns <= 255 and 1 <= self.rows <= 255):
            raise UsageError(f"a mesh is 1 to 255 nodes each way, not {self.columns}×{self.rows}")
        if ((packets["source"] < 0) | (packets["source"] >= self.nodes)).any():
            raise UsageError(f"every source must be 0 to {self.nodes - 1}")
        if (packets["channel"] >= self.config.classes).any():
            raise UsageError(f"every channel must be 0 to {self.config.classes - 1}")
        order, starts = self._by_source(packets)
        if np.diff(starts).max() > SCRIPT_ROWS:
            raise UsageError(f"a node can send {SCRIPT_ROWS} packets in a run, not {np.diff(starts).max()}")
        script = np.zeros(len(packets), _record(SCRIPT_ROW))
        for name in ("release", "channel", "skip_source"):
            script[name] = packets[name][order]
        for index, corner in enumerate(("x0", "y0", "x1", "y1")):
            script["dest"][corner] = packets["dest"][order, index]

        engine = Engine(self._topology(), **options)
        if self.layout:
            routers = {(x, y): 2 * (y * self.columns + x) for x, y in self.layout.graph}
            load_tables(engine, routers, routing_tables(self.layout))
            engine.rewind()
        for node in range(self.nodes):
            engine.load(2 * node + 1, "script.storage", script[starts[node] : starts[node + 1]])
            engine.set(2 * node + 1, "length", starts[node + 1] - starts[node])
        return engine

    def arrivals(self, engine: Engine, packets: NDArray[Any]) -> NDArray[Any]:
        """What has been received so far: node by node, in order of arrival."""
        order, starts = self._by_source(packets)
        counts = [engine.get(2 * node + 1, "received") for node in range(self.nodes)]
        if max(counts) > LOG_ROWS:
            raise UsageError(f"a node can log {LOG_ROWS} packets in a run, not {max(counts)}")
        logs = [engine.read(2 * node + 1, "log.storage", count=count) for node, count in enumerate(counts)]
        log = np.concatenate(logs).view(_record(LOG_ROW)).ravel()
        arrivals = np.zeros(len(log), ARRIVAL)
        sources = log["source"]["y"].astype(int) * self.columns + log["source"]["x"]
        arrivals["packet"] = order[starts[sources] + log["index"]]
        arrivals["node"] = np.repeat(np.arange(self.nodes), counts)
        arrivals["cycle"] = log["arrival"]
        arrivals["channel"] = log["channel"]
        arrivals["intact"] = log["intact"]
        return arrivals

    def counters(self, engine: Engine, name: str) -> NDArray[np.uint32]:
        """The routers' `flits` or `stalls`, by [y, x, direction]."""
        size = len(Direction) * COUNTER_BITS // 8
        content = b"".join(engine.get(2 * node, name).to_bytes(size, "little") for node in range(self.nodes))
        return np.frombuffer(content, "<u4").reshape(self.rows, self.columns, len(Direction))

    def _by_source(self, packets: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Sorts packets by source. Returns their order, and where each node's start in it."""
        order = np.argsort(packets["source"], kind="stable")
        return order, np.searchsorted(packets["source"][order], np.arange(self.nodes + 1))

    def _topology(self) -> Topology:
        topology = Topology()
        routers = {}
        for y in range(self.rows):
            for x in range(self.columns):
                router = topology.add(
                    router_design(self.config), x=x, y=y, columns=self.columns, rows=self.rows
                )
                traffic = topology.add(_traffic_design(self.config), place_x=x, place_y=y)
                topology.join(traffic, "o", router, "local_in")
                topology.join(router, "local_out", traffic, "i")
                routers[x, y] = router
        join_mesh(topology, routers, delay=self.delay, layout=self.layout)
        return topology
