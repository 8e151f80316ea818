"""The rates and latency of the D1's transfers, and a barrier's cost, as programs in C see them."""

from pathlib import Path

import numpy as np

from ...sim.d1 import Device
from ...sim.d1.build import SOFTWARE
from ...sim.tools.errors import ToolError

SOURCE = SOFTWARE / "benchmarks/dma.c"
ROUNDS = 20


def cycles(device: Device, function: str, *arguments: object) -> int:
    """From when node (0, 0) begins until the last node ends."""
    took = device.empty(2, np.int64)  # Each node leaves here the cycles at which it began and ended.
    device.run(SOURCE, *arguments, took, function=function)
    return int(took.read_each()[:, 1].max() - took.read()[0])


def bytes_per_cycle(count: int, size: int, *, pull: bool = False, listed: bool = False) -> float:
    """For `count` transfers of `size` bytes between neighbours. `listed` starts them as one DMA list."""
    content = np.random.default_rng(1).integers(256, size=count * size, dtype=np.uint8)
    with Device((2, 1)) as device:
        source, target = device.buffer(content), device.empty(content.size, np.uint8)
        descriptors = device.empty((count, 64), np.uint8) if listed else None
        took = cycles(device, "blocks", source, target, count, size, pull, descriptors)
        if not np.array_equal(target.read((0 if pull else 1, 0)), content):
            raise ToolError(f"transfers of {size} bytes gave wrong data")
    return content.size / took


def dram_bytes_per_cycle(count: int, size: int, *, push: bool) -> float:
    """For `count` transfers of `size` bytes between a node and the default DRAM port, latency included."""
    content = np.random.default_rng(1).integers(256, size=count * size, dtype=np.uint8)
    with Device((2, 1)) as device:
        near, far = device.empty(content.size, np.uint8), device.dram_empty(content.size, np.uint8)
        source, target = (near, far) if push else (far, near)
        source.write(content)
        took = cycles(device, "dram_blocks", near, far, count, size, push)
        if not np.array_equal(target.read(), content):
            raise ToolError(f"transfers of {size} bytes with DRAM gave wrong data")
    return content.size / took


def measure(folder: Path) -> dict[str, float]:
    figures = {
        "dma_push_bytes_per_cycle_4k": bytes_per_cycle(64, 4096),
        "dma_pull_bytes_per_cycle_4k": bytes_per_cycle(64, 4096, pull=True),
        "dma_push_bytes_per_cycle_512": bytes_per_cycle(256, 512),
        "dma_list_bytes_per_cycle_512": bytes_per_cycle(256, 512, listed=True),
        "dram_pull_bytes_per_cycle_4k": dram_bytes_per_cycle(256, 4096, push=False),
        "dram_push_bytes_per_cycle_4k": dram_bytes_per_cycle(256, 4096, push=True),
    }
    with Device((2, 1)) as device:
        there_and_back = cycles(device, "ping_pong", device.empty(64, np.uint8), ROUNDS) / ROUNDS
    with Device((4, 4)) as device:
        barrier = cycles(device, "barriers", ROUNDS) / ROUNDS
    return figures | {"dma_latency_cycles": there_and_back / 2, "mesh_barrier_cycles_4x4": barrier}
