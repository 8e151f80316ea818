"""The driver and scoreboard of the `matmul` block, which the tests in `regression.py` use.

Each command goes both to the RTL and to the reference model, `Engine`. Results are compared when a DRAIN
command reads rows out of the accumulators.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ....hw.config import MatmulConfig
from ....hw.numeric.matmul.ports import Geometry, Op
from ....sim.golden.matmul import Command, Engine, Floats, Operand
from ...kit import Beat, Rig, pack, unpack
from .programs import assemble, gemm


def payload(command: Command) -> dict[str, Any]:
    """A command as a beat of `i`."""
    beat = {"op": command.op, "set": command.set, "rows": sum(1 << row for row in command.rows)}
    for name, operand in (("a", command.a), ("b", command.b)):
        if operand:
            beat[name] = pack(operand.codes, 8 * operand.codes.itemsize)
            beat |= {f"{name}_format": operand.format, f"{name}_bias": operand.bias}
    return beat


class Driver:
    """Sends commands, and checks every drained row against the reference model, bit for bit."""

    def __init__(self, rig: Rig[MatmulConfig], *, idle: float = 0.2, stall: float = 0.2) -> None:
        self.rig, self.geometry = rig, Geometry(rig.config)
        self.every_row = range(self.geometry.rows)
        self.commands, self.loads = rig.source("i", idle=idle), rig.source("load", idle=idle)
        self.sink = rig.sink("o", stall=stall)
        self.board = rig.scoreboard("o", decode=lambda beat: self._row(beat).tolist())
        self._forget()

    def send(self, command: Command) -> None:
        self.commands.send(payload(command))
        if command.data is not None:
            for row in command.data:
                self.loads.send({"data": pack(row.view(np.uint32), 32)})
        if command.op is not Op.DRAIN:
            self._recent[command.set] = [*self._recent[command.set][-1:], command]
        for row, values in zip(command.rows, self._model.execute(command), strict=False):
            expected = {"set": command.set, "row": row, "last": row == command.rows[-1]}
            expected["data"] = pack(values.view(np.uint32), 32)
            self.board.expect(expected, inputs=self._recent[command.set])

    def send_all(self, commands: Iterable[Command]) -> None:
        for command in commands:
            self.send(command)

    def drain_every_set(self) -> None:
        self.send_all(Command(Op.DRAIN, index, self.every_row) for index in range(self.rig.config.sets))

    async def multiply(self, a: Operand, b: Operand, c: Floats | None = None) -> Floats:
        """`c` + `a`·`b` as the RTL gives it. The shapes must be whole blocks."""
        beats = self.rig.monitor("o").beats
        earlier = len(beats) + self.board.pending
        self.send_all(gemm(self.rig.config, a, b, c))
        await self.rig.drain()
        return assemble(self.rig.config, np.array([*map(self._row, beats[earlier:])]), b.codes.shape[1])

    async def reset(self) -> None:
        await self.rig.reset()
        self._forget()

    def _forget(self) -> None:
        self._model = Engine(self.rig.config)
        self._recent: list[list[Command]] = [[] for _ in range(self.rig.config.sets)]

    def _row(self, beat: Beat) -> Floats:
        return unpack(beat["data"], 32, self.geometry.columns).view(np.float32)
