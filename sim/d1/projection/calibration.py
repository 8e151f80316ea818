"""Fits the analytic model to runs of the RTL, and compares it with others."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....hw.d1.isa import LANES
from ...catalogue import BLOCKS
from ...golden.noc.mesh import Rectangle
from ...routing.dead import Dead
from ...tools.cache import cached, say, source_digest
from ...tools.errors import ToolError
from ..kernels.operands import element_bytes
from ..system.device import System
from .timing import DIE, AllReduceTime, GemmTime, Patch


def _operands(*shapes: tuple[int, int]) -> list[NDArray[np.float32]]:
    """Small random integers, whose products and sums are exact in every format and in any order."""
    rng = np.random.default_rng(0)
    return [rng.integers(-4, 5, shape).astype(np.float32) for shape in shapes]


def _check(case: object, result: NDArray[np.float32], exact: NDArray[np.float32]) -> None:
    if wrong := np.count_nonzero(result != exact):
        raise ToolError(f"the {case} is wrong in {wrong} elements, so its cycles say nothing")


@dataclass(frozen=True)
class Gemm:
    patch: Patch
    strips: int
    """Of A, and of B, on each node."""
    depth: int
    format: str = "bfloat16"

    @property
    def shape(self) -> tuple[int, int, int]:
        return LANES * self.strips * self.patch.rows, self.depth, LANES * self.strips * self.patch.columns

    def __str__(self) -> str:
        return f"GEMM {'×'.join(map(str, self.shape))}, {self.format}"

    def run(self, system: System) -> int:
        m, k, n = self.shape
        a, b = _operands((m, k), (k, n))
        c, run = system.matmul(a, b, format=self.format)
        _check(self, c, a @ b)
        return run.cycles

    def predict(self, time: GemmTime) -> float:
        return time.cycles(self.patch, self.strips, self.depth, self.strips, element_bytes(self.format))


@dataclass(frozen=True)
class AllReduce:
    patch: Patch
    size: int

    def __str__(self) -> str:
        return f"all-reduce of {self.size // 1024} KiB"

    def run(self, system: System) -> int:
        (terms,) = _operands((len(system.nodes), self.size // 4))
        sums, run = system.all_reduce(terms)
        _check(self, sums, terms.sum(axis=0))
        return run.cycles

    def predict(self, time: AllReduceTime) -> float:
        return time.cycles(self.patch.places, self.size)


Case = Gemm | AllReduce

CALIBRATION: Sequence[Case] = (
    *(Gemm(Patch(side, side), *shape) for side in (1, 2, 4) for shape in ((1, 512), (2, 128), (4, 256))),
    *(AllReduce(Patch(side, side), size) for side in (2, 4, 6) for size in (1024, 8192, 65536)),
)
_UNSEEN = (Patch(3, 2), Patch(5, 5), Patch(9, 7), Patch(6, 4, 15, 0), Patch(8, 8, 14, 16), Patch(18, 19))
CHECKS: Sequence[Case] = (
    *(Gemm(patch, *shape) for patch in _UNSEEN for shape in ((3, 384, "bfloat16"), (2, 512, "cfloat8_143"))),
    *(AllReduce(patch, size) for patch in _UNSEEN for size in (4096, 49152)),
)
"""On other meshes, two of which lie across the edges between dies."""


@cache
def _inputs() -> list[object]:
    """All that decides a run's cycles."""
    designs = BLOCKS["d1_node"].design(DIE.node), BLOCKS["link_bridge"].design(DIE.link)
    return [
        [each.digests for each in designs],
        source_digest("sw/d1", "sw/common", "sim/d1", "sim/routing", "sim/engine"),
    ]


def simulated(case: Case) -> int:
    """Its cycles on the RTL, which are kept in the cache. The cores outside its patch are turned off."""

    def make(folder: Path) -> None:
        say(f"Simulating {case} on {case.patch.columns}×{case.patch.rows}")
        (x0, y0), (x1, y1) = case.patch.corners.tolist()
        dies = x1 // DIE.die_columns + 1, y1 // DIE.die_rows + 1
        everywhere = Rectangle(0, 0, dies[0] * DIE.die_columns - 1, dies[1] * DIE.die_rows - 1).nodes()
        off = set(everywhere) - set(Rectangle(x0, y0, x1, y1).nodes())
        with System(dies, replace(DIE, spares=0), dead=Dead(cores=off)) as system:
            (folder / "cycles").write_text(str(case.run(system)), encoding="utf-8")

    return int(cached("runs", (_inputs(), case), "cycles", make).read_text(encoding="utf-8"))


def _fit(kind: Any, cases: Sequence[Any]) -> Any:
    from scipy.optimize import least_squares  # Slow to import.

    measured = np.array([simulated(case) for case in cases])

    def errors(values: Sequence[float]) -> Any:
        return [case.predict(kind(*values)) for case in cases] / measured - 1

    return kind(
        *least_squares(errors, np.ones(len(fields(kind))), bounds=(0, np.inf), x_scale="jac").x.tolist()
    )


@dataclass(frozen=True)
class Times:
    gemm: GemmTime
    all_reduce: AllReduceTime

    def predict(self, case: Case) -> float:
        return case.predict(self.gemm) if isinstance(case, Gemm) else case.predict(self.all_reduce)

    def error(self, case: Case) -> float:
        return self.predict(case) / simulated(case) - 1


def calibrate() -> Times:
    pairs = ((GemmTime, Gemm), (AllReduceTime, AllReduce))
    return Times(
        *(_fit(time, [case for case in CALIBRATION if isinstance(case, kind)]) for time, kind in pairs)
    )
