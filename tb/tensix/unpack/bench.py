"""The test environment of `tensix_unpack`, which the tests in `regression.py` build on.

It places tiles in a model of L1 and sends the commands that read them. A scoreboard compares each quad
with the reference model, `tile_commands.unpack`.
"""

from collections import deque
from typing import Any

import numpy as np

from ....hw.common.sram.protocol import Op
from ....hw.config import LINE_BYTES, TensixUnpackConfig
from ....hw.tensix.tiles import BLOCK_FORMATS, TILE_QUADS, UNPACK_OPTIONS, WORD_BITS, WORD_FORMATS, DataFormat
from ....sim.golden import tiles
from ....sim.golden.tensix import tile_commands
from ...kit import Beat, Rig, pack, unpack
from ..tile_bench import L1, SETTLING, IdleCheck, Options, options_of, read
from ..tile_data import hard_words

UnpackRig = Rig[TensixUnpackConfig]


def _show_quad(quad: Beat) -> str:
    return " ".join(f"{word:08x}" for word in unpack(quad["data"], WORD_BITS, tiles.ELEMENTS // TILE_QUADS))


class Bench:
    """Drives the unpacker, and checks its output, its reads and its status.

    In the first cycle in which `reading` is low, it corrupts the tiles of the commands accepted so far, so
    that a late read gives wrong data.
    """

    def __init__(self, rig: UnpackRig) -> None:
        self.rig, self.l1 = rig, L1(rig, {"l1": Op.READ})
        self.port = self.l1.ports["l1"]
        self.commands, self.sink = rig.source("command", 0), rig.sink("o", 0)
        self._board = rig.scoreboard("o", _show_quad)
        self._offered: deque[set[int]] = deque()
        self._taken: set[int] = set()
        self.port.requests.on_beat(self._check_request)
        rig.each_cycle(self._follow_reading)
        IdleCheck(rig, ["command", "o"], ["o_valid", "reading", "refused", "l1_request_valid"])

    def pace(self, *, commands: float = 0, l1: float = 0, o: float = 0) -> None:
        """Sets the fraction of cycles in which each port is stalled."""
        self.commands.idle, self.port.sink.stall, self.sink.stall = commands, l1, o

    def unpack(
        self,
        format: DataFormat | int,
        *,
        address: int | None = None,
        data: tiles.Bytes | None = None,
        broken: float = 0,
        **given: Any,
    ) -> None:
        """Puts a tile in L1, queues its command and expects its quads. L1 refuses a share `broken` of it."""
        options = options_of(UNPACK_OPTIONS, format=format, **given)
        address, lines, where = self.l1.place(options, address, broken)
        served = self.port.serves(where)
        self.l1.memory[where[served]] = (self._noise(options) if data is None else data)[served]
        self.commands.send({"address": address} | {f"options_{k}": v for k, v in options.items()})
        self._offered.append(lines)
        words = tile_commands.unpack(read(self.l1.memory, where, served), options)
        for number, quad in enumerate(words.reshape(TILE_QUADS, -1)):
            self._board.expect({"data": pack(quad, WORD_BITS)}, f"quad {number} of {options} at {address:#x}")

    async def settle(self) -> None:
        await self.l1.settle()
        assert not self.rig.read("reading")

    async def reset(self) -> None:
        await self.l1.reset()
        self._offered.clear()
        self._taken.clear()

    def _noise(self, options: Options) -> tiles.Bytes:
        """The bytes of a random tile. Any are legal, not only those that a packer writes."""
        rng, format = self.rig.rng, tiles.engine_format(options["format"])
        data = rng.integers(256, size=tile_commands.shape(options).size(format), dtype=np.uint8)
        if format in WORD_FORMATS:
            return hard_words(rng, 1)[0].view(np.uint8)[: len(data)]
        if format not in BLOCK_FORMATS:
            data[rng.random(len(data)) < 0.2] &= 0x83  # FP16's exponent field of 0, and both zeros of Int8.
        return data

    def _check_request(self, request: Beat) -> None:
        assert request["address"] in self._taken, f"a read of {request['address']:#x}, whose page is free"

    def _follow_reading(self) -> None:
        if not self.rig.read("reading"):
            for line in self._taken:
                self.l1.memory[line : line + LINE_BYTES] ^= 0xFF
            self._taken.clear()
        elif not self._board.pending:
            last = max(self.port.requests.cycles[-1:], default=0)
            assert self.rig.cycle <= last + SETTLING, "reading stays high after the last tile"
        if self.rig.monitor("command").transferred:
            self._taken |= self._offered.popleft()
