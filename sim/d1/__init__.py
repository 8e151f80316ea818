"""Runs programs on the D1's RTL. docs/guides/device.md is the manual.

From the bottom up: build.py compiles a program, machine/ runs it in the native engine, and diagnosis/ finds
its mistakes. launcher.py passes arrays to a kernel, kernels/ has the ready-made ones, and `Device` joins the
two. system/ is a device of whole dies, and projection/ estimates systems too large to simulate.
"""

from ...hw.config import DieConfig, NodeConfig
from ..golden.training import Recipe
from ..programs.compiler import CompileError
from ..routing.dead import Dead
from ..runtime.errors import Deadlock, DeviceError, DeviceWarning, Fault
from ..tools.errors import CycleLimitError
from .buffers import Buffer
from .device import Device
from .dram import Dram
from .dram_buffers import DramBuffer
from .report import Execution, Run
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
    "Dram",
    "DramBuffer",
    "Execution",
    "Fault",
    "NodeConfig",
    "Recipe",
    "Run",
    "System",
    "Trainer",
]
