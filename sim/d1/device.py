"""A mesh of D1 nodes that takes numpy arrays, runs a kernel in C on them, and gives arrays back."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from ...hw.config import NodeConfig
from ..runtime.errors import DeviceError, as_device_errors
from .dram import Dram, dram_for
from .kernels.all_reduce import all_reduce
from .kernels.conv3x3 import conv3x3
from .kernels.elementwise import gelu
from .kernels.matmul import matmul
from .kernels.operands import Biases, Formats
from .kernels.rows import layer_norm, softmax
from .launcher import Launcher
from .machine.bridged_mesh import BridgedMesh
from .machine.mesh import Mesh, mesh_places
from .report import Run
from .types import Floats, Place

MACHINES: Mapping[str, type[Mesh]] = {"direct": Mesh, "bridge": BridgedMesh}
"""The ways to load, start and read the nodes, by the name that `load=` takes."""


class Device(Launcher):
    """A `mesh` of (columns, rows) nodes, with the ready-made kernels as its methods.

    Buffers and `run`, for a kernel of your own, are in `Launcher`. Each method here takes host arrays, and
    returns a float32 array and the run's figures. Its `options` are `timeline`, `max_cycles` and `level`, as
    for `run`. docs/reference/kernels.md has the methods and their error bounds.
    """

    def __init__(
        self,
        mesh: tuple[int, int] = (1, 1),
        config: NodeConfig = NodeConfig(),  # noqa: B008 - it is frozen
        dram: Dram | None = Dram(),  # noqa: B008
        *,
        load: str = "direct",
    ) -> None:
        if not (isinstance(load, str) and load in MACHINES):
            raise DeviceError(f"load must be {' or '.join(map(repr, MACHINES))}, not {load!r}")
        if not isinstance(config, NodeConfig):
            raise DeviceError(f"config must be a NodeConfig, not {type(config).__name__}")
        with as_device_errors():
            nodes = self._workers(mesh)
        columns, rows = mesh
        super().__init__(nodes, (int(columns), int(rows)), config, dram_for(dram, rows, config))
        self._machine_type = MACHINES[load]

    def matmul(
        self,
        a: ArrayLike,
        b: ArrayLike,
        *,
        format: Formats = "bfloat16",
        bias: Biases = None,
        row_major: bool = False,
        **options: Any,
    ) -> tuple[Floats, Run]:
        """`a`·`b` in FP32, for an M×K `a` and a K×N `b`, which are first rounded to `format`.

        `bias` is a CFloat8's exponent bias, by default the greatest that holds the operand. It and `format`
        may each be a pair, for `a` and for `b`. The host tiles the operands, unless `row_major` is set or the
        tiles would not fit.
        """
        return matmul(self, a, b, format=format, bias=bias, row_major=row_major, **options)

    def conv3x3(
        self,
        x: ArrayLike,
        weights: ArrayLike,
        *,
        format: Formats = "bfloat16",
        bias: Biases = None,
        **options: Any,
    ) -> tuple[Floats, Run]:
        """Correlates ([images,] channels, rows, columns) with (filters, channels, 3, 3), padding with zeros.

        The result is ([images,] filters, rows, columns). `format` and the exponents' `bias` are as for
        `matmul`.
        """
        return conv3x3(self, x, weights, format=format, bias=bias, **options)

    def softmax(self, x: ArrayLike, **options: Any) -> tuple[Floats, Run]:
        """Softmax along the last axis.

        An element of −Inf gives 0. A row with a NaN or +Inf, or with nothing but −Inf, gives NaNs.
        """
        return softmax(self, x, **options)

    def layer_norm(
        self,
        x: ArrayLike,
        gain: ArrayLike | None = None,
        bias: ArrayLike | None = None,
        *,
        epsilon: float = 1e-5,
        **options: Any,
    ) -> tuple[Floats, Run]:
        """(x − mean) / √(variance + epsilon) × gain + bias, along the last axis.

        The variance divides by the row's length.
        """
        return layer_norm(self, x, gain, bias, epsilon=epsilon, **options)

    def gelu(self, x: ArrayLike, **options: Any) -> tuple[Floats, Run]:
        """x Φ(x) of each element, where Φ is the normal distribution's: not the approximation by tanh."""
        return gelu(self, x, **options)

    def all_reduce(self, parts: ArrayLike, **options: Any) -> tuple[Floats, Run]:
        """Sums over the nodes. `nodes[i]` starts with `parts[i]`, and ends with item i of the result."""
        return all_reduce(self, parts, **options)

    def _workers(self, mesh: tuple[int, int]) -> list[Place]:
        """The nodes that compute: in a plain mesh, all of them."""
        return mesh_places(mesh)

    def _open(self) -> Mesh:
        return self._machine_type(self.mesh, self.config, dram=self.dram, storages=self._dram_space.storages)
