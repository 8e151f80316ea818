"""The RTL top level of the `d1_node` testbench: the south-west node of a mesh, joined to a host bridge.

Every test but the unit tests runs on it. The bridge lets `bench.py` reach the node over AXI4, and the
node's east and north links lead to modelled nodes.
"""

from typing import Any

from amaranth import Module
from amaranth.lib import wiring

from ....hw.common.forward import forward
from ....hw.common.shared import shared
from ....hw.config import BridgeConfig, NodeConfig
from ....hw.d1.bridge.top import Bridge
from ....hw.d1.node import Node

COLUMNS, ROWS = 4, 3
HERE = (0, ROWS - 1)
PINS = {"x": HERE[0], "y": HERE[1], "columns": COLUMNS, "rows": ROWS}


def bridge_config(config: NodeConfig) -> BridgeConfig:
    return BridgeConfig(beats=16, slots=config.link_slots.most)


class Corner(wiring.Component):
    """A node at `HERE`, with a host bridge on its outer links.

    The node's own ports, with `axi` and `irq` in place of its west and south links. Its mesh has no DRAM.
    """

    def __init__(self, config: NodeConfig) -> None:
        self._node: Any = Node(config)
        self._bridge: Any = Bridge(bridge_config(config))
        self._shown = {
            name: member
            for name, member in self._node.signature.members.items()
            if name not in PINS and not name.startswith(("west", "south", "dram_ports"))
        }
        self._host_side = {name: self._bridge.signature.members[name] for name in ("axi", "irq")}
        super().__init__({**self._shown, **self._host_side})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        node, bridge = self._node, self._bridge
        m.submodules.node, m.submodules.bridge = shared(node), shared(bridge)
        forward(m, self._shown, outer=self, inner=node)
        forward(m, self._host_side, outer=self, inner=bridge)
        wiring.connect(m, bridge.requests, node.west_in)
        wiring.connect(m, node.south_out, bridge.responses)
        m.d.comb += [getattr(node, pin).eq(value) for pin, value in PINS.items()]
        m.d.comb += [bridge.columns.eq(COLUMNS), bridge.rows.eq(ROWS), bridge.now.eq(node.now)]
        return m
