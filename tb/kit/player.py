"""Runs millions of inputs through the Verilog of a pipeline that never stalls, in the native engine."""

from collections.abc import Mapping

import numpy as np
from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from ...hw.common.shared import shared
from ...hw.common.sram.bank import Bank
from ...sim.engine.native import Engine, Topology
from ...sim.verilog.emit import emit

_ROWS = 1 << 16


def _sizes(part: wiring.Component, flow: wiring.Flow) -> dict[str, int]:
    """The bytes that each input, or each output, takes in a row."""
    names = [name for name, member in part.signature.members.items() if member.flow == flow]
    return {name: -(-len(Value.cast(getattr(part, name))) // 8) for name in names}


class _Rig(wiring.Component):
    """Gives the part a row of one memory each cycle, and writes its outputs to that row of another."""

    def __init__(self, part: wiring.Component, latency: int) -> None:
        self._part, self._latency = part, latency
        super().__init__({})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.part = shared(self._part)
        row = Signal(range(2 * _ROWS))
        m.d.sync += row.eq(row + 1)
        for name, flow, delay in (("inputs", In, 0), ("outputs", Out, 1 + self._latency)):
            sizes = _sizes(self._part, flow)
            bank = Bank(rows=2 * _ROWS, width=8 * sum(sizes.values()), mask_bits=1)
            m.submodules[name] = shared(bank)
            m.d.comb += Cat(bank.enable, bank.mask, bank.write).eq(Cat(1, 1, flow == Out))
            m.d.comb += bank.row.eq(row - delay)
            low = 0
            for port, size in sizes.items():
                value, bits = getattr(self._part, port), slice(low, low := low + 8 * size)
                if flow == In:
                    m.d.comb += Value.cast(value).eq(bank.read_data[bits])
                else:
                    m.d.comb += bank.write_data[bits].eq(value)
        return m


class Player:
    """Plays inputs into `part`, a row a cycle, and collects its outputs `latency` cycles after each."""

    def __init__(self, part: wiring.Component, name: str, *, latency: int) -> None:
        self._inputs, self._outputs, self._latency = _sizes(part, In), _sizes(part, Out), latency
        self._topology = Topology()
        self._node = self._topology.add(emit(_Rig(part, latency), name))

    def play(self, inputs: Mapping[str, NDArray[np.generic]]) -> dict[str, NDArray[np.uint8]]:
        """Takes an array for each input, with a row a cycle. Gives each output as (cycles, bytes)."""
        rows = np.hstack(
            [
                np.ascontiguousarray(inputs[port]).view(np.uint8).reshape(len(inputs[port]), -1)[:, :size]
                for port, size in self._inputs.items()
            ]
        )
        outputs = np.vstack(
            [self._batch(rows[first : first + _ROWS]) for first in range(0, len(rows), _ROWS)]
        )
        edges = np.cumsum(list(self._outputs.values()))[:-1]
        return dict(zip(self._outputs, map(np.ascontiguousarray, np.hsplit(outputs, edges)), strict=True))

    def _batch(self, rows: NDArray[np.uint8]) -> NDArray[np.uint8]:
        with Engine(self._topology) as engine:
            engine.load(self._node, "inputs.storage", rows)
            engine.run(len(rows) + 1 + self._latency)
            return engine.read(self._node, "outputs.storage", count=len(rows))
