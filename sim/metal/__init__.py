"""Runs TT-Metalium kernels on a grid of Tensix cores in RTL. docs/metal.md is the manual."""

from ...hw.config import TensixGridConfig
from ...hw.tensix.faults import Cause
from ...hw.tensix.tiles import DataFormat
from ..compiler import CompileError
from ..errors import DeviceError, DeviceWarning
from ..tile_formats import tile_size
from .buffer import Buffer
from .circular_buffer import CircularBuffer
from .cores import CoreCoord, CoreRange, CoreRangeSet, split_work
from .device import Device
from .errors import CycleLimitError, Deadlock, Fault, RunError
from .kernel import Kernel
from .memory_map import semaphore_address
from .program import Program
from .run import Run
from .sharding import Sharding
from .tensor import Tensor
from .waves import Waves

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
