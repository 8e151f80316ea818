"""The `mesh` block: routers joined in rows and columns."""

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..common.shared import shared
from ..config import MeshConfig
from .link.flit import TIME_BITS, LinkInterface, link_signature
from .router.top import COUNTERS, FAULT, Router, router_flit
from .topology import Direction, mesh_links


class Mesh(wiring.Component):
    """`columns` × `rows` routers, each with its local links, counters and fault as `node_<x>_<y>_*`.

    A flit that crosses h links takes 1 + h × (1 + `link_delay`) cycles if nothing is in its way. The links
    between routers are the probes `link_<x>_<y>_<direction>`, named for their sender.
    """

    fault_clear: Signal
    """Clears every router's fault."""
    idle: Signal
    """Every router is idle."""

    def __init__(self, config: MeshConfig) -> None:
        self._config = config
        self._places = [(x, y) for y in range(config.rows) for x in range(config.columns)]
        self.probes: dict[str, LinkInterface] = {}
        link = link_signature(router_flit(config), config.classes)
        ports = {}
        for x, y in self._places:
            ports |= {
                f"node_{x}_{y}_in": In(link),
                f"node_{x}_{y}_out": Out(link),
                f"node_{x}_{y}_flits": Out(COUNTERS),
                f"node_{x}_{y}_stalls": Out(COUNTERS),
                f"node_{x}_{y}_fault": Out(FAULT),
            }
        super().__init__({**ports, "fault_clear": In(1), "idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        # One time base for all, so that the births of flits from different sources can be compared.
        now = Signal(TIME_BITS)
        m.d.sync += now.eq(now + 1)

        routers = {(x, y): self._add_router(m, x, y, now) for x, y in self._places}
        for (x, y), side, neighbour in mesh_links(config.columns, config.rows):
            link = routers[x, y].link_out(side)
            wiring.connect(m, link, routers[neighbour].link_in(side.opposite))
            self.probes[f"link_{x}_{y}_{side.label}"] = link
        m.d.comb += self.idle.eq(Cat(router.idle for router in routers.values()).all())
        return m

    def _add_router(self, m: Module, x: int, y: int, now: Signal) -> Router:
        """Adds the router at (x, y), and joins it to the ports `node_<x>_<y>_*`."""
        config = self._config
        router = Router(config.router)
        m.submodules[f"router_{x}_{y}"] = shared(router)
        node = f"node_{x}_{y}"
        wiring.connect(m, wiring.flipped(getattr(self, f"{node}_in")), router.link_in(Direction.LOCAL))
        wiring.connect(m, router.link_out(Direction.LOCAL), wiring.flipped(getattr(self, f"{node}_out")))
        m.d.comb += [
            router.x.eq(x),
            router.y.eq(y),
            router.columns.eq(config.columns),
            router.rows.eq(config.rows),
            router.now.eq(now),
            router.fault_clear.eq(self.fault_clear),
            getattr(self, f"{node}_flits").eq(router.flits),
            getattr(self, f"{node}_stalls").eq(router.stalls),
            getattr(self, f"{node}_fault").eq(router.fault),
        ]
        return router
