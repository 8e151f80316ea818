"""Exhaustive sweeps of the `convert` block that are too long for its regression.

They cover every code and every rounding boundary of the 16-bit SHP format, at every exponent bias.
`tests/hw/test_convert.py` runs them.
"""

import numpy as np

from ...hw.config import ConvertConfig
from ...hw.numeric.formats import BIASES, Format
from ..kit import Rig, case
from .convert import stimulus
from .convert.driver import Driver
from .convert.stimulus import narrowing, widening


@case(cycles=lambda config: 6_000_000 // config.lanes)
async def widens_every_shp_code_at_every_bias(rig: Rig[ConvertConfig]) -> None:
    driver = Driver(rig)
    for bias in BIASES:
        await driver.run(widening(Format.SHP, bias), np.arange(1 << 16))


@case(cycles=lambda config: 9_000_000 // config.lanes)
async def rounds_every_shp_boundary_at_every_bias(rig: Rig[ConvertConfig]) -> None:
    driver = Driver(rig)
    for bias in BIASES:
        await driver.run(narrowing(Format.SHP, bias), stimulus.boundaries(Format.SHP, bias))
