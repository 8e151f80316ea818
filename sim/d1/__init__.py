"""Runs programs on the D1's RTL. docs/guides/device.md is the manual."""

from ...hw.config import DieConfig, NodeConfig
from ..golden.training import Recipe
from ..programs.compiler import CompileError
from ..routing.dead import Dead
from ..runtime.errors import Deadlock, DeviceError, DeviceWarning, Fault
from ..tools.errors import CycleLimitError
from .buffers import Buffer
from .device import Device
from .report import Run
from .system.device import System
from .trainer import Trainer

__all__ = [
    "Buffer",
    "CompileError",
    "CycleLimitError",
    "Dead",
    "Deadlock",
    "Device",
    "DeviceError",
    "DeviceWarning",
    "DieConfig",
    "Fault",
    "NodeConfig",
    "Recipe",
    "Run",
    "System",
    "Trainer",
]
