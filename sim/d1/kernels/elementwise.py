"""Functions of each element of an array, in FP32. `options` go to `Device.run`."""

from typing import Any

from numpy.typing import ArrayLike

from ...runtime.errors import DeviceError
from ..launcher import Launcher
from ..report import Run
from ..types import Floats
from .common import checked, floats, map_rows, reals


def _routine(device: Launcher, name: str, width: int, x: ArrayLike, **options: Any) -> tuple[Floats, Run]:
    """`width` is the most registers that leave room for the routine's scratch."""
    defines = {"ROUTINE": f"v{name}", "WIDTH": width}
    return map_rows(device, name, "elementwise.c", reals("x", x), 1, defines=defines, **checked(options))


def reciprocal(device: Launcher, x: ArrayLike, **options: Any) -> tuple[Floats, Run]:
    return _routine(device, "reciprocal", 7, x, **options)


def rsqrt(device: Launcher, x: ArrayLike, **options: Any) -> tuple[Floats, Run]:
    return _routine(device, "rsqrt", 7, x, **options)


def exp(device: Launcher, x: ArrayLike, **options: Any) -> tuple[Floats, Run]:
    return _routine(device, "exp", 8, x, **options)


def gelu(device: Launcher, x: ArrayLike, **options: Any) -> tuple[Floats, Run]:
    """x Φ(x), where Φ is the normal distribution's: not the approximation by tanh."""
    return _routine(device, "gelu", 6, x, **options)


def polynomial(device: Launcher, x: ArrayLike, coefficients: ArrayLike, **options: Any) -> tuple[Floats, Run]:
    """The highest power's coefficient comes first, as for `numpy.polyval`."""
    x, terms = reals("x", x), reals("coefficients", coefficients)
    if terms.ndim != 1:
        raise DeviceError(f"coefficients must have one axis, not shape {terms.shape}")
    return map_rows(device, "polynomial", "polynomial.c", x, 1, floats(terms), len(terms), **options)
