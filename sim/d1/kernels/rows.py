"""Softmax and layer norm along an array's last axis, in FP32. `options` go to `Device.run`."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...runtime.errors import DeviceError
from ..launcher import Launcher
from ..report import Run
from ..types import Floats
from .common import as_float32, as_reals, map_rows


def _rows(x: ArrayLike) -> NDArray[Any]:
    rows = as_reals("x", x)
    if not rows.ndim:
        raise DeviceError("x must have at least one axis, not be a lone number")
    return rows


def _by_column(name: str, values: ArrayLike | None, default: float, columns: int) -> Floats:
    """An argument that has a value for each column, or `default` for all if it is None."""
    if values is None:
        return np.broadcast_to(np.float32(default), columns)
    array = as_reals(name, values)
    if array.shape != (columns,):
        raise DeviceError(f"{name} must be of shape ({columns},), like a row of x, not {array.shape}")
    return as_float32(array)


def softmax(device: Launcher, x: ArrayLike, **options: Any) -> tuple[Floats, Run]:
    """`Device.softmax`."""
    x = _rows(x)
    return map_rows(device, "softmax", "softmax.c", x, x.shape[-1], x.shape[-1], **options)


def layer_norm(
    device: Launcher,
    x: ArrayLike,
    gain: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    epsilon: float = 1e-5,
    **options: Any,
) -> tuple[Floats, Run]:
    """`Device.layer_norm`."""
    x = _rows(x)
    columns = x.shape[-1]
    if not (isinstance(epsilon, Real) and 0 <= float(epsilon) <= float(np.finfo(np.float32).max)):
        raise DeviceError(f"epsilon must be a finite FP32 number from 0 up, not {epsilon!r}")
    affine = _by_column("gain", gain, 1, columns), _by_column("bias", bias, 0, columns)
    arguments = (columns, *affine, 1 / columns, float(epsilon))
    return map_rows(device, "layer_norm", "layer_norm.c", x, columns, *arguments, **options)
