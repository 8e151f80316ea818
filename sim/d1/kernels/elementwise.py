"""Functions of each element of an array, in FP32.

Each takes a device, and returns the result and the run's figures. `options` go to `Device.run`.
"""

from typing import Any

from numpy.typing import ArrayLike

from ...runtime.errors import DeviceError
from ..launcher import Launcher
from ..report import Run
from ..types import Floats
from .common import as_float32, as_reals, map_rows, run_options


def _routine(device: Launcher, name: str, width: int, x: ArrayLike, **options: Any) -> tuple[Floats, Run]:
    """Runs a routine of the vector library. `width` is the most registers that leave room for its scratch."""
    defines = {"ROUTINE": f"v{name}", "WIDTH": width}
    return map_rows(
        device, name, "elementwise.c", as_reals("x", x), 1, defines=defines, **run_options(options)
    )


def reciprocal(device: Launcher, x: ArrayLike, **options: Any) -> tuple[Floats, Run]:
    """1 / x."""
    return _routine(device, "reciprocal", 7, x, **options)


def rsqrt(device: Launcher, x: ArrayLike, **options: Any) -> tuple[Floats, Run]:
    """1 / √x."""
    return _routine(device, "rsqrt", 7, x, **options)


def exp(device: Launcher, x: ArrayLike, **options: Any) -> tuple[Floats, Run]:
    """e to the power of x."""
    return _routine(device, "exp", 8, x, **options)


def gelu(device: Launcher, x: ArrayLike, **options: Any) -> tuple[Floats, Run]:
    """x Φ(x), where Φ is the normal distribution's: not the approximation by tanh."""
    return _routine(device, "gelu", 6, x, **options)


def polynomial(device: Launcher, x: ArrayLike, coefficients: ArrayLike, **options: Any) -> tuple[Floats, Run]:
    """A polynomial of x. The highest power's coefficient comes first, as for `numpy.polyval`."""
    x = as_reals("x", x)
    terms = as_reals("coefficients", coefficients)
    if terms.ndim != 1:
        raise DeviceError(f"coefficients must have one axis, not shape {terms.shape}")
    return map_rows(device, "polynomial", "polynomial.c", x, 1, as_float32(terms), len(terms), **options)
