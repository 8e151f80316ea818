"""A device's DRAM and L1, and what is allocated in them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....hw.config import TensixGridConfig
from ....hw.tensix.grid.floorplan import floorplan
from ...runtime.allocator import Allocator
from ...runtime.arguments import as_integer
from ...runtime.device import DeviceLock
from ...runtime.errors import DeviceError
from ...runtime.sizes import round_up
from ..build.memory_map import DRAM_ALIGNMENT, L1_ALIGNMENT, USER_BASE
from ..build.plan import Release
from ..cores import CoreCoord
from ..machine.grid import GridMachine

DRAM_BASE = 0x1000
"""Nothing lies at 0, where a kernel that was not given its address would look."""
SMALLEST_GUARD = 4096
GUARDS_PER_BANK = 4096
"""The gap after a tensor in DRAM is at most the bank's size over this."""


class BankedMemory:
    """A device's DRAM, or the L1 of all its cores, as a set of banks.

    An allocation has the same address in all `banks`, whether or not it uses them.
    """

    def __init__(
        self,
        name: str,
        config: TensixGridConfig,
        machine: Callable[[], GridMachine],
        lock: DeviceLock,
        release: Release,
    ) -> None:
        self.name = name
        self.is_dram = name == "dram"
        self._machine = machine
        self.lock = lock
        self.release = release
        """Both are the device's."""
        self.buffers: dict[int, Any] = {}
        """Each `Buffer` that has not been freed, by address."""
        if self.is_dram:
            self.banks = {CoreCoord(n, 0): (n, 0) for n in range(config.dram_banks)}
            """What a sharded accessor calls each."""
            self.size = 1 << config.dram.address_bits
        else:
            self.banks = {CoreCoord(*core): place for core, place in floorplan(config).cores.items()}
            self.size = config.l1_size
        self.base = DRAM_BASE if self.is_dram else USER_BASE
        self.allocator = Allocator(self.base, self.size, downward=not self.is_dram)
        self.alignment = DRAM_ALIGNMENT if self.is_dram else L1_ALIGNMENT
        """Of each page."""

    def check_bank(self, bank: CoreCoord) -> CoreCoord:
        if bank not in self.banks:
            whole = "the DRAM banks, which are" if self.is_dram else "the grid, which is"
            raise DeviceError(f"core {bank} is outside {whole} (0,0) to {max(self.banks)}")
        return bank

    def margin(self, size: int) -> int:
        """The bytes after an allocation of `size` in which an access is taken to have run past its end."""
        if not self.is_dram:
            return size
        return round_up(min(max(size, SMALLEST_GUARD), self.size // GUARDS_PER_BANK))

    def allocate(self, what: str, size: int) -> int:
        """Gives an address. In DRAM a guard band follows, if there is room. L1 is packed, as in Metalium."""
        guard = self.margin(size) if self.is_dram else 0
        span = self.allocator.take(size + guard) or self.allocator.take(size)
        if span is None:
            where = "DRAM bank" if self.is_dram else "core's L1"
            raise DeviceError(
                f"{what} needs {size:,} bytes of each {where}, "
                f"but the largest free block has {self.allocator.largest:,}"
            )
        return span.start

    def load(self, bank: CoreCoord, address: int, data: NDArray[np.uint8]) -> None:
        self._check_span(bank, address, data.size)
        with self.lock:
            if self.is_dram:
                self._machine().load_dram(bank.x, int(address), data)
            else:
                self._machine().load_l1(bank, int(address), data)

    def read(self, bank: CoreCoord, address: int, size: int) -> NDArray[np.uint8]:
        self._check_span(bank, address, size)
        with self.lock:
            if self.is_dram:
                return self._machine().read_dram(bank.x, int(address), int(size))
            return self._machine().read_l1(bank, int(address), int(size))

    def _check_span(self, bank: CoreCoord, address: int, size: int) -> None:
        self.check_bank(bank)
        end = as_integer("address", address, 0, self.size) + as_integer("size", size, 0, self.size)
        if end > self.size:
            raise DeviceError(
                f"{size:,} bytes at {address:#x} run past the end of {self.name.upper()}, at {self.size:#x}"
            )
