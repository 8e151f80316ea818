"""Softmax and layer norm along the last axis, in the order of operations of their kernels.

>>> softmax([1000.0, 1000.0, -np.inf]).tolist()
[0.5, 0.5, 0.0]
"""

import numpy as np
from numpy.typing import ArrayLike

from ...hw.d1.isa import LANES
from .vector_math import Floats, add, exp, fma, multiply, reciprocal, rsqrt, subtract

STRANDS = 4
"""The vector accumulators that share the sum of a row that is longer than `LONGEST_SHORT_ROW`."""
LONGEST_SHORT_ROW = 192


def _dot(a: Floats, b: ArrayLike = 1) -> Floats:
    """Each row's sum of products, as a column: running sums in each lane, and then a tree."""
    columns = a.shape[-1]
    strands = STRANDS if columns > LONGEST_SHORT_ROW else 1
    width = strands * LANES
    b = np.broadcast_to(b, a.shape)
    sums = np.zeros((*a.shape[:-1], width), np.float32)
    for start in range(0, columns, width):
        step = slice(start, start + width)
        lanes = slice(columns - start)
        sums[..., lanes] = fma(a[..., step], b[..., step], sums[..., lanes])
    parts = np.split(sums, strands, axis=-1)
    while len(parts) > 1:
        parts = list(map(add, parts[::2], parts[1::2]))
    total = parts[0]
    while total.shape[-1] > 1:
        total = add(*np.split(total, 2, axis=-1))
    return total


def softmax(x: ArrayLike) -> Floats:
    """Subtracts each row's maximum first, so that exp cannot overflow."""
    x = np.asarray(x, np.float32)
    powers = exp(subtract(x, x.max(axis=-1, keepdims=True)))
    return multiply(powers, reciprocal(_dot(powers)))


def layer_norm(
    x: ArrayLike, gain: ArrayLike | None = None, bias: ArrayLike | None = None, *, epsilon: float = 1e-5
) -> Floats:
    """Uses the corrected two-pass variance: `rest` is the mean that is left after centring."""
    x = np.asarray(x, np.float32)
    weight = 1 / x.shape[-1]
    first = x[..., :1]
    centred = subtract(x, fma(_dot(subtract(x, first)), weight, first))
    rest = multiply(_dot(centred), weight)
    variance = fma(-rest, rest, fma(_dot(centred, centred), weight, epsilon))
    scale = rsqrt(np.where(np.isinf(variance), np.nan, variance))
    normal = multiply(subtract(centred, rest), scale)
    return fma(normal, 1 if gain is None else gain, 0 if bias is None else bias)
