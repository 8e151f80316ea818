"""An RTL top level for the `tensix_noc` testbench: three whole nodes on a 3×2 torus.

The tests that need traffic between nodes run on it, and drive it through `Fabric.torus`, in `driver.py`.
"""

from itertools import product
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring

from ....hw.common.shared import shared
from ....hw.config import TensixNocConfig
from ....hw.noc.link.flit import TIME_BITS
from ....hw.tensix.noc.top import TensixNoc
from ....hw.tensix.torus.router import PLACE_PORTS
from ....hw.tensix.torus.topology import torus_links
from ....hw.tensix.torus.vacant import VacantNode

COLUMNS, ROWS = 3, 2
NODES = ((0, 0), (1, 0), (2, 1))
"""The other places are vacant. With three columns, a rectangle's corners differ between the NoCs."""


def prefix(node: tuple[int, int]) -> str:
    return f"node_{node[0]}_{node[1]}"


class Nodes(wiring.Component):
    """A `TensixNoc` at each of `NODES`, and a vacant node at every other position.

    Each of `NODES` has its ports, apart from its pins and links, as `node_<x>_<y>_…`.
    """

    idle: Signal

    def __init__(self, config: TensixNocConfig) -> None:
        self._places: dict[tuple[int, int], Any] = {
            place: TensixNoc(config) if place in NODES else VacantNode(ring=config.ring)
            for place in product(range(COLUMNS), range(ROWS))
        }
        self._members = {
            name: member
            for name, member in self._places[NODES[0]].signature.members.items()
            if name not in PLACE_PORTS and not name.startswith("noc")
        }
        ports = {f"{prefix(node)}_{name}": member for node in NODES for name, member in self._members.items()}
        super().__init__({**ports, "idle": wiring.Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        now, idle = Signal(TIME_BITS), 1
        m.d.sync += now.eq(now + 1)
        for (x, y), place in self._places.items():
            m.submodules[prefix((x, y))] = shared(place)
            pins = {"x": x, "y": y, "columns": COLUMNS, "rows": ROWS, "now": now}
            m.d.comb += [getattr(place, pin).eq(value) for pin, value in pins.items()]
            idle &= place.idle
        m.d.comb += self.idle.eq(idle)
        for sender, out, receiver, in_ in torus_links(COLUMNS, ROWS):
            wiring.connect(m, getattr(self._places[sender], out), getattr(self._places[receiver], in_))
        for node, (name, member) in product(NODES, self._members.items()):
            ours, theirs = getattr(self, f"{prefix(node)}_{name}"), getattr(self._places[node], name)
            if member.is_signature:
                wiring.connect(m, wiring.flipped(ours), theirs)
            else:
                m.d.comb += theirs.eq(ours) if member.flow == wiring.In else ours.eq(theirs)
        return m
