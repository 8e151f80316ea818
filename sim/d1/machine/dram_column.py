"""The column of DRAM ports on a mesh's east edge, joined as docs/blocks/d1_dram.md says."""

from collections.abc import Mapping, Sequence

from amaranth.utils import ceil_log2

from ....hw.config import DramConfig, NodeConfig
from ...catalogue import BLOCKS
from ...engine.native import Storage, Topology
from ..dram import Dram
from ..types import Place

MOST_LINES = 4096
LINES_BEYOND_LATENCY = 4


def port_config(config: NodeConfig, dram: Dram) -> DramConfig:
    """A port whose links suit the nodes', with enough lines in flight to hide the latency if any has."""
    lines = min(max(DramConfig().lines, 1 << ceil_log2(dram.latency + LINES_BEYOND_LATENCY)), MOST_LINES)
    return config.part(DramConfig, lines=lines)


def add_dram_column(
    topology: Topology, mesh: tuple[int, int], config: NodeConfig, dram: Dram, storages: Sequence[Storage]
) -> Mapping[Place, int]:
    """Adds the ports, and a router in each row that has none. Returns them all, and leaves them unjoined."""
    columns, rows = mesh
    port = port_config(config, dram)
    port_design = BLOCKS["d1_dram"].design(port)
    router_design = BLOCKS["router"].design(port.router) if len(dram.rows) < rows else None
    column = {}
    for y in range(rows):
        if router_design and y not in dram.rows:
            column[columns, y] = topology.add(router_design, x=columns, y=y, columns=columns + 1, rows=rows)
        else:
            column[columns, y] = topology.add(port_design, y=y, columns=columns, rows=rows)
            storage = storages[dram.rows.index(y)] if storages else None
            topology.attach(column[columns, y], "axi", dram.memory, storage)
    return column
