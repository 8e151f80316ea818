"""The 3×3 convolution, lowered to one matrix product (im2col) that sums in the kernel's order."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ...hw.numeric.formats import Format
from ...hw.numeric.matmul.dot_lane import TERMS
from .matmul import Floats, matmul


def conv3x3(
    x: ArrayLike,
    weights: ArrayLike,
    *,
    format: str | Format | tuple[str | Format, str | Format] = "bfloat16",
    bias: int | tuple[int | None, int | None] | None = None,
) -> Floats:
    """Correlates (…, channels, rows, columns) with (filters, channels, 3, 3). Outside the image is +0.

    Channels are summed four at a time. For each four, the taps go down each column, from the left.
    """
    x = np.asarray(x)
    weights = np.asarray(weights)
    *batch, channels, rows, columns = x.shape
    filters = len(weights)
    spare = (0, -channels % TERMS)
    padded = np.pad(x.reshape(-1, channels, rows, columns), ((0, 0), spare, (1, 1), (1, 1)))
    groups = padded.shape[1] // TERMS
    patches = sliding_window_view(padded, (3, 3), axis=(2, 3)).reshape(-1, groups, TERMS, rows, columns, 3, 3)
    taps = np.pad(weights, ((0, 0), spare, (0, 0), (0, 0))).reshape(filters, groups, TERMS, 3, 3)
    a = np.einsum("ngchwyx->nhwgxyc", patches).reshape(-1, groups * TERMS * 9)
    b = np.einsum("fgcyx->gxycf", taps).reshape(-1, filters)
    y = matmul(a, b, format=format, bias=bias)
    return np.moveaxis(y.reshape(*batch, rows, columns, filters), -1, -3)
