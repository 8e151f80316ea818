"""Projects a step of training from one node to an ExaPOD. docs/guides/projection.md gives the assumptions."""

import math
from dataclasses import dataclass
from itertools import product

from ....hw.d1.isa import LANES
from ...tools.errors import UsageError
from ..buffers import PROGRAM_BYTES
from ..kernels.common import FLOAT_BYTES
from ..kernels.operands import element_bytes
from .calibration import Times
from .timing import DIE, Patch

HERTZ = 2e9
DIES = {"die": (1, 1), "tile": (5, 5), "cabinet": (20, 15), "ExaPOD": (60, 50)}
MAX_STRIPS = 12
MAX_DEPTH = 512
"""With `MAX_STRIPS`, the limits of one product on a node.

Its panels and its block of C then take under half of the free SRAM.
"""
ROOM = (DIE.sram_size - PROGRAM_BYTES) // 2
"""The other half, which is for the model."""


@dataclass(frozen=True)
class Workload:
    """A stack of square layers, trained on `batch` samples a step in all."""

    parameters: int
    width: int
    batch: int
    format: str

    def __post_init__(self) -> None:
        element_bytes(self.format)
        for name, least, most in (
            ("width", LANES, 1e6),
            ("parameters", self.width**2, 1e15),
            ("batch", 1, 1e12),
        ):
            if not least <= getattr(self, name) <= most:
                hint = ", and at least width squared" if name == "parameters" else ""
                raise UsageError(
                    f"{name} must be {least:,} to {most:,.0f}{hint}, not {getattr(self, name):,}"
                )

    @property
    def state_bytes(self) -> int:
        """As `Trainer` keeps it: a weight, a gradient and a velocity in FP32, and a narrow weight."""
        return self.parameters * (3 * FLOAT_BYTES + element_bytes(self.format))


@dataclass(frozen=True)
class Projection:
    nodes: int
    memory_used: float
    """One copy of the model, over the room for it. Above 1, the times only suppose that it fits."""
    copies: int
    gemm_seconds: float
    all_reduce_seconds: float
    efficiency: float
    """The step's multiply-adds, over what the nodes could do in its time."""


def _split(total: int, parts: int, most: int) -> tuple[int, int]:
    """Divides `total` among `parts`, which do at most `most` in a pass. Gives the passes, and their size."""
    share = math.ceil(total / parts)
    passes = math.ceil(share / most)
    return passes, math.ceil(share / passes)


def _step(times: Times, work: Workload, mesh: Patch, copy: Patch) -> tuple[float, float, int]:
    """The cycles of the products and of the all-reduce, if each `copy` of nodes holds the whole model."""
    grid = Patch(mesh.columns // copy.columns, mesh.rows // copy.rows)
    copies = grid.columns * grid.rows
    b_passes, b_strips = _split(math.ceil(work.width / LANES), copy.columns, MAX_STRIPS)
    a_passes, a_strips = _split(math.ceil(work.batch / copies / LANES), copy.rows, MAX_STRIPS)
    k_passes, depth = _split(work.width, 1, MAX_DEPTH)
    one_pass = times.gemm.cycles(copy, a_strips, depth, b_strips, element_bytes(work.format))
    # A layer takes three products: one forward, and two backward.
    gemm = 3 * work.parameters / work.width**2 * a_passes * k_passes * b_passes * one_pass

    # Each node sums its share with its twins in the other copies, and all of those trees use the same links.
    gradient = work.parameters * FLOAT_BYTES
    uncontended = times.all_reduce.cycles(grid.places * copy[:2], gradient / (copy.columns * copy.rows))
    link_bound = (copies > 1) * 3 * gradient / (min(copy[:2]) * DIE.link_bytes_per_cycle)
    return gemm, max(uncontended, link_bound), copies


def _sides(whole: int) -> set[int]:
    """The lengths to try for one side of a copy: powers of two, and simple fractions of the whole."""
    powers = [1 << shift for shift in range(whole.bit_length())]
    return {*powers, *(whole // parts for parts in (*powers, 3, 5) if parts <= whole)}


def project(times: Times, work: Workload, mesh: Patch, nodes: int) -> Projection:
    """The time of a step, with the quickest way to cut the mesh into copies that fit.

    Only `nodes` of it compute.
    """
    working = nodes / (mesh.columns * mesh.rows)
    least = work.state_bytes / (working * ROOM)
    shapes = [Patch(*sides) for sides in product(_sides(mesh.columns), _sides(mesh.rows))]
    fitting = [copy for copy in shapes if copy.columns * copy.rows >= least] or [mesh]
    steps = [_step(times, work, mesh, copy) for copy in fitting]
    gemm, all_reduce, copies = min(steps, key=lambda step: step[0] + step[1])
    gemm /= working
    peak = nodes * DIE.vector.matmul.macs_per_cycle * (gemm + all_reduce)
    memory_used = work.state_bytes / (nodes * ROOM)
    efficiency = 3 * work.parameters * work.batch / peak
    return Projection(nodes, memory_used, copies, gemm / HERTZ, all_reduce / HERTZ, efficiency)


def of_dies(times: Times, work: Workload, dies: tuple[int, int]) -> Projection:
    mesh = Patch(dies[0] * DIE.die_columns, dies[1] * DIE.die_rows)
    return project(times, work, mesh, mesh.columns * mesh.rows - math.prod(dies) * DIE.spares)


def levels(times: Times, work: Workload) -> dict[str, Projection]:
    """The projection for one node, and for each size in `DIES`."""
    return {"node": project(times, work, Patch(1, 1), 1)} | {
        name: of_dies(times, work, n) for name, n in DIES.items()
    }
