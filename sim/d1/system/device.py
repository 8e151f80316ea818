"""A `Device` of whole dies, which may have dead parts and be shared among MPI ranks."""

import math
from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from ....hw.config import DieConfig
from ...engine.native import Ranks, mpi_ranks
from ...routing.dead import Dead, Layout
from ...routing.tables import routing_tables
from ...runtime.errors import DeviceError, as_device_errors
from ..device import Device
from ..kernels import placed_matmul
from ..kernels.operands import Biases, Formats
from ..report import Run
from ..types import Floats, Place
from .dies import Assembly, Dies

LARGEST_STAGES = 32 * 1024
"""Bytes in which an all-reduce takes other nodes' sums. A small SRAM gives an eighth of itself."""


class System(Device):
    """A `Device` of whole dies, of which `dies` gives the number across and down.

    `nodes` lists those that compute, die by die, and `mesh` is the size in nodes. With `mpi`, every rank
    makes the same calls and gets the same results, and simulates some of the dies.
    """

    _no_dram = "a System of dies has no DRAM: use a Device"

    def __init__(
        self,
        dies: tuple[int, int] = (1, 1),
        config: DieConfig = DieConfig(),  # noqa: B008 - it is frozen
        *,
        dead: Dead = Dead(),  # noqa: B008
        mpi: bool = False,
        dram: None = None,
    ) -> None:
        if dram is not None:
            raise DeviceError(self._no_dram)
        if not isinstance(config, DieConfig):
            raise DeviceError(f"config must be a DieConfig, not {type(config).__name__}")
        self.ranks = mpi_ranks() if mpi else Ranks()
        with as_device_errors():
            layout = Layout(config, dies, dead)
            self._assembly = Assembly(config, layout, self.ranks)
            self.tables = None if layout.is_whole else routing_tables(layout)
            """What the routers are loaded with, or None if they route by XY."""
            self._assembly.check()
        super().__init__(layout.mesh, config, dram=None)

    def matmul(
        self, a: ArrayLike, b: ArrayLike, *, format: Formats = "bfloat16", bias: Biases = None, **options: Any
    ) -> tuple[Floats, Run]:
        """As `Device.matmul`, with the same bits, but planned by the host for whichever nodes compute.

        There is no `row_major`, and a node must have room for its whole strips of `a` and `b`.
        """
        return placed_matmul.matmul(self, a, b, format=format, bias=bias, **options)

    def _workers(self, mesh: tuple[int, int]) -> list[Place]:
        """Spare and dead cores are left out."""
        return self._assembly.workers

    @property
    def _definitions(self) -> Mapping[str, object]:
        return {
            "D1_SYSTEM_STAGE_BYTES": min(LARGEST_STAGES, self.config.sram_size // 2048 * 256),
            "D1_SYSTEM_PLACES": math.prod(self.mesh),
        }

    def _open(self) -> Dies:
        return Dies(self._assembly, self.tables)
