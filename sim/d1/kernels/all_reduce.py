"""Sums an array from each node over the mesh, in FP32."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...runtime.errors import DeviceError
from ...runtime.sizes import footprint
from ..launcher import Launcher
from ..report import Run
from ..types import Floats
from .common import FLOAT_BYTES, SOURCES, as_float32, as_reals, check_fits, exclusive, run_options


@exclusive
def all_reduce(device: Launcher, parts: ArrayLike, **options: Any) -> tuple[Floats, Run]:
    """`Device.all_reduce`."""
    parts = as_reals("parts", parts)
    nodes = len(device.nodes)
    if parts.shape[:1] != (nodes,):
        raise DeviceError(
            f"parts must have a first axis of {nodes}, one for each node, not shape {parts.shape}"
        )
    count = parts.size // nodes
    check_fits(device, f"all_reduce of shape {parts.shape}", footprint([count * FLOAT_BYTES]))

    with device.scratch():
        data = device.empty(count, np.float32)
        data.write_each(as_float32(parts).reshape(-1, count))
        run = device.run(SOURCES / "all_reduce.c", data, count, **run_options(options))
        return data.read_each().reshape(parts.shape), run
