"""The RTL top level of the `tensix_core` testbench: one core on a 1×1 torus.

Its links are looped back, so its NoC transfers reach its own L1. `core_case`, in `bench.py`, selects it.
"""

from typing import Any

from amaranth import Module
from amaranth.lib import wiring

from ....hw.common.forward import forward
from ....hw.config import TensixCoreConfig
from ....hw.tensix.core.ports import core_ports
from ....hw.tensix.core.top import TensixCore
from ....hw.tensix.torus.topology import torus_links

HERE = (0, 0)


class Alone(wiring.Component):
    """A core with each outgoing link joined to its own incoming one. Its other ports are passed through."""

    def __init__(self, config: TensixCoreConfig) -> None:
        self._core: Any = TensixCore(config)
        self._shown: dict[str, Any] = core_ports(config.buffers)
        self.probes = self._core.probes
        super().__init__(self._shown)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core = core = self._core
        forward(m, self._shown, outer=self, inner=core)
        m.d.comb += [core.x.eq(HERE[0]), core.y.eq(HERE[1]), core.columns.eq(1), core.rows.eq(1)]
        for _, out, _, in_ in torus_links(1, 1):
            wiring.connect(m, getattr(core, out), getattr(core, in_))
        return m
