"""Turns a `Device`'s arguments into its hardware's parameters."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ....hw.config import LINE_BYTES, PRESETS, ConfigError, TensixCoreConfig, TensixGridConfig
from ...engine.native.axi_memory import LONGEST_LATENCY, AxiMemory
from ...runtime.arguments import as_choice, as_integer
from ...runtime.errors import DeviceError
from ...torus import CARD_BANK, DEFAULT_BANK
from ..build.memory_map import USER_BASE
from ..build.plan import Release


def grid_config(grid: Any, preset: str | None, config: Any, dram_banks: int | None) -> TensixGridConfig:
    """The parameters of `preset` or `config`, with any `grid` and `dram_banks` in place of their own."""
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
    """The timing model of one DRAM bank. What is None is the card's on its floorplan, or else the default."""
    usual = CARD_BANK if config.floorplan == "blackhole" else DEFAULT_BANK
    bandwidth = usual.bytes_per_cycle if bandwidth is None else bandwidth
    if not (isinstance(bandwidth, Real) and 1 <= float(bandwidth) <= LINE_BYTES):
        raise DeviceError(f"dram_bandwidth must be 1 to {LINE_BYTES} bytes a cycle, not {bandwidth!r}")
    bank = replace(usual, size=1 << config.dram.address_bits, bytes_per_cycle=float(bandwidth))
    if latency is None:
        return bank
    return replace(bank, latency=as_integer("dram_latency", latency, 1, LONGEST_LATENCY), write_latency=None)


def as_release(name: object) -> Release:
    releases = {f"0.{release.value}": release for release in Release}
    if not isinstance(name, str) or name not in releases:
        raise DeviceError(f"release must be the string {' or '.join(map(repr, releases))}, not {name!r}")
    return releases[name]
