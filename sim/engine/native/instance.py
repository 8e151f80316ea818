"""One copy of a compiled design, whose ports and memories Python reaches in place through ctypes."""

import ctypes
import mmap
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...tools.errors import ToolError, UsageError, unknown
from ...verilog.emit import Design
from ...verilog.gtkwave import PERIOD_NS
from ...verilog.ports import Port
from ..streamline import Program, streamlined
from . import libraries


def storage_bytes(bits: int) -> int:
    """A value's size at a port: the smallest C integer that holds it, or else 32-bit words."""
    return next((size for size in (1, 2, 4, 8) if bits <= 8 * size), (bits + 31) // 32 * 4)


def storage_type(bits: int) -> np.dtype[Any]:
    """An unsigned integer, or above 64 bits an array of bytes with the lowest first."""
    return np.dtype(f"<u{storage_bytes(bits)}") if bits <= 64 else np.dtype((np.uint8, storage_bytes(bits)))


class ModelInstance(ABC):
    """An instance of `design`. `tick(handle, cycle)` is a `TickFunction`, as model.h describes it."""

    tick: Any
    handle: int
    addresses: dict[str, int]
    """Those of its ports."""
    traced = False
    """Whether it can write waves."""
    tracing = False

    def __init__(self, design: Design) -> None:
        self.design = design
        self.ports = {port.name: port for port in design.top.ports}

    @abstractmethod
    def _rows(self, path: str, rows: int, width: int) -> NDArray[np.uint8]:
        """The storage of a macro's memory. A row may have spare bytes at its end."""

    @abstractmethod
    def destroy(self) -> None:
        """Frees its memory, and completes any trace."""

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
        self.tick(self.handle, 0)
        self.set("rst", 0)

    def memory(self, path: str) -> tuple[NDArray[np.uint8], int]:
        """The model's own storage as (rows, bytes), valid until it next runs; and a row's width in bits."""
        memories = self.design.memories
        if path not in memories:
            raise unknown(f"{self.design.top.name} memory", path, memories)
        rows, width = memories[path]
        return self._rows(path, rows, width)[:, : (width + 7) // 8], width

    def inherit(self, other: "ModelInstance") -> None:
        """Takes the inputs and the macros' contents of another copy of the same design."""
        for name, port in self.ports.items():
            if not port.output:
                self.set(name, other.get(name))
        for path in self.design.memories:
            self.memory(path)[0][:] = other.memory(path)[0]


class StreamlinedInstance(ModelInstance):
    """All its state is one mapping of memory, of which only the pages that it touches are ever allocated."""

    def __init__(self, design: Design, program: Program) -> None:
        super().__init__(design)
        self._program = program
        self.tick = libraries.streamlined_model(design.top.name, program).dojix_tick
        try:
            self._state = np.frombuffer(mmap.mmap(-1, program.size, flags=mmap.MAP_PRIVATE), np.uint8)
        except OSError:
            raise MemoryError(libraries.OUT_OF_MEMORY) from None
        self._state[: len(program.image)] = np.frombuffer(program.image, np.uint8)
        self.handle = self._state.ctypes.data
        self.addresses = {name: self.handle + offset for name, offset in program.ports.items()}

    def _rows(self, path: str, rows: int, width: int) -> NDArray[np.uint8]:
        self._state[: self._program.flag_bytes] = 0xFF  # The caller may write, so nothing is skipped next.
        start, stride = self._program.memories[path]
        return self._state[start : start + rows * stride].reshape(rows, stride)

    def destroy(self) -> None:
        del self._state


class VerilatedInstance(ModelInstance):
    """Runs the Verilog as it was emitted, in Verilator. It keeps its signals, so it can be `traced`."""

    def __init__(self, design: Design, *, traced: bool = False) -> None:
        super().__init__(design)
        self.traced = traced
        self._library = libraries.verilated_model(design, traced=traced)
        self.tick = self._library.dojix_tick
        self.handle = self._library.dojix_create()
        addresses = (ctypes.c_void_p * len(self.ports))()
        self._library.dojix_ports(self.handle, addresses)
        self.addresses = dict(zip(self.ports, addresses, strict=True))

    def _rows(self, path: str, rows: int, width: int) -> NDArray[np.uint8]:
        instance, _, name = f"{self.design.top.name}.{path}".rpartition(".")
        address = self._library.dojix_memory(self.handle, instance.encode(), name.encode())
        if not address:
            raise ToolError(f"Verilator kept no memory {name} in {instance}")
        storage = (ctypes.c_uint8 * (rows * storage_bytes(width))).from_address(address)
        return np.ctypeslib.as_array(storage).reshape(rows, -1)

    def trace(self, path: Path, start: int, stop: int) -> None:
        """Opens an FST file for the cycles from `start` until `stop`."""
        if not self._library.dojix_trace(self.handle, os.fsencode(path), start, stop, PERIOD_NS * 1000):
            raise ToolError(f"cannot write {path}")
        self.tracing = True

    def destroy(self) -> None:
        self._library.dojix_destroy(self.handle)


def _fastest(design: Design) -> ModelInstance:
    program = streamlined(design)
    return StreamlinedInstance(design, program) if program else VerilatedInstance(design)


_MAKER: ContextVar[Callable[[Design], ModelInstance]] = ContextVar("maker", default=_fastest)


def instance_of(design: Design, *, traced: bool) -> ModelInstance:
    return VerilatedInstance(design, traced=True) if traced else _MAKER.get()(design)


@contextmanager
def instances_from(maker: Callable[[Design], ModelInstance]) -> Iterator[None]:
    """Meanwhile, engines run on what `maker` gives, such as `VerilatedInstance`: for comparing with it."""
    token = _MAKER.set(maker)
    try:
        yield
    finally:
        _MAKER.reset(token)
