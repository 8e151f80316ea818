"""The scoreboard for one Tensix core, which the `tensix_core` and `tensix_grid` testbenches share.

The reference model runs a program to its end first. The RTL's events and "incidents" (reports of faults and
warnings) are then matched with the model's as they come, and its status is compared once it is idle.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ....hw.common.sram.protocol import Op
from ....hw.config import TensixCoreConfig
from ....hw.riscv.isa import instructions
from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import Processor
from ....sim.golden.noc.mesh import Node
from ....sim.golden.tensix.core import CoreModel
from ....sim.golden.tensix.dataflow import Incident
from ....sim.golden.tensix.noc import NocModel
from ....sim.golden.tiles import Bytes
from ...kit import Rig

STILL_CYCLES = 8
"""How long a block is watched once it is idle."""


class CoreChecker:
    """Checks the core at `place`, whose port names start with `prefix`, against its reference `model`."""

    def __init__(
        self, rig: Rig[Any], config: TensixCoreConfig, noc: NocModel, place: Node, prefix: str = ""
    ) -> None:
        self._rig, self._config, self._noc, self._prefix = rig, config, noc, prefix
        self.model = CoreModel(instructions(32), config, noc, place)
        self._events = [rig.scoreboard(f"{prefix}event_{processor.value}") for processor in Processor]
        self._accessed = [rig.monitor(f"{prefix}accessed_{processor.value}").beats for processor in Processor]
        self._incidents = rig.scoreboard(
            f"{prefix}incident", key=lambda beat: (beat["processor"], beat["late"])
        )

    def read(self, port: str) -> int:
        return self._rig.read(self._prefix + port)

    def start(self, processors: Iterable[Processor]) -> None:
        """Sets `start`, from the coming cycle on."""
        self._rig.write(f"{self._prefix}start", sum(1 << processor for processor in processors))

    def reset(self) -> None:
        """Starts a new model with the same contents of L1. Call it with `Rig.reset`."""
        old = self.model
        self.model = CoreModel(instructions(32), self._config, self._noc, old.place)
        self.model.l1[:] = old.l1
        for beats in self._accessed:
            beats.clear()

    def expect(self) -> None:
        """Moves the model's events and incidents to the scoreboards."""
        for board, events in zip(self._events, self.model.events, strict=True):
            for event in events:
                board.expect(event._asdict())
            events.clear()
        for incident in self.model.incidents:
            self._incidents.expect(incident._asdict())
        self.model.incidents.clear()

    def compare(self) -> None:
        """Once the core is idle, checks that nothing is owed, and compares the fault, status and accesses."""
        for board in (*self._events, self._incidents):
            assert not board.pending, f"idle is high, but {board.stream.name} owes {board.pending} beats"
        model = self.model
        fault = (model.fault or Incident(Cause.NONE))._asdict()
        expected = {f"fault_{name}": getattr(value, "value", value) for name, value in fault.items()}
        # Where a fault leaves the processors depends on timing.
        for processor, hart in zip(Processor, () if model.fault else model.harts, strict=False):
            loads = [access.address for access in hart.accesses if access.op is not Op.WRITE]
            status = dict.fromkeys(("running", "calling"), processor in model.running)
            status |= {
                "loads": len(loads),
                "stores": sum(access.op is not Op.READ for access in hart.accesses),
            }
            status |= {"loaded": loads[-1] & ~3} if loads else {}
            status |= {"pc": hart.pc} if hart.pc else {}
            expected |= {f"status_{processor.value}_{name}": value for name, value in status.items()}
            accessed = [access._asdict() for access in hart.accessed]
            assert self._accessed[processor] == accessed, f"accessed differs from {processor.name}'s accesses"
        for port, value in expected.items():
            assert self.read(port) == value, f"{self._prefix}{port} is {self.read(port):#x}, not {value:#x}"


def compare_memory(name: str, start: int, got: bytes, memory: Bytes) -> None:
    """Compares `got`, read from the address `start`, with the same bytes of the model's whole `memory`."""
    expected = memory[start : start + len(got)]
    for offset in np.flatnonzero(np.frombuffer(got, np.uint8) != expected)[:1]:
        raise AssertionError(
            f"{name} at {start + offset:#x} holds {got[offset:][:16].hex()}, "
            f"not {expected[offset:][:16].tobytes().hex()}"
        )


async def come_to_rest(rig: Rig[Any], cores: Iterable[CoreChecker]) -> None:
    """Waits for `idle`, checks that the cores have finished by then, and that no output changes after it."""
    await rig.step()
    await rig.until(lambda: rig.read("idle"))
    for core in cores:
        core.compare()
    resting = {port: rig.read(port) for port in rig.outputs}
    for _ in range(STILL_CYCLES):
        await rig.step()
        moved = [port for port, value in resting.items() if rig.read(port) != value]
        assert not moved, f"the block was idle, but {', '.join(moved)} changed"
