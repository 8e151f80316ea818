"""The test environment of `tensix_pack`, which the tests in `regression.py` build on.

It sends commands and tiles, and serves the packer's writes from a model of L1. The reference model,
`tile_commands.pack`, gives the bytes that must end up there.
"""

from collections import deque
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....hw.common.sram.protocol import Op
from ....hw.config import LINE_BYTES, TensixPackConfig
from ....hw.tensix.tiles import PACK_OPTIONS, THRESHOLD_SHIFT, DataFormat
from ....sim.golden import tiles
from ....sim.golden.fp32 import SIGN, Bits
from ....sim.golden.tensix import tile_commands
from ...kit import Rig
from ..tile_bench import L1, SETTLING, IdleCheck, Options, options_of, read
from ..tile_data import send_tile
from .operands import hard_addends, words_for

PackRig = Rig[TensixPackConfig]


class Write(NamedTuple):
    """One command, and the bytes of L1 that it is to change."""

    options: Options
    threshold: int
    words: Bits
    where: NDArray[np.int64]
    readable: NDArray[np.bool_]
    writable: NDArray[np.bool_]

    def __str__(self) -> str:
        return f"{self.options} at {self.where[0]:#x}, threshold {self.threshold:#x}"


class Bench:
    """Drives the packer, and compares all of L1 with the model as soon as `writing` is low."""

    def __init__(self, rig: PackRig) -> None:
        self.rig, self.l1 = rig, L1(rig, {"l1": Op.WRITE, "l1_read": Op.READ})
        self.writes, self.reads = self.l1.ports.values()
        self.commands, self.beats = rig.source("command", 0), rig.source("i", 0)
        self._expected = self.l1.memory.copy()
        self._offered: deque[Write] = deque()
        self._taken: list[Write] = []
        rig.each_cycle(self._follow_writing)
        outputs = ["writing", "refused", "l1_request_valid", "l1_read_request_valid"]
        IdleCheck(rig, ["command", "i"], outputs, offers=["i"])

    def pace(self, *, commands: float = 0, i: float = 0, l1: float = 0, l1_read: float = 0) -> None:
        """Sets the fraction of cycles in which each port is stalled."""
        self.commands.idle, self.beats.idle = commands, i
        self.writes.sink.stall, self.reads.sink.stall = l1, l1_read

    def pack(
        self,
        format: DataFormat | int,
        *,
        address: int | None = None,
        words: Bits | None = None,
        threshold: int = 0,
        broken: float = 0,
        **given: Any,
    ) -> None:
        """Queues a command and its tile, and expects its bytes. L1 refuses a share `broken` of its lines.

        Without an `address`, a tile that accumulates goes on top of one that is hard to add it to.
        """
        rng, options = self.rig.rng, options_of(PACK_OPTIONS, format=format, **given)
        start, _, where = self.l1.place(options, address, broken)
        if words is None:
            words = words_for(rng, tiles.engine_format(format), threshold)
        if options["accumulate"] and address is None:
            new = tile_commands.pack(self._expected[where], words, options | {"accumulate": 0}, threshold)
            self.l1.memory[where] = self._expected[where] = hard_addends(
                rng, new, tiles.engine_format(format)
            )
        command = {"address": start, "threshold": (threshold & ~int(SIGN)) >> THRESHOLD_SHIFT}
        self.commands.send(command | {f"options_{name}": value for name, value in options.items()})
        send_tile(self.beats, words)
        served = self.reads.serves(where), self.writes.serves(where)
        self._offered.append(Write(options, threshold, words, where, *served))

    async def settle(self) -> None:
        await self.l1.settle()
        assert not self.rig.read("writing") and not self._taken
        last = max(self.writes.requests.cycles[-1] + self.l1.latency, self.rig.monitor("i").cycles[-1])
        assert self.rig.cycle <= last + SETTLING, "idle came long after the last write and the last beat"
        self._compare()

    async def reset(self) -> None:
        """Resets the packer. Whatever part of a tile it had written is accepted as it stands."""
        await self.l1.reset()
        for write in self._taken:
            self._expected[write.where] = self.l1.memory[write.where]
        self._offered.clear()
        self._taken.clear()

    def _compare(self) -> None:
        for write in self._taken:
            old = read(self._expected, write.where, write.readable)
            new = tile_commands.pack(old, write.words, write.options, write.threshold)
            self._expected[write.where[write.writable]] = new[write.writable]
        for write in self._taken:
            where = write.where[write.writable]
            for address in where[self.l1.memory[where] != self._expected[where]][:1].tolist():
                line = slice(start := address & -LINE_BYTES, start + LINE_BYTES)
                raise AssertionError(
                    f"writing is low, and the byte at {address:#x} differs from the model\n"
                    f"  inputs:   {write}\n"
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
