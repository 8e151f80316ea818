"""A grid of `tensix_core` blocks and DRAM banks in the native engine. Its memories last from run to run."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.config import TensixGridConfig
from ....hw.tensix.grid.floorplan import Place, floorplan
from ....hw.tensix.noc_ports import l1_config
from ...catalogue import BLOCKS
from ...engine.banks import Banks
from ...engine.native import AxiMemory, Engine
from ...tools.errors import UsageError
from ...torus import DEFAULT_BANK, dram_design, torus_topology, vacant_design
from .written import WrittenMap


class GridMachine:
    """The cores and DRAM banks on their torus.

    Each bank has its own copy of the model `memory`. A `core` is in logical coordinates.
    """

    def __init__(
        self, config: TensixGridConfig, memory: AxiMemory = DEFAULT_BANK, threads: int | None = None
    ) -> None:
        self.config = config
        self.memory = memory
        self.floorplan = floorplan(config)
        self.design = BLOCKS["tensix_core"].design(config.core)
        columns = self.floorplan.columns
        cores = self.floorplan.cores
        banks = self.floorplan.banks
        designs = dict.fromkeys(cores.values(), self.design) | dict.fromkeys(banks, dram_design(config.dram))
        topology = torus_topology(
            [
                [designs.get((x, y)) or vacant_design(config.ring) for x in range(columns)]
                for y in range(self.floorplan.rows)
            ]
        )
        self._nodes = {core: y * columns + x for core, (x, y) in cores.items()}
        self.bank_nodes = [y * columns + x for x, y in banks]
        for node in self.bank_nodes:
            topology.attach(node, "axi", memory)
        self.written = {core: WrittenMap.blank(config.l1_size) for core in cores}
        """What the host has put in each core's L1, and what earlier runs have left there."""
        self.engine = Engine(topology, threads=threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.engine.close()

    def reset(self) -> None:
        """Stops whatever is going on, and completes any waves."""
        for node in self._nodes.values():
            self.engine.set(node, "start", 0)
        self.engine.reset()

    def node(self, core: Place) -> int:
        """A core's number in the engine."""
        if core not in self._nodes:
            raise UsageError(f"there is no core {core} in a grid of {self.config.columns}×{self.config.rows}")
        return self._nodes[core]

    def load_l1(self, core: Place, address: int, data: ArrayLike | bytes) -> None:
        self._l1(core).load(address, data)
        size = len(data) if isinstance(data, bytes) else np.asarray(data).nbytes
        self.written[core].mark(address, address + size)

    def read_l1(self, core: Place, address: int, count: int) -> NDArray[np.uint8]:
        return self._l1(core).read(address, count)

    def load_dram(self, bank: int, address: int, data: ArrayLike | bytes) -> None:
        self.engine.load_bytes(self._bank(bank), "axi", address, data)

    def read_dram(self, bank: int, address: int, count: int) -> NDArray[np.uint8]:
        return self.engine.read_bytes(self._bank(bank), "axi", address, count)

    def _l1(self, core: Place) -> Banks:
        return Banks(self.engine, self.node(core), l1_config(self.config.noc), "noc.l1_crossbar_bank")

    def _bank(self, bank: int) -> int:
        if bank not in range(len(self.bank_nodes)):
            raise UsageError(f"a DRAM bank is 0 to {len(self.bank_nodes) - 1}, not {bank}")
        return self.bank_nodes[bank]
