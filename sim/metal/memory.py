"""A device's DRAM and L1, and what is allocated in them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...hw.config import TensixGridConfig
from ...hw.tensix.floorplan import floorplan
from ..allocator import Allocator
from ..errors import DeviceError
from .cores import CoreCoord
from .machine import Machine
from .memory_map import DRAM_ALIGNMENT, L1_ALIGNMENT, USER_BASE

DRAM_BASE = 0x1000
"""Nothing lies at 0, where a kernel that was not given its address would look."""


class Memory:
    """DRAM or L1. An allocation has the same address in all `banks`, whether or not it uses them."""

    def __init__(self, name: str, config: TensixGridConfig, machine: Callable[[], Machine]) -> None:
        self.name, self.is_dram, self._machine = name, name == "dram", machine
        if self.is_dram:
            self.banks = {CoreCoord(n, 0): (n, 0) for n in range(config.dram_banks)}
            """What a sharded accessor calls each."""
            self.allocator = Allocator(DRAM_BASE, 1 << config.dram.address_bits, downward=False)
        else:
            self.banks = {CoreCoord(*core): place for core, place in floorplan(config).cores.items()}
            self.allocator = Allocator(USER_BASE, config.l1_size, downward=True)
        self.alignment = DRAM_ALIGNMENT if self.is_dram else L1_ALIGNMENT
        """Of each page."""

    def check_bank(self, bank: CoreCoord) -> CoreCoord:
        if bank not in self.banks:
            whole = "the DRAM banks, which are" if self.is_dram else "the grid, which is"
            raise DeviceError(f"core {bank} is outside {whole} (0,0) to {max(self.banks)}")
        return bank

    def allocate(self, what: str, size: int) -> int:
        if (span := self.allocator.take(size)) is None:
            where = "DRAM bank" if self.is_dram else "core's L1"
            raise DeviceError(
                f"{what} needs {size:,} bytes of each {where}, "
                f"but the largest free block has {self.allocator.largest:,}"
            )
        return span.start

    def load(self, bank: CoreCoord, address: int, data: NDArray[np.uint8]) -> None:
        if self.is_dram:
            self._machine().load_dram(bank.x, address, data)
        else:
            self._machine().load_l1(bank, address, data)

    def read(self, bank: CoreCoord, address: int, count: int) -> NDArray[Any]:
        if self.is_dram:
            return self._machine().read_dram(bank.x, address, count)
        return self._machine().read_l1(bank, address, count)
