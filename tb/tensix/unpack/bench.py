"""The test environment of `tensix_unpack`, which the tests in `regression.py` build on.

It places tiles in a model of L1 and sends the commands that read them. A scoreboard compares each output beat
with the reference model, `tiles.unpack`.
"""

from collections import deque

import numpy as np

from ....hw.common.sram.protocol import Op
from ....hw.config import LINE_BYTES, TensixUnpackConfig
from ....hw.tensix.tiles import BLOCK_FORMATS, EXPONENT_BYTES, Broadcast, DataFormat, Part
from ....sim.golden import tiles
from ...kit import Beat, Rig
from ..tile_bench import L1, SETTLING, IdleCheck
from ..tile_data import expect_tile, hard_words, show_beat

UnpackRig = Rig[TensixUnpackConfig]


class Bench:
    """Drives the unpacker, and checks its output, its reads and its status.

    In the first cycle in which `reading` is low, it corrupts the tiles of the commands accepted so far, so
    that a late read gives wrong data.
    """

    def __init__(self, rig: UnpackRig) -> None:
        self.rig, self.l1 = rig, L1(rig, Op.READ)
        self.commands, self.sink = rig.source("command", 0), rig.sink("o", 0)
        self._board = rig.scoreboard("o", show_beat)
        self._offered: deque[set[int]] = deque()
        self._taken: set[int] = set()
        self.l1.requests.on_beat(self._check_request)
        rig.each_cycle(self._follow_reading)
        IdleCheck(rig, ["command", "o"], ["o_valid", "reading", "refused", "l1_request_valid"])

    def pace(self, *, commands: float = 0, l1: float = 0, o: float = 0) -> None:
        """Sets the fraction of cycles in which each port is stalled."""
        self.commands.idle, self.l1.sink.stall, self.sink.stall = commands, l1, o

    def unpack(
        self,
        code: DataFormat | int,
        *,
        transpose: bool = False,
        broadcast: Broadcast | int = Broadcast.NONE,
        part: Part | int = Part.WHOLE,
        stride: int = 0,
        by_face: bool = False,
        exchange: bool = False,
        address: int | None = None,
        data: tiles.Bytes | None = None,
        broken: float = 0,
    ) -> None:
        """Puts a tile in L1, queues its command and expects its beats. L1 refuses a share `broken` of it."""
        format = tiles.engine_format(code)
        address, lines, served, where = self.l1.place(format, stride, address, broken)
        self.l1.memory[where] = (self._noise(format) if data is None else data)[served]
        seen = np.zeros(len(served), np.uint8)
        seen[served] = self.l1.memory[where]

        options = {"format": code, "transpose": transpose, "broadcast": broadcast, "part": part}
        options |= {"stride": stride, "by_face": by_face, "exchange": exchange}
        self.commands.send({"address": address} | {f"options_{k}": v for k, v in options.items()})
        self._offered.append(lines)
        words = tiles.unpack(
            seen,
            format,
            transpose=transpose,
            broadcast=broadcast,
            part=part,
            by_face=by_face,
            exchange=exchange,
        )
        expect_tile(self._board, words, f"{options} at {address:#x}")

    async def settle(self) -> None:
        await self.l1.settle()
        assert not self.rig.read("reading")

    async def reset(self) -> None:
        await self.l1.reset()
        self._offered.clear()
        self._taken.clear()

    def _noise(self, format: DataFormat) -> tiles.Bytes:
        """The bytes of a random tile in `format`."""
        rng = self.rig.rng
        data = tiles.pack(hard_words(rng, 1)[0], format)
        if format in BLOCK_FORMATS:  # Any bytes are legal, not only those that a packer writes.
            data[EXPONENT_BYTES:] = rng.integers(256, size=len(data) - EXPONENT_BYTES)
        return data

    def _check_request(self, request: Beat) -> None:
        assert request["address"] in self._taken, f"a read of {request['address']:#x}, whose page is free"

    def _follow_reading(self) -> None:
        if not self.rig.read("reading"):
            for line in self._taken:
                self.l1.memory[line : line + LINE_BYTES] ^= 0xFF
            self._taken.clear()
        elif not self._board.pending:
            last = max(self.l1.requests.cycles[-1:], default=0)
            assert self.rig.cycle <= last + SETTLING, "reading stays high after the last tile"
        if self.rig.monitor("command").transferred:
            self._taken |= self._offered.popleft()
