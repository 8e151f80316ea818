"""The figures of a kernel's run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ...hw.config import NodeConfig
from ...hw.d1.isa import LANES
from ...hw.d1.scalar.ports import Stall
from .types import Place

MACS_PER_PRODUCT = LANES * LANES * 4
VECTOR_STALLS = ("dependency", "unit", "order")
SMALLEST_SHARE_SHOWN = 0.005


@dataclass(frozen=True)
class Execution:
    """What `execute` gives back. Its cycles are counted from reset, as `cycles()` counts them."""

    start: int
    """The cycle in which the threads were started."""
    end: int
    """The first cycle in which every thread had exited, and the mesh and the DRAM were idle."""
    seconds: float
    """The host's time in the engine."""
    counters: Mapping[Place, Mapping[str, int]] = field(repr=False)
    """Each node's performance counters, by name."""
    dram_bytes: int
    """The bytes read and written on the AXI buses of all the DRAM ports, in whole beats."""
    marks: dict[tuple[Place, int], NDArray[np.int64]] = field(repr=False)
    """For each node and thread, the cycles at which it wrote a byte to the console, in order."""


@dataclass(frozen=True)
class Run:
    """What a run of a kernel gives back. Printed, it is a short summary of where the cycles went."""

    cycles: int
    """From the first entry into the kernel, on any node, to the end of the last store or transfer."""
    macs_done: int
    """The useful multiply-adds, if the call gave `macs`. Otherwise `MACS_PER_PRODUCT` for each product,
    even an `mma_m` that skips rows."""
    activity: Mapping[str, int] = field(repr=False)
    """Every cycle of every node, by what it was doing."""
    counters: Mapping[Place, Mapping[str, int]] = field(repr=False)
    """Each node's performance counters, by name."""
    output: str = field(repr=False)
    """What the kernel printed."""
    seconds: float
    """The host's time in the engine."""
    simulated_cycles: int = field(repr=False)
    """Those that `seconds` covers, which include the start-up code's."""
    config: NodeConfig = field(repr=False)
    warnings: tuple[str, ...] = ()
    """Why the result may be wrong. Each is issued as a `DeviceWarning` too."""
    clipped: int = 0
    """The operands that their format could not hold."""
    dram_bytes: int = 0
    """The bytes read and written on the AXI buses of all the DRAM ports, in whole beats."""

    @property
    def node_cycles(self) -> int:
        return self.cycles * len(self.counters)

    @property
    def utilisation(self) -> float:
        """`macs_done`, as a share of what the matrix units of all the nodes could do in `cycles`."""
        return self.macs_done / (self.config.vector.matmul.macs_per_cycle * self.node_cycles)

    def total(self, counter: str) -> int:
        """The sum of a counter over the nodes."""
        return sum(counters[counter] for counters in self.counters.values())

    @property
    def stalls(self) -> dict[str, int]:
        """Cycles lost, over all the nodes. The parts of a node stall at the same time, so these overlap."""
        slots = {stall.name.lower(): self.total(f"scalar_lost_{stall.name.lower()}") for stall in Stall}
        return {
            **{name: self.activity[name] for name in ("asleep", "finished")},
            **{f"vector_{name}": self.total(f"vector_lost_{name}") for name in VECTOR_STALLS},
            **{f"scalar_{name}": round(count / self.config.issue_width) for name, count in slots.items()},
            "network": self.total("dma_blocked"),
        }

    def _shares(self, cycles: Mapping[str, int], prefix: str = "") -> str:
        shares = {name: count / self.node_cycles for name, count in cycles.items() if name.startswith(prefix)}
        names = sorted(
            (name for name in shares if shares[name] >= SMALLEST_SHARE_SHOWN), key=lambda name: -shares[name]
        )
        return ", ".join(f"{shares[name]:.0%} {name.removeprefix(prefix)}" for name in names) or "none"

    def __str__(self) -> str:
        nodes = len(self.counters)
        stalls = self.stalls
        macs = f": {self.macs_done:,} MACs, {self.utilisation:.1%} of peak" if self.macs_done else ""
        lines = [
            f"{self.cycles:,} cycles on {nodes} {'nodes' if nodes > 1 else 'node'}{macs}",
            f"Cycles:         {self._shares(self.activity)}",
            f"Vector stalls:  {self._shares(stalls, 'vector_')}",
            f"Scalar stalls:  {self._shares(stalls, 'scalar_')}",
        ]
        if transfers := self.total("dma_transfers"):
            flits = self.total("dma_sent") + self.total("dma_served")
            blocked = stalls["network"] / self.node_cycles
            lines.append(
                f"Transfers:      {transfers:,} in {flits:,} flits, blocked in {blocked:.0%} of cycles"
            )
        if self.dram_bytes:
            lines.append(
                f"DRAM:           {self.dram_bytes:,} bytes, {self.dram_bytes / self.cycles:.1f} a cycle"
            )
        lines += (f"Warning:        {warning}" for warning in self.warnings)
        return "\n  ".join(lines)
