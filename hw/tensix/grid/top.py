"""The `tensix_grid` block: Tensix cores, DRAM banks and vacant places on the two tori."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from ...common.forward import forward
from ...common.shared import shared
from ...config import TensixGridConfig
from ..core.ports import CLOCK_BITS, core_ports
from ..core.top import TensixCore
from ..dram.top import DramNode, axi_signature
from ..torus.topology import torus_links
from ..torus.vacant import VacantNode
from .floorplan import Place, floorplan
from .host import HostSwitch

SHOWN = ("start", "fault", "incident", "event", "stored", "status", "buffer_wait", "noc_wait")
"""Each core's own ports: enough to run a program, to hear it print, and to say why it stopped or hangs."""


class TensixGrid(wiring.Component):
    """Tensix cores and DRAM banks, joined by two tori.

    Logical core (x, y) has the ports `core_<x>_<y>_*`, and DRAM bank n the AXI4 master `bank_<n>_*`.
    No output depends combinationally on an input. While `idle`, only the cycle count changes.
    """

    tolerate: Signal
    host: Any
    idle: Signal

    def __init__(self, config: TensixGridConfig) -> None:
        self._config, self._plan = config, floorplan(config)
        ports: dict[str, Any] = core_ports(config.buffers)
        self._shown = {name: ports[name] for name in SHOWN}
        super().__init__(
            {
                **{name: ports[name] for name in ("tolerate", "idle", "host")},
                **{f"core_{x}_{y}": Out(wiring.Signature(self._shown)) for x, y in self._plan.cores},
                **{f"bank_{number}": Out(axi_signature(config.dram)) for number in range(config.dram_banks)},
            }
        )

    def core(self, x: int, y: int) -> Any:
        """The interface `core_<x>_<y>`."""
        return getattr(self, f"core_{x}_{y}")

    def bank(self, number: int) -> Any:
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

        nodes: dict[Place, Any] = {}
        for port, (logical, place) in zip(switch.cores, plan.cores.items(), strict=True):
            core = nodes[place] = TensixCore(self._config.core)
            forward(m, self._shown, outer=self.core(*logical), inner=core)
            wiring.connect(m, port, core.host)
            m.d.comb += core.tolerate.eq(self.tolerate)
        for number, place in enumerate(plan.banks):
            nodes[place] = DramNode(self._config.dram)
            wiring.connect(m, nodes[place].axi, wiring.flipped(self.bank(number)))
        for x, y in ((x, y) for y in range(plan.rows) for x in range(plan.columns)):
            if (x, y) not in nodes:
                nodes[x, y] = VacantNode(hop_cycles=self._config.hop_cycles)
            m.submodules[f"place_{x}_{y}"] = shared(nodes[x, y])
            pins = {"x": x, "y": y, "columns": plan.columns, "rows": plan.rows, "now": now}
            m.d.comb += [getattr(nodes[x, y], name).eq(value) for name, value in pins.items()]
        for sender, out, receiver, in_ in torus_links(plan.columns, plan.rows):
            wiring.connect(m, getattr(nodes[sender], out), getattr(nodes[receiver], in_))
        m.d.comb += self.idle.eq(Cat(part.idle for part in (switch, *nodes.values())).all())
        return m
