"""A mesh that is loaded, started and read as real hardware would be: through the host bridge's AXI port."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.config import BridgeConfig, NodeConfig
from ...engine.native import Topology
from ...engine.native.engine import as_bytes
from .bridge import BridgeHost, attach
from .mesh import Mesh, mesh_places


class BridgedMesh(Mesh):
    """The nodes start one after another, a round trip apart."""

    def topology(self, mesh: tuple[int, int], config: NodeConfig) -> Topology:
        topology = super().topology(mesh, config)
        corner = mesh_places(mesh).index((0, mesh[1] - 1))
        self._bridge = attach(topology, corner, BridgeConfig(slots=config.link_slots.most))
        return topology

    @cached_property
    def host(self) -> BridgeHost:
        return BridgeHost(self.engine, self._bridge, BridgeConfig())

    def load(self, node: int, address: int, content: ArrayLike | bytes) -> None:
        self.host.write(self.places[node], address, as_bytes(content).tobytes())

    def read(self, node: int, address: int, count: int) -> NDArray[np.uint8]:
        return as_bytes(self.host.read(self.places[node], address, count))

    def start(self, entry: int, threads: int) -> None:
        self.host.start(self.places, entry, threads)
