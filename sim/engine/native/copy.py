"""One instance of a Verilated model, whose ports and memories Python reaches in place through ctypes."""

import ctypes
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...tools.errors import ToolError, UsageError, unknown
from ...verilog.emit import Design
from ...verilog.gtkwave import PERIOD_NS
from ...verilog.ports import Port
from ..streamline import flat_name, streamlined
from . import libraries


def storage_bytes(bits: int) -> int:
    """A value's size in Verilator: the smallest C integer that holds it, or else 32-bit words."""
    return next((size for size in (1, 2, 4, 8) if bits <= 8 * size), (bits + 31) // 32 * 4)


def storage_type(bits: int) -> np.dtype[Any]:
    """An unsigned integer, or above 64 bits an array of bytes with the lowest first."""
    return np.dtype(f"<u{storage_bytes(bits)}") if bits <= 64 else np.dtype((np.uint8, storage_bytes(bits)))


class ModelInstance:
    """An instance of `design`. It runs the streamlined Verilog, unless it is to be `traced`."""

    def __init__(self, design: Design, *, traced: bool) -> None:
        self.design = design
        self.traced = traced
        self.tracing = False
        self._built = design if traced else streamlined(design)  # Waves need the signals as they are named.
        self.library = libraries.model(self._built, traced=traced)
        self.handle = self.library.dojix_create()
        self.ports = {port.name: port for port in design.top.ports}
        addresses = (ctypes.c_void_p * len(self.ports))()
        self.library.dojix_ports(self.handle, addresses)
        self.addresses: dict[str, int] = dict(zip(self.ports, addresses, strict=True))

    def port(self, name: str) -> Port:
        if name not in self.ports:
            raise unknown(f"{self.design.top.name} port", name, self.ports)
        return self.ports[name]

    def get(self, name: str) -> int:
        size = storage_bytes(self.port(name).width)
        return int.from_bytes(ctypes.string_at(self.addresses[name], size), "little")

    def set(self, name: str, value: int) -> None:
        port = self.port(name)
        if port.output:
            raise UsageError(f"{name} is an output")
        if not 0 <= value < 1 << port.width:
            raise UsageError(f"{name} has {port.width} bits, which cannot hold {value}")
        size = storage_bytes(port.width)
        ctypes.memmove(self.addresses[name], int(value).to_bytes(size, "little"), size)

    def reset(self) -> None:
        """Holds `rst` high for one clock cycle."""
        self.set("rst", 1)
        self.library.dojix_tick(self.handle, 0)
        self.set("rst", 0)

    def memory(self, path: str) -> tuple[NDArray[np.uint8], int]:
        """The model's own storage as (rows, bytes), valid until `destroy`; and a row's width in bits."""
        memories = self.design.memories
        if path not in memories:
            raise unknown(f"{self.design.top.name} memory", path, memories)
        rows, width = memories[path]
        path = path if self._built is self.design else flat_name(path)
        instance, _, name = f"{self.design.top.name}.{path}".rpartition(".")
        address = self.library.dojix_memory(self.handle, instance.encode(), name.encode())
        if not address:
            raise ToolError(f"Verilator kept no memory {name} in {instance}")
        storage = (ctypes.c_uint8 * (rows * storage_bytes(width))).from_address(address)
        return np.ctypeslib.as_array(storage).reshape(rows, -1)[:, : (width + 7) // 8], width

    def inherit(self, other: "ModelInstance") -> None:
        """Takes the inputs and the macros' contents of another copy of the same design."""
        for name, port in self.ports.items():
            if not port.output:
                self.set(name, other.get(name))
        for path in self.design.memories:
            self.memory(path)[0][:] = other.memory(path)[0]

    def trace(self, path: Path, start: int, stop: int) -> None:
        """Opens an FST file for the cycles from `start` until `stop`."""
        if not self.library.dojix_trace(self.handle, os.fsencode(path), start, stop, PERIOD_NS * 1000):
            raise ToolError(f"cannot write {path}")
        self.tracing = True

    def destroy(self) -> None:
        self.library.dojix_destroy(self.handle)
