"""The cycles of the kernels other than GEMM. Every result is checked against its golden model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ....sim.d1 import Device, Run
from ....sim.d1.kernels.elementwise import polynomial
from ....sim.golden import rows, vector_math
from ....sim.golden.all_reduce import all_reduce
from ....sim.golden.conv3x3 import conv3x3
from ....sim.golden.vector_math import Floats
from ....sim.tools.errors import ToolError

# For each element: the kernel's FP32 additions and multiplications, with both counted in a fused one.
_SOFTMAX_FLOPS, _LAYER_NORM_FLOPS, _GELU_FLOPS = 23, 11, 61
_BFLOAT16_BYTES = 2


@dataclass(frozen=True)
class Point:
    """A run, for the roofline. `bytes` counts each operand and result once."""

    name: str
    flops: int
    bytes: int
    cycles: int
    nodes: int = 1
    unit: Literal["matrix", "simd"] = "simd"


def _normal(*shape: int) -> Floats:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def _cycles(name: str, outcome: tuple[Floats, Run], model: Floats) -> int:
    result, run = outcome
    if wrong := np.count_nonzero(result.view(np.uint32) != model.view(np.uint32)):
        raise ToolError(f"{name} differs from its golden model in {wrong} of {result.size} elements")
    return run.cycles


def _simd(name: str, outcome: tuple[Floats, Run], model: Floats, flops_each: int, *copied: Floats) -> Point:
    moved = 2 * model.nbytes + sum(array.nbytes for array in copied)
    return Point(name, flops_each * model.size, moved, _cycles(name, outcome, model))


def _on_one_node(device: Device) -> Iterator[Point]:
    x, affine, terms = _normal(32, 1024), _normal(2, 1024), _normal(33)
    yield _simd("softmax", device.softmax(x), rows.softmax(x), _SOFTMAX_FLOPS)
    yield _simd(
        "layer_norm", device.layer_norm(x, *affine), rows.layer_norm(x, *affine), _LAYER_NORM_FLOPS, affine
    )
    yield _simd("gelu", device.gelu(x), vector_math.gelu(x), _GELU_FLOPS)
    x = np.tanh(x)
    yield _simd(
        "polynomial",
        polynomial(device, x, terms),
        vector_math.polynomial(x, terms),
        2 * (len(terms) - 1),
        terms,
    )

    x, weights = _normal(32, 32, 32), _normal(32, 32, 3, 3)
    y = conv3x3(x, weights)
    moved = (x.size + weights.size) * _BFLOAT16_BYTES + y.nbytes
    cycles = _cycles("conv3x3", device.conv3x3(x, weights), y)
    yield Point("conv3x3", 2 * y.size * weights[0].size, moved, cycles, unit="matrix")


def _all_reduce(device: Device) -> Point:
    nodes = len(device.nodes)
    parts = _normal(nodes, 16_384)
    cycles = _cycles("all_reduce", device.all_reduce(parts), all_reduce(parts, device.mesh))
    return Point("all_reduce", parts[1:].size, 2 * parts.nbytes, cycles, nodes)


def measure() -> tuple[dict[str, float], list[Point]]:
    """The figures, and the runs that they come from.

    On one node: 32 rows of 1,024, which the polynomial takes to degree 32, and 32 filters of a 32×32×32
    image. The all-reduce is of 64 KiB from each node of 4×4.
    """
    with Device(mesh=(1, 1)) as device:
        points = {point.name: point for point in _on_one_node(device)}
    with Device(mesh=(4, 4)) as device:
        points["all_reduce"] = _all_reduce(device)
    figures: dict[str, float] = {f"{name}_cycles": point.cycles for name, point in points.items()}
    figures["simd_flops_per_cycle"] = points["polynomial"].flops / points["polynomial"].cycles
    return figures, list(points.values())
