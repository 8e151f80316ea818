"""Describes a mesh's DRAM: where its ports are, and the memory behind each."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from ...hw.common.axi import PAGE_BYTES
from ...hw.common.sram.protocol import ADDRESS_BITS
from ...hw.config import LINE_BYTES, DieNodeConfig, NodeConfig
from ...hw.d1.dma.packets import DRAM_ROWS
from ..engine.native.axi_memory import LONGEST_LATENCY, AxiMemory
from ..runtime.arguments import as_integer
from ..runtime.errors import DeviceError

LARGEST_SIZE = 1 << ADDRESS_BITS


@dataclass(frozen=True)
class Dram:
    """DRAM ports on the east edge of a mesh. Each has a memory, and an address space, of its own."""

    rows: Sequence[int] = (0,)
    """The row of the mesh that each port stands in. It is kept as a tuple."""
    size: int = LARGEST_SIZE
    """The bytes behind each port."""
    latency: int = 200
    """The memory's cycles from a read's address to its first beat, or a write's last beat to its response."""
    bytes_per_cycle: float = LINE_BYTES
    """The bandwidth of each port's memory, which reads and writes share."""

    def __post_init__(self) -> None:
        if not np.iterable(self.rows):
            raise DeviceError(f"rows must list the row of each DRAM port, as [0] does, not {self.rows!r}")
        rows = tuple(as_integer("a DRAM port's row", row, 0, DRAM_ROWS - 1) for row in self.rows)
        if not rows:
            raise DeviceError("rows must list at least one DRAM port: for none, pass dram=None")
        if len(set(rows)) < len(rows):
            raise DeviceError(f"a row has room for one DRAM port, but rows is {list(rows)}")
        size = as_integer("a DRAM port's size", self.size, PAGE_BYTES, LARGEST_SIZE)
        if size % PAGE_BYTES:
            raise DeviceError(f"a DRAM port's size must be a multiple of {PAGE_BYTES:,}, not {size:,}")
        latency = as_integer("the DRAM's latency", self.latency, 1, LONGEST_LATENCY)
        rate = self.bytes_per_cycle
        if not (isinstance(rate, Real) and 1 <= float(rate) <= LINE_BYTES):
            raise DeviceError(f"the DRAM's bytes_per_cycle must be 1 to {LINE_BYTES}, not {rate!r}")
        for name, value in {"rows": rows, "size": size, "latency": latency}.items():
            object.__setattr__(self, name, value)

    @property
    def memory(self) -> AxiMemory:
        """The engine's model of one port's memory."""
        return AxiMemory(size=self.size, latency=self.latency, bytes_per_cycle=float(self.bytes_per_cycle))


def dram_for(dram: Dram | None, mesh_rows: int, config: NodeConfig) -> Dram | None:
    """The DRAM that a mesh gets when it is asked for `dram`. A die's nodes go without the default one."""
    if not isinstance(dram, Dram | None):
        raise DeviceError(f"dram must be a Dram or None, not {type(dram).__name__}")
    if dram and isinstance(config, DieNodeConfig):
        if dram != Dram():
            raise DeviceError("a die's nodes cannot have DRAM: use a NodeConfig")
        return None
    if dram and max(dram.rows) >= mesh_rows:
        raise DeviceError(f"a DRAM port is in row {max(dram.rows)}, but the mesh's last is {mesh_rows - 1}")
    return dram
