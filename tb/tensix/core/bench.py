"""The test environment of `tensix_core`, which the tests in `regression.py` and `faults.py` build on.

A program runs first on the reference model, which fills the scoreboards in `checker.py`, and then on the RTL.
Once the core is idle, L1 and the circular buffers' levels are compared too.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from ....hw.common.sram_map import locate
from ....hw.config import LINE_BYTES, TensixCoreConfig
from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import Processor
from ....hw.tensix.noc_ports import l1_config
from ....sim.golden.tensix import core as tensix_core
from ....sim.golden.tensix.noc import NocModel
from ...kit import Rig, case
from ..noc.driver import lag
from .checker import CoreChecker, come_to_rest, compare_memory
from .code import SMALLEST_L1, assemble
from .host import Host
from .top import HERE, Alone

CoreRig = Rig[TensixCoreConfig]
Sources = Mapping[Processor, str]
FEWEST_BUFFERS = 4


def has_room(config: TensixCoreConfig) -> bool:
    return config.l1_size >= SMALLEST_L1 and config.buffers >= FEWEST_BUFFERS


def core_case(*, cycles: int) -> Any:
    """Declares a test that runs on `Alone`, in configurations with enough L1 and circular buffers."""

    def limit(config: TensixCoreConfig) -> int:
        return cycles * (1 + (lag(config.noc) + config.load_cycles + 15) // 16)

    return case(cycles=limit, when=has_room, top=Alone)


class Bench:
    """Runs programs on the core: `load`, `start` and `settle` one, or `run` it.

    L1 is loaded and compared through the back door, directly in its banks.
    """

    def __init__(self, rig: CoreRig) -> None:
        self.rig, self.host, self.random = rig, Host(rig), rig.new_random()
        noc = NocModel(rig.config.noc, columns=1, rows=1, nodes=())
        self.core = CoreChecker(rig, rig.config, noc, HERE)
        l1 = l1_config(rig.config.noc)
        banks = [rig.dut.core_noc[f"l1_crossbar_bank_{bank}"].storage for bank in range(l1.banks)]
        places = (locate(l1, line) for line in range(0, SMALLEST_L1, LINE_BYTES))
        self._rows = [banks[bank][row] for bank, row in places]
        self.put(0, rig.rng.bytes(SMALLEST_L1))
        self._clock_runs = True
        rig.each_cycle(lambda: self._clock_runs and rig.write("now", rig.cycle))

    @property
    def model(self) -> tensix_core.CoreModel:
        return self.core.model

    def put(self, address: int, content: bytes) -> None:
        """Writes bytes into L1, in both the model and the RTL."""
        l1 = self.model.l1
        l1[address : address + len(content)] = np.frombuffer(content, np.uint8)
        for line in range(address // LINE_BYTES, -(-(address + len(content)) // LINE_BYTES)):
            self._rows[line].value = int.from_bytes(l1[line * LINE_BYTES :][:LINE_BYTES].tobytes(), "little")

    def set_clock(self, now: int) -> None:
        """Freezes the time input at `now`, because the model's clock does not run."""
        self._clock_runs, self.model.now = False, now
        self.rig.write("now", now)

    def tolerate(self, causes: Collection[Cause]) -> None:
        self.rig.write("tolerate", sum(1 << cause.value for cause in causes))
        self.model.tolerate(causes)

    def load(self, sources: Sources) -> list[Cause]:
        """Loads a program, runs it on the model, and returns the causes of the model's incidents."""
        for address, line in assemble(sources).lines.items():
            self.put(address, line)
        self.model.start(sources)
        tensix_core.run([self.model])
        causes = [incident.cause for incident in self.model.incidents]
        self.core.expect()
        return causes

    async def start(self, processors: Iterable[Processor]) -> None:
        self.core.start(processors)
        await self.rig.step()
        self.core.start(())

    def peek(self) -> bytes:
        """The RTL's L1, as far as the programs use it."""
        return b"".join(int(row.value).to_bytes(LINE_BYTES, "little") for row in self._rows)

    async def settle(self) -> None:
        await come_to_rest(self.rig, [self.core])
        compare_memory("L1", 0, self.peek(), self.model.l1)
        levels = [self.rig.read(f"levels_{number}") for number in range(self.rig.config.buffers)]
        expected = self.model.dataflow.buffers.levels[: len(levels)].tolist()
        assert levels == expected, f"the levels are {levels}, not {expected}"

    async def run(self, sources: Sources) -> list[Cause]:
        causes = self.load(sources)
        await self.start(sources)
        await self.settle()
        return causes

    async def reset(self) -> None:
        """Resets the core and the model. L1 keeps its contents, and no cause is tolerated."""
        await self.rig.reset()
        await self.rig.step()
        self.core.reset()
        self.model.l1[:SMALLEST_L1] = np.frombuffer(self.peek(), np.uint8)
        self.tolerate(())
