"""The test environment of `tensix_grid`, which the tests in `regression.py` build on.

It has a scoreboard for each core, and an AXI4 memory and protocol checker for each DRAM bank. Programs run
first on the reference model and then on the RTL. L1 is reached only through the host port, with no back door.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ....hw.config import TensixGridConfig
from ....hw.tensix.faults import Cause
from ....hw.tensix.grid.floorplan import Place, floorplan
from ....hw.tensix.grid.host import CORE_BYTES
from ....sim.golden.tensix import core as tensix_core
from ....sim.golden.tensix.noc import NocModel
from ...dram.axi import AxiChecker, StallingRam
from ...kit import Rig, case
from ..core.bench import Sources, has_room
from ..core.checker import CoreChecker, come_to_rest, compare_memory
from ..core.code import SMALLEST_L1, assemble
from ..core.host import Host

GridRig = Rig[TensixGridConfig]


def suits(config: TensixGridConfig) -> bool:
    """Whether these tests run in this configuration: a compact grid of up to four cores, with enough memory.

    Verilator builds every position of the grid separately, so larger grids are left to the native engine.
    """
    is_small = config.columns * config.rows <= 4 and config.floorplan == "compact"
    return is_small and has_room(config) and 1 << config.address_bits >= SMALLEST_L1


def grid_case(*, cycles: int) -> Any:
    """Declares a test whose cycle limit is `cycles` for each core, multiplied by the cycles of a hop."""
    return case(
        cycles=lambda config: cycles * config.columns * config.rows * config.hop_cycles,
        when=suits,
    )


class Bench:
    """Loads and runs programs on the grid's cores, and compares the results with the reference model.

    Cores are numbered as the host numbers them, and banks as their ports are.
    """

    def __init__(self, rig: GridRig) -> None:
        config = rig.config
        self.rig, self.host, self.plan = rig, Host(rig), floorplan(config)
        plan = self.plan
        self.places: list[Place] = list(plan.cores.values())
        self.noc = NocModel(config.noc, columns=plan.columns, rows=plan.rows, nodes=(), banks=plan.banks)
        self.cores = [
            CoreChecker(rig, config.core, self.noc, place, f"core_{x}_{y}_")
            for (x, y), place in plan.cores.items()
        ]
        names = [f"bank_{number}" for number in range(config.dram_banks)]
        self.rams = [StallingRam(rig, name, size=1 << config.address_bits).ram for name in names]
        self._checkers = [AxiChecker(rig, name) for name in names]

    def put(self, core: int, address: int, content: bytes) -> None:
        self.cores[core].model.l1[address : address + len(content)] = np.frombuffer(content, np.uint8)
        self.host.write(core * CORE_BYTES + address, content)

    def check(self, core: int, address: int, length: int) -> None:
        """Has the host read that much of L1, and expects the model's."""
        self.host.check(core * CORE_BYTES + address, self.cores[core].model.l1[address:][:length].tobytes())

    def put_in_bank(self, bank: int, address: int, content: bytes) -> None:
        self.noc.l1[self.plan.banks[bank]][address:][: len(content)] = np.frombuffer(content, np.uint8)
        self.rams[bank].write(address, content)

    def tolerate(self, causes: Collection[Cause]) -> None:
        self.rig.write("tolerate", sum(1 << cause.value for cause in causes))
        for core in self.cores:
            core.model.tolerate(causes)

    async def start(self, programs: Mapping[int, Sources]) -> None:
        """Loads each core's program, runs them all on the model, and then starts them."""
        for number, sources in programs.items():
            for address, line in assemble(sources).lines.items():
                self.put(number, address, line)
            self.cores[number].model.start(sources)
        await self.rig.drain()
        tensix_core.run([core.model for core in self.cores])
        for number, core in enumerate(self.cores):
            core.expect()
            core.start(programs.get(number, ()))
        await self.rig.step()
        for core in self.cores:
            core.start(())

    async def settle(self) -> None:
        await come_to_rest(self.rig, self.cores)
        assert all(checker.settled for checker in self._checkers), "idle is high with an access in flight"
        for number, (ram, place) in enumerate(zip(self.rams, self.plan.banks, strict=True)):
            compare_memory(f"bank {number}", 0, ram.read(0, SMALLEST_L1), self.noc.l1[place])

    async def run(self, programs: Mapping[int, Sources]) -> None:
        await self.start(programs)
        await self.settle()

    async def reset(self) -> None:
        """Resets the grid. Writes in flight may or may not have landed, so the model copies the DRAM."""
        await self.rig.reset()
        for agent in (*self.cores, *self._checkers):
            agent.reset()
        for number, ram in enumerate(self.rams):
            self.put_in_bank(number, 0, ram.read(0, SMALLEST_L1))
        self.tolerate(())
