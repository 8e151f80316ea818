"""Sums an array from each node over the mesh, in FP32."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...runtime.errors import DeviceError
from ...runtime.sizes import footprint
from ..launcher import Launcher
from ..report import Run
from ..types import Floats
from .common import FLOAT_BYTES, SOURCES, check_fits, checked, exclusive, floats, reals


@exclusive
def all_reduce(device: Launcher, parts: ArrayLike, **options: Any) -> tuple[Floats, Run]:
    """`device.nodes[i]` starts with `parts[i]`, and ends with item i of the result.

    `options` go to `Device.run`.
    """
    parts, nodes = reals("parts", parts), len(device.nodes)
    if parts.shape[:1] != (nodes,):
        raise DeviceError(
            f"parts must have a first axis of {nodes}, one for each node, not shape {parts.shape}"
        )
    count = parts.size // nodes
    check_fits(device, f"all_reduce of shape {parts.shape}", footprint([count * FLOAT_BYTES]))

    with device.scratch():
        data = device.empty(count, np.float32)
        data.write_each(floats(parts).reshape(-1, count))
        run = device.run(SOURCES / "all_reduce.c", data, count, **checked(options))
        return data.read_each().reshape(parts.shape), run
