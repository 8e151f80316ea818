"""The `tensix_grid` block: Tensix cores, DRAM banks and vacant places on the two tori."""

from itertools import product
from typing import Protocol

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import Out

from ...common import axi
from ...common.forward import forward
from ...common.interface import Interface
from ...common.shared import shared
from ...common.sram.protocol import SramInterface
from ...config import TensixGridConfig
from ..core.ports import CLOCK_BITS, core_ports
from ..core.top import TensixCore
from ..dram.top import DramNode, axi_signature
from ..torus.topology import torus_links
from ..torus.vacant import VacantNode
from .floorplan import Place, floorplan
from .host import HostSwitch

Node = TensixCore | DramNode | VacantNode


class CoreInterface(Interface, Protocol):
    """The ports that the grid brings out from each core, which `TensixCore` describes.

    They are enough to run a program, to read what it prints, and to say why it stopped or hangs.
    """

    start: Signal
    fault: data.View
    incident: stream.Interface
    event: list[stream.Interface]
    accessed: list[stream.Interface]
    status: list[data.View]
    buffer_wait: list[data.View]
    noc_wait: list[data.View]


CORE_PORTS = ("start", "fault", "incident", "event", "accessed", "status", "buffer_wait", "noc_wait")
"""The members of a `CoreInterface`."""


class TensixGrid(wiring.Component):
    """Tensix cores and DRAM banks, joined by two tori.

    Logical core (x, y) has the ports `core_<x>_<y>_*`, and DRAM bank n the AXI4 master `bank_<n>_*`.
    No output depends combinationally on an input.
    """

    tolerate: Signal
    """A bit for each `Cause` that is to be only a warning, in every core."""
    host: SramInterface
    """One 8-byte port to every L1. That of core n, counted row by row, starts at n × 2 MiB."""
    idle: Signal
    """Only the cycle count changes until an input does."""

    def __init__(self, config: TensixGridConfig) -> None:
        self._config = config
        self._plan = floorplan(config)
        ports = core_ports(config.buffers)
        self._core_ports = {name: ports[name] for name in CORE_PORTS}
        super().__init__(
            {
                **{name: ports[name] for name in ("tolerate", "idle", "host")},
                **{f"core_{x}_{y}": Out(wiring.Signature(self._core_ports)) for x, y in self._plan.cores},
                **{f"bank_{number}": Out(axi_signature(config.dram)) for number in range(config.dram_banks)},
            }
        )

    def core(self, x: int, y: int) -> CoreInterface:
        """The interface `core_<x>_<y>`."""
        return getattr(self, f"core_{x}_{y}")

    def bank(self, number: int) -> axi.Bus:
        """The interface `bank_<number>`."""
        return getattr(self, f"bank_{number}")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan = self._plan
        now = Signal(CLOCK_BITS)
        m.d.sync += now.eq(now + 1)
        switch = HostSwitch(cores=len(plan.cores))
        m.submodules.host_switch = shared(switch)
        wiring.connect(m, wiring.flipped(self.host), switch.host)

        nodes = self._make_cores_and_banks(m, switch)
        for y, x in product(range(plan.rows), range(plan.columns)):
            # Every ring must be whole, so a place with nothing else still has its routers.
            if (x, y) not in nodes:
                nodes[x, y] = VacantNode(ring=self._config.ring)
            node = nodes[x, y]
            m.submodules[f"place_{x}_{y}"] = shared(node)
            # A node learns its place from pins, so all those of a kind are one Verilog module.
            m.d.comb += [
                node.x.eq(x),
                node.y.eq(y),
                node.columns.eq(plan.columns),
                node.rows.eq(plan.rows),
                node.now.eq(now),
            ]
        for link in torus_links(plan.columns, plan.rows):
            wiring.connect(m, getattr(nodes[link.sender], link.out), getattr(nodes[link.receiver], link.in_))
        m.d.comb += self.idle.eq(Cat(part.idle for part in (switch, *nodes.values())).all())
        return m

    def _make_cores_and_banks(self, m: Module, switch: HostSwitch) -> dict[Place, Node]:
        """Joins each to the grid's ports, and returns them by their places."""
        nodes: dict[Place, Node] = {}
        for host_port, (logical, place) in zip(switch.cores, self._plan.cores.items(), strict=True):
            core = TensixCore(self._config.core)
            forward(m, self._core_ports, outer=self.core(*logical), inner=core)
            wiring.connect(m, host_port, core.host)
            m.d.comb += core.tolerate.eq(self.tolerate)
            nodes[place] = core
        for number, place in enumerate(self._plan.banks):
            bank = DramNode(self._config.dram)
            wiring.connect(m, bank.axi, wiring.flipped(self.bank(number)))
            nodes[place] = bank
        return nodes
