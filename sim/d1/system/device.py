"""A `Device` of whole dies, which may have dead parts and be shared among MPI ranks."""

import math
from collections.abc import Mapping
from pathlib import Path

from ....hw.config import DieConfig
from ...engine.native import Ranks, mpi_ranks
from ...routing.dead import Dead, Layout
from ...routing.tables import routing_tables
from ..buffers import Memory
from ..device import Device
from ..errors import DeviceError, as_device_errors
from ..kernels import placed_matmul
from .dies import Assembly, Dies

LARGEST_STAGES = 32 * 1024
"""Bytes in which an all-reduce takes other nodes' sums. A small SRAM gives an eighth of itself."""


class System(Device):
    """`dies` across and down. `nodes` lists those that compute, die by die, and `mesh` is its size in nodes.

    With `mpi`, every rank makes the same calls and gets the same results, and simulates some of the dies.
    """

    def __init__(
        self,
        dies: tuple[int, int] = (1, 1),
        config: DieConfig = DieConfig(),  # noqa: B008 - it is frozen
        *,
        dead: Dead = Dead(),  # noqa: B008
        mpi: bool = False,
    ) -> None:
        if not isinstance(config, DieConfig):
            raise DeviceError(f"config must be a DieConfig, not {type(config).__name__}")
        self.ranks = mpi_ranks() if mpi else Ranks()
        with as_device_errors():
            layout = Layout(config, dies, dead)
            self._assembly = Assembly(config, layout, self.ranks)
            self.tables = None if layout.is_whole else routing_tables(layout)
            """What the routers are loaded with, or None if they route by XY."""
            self._assembly.check()
        self.nodes, self.mesh, self.config = self._assembly.workers, layout.mesh, config
        self._memory = Memory(self.nodes, config.sram_size)

    matmul = placed_matmul.matmul  # pyright: ignore[reportAssignmentType, reportIncompatibleMethodOverride]

    @property
    def _definitions(self) -> Mapping[str, object]:
        return {
            "D1_SYSTEM_STAGE_BYTES": min(LARGEST_STAGES, self.config.sram_size // 2048 * 256),
            "D1_SYSTEM_PLACES": math.prod(self.mesh),
        }

    def _open(self, timeline: Path | None, mark: int) -> Dies:
        return Dies(self._assembly, self.tables, timeline=timeline, mark=mark)
