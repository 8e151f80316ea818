"""Has the C++ core keep the beats of an output stream, until Python takes them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...tools.errors import unknown
from . import libraries, wiring
from .instance import ModelInstance, storage_type


class Recorder:
    """It lasts as long as `core`. The stream must have no `ready`."""

    def __init__(self, core: int, node: int, copy: ModelInstance, stream: str) -> None:
        with_ready = {port.group for port in copy.ports.values() if port.field == "ready"}
        valids = [port for port in copy.ports.values() if port.field == "valid" and port.output]
        streams = [port.group for port in valids if port.group not in with_ready]
        if stream not in streams:
            raise unknown("output stream with no ready", stream, streams)
        ports = [port for port in copy.ports.values() if port.group == stream]
        table = wiring.fields(copy, [port.name for port in ports])
        self._library = libraries.core()
        self._handle = self._library.dojix_engine_record(core, node, table.ctypes.data, len(table))
        self._beat = np.dtype(
            [("cycle", "<u8"), *((port.field, storage_type(port.width)) for port in ports[1:])]
        )

    def drain(self) -> NDArray[Any]:
        beats = np.empty(self._library.dojix_recorded_bytes(self._handle) // self._beat.itemsize, self._beat)
        if len(beats):
            self._library.dojix_drain(self._handle, beats.ctypes.data)
        return beats
