"""The `mesh` block: routers joined in rows and columns."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..common.shared import shared
from ..config import MeshConfig
from .link.flit import TIME_BITS, link_signature
from .router.top import COUNTERS, FAULT, Router, router_flit
from .topology import Direction, mesh_links


class Mesh(wiring.Component):
    """`columns` × `rows` routers, each with its local links, counters and fault as `node_<x>_<y>_*`.

    The links between routers are the probes `link_<x>_<y>_<direction>`, named for their sender.
    """

    fault_clear: Signal
    idle: Signal

    def __init__(self, config: MeshConfig) -> None:
        self._config = config
        self._nodes = [(x, y) for y in range(config.rows) for x in range(config.columns)]
        self.probes: dict[str, Any] = {}
        link = link_signature(router_flit(config), config.classes)
        node = {
            "in": In(link),
            "out": Out(link),
            "flits": Out(COUNTERS),
            "stalls": Out(COUNTERS),
            "fault": Out(FAULT),
        }
        ports = {f"node_{x}_{y}_{name}": member for x, y in self._nodes for name, member in node.items()}
        super().__init__({**ports, "fault_clear": In(1), "idle": Out(1)})

    def node(self, x: int, y: int, name: str) -> Any:
        """The member `node_<x>_<y>_<name>`."""
        return getattr(self, f"node_{x}_{y}_{name}")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        now = Signal(TIME_BITS)
        m.d.sync += now.eq(now + 1)
        routers = {node: Router(config.router) for node in self._nodes}
        for (x, y), router in routers.items():
            m.submodules[f"router_{x}_{y}"] = shared(router)
            wiring.connect(m, wiring.flipped(self.node(x, y, "in")), router.link_in(Direction.LOCAL))
            wiring.connect(m, router.link_out(Direction.LOCAL), wiring.flipped(self.node(x, y, "out")))
            m.d.comb += [
                router.x.eq(x),
                router.y.eq(y),
                router.columns.eq(config.columns),
                router.rows.eq(config.rows),
                router.now.eq(now),
                router.fault_clear.eq(self.fault_clear),
            ]
            m.d.comb += [
                self.node(x, y, name).eq(getattr(router, name)) for name in ("flits", "stalls", "fault")
            ]
        for (x, y), side, neighbour in mesh_links(config.columns, config.rows):
            link = self.probes[f"link_{x}_{y}_{side.label}"] = routers[x, y].link_out(side)
            wiring.connect(m, link, routers[neighbour].link_in(side.opposite))
        m.d.comb += self.idle.eq(Cat(router.idle for router in routers.values()).all())
        return m
