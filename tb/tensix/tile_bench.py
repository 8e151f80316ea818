"""Testbench parts for the tile engine: a checker of `idle`, and a bus functional model of L1.

The `tensix_unpack`, `tensix_math` and `tensix_pack` testbenches all use `IdleCheck`. The first and last also
use `L1`, and the lists of tile formats and rates.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...hw.common.sram.protocol import Fault, Op
from ...hw.config import LINE_BYTES
from ...hw.tensix.tiles import BLOCK_FORMATS, STRIDE_BITS, TILE_BEATS, TILE_BYTES, DataFormat
from ...hw.tensix.torus.packet import L1_ADDRESS_BITS
from ...sim.golden import tiles
from ..kit import Beat, Rig, pack, unpack

L1_SIZE = 1 << L1_ADDRESS_BITS
LONGEST_STRIDE = (1 << STRIDE_BITS) - 1
SETTLING = 8
"""The cycles that a status output may take to say that work is over."""
LONGEST_LATENCY = 5
"""Of L1, at which both blocks keep their rates."""

FP32, BF16, BFP8 = DataFormat.Float32, DataFormat.Float16_b, DataFormat.Bfp8_b
KINDS = [(FP32, 0), (FP32, 3), (BF16, 0), (BF16, 1), *((format, 0) for format in BLOCK_FORMATS)]
"""A format and a stride for each way to lay a tile out."""


class IdleCheck:
    """Checks that an idle block stays still.

    Once `idle` is high, it and the ports in `outputs` must not change until a beat moves on one of the
    streams in `wakers`. On those that are also in `offers`, `idle` may fall as soon as a beat is offered.
    """

    def __init__(
        self, rig: Rig[Any], wakers: Sequence[str], outputs: Sequence[str], offers: Sequence[str] = ()
    ) -> None:
        self._rig, self._wakers, self._outputs, self._offers = rig, wakers, outputs, offers
        self._resting: dict[str, int] = {}
        self._cycle = 0
        rig.each_cycle(self._check)

    def _check(self) -> None:
        rig = self._rig
        resting = self._resting if self._cycle == rig.cycle - 1 else {}  # A reset is a cycle unseen.
        if not resting and not rig.read("idle"):
            return
        now = {port: rig.read(port) for port in self._outputs}
        woken = any(rig.read(f"{name}_valid") and rig.read(f"{name}_ready") for name in self._wakers)
        if not rig.read("idle"):
            woken = woken or any(rig.read(f"{name}_valid") for name in self._offers)
            assert woken, "idle fell by itself"
        if resting:
            assert now == resting, f"the block was idle, but went from {resting} to {now}"
        self._resting, self._cycle = {} if woken else now, rig.cycle


class Place(NamedTuple):
    """Where a command's tile is."""

    address: int
    lines: set[int]
    served: NDArray[np.bool_]
    """Which of the tile's bytes L1 does not refuse."""
    where: NDArray[np.int64]
    """The addresses of those."""


class L1:
    """A model of one port of L1, filled with random data, which responds after `latency` cycles.

    It accepts only `op`, and only at the lines of a placed tile. It answers "broken" lines with a fault, and
    checks that the block reports each such refusal on `refused`.
    """

    def __init__(self, rig: Rig[Any], op: Op) -> None:
        self.memory = np.frombuffer(bytearray(rig.rng.bytes(L1_SIZE)), np.uint8)
        self.latency = 1
        self.refusals = self._reported = 0
        self.requests = rig.monitor("l1_request")
        self._rig, self._op = rig, op
        self.sink, self._responses = rig.sink("l1_request", 0), rig.source("l1_response", 0)
        self._delayed: deque[tuple[int, Beat]] = deque()
        self._used: set[int] = set()
        self._broken: set[int] = set()
        self.requests.on_beat(self._serve)
        rig.each_cycle(self._step)

    def place(self, format: DataFormat, stride: int, address: int | None, broken: float) -> Place:
        """Reserves a tile's lines until `settle`, and marks a fraction `broken` of them to be refused.

        Without an `address`, it picks one at random, with noise in its low bits.
        """
        rng, offsets = self._rig.rng, tiles.addresses(0, format, stride)
        start = int(rng.integers(L1_SIZE - offsets.max())) if address is None else address
        where = tiles.addresses(start, format, stride)
        lines = np.unique(where & -LINE_BYTES).tolist()
        if address is None and self._used.intersection(lines):
            return self.place(format, stride, address, broken)
        self._used.update(lines)
        self._broken.update(refused := [line for line in lines if line >= L1_SIZE or rng.random() < broken])
        served = ~np.isin(where & -LINE_BYTES, refused)
        return Place(start, set(lines), served, where[served])

    async def settle(self) -> None:
        """Waits for the block to finish, and to say so."""
        await self._rig.drain()
        await self._rig.step()
        await self._rig.until(lambda: self._rig.read("idle"))
        assert not self._delayed and not self._responses.pending, "idle is high with a request unanswered"
        assert self._reported == self.refusals, f"{self.refusals} refusals, but {self._reported} reported"
        self._used.clear()
        self._broken.clear()

    async def reset(self) -> None:
        await self._rig.reset()
        self._delayed.clear()
        self.refusals = self._reported

    def _serve(self, request: Beat) -> None:
        address, response = request["address"], {}
        assert request["op"] == self._op.value, f"a request with op {request['op']}"
        assert address in self._used, f"a request for {address:#x}, which is no tile's line"
        line = self.memory[address : address + LINE_BYTES]
        if address in self._broken:
            self.refusals += 1
            response = {"fault": 1 + self.refusals % (len(Fault) - 1), "data": pack(line, 8)}
        elif self._op is Op.READ:
            response = {"data": pack(line, 8)}
        else:
            mask = np.unpackbits(unpack(request["mask"], 8, LINE_BYTES // 8), bitorder="little")
            np.copyto(line, unpack(request["data"], 8, LINE_BYTES), where=mask.astype(bool))
        self._delayed.append((self._rig.cycle + self.latency, response))

    def _step(self) -> None:
        while self._delayed and self._delayed[0][0] <= self._rig.cycle + 1:
            self._responses.send(self._delayed.popleft()[1])
        self._reported += self._rig.read("refused")
        assert self._reported <= self.refusals, "refused is high, but L1 has refused nothing more"


def random_kind(rng: np.random.Generator) -> tuple[DataFormat, int]:
    """A format and a stride, which a block float must ignore."""
    format, strided = KINDS[rng.integers(len(KINDS))]
    if strided or (format in BLOCK_FORMATS and rng.integers(2)):
        # From 2, so that rows of 32-bit elements do not overlap.
        return format, int(rng.integers(2, rng.choice([4, 64, 1024])))
    return format, 0


def tile_cycles(format: DataFormat, stride: int) -> int:
    """The most cycles that a tile may take in a stream of its kind, as the two blocks' docs state it."""
    if format in BLOCK_FORMATS:
        return TILE_BEATS + 1
    return 2 * TILE_BEATS if stride else TILE_BYTES[format] // LINE_BYTES
