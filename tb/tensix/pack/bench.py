"""The test environment of `tensix_pack`, which the tests in `regression.py` build on.

It sends commands and tiles, and serves the packer's writes from a model of L1. The reference model,
`tiles.pack`, gives the bytes that must end up there.
"""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....hw.common.sram.protocol import Op
from ....hw.config import LINE_BYTES, TensixPackConfig
from ....hw.tensix.tiles import DataFormat, Keep
from ....sim.golden import tiles
from ....sim.golden.fp32 import Bits
from ...kit import Rig
from ..tile_bench import L1, SETTLING, IdleCheck
from ..tile_data import hard_words, send_tile

PackRig = Rig[TensixPackConfig]


class Write(NamedTuple):
    """What one command must do to L1."""

    where: NDArray[np.int64]
    data: tiles.Bytes
    origin: str


class Bench:
    """Drives the packer, and compares all of L1 with the model as soon as `writing` is low."""

    def __init__(self, rig: PackRig) -> None:
        self.rig, self.l1 = rig, L1(rig, Op.WRITE)
        self.commands, self.beats = rig.source("command", 0), rig.source("i", 0)
        self._expected = self.l1.memory.copy()
        self._offered: deque[Write] = deque()
        self._taken: list[Write] = []
        rig.each_cycle(self._follow_writing)
        IdleCheck(rig, ["command", "i"], ["writing", "refused", "l1_request_valid"], offers=["i"])

    def pace(self, *, commands: float = 0, i: float = 0, l1: float = 0) -> None:
        """Sets the fraction of cycles in which each port is stalled."""
        self.commands.idle, self.beats.idle, self.l1.sink.stall = commands, i, l1

    def pack(
        self,
        code: DataFormat | int,
        *,
        precise: bool = False,
        relu: bool = False,
        stride: int = 0,
        keep: Keep | int = Keep.ALL,
        address: int | None = None,
        words: Bits | None = None,
        broken: float = 0,
    ) -> None:
        """Queues a command and its tile, and expects its bytes. L1 refuses a share `broken` of its lines."""
        format = tiles.engine_format(code)
        address, _, served, where = self.l1.place(format, stride, address, broken)
        options = {"format": code, "precise": precise, "relu": relu, "stride": stride, "keep": keep}
        self.commands.send({"address": address} | {f"options_{k}": v for k, v in options.items()})
        tile = hard_words(self.rig.rng, 1)[0] if words is None else words
        send_tile(self.beats, tile)
        data = tiles.pack(tile, format, precise=precise, relu=relu, keep=keep)
        self._offered.append(Write(where, data[served], f"{options} at {address:#x}"))

    async def settle(self) -> None:
        await self.l1.settle()
        assert not self.rig.read("writing") and not self._taken
        assert self.rig.cycle <= self.l1.requests.cycles[-1] + self.l1.latency + SETTLING, (
            "idle came long after the last write"
        )
        self._compare()

    async def reset(self) -> None:
        """Resets the packer. Whatever part of a tile it had written is accepted as it stands."""
        await self.l1.reset()
        for write in self._taken:
            self._expected[write.where] = self.l1.memory[write.where]
        self._offered.clear()
        self._taken.clear()

    def _compare(self) -> None:
        for where, data, origin in self._taken:
            self._expected[where] = data
            for address in where[self.l1.memory[where] != data][:1].tolist():
                line = slice(start := address & -LINE_BYTES, start + LINE_BYTES)
                raise AssertionError(
                    f"writing is low, and the byte at {address:#x} differs from the model\n"
                    f"  inputs:   {origin}\n"
                    f"  expected: {self._expected[line].tobytes().hex(' ', 4)}\n"
                    f"  got:      {self.l1.memory[line].tobytes().hex(' ', 4)}"
                )
        strays = np.flatnonzero(self.l1.memory != self._expected)
        assert not len(strays), f"a write to {strays[0]:#x}, which is in no tile"
        self._taken.clear()

    def _follow_writing(self) -> None:
        if not self.rig.read("writing"):
            assert not self.rig.read("l1_request_valid"), "writing is low while a write is on offer"
            if self._taken:
                self._compare()
        if self.rig.monitor("command").transferred:
            self._taken.append(self._offered.popleft())
