"""The calls that a host program's library makes, on a device of the Python API."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....hw.tensix.grid.floorplan import floorplan
from ...golden.tiles import pack_host, tilize, unpack_host, untilize
from ...runtime.errors import DeviceError
from ..api.device import Device
from ..api.formats import as_format, as_tile
from ..api.memory import BankedMemory
from ..cores import CoreCoord
from .buffers import Buffers
from .kernel_files import KernelFiles, keep_kernel
from .launcher import Launcher
from .programs import as_program


def _pack(format: str, by_rows: bool, tile: list[int], data: bytearray) -> bytes:
    shape = as_tile(tile)
    values = np.frombuffer(data, np.float32)
    tiles = tilize(values.reshape(-1, *shape), shape) if by_rows else values.reshape(-1, shape.elements)
    return pack_host(tiles, as_format(format), shape).tobytes()


def _unpack(format: str, by_rows: bool, tile: list[int], data: bytearray) -> bytes:
    shape = as_tile(tile)
    values = unpack_host(bytes(data), as_format(format), shape)
    return (untilize(values, (values.size // shape.elements, *shape), shape) if by_rows else values).tobytes()


def _described(memory: BankedMemory, places: Sequence[CoreCoord]) -> dict[str, Any]:
    banks = [{"logical": bank, "noc": place} for bank, place in zip(memory.banks, places, strict=True)]
    return {"banks": banks, "base": memory.base, "size": memory.size, "alignment": memory.alignment}


@dataclass
class Session:
    """One host program's use of the chip. `new_device` must be quick, as a `Device` is until it is used."""

    new_device: Callable[[], Device]
    files: KernelFiles
    launcher: Launcher

    def __post_init__(self) -> None:
        self._device = self.new_device()
        self._is_open = False
        self._buffers = Buffers()

    def call(self, name: str, arguments: dict[str, Any], data: bytearray) -> Any:
        """Returns bytes, or something that JSON can hold."""
        calls: dict[str, Callable[..., Any]] = {
            "describe": self._describe,
            "open": self._open,
            "close": self.close,
            "l1_floor": lambda: self._memory("l1").allocator.floor,
            "write_memory": lambda **place: self._write_memory(data, **place),
            "read_memory": self._read_memory,
            "allocate": lambda memory, **rest: self._buffers.allocate(self._memory(memory), **rest),
            "free": self._buffers.free,
            "write": lambda **part: self._buffers.write(data, **part),
            "read": self._buffers.read,
            "accessor_args": lambda **rest: self._buffers.accessor_args(
                self._device.memory("l1").release, **rest
            ),
            "find_kernel": lambda **search: str(self.files.find(**search)),
            "keep_kernel": lambda: str(keep_kernel(bytes(data))),
            "launch": lambda: self._launch(json.loads(data)),
            "pack": lambda **options: _pack(data=data, **options),
            "unpack": lambda **options: _unpack(data=data, **options),
        }
        return calls[name](**arguments)

    def close(self) -> None:
        """The next device to be opened starts with empty memories."""
        self._device.close()
        self._device = self.new_device()
        self._is_open = False
        self._buffers.forget()

    def _describe(self) -> dict[str, Any]:
        device = self._device
        plan = floorplan(device.config)
        return {
            "grid": device.grid,
            "torus": (plan.columns, plan.rows),
            "circular_buffers": device.config.buffers,
            "l1": _described(device.memory("l1"), list(map(device.noc_coordinates, device.cores))),
            "dram": _described(device.memory("dram"), [CoreCoord(*place) for place in plan.banks]),
        }

    def _open(self) -> None:
        if self._is_open:
            raise DeviceError("device 0 is open already")
        self._is_open = True

    def _opened(self) -> Device:
        if not self._is_open:
            raise DeviceError("the device is closed")
        return self._device

    def _memory(self, name: str) -> BankedMemory:
        return self._opened().memory(name)

    def _write_memory(self, data: bytearray, memory: str, bank: Sequence[int], address: int) -> None:
        self._memory(memory).load(CoreCoord(*bank), address, np.frombuffer(data, np.uint8))

    def _read_memory(self, memory: str, bank: Sequence[int], address: int, size: int) -> bytes:
        return self._memory(memory).read(CoreCoord(*bank), address, size).tobytes()

    def _launch(self, plan: dict[str, Any]) -> None:
        device = self._opened()
        program = as_program(plan, device.memory("l1"), self._buffers, self.files.includes)
        if program.kernels:
            self.launcher.launch(device, program)
