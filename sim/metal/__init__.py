"""Runs TT-Metalium kernels on a grid of Tensix cores in RTL. docs/reference/metal.md is the manual.

From the bottom up: build/ compiles the kernels, and machine/ is the grid in the native engine. diagnosis/
puts mistakes in words, and checks/ finds those that the hardware cannot. runtime/ carries out a run, and api/
is what a user calls. host/ calls it for a host program in C++.
"""

from ...hw.config import TensixGridConfig
from ...hw.tensix.faults import Cause
from ...hw.tensix.tiles import DataFormat
from ..programs.compiler import CompileError
from ..runtime.errors import DeviceError, DeviceWarning
from .api.buffer import Buffer
from .api.circular_buffer import CircularBuffer
from .api.device import Device
from .api.formats import tile_size
from .api.kernel import Kernel
from .api.program import Program
from .api.sharding import Sharding
from .api.tensor import Tensor
from .build.memory_map import semaphore_address
from .cores import CoreCoord, CoreRange, CoreRangeSet, split_work
from .runtime.errors import CycleLimitError, Deadlock, Fault, RunError
from .runtime.run import Run
from .runtime.waves import Waves

__all__ = [
    "Buffer",
    "Cause",
    "CircularBuffer",
    "CompileError",
    "CoreCoord",
    "CoreRange",
    "CoreRangeSet",
    "CycleLimitError",
    "DataFormat",
    "Deadlock",
    "Device",
    "DeviceError",
    "DeviceWarning",
    "Fault",
    "Kernel",
    "Program",
    "Run",
    "RunError",
    "Sharding",
    "TensixGridConfig",
    "Tensor",
    "Waves",
    "semaphore_address",
    "split_work",
    "tile_size",
]
