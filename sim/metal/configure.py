"""Turns a `Device`'s arguments into its hardware's parameters."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from ...hw.config import PRESETS, ConfigError, TensixCoreConfig, TensixGridConfig
from ..checks import as_choice
from ..engine.native import AxiMemory
from ..errors import DeviceError, as_device_errors
from .memory_map import USER_BASE


def grid_config(grid: Any, preset: str | None, config: Any, dram_banks: int | None) -> TensixGridConfig:
    if config is None:
        changes = as_choice("preset", "default" if preset is None else preset, PRESETS)
        config = TensixGridConfig(**changes.get(TensixGridConfig, {}))
    elif preset is not None:
        raise DeviceError("give preset= or config=, not both")
    elif not isinstance(config, TensixCoreConfig):
        raise DeviceError(f"config must be a TensixGridConfig, not a {type(config).__name__}")
    sizes = {} if dram_banks is None else {"dram_banks": dram_banks}
    if grid is not None:
        if not (isinstance(grid, tuple | list) and len(grid) == 2):
            raise DeviceError(f"a grid is (columns, rows), not {grid!r}")
        sizes |= {"columns": grid[0], "rows": grid[1]}
    try:
        sizes = {name: int(n) if isinstance(n, np.integer) else n for name, n in sizes.items()}
        config = config.part(TensixGridConfig, **sizes)
    except ConfigError as error:
        raise DeviceError(str(error)) from None
    if config.l1_size <= USER_BASE:
        raise DeviceError(f"l1_size must exceed the {USER_BASE:,} bytes that code and arguments take")
    return config


def dram_model(config: TensixGridConfig, bandwidth: Any, latency: Any) -> AxiMemory:
    if not isinstance(bandwidth, Real):
        raise DeviceError(f"dram_bandwidth must be a number of bytes a cycle, not {bandwidth!r}")
    latency = int(latency) if isinstance(latency, Integral) else latency
    with as_device_errors():
        return AxiMemory(
            size=1 << config.dram.address_bits, latency=latency, bytes_per_cycle=float(bandwidth)
        )
