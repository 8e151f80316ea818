"""Runs programs on the D1's RTL. docs/device.md is the manual."""

from ...hw.config import NodeConfig
from ..compiler import CompileError
from ..errors import CycleLimitError
from .buffers import Buffer
from .device import Device
from .errors import Deadlock, DeviceError, Fault
from .report import Run

__all__ = [
    "Buffer",
    "CompileError",
    "CycleLimitError",
    "Deadlock",
    "Device",
    "DeviceError",
    "Fault",
    "NodeConfig",
    "Run",
]
