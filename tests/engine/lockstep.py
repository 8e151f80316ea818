"""Runs a streamlined design and plain Verilator side by side, and compares them in every cycle."""

import ctypes

import numpy as np

from dojix.sim.engine.native.instance import StreamlinedInstance, VerilatedInstance, storage_bytes
from dojix.sim.engine.streamline import streamlined


class PortBytes:
    """The bytes of all of a copy's inputs, or of all its outputs."""

    def __init__(self, copy, *, output):
        ports = [port for port in copy.ports.values() if port.output == output and port.name != "clk"]
        sizes = [storage_bytes(port.width) for port in ports]
        places = np.concatenate(
            [copy.addresses[p.name] + np.arange(n) for p, n in zip(ports, sizes, strict=True)]
        )
        self.names = np.repeat([port.name for port in ports], sizes)
        self.indices = places - places.min()
        self.memory = np.ctypeslib.as_array(
            (ctypes.c_uint8 * int(np.ptp(places) + 1)).from_address(int(places.min()))
        )

    def get(self):
        return self.memory[self.indices]


class Lockstep(StreamlinedInstance):
    """`differences` has the first cycle in which any output differed, and any memory that came to."""

    def __init__(self, design):
        super().__init__(design, streamlined(design))
        self.twin = VerilatedInstance(design, traced=True)  # The build that waves use, which is the quickest.
        self.differences, self.cycles = [], 0
        self._written = set()
        self._tick = self.tick
        self._inputs, self._outputs = (
            [PortBytes(copy, output=output) for copy in (self, self.twin)] for output in (False, True)
        )
        self.tick = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_uint64)(self._tick_both)

    def memory(self, path):
        if path not in self._written:
            self._compare_memory(path)
        self._written.add(path)
        return super().memory(path)

    def _compare_memory(self, path):
        if not np.array_equal(super().memory(path)[0], self.twin.memory(path)[0]):
            self.differences.append(f"{self.design.top.name}: {path}")

    def _tick_both(self, _, cycle):
        while self._written:
            path = self._written.pop()
            self.twin.memory(path)[0][:] = super().memory(path)[0]
        ours, theirs = self._inputs
        theirs.memory[theirs.indices] = ours.get()
        self._tick(self.handle, cycle)
        self.twin.tick(self.twin.handle, cycle)
        ours, theirs = self._outputs
        if (differs := ours.get() != theirs.get()).any() and not self.differences:
            self.differences.append(
                f"{self.design.top.name}, cycle {cycle}: {sorted(set(ours.names[differs]))}"
            )
        self.cycles += 1
        return True

    def destroy(self):
        for path in self.design.memories.keys() - self._written:
            self._compare_memory(path)
        self.twin.destroy()
        super().destroy()
