"""Testbench parts for the tile engine: a checker of `idle`, and a bus functional model of L1.

The `tensix_unpack`, `tensix_math` and `tensix_pack` testbenches all use `IdleCheck`. The first and last also
use `L1`, and the lists of tile formats and rates.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...hw.common.sram.protocol import Fault, Op
from ...hw.config import LINE_BYTES
from ...hw.tensix.tiles import BLOCK_FORMATS, FULL_TILE, STRIDE_BITS, DataFormat, Height, TileShape
from ...hw.tensix.torus.packet import L1_ADDRESS_BITS
from ...sim.golden.tensix import tile_commands
from ...sim.golden.tiles import Bytes
from ..kit import Beat, Rig, pack, unpack

L1_SIZE = 1 << L1_ADDRESS_BITS
LONGEST_STRIDE = (1 << STRIDE_BITS) - 1
SETTLING = 8
"""The cycles that a status output may take to say that work is over."""
LONGEST_LATENCY = 5
"""Of L1, at which both blocks keep their rates."""

FP32, BF16, BFP8 = DataFormat.Float32, DataFormat.Float16_b, DataFormat.Bfp8_b
FP16, INT8 = DataFormat.Float16, DataFormat.Int8
KINDS = [
    *((FP32, 0), (FP32, 3), (BF16, 0), (BF16, 1), (INT8, 0), (INT8, 3)),
    *((format, 0) for format in BLOCK_FORMATS),
]
"""A format and a stride for each way to lay a tile out."""

Options = dict[str, int]


def options_of(layout: Any, tile: TileShape = FULL_TILE, **given: Enum | int) -> Options:
    """Every field of a command's options, as a number. Those that are not given are 0."""
    given = {"height": tile.height, "narrow": tile.narrow} | given
    numbers = {name: int(value.value if isinstance(value, Enum) else value) for name, value in given.items()}
    return dict.fromkeys(layout.members, 0) | numbers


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


class Port:
    """One port of L1, which accepts only `op`, and answers the lines that are `broken` with a fault."""

    def __init__(self, rig: Rig[Any], l1: "L1", name: str, op: Op) -> None:
        self.broken: set[int] = set()
        self.refusals = 0
        self.requests = rig.monitor(f"{name}_request")
        self.sink = rig.sink(f"{name}_request", 0)
        self.delayed: deque[tuple[int, Beat]] = deque()
        self.responses = rig.source(f"{name}_response", 0)
        self._rig, self._l1, self._name, self._op = rig, l1, name, op
        self.requests.on_beat(self._serve)

    def serves(self, where: NDArray[np.int64]) -> NDArray[np.bool_]:
        lines = where & -LINE_BYTES
        return ~np.isin(lines, list(self.broken.intersection(lines.tolist())))

    def step(self) -> bool:
        """Sends the responses that are due. Returns whether the cycle that has ended had a refusal."""
        rig = self._rig
        while self.delayed and self.delayed[0][0] <= rig.cycle + 1:
            self.responses.send(self.delayed.popleft()[1])
        if not rig.read(f"{self._name}_response_valid"):
            return False
        assert rig.read(f"{self._name}_response_ready"), "a response is not taken at once"
        return bool(rig.read(f"{self._name}_response_fault"))

    def _serve(self, request: Beat) -> None:
        address, response = request["address"], {"fault": 0}
        assert request["op"] == self._op.value, f"a request with op {request['op']}"
        assert address in self._l1.used, f"a request for {address:#x}, which is no tile's line"
        line = self._l1.memory[address : address + LINE_BYTES]
        if address in self.broken:
            self.refusals += 1
            response = {"fault": 1 + self.refusals % (len(Fault) - 1), "data": pack(line, 8)}
        elif self._op is Op.READ:
            response["data"] = pack(line, 8)
        else:
            mask = np.unpackbits(unpack(request["mask"], 8, LINE_BYTES // 8), bitorder="little")
            np.copyto(line, unpack(request["data"], 8, LINE_BYTES), where=mask.astype(bool))
        self.delayed.append((self._rig.cycle + self._l1.latency, response))


class Place(NamedTuple):
    """Where a command's tile is."""

    address: int
    lines: set[int]
    where: NDArray[np.int64]
    """The address of each of its bytes."""


class L1:
    """A model of L1, filled with random data, whose `ports` respond after `latency` cycles.

    It accepts requests only at the lines of a placed tile, and checks that `refused` follows each refusal.
    """

    def __init__(self, rig: Rig[Any], ports: Mapping[str, Op]) -> None:
        self.memory = np.frombuffer(bytearray(rig.rng.bytes(L1_SIZE)), np.uint8)
        self.latency = 1
        self.used: set[int] = set()
        self.ports = {name: Port(rig, self, name, op) for name, op in ports.items()}
        self._rig = rig
        self._refusal_due = False
        rig.each_cycle(self._step)

    def place(self, options: Options, address: int | None, broken: float) -> Place:
        """Reserves a tile's lines until `settle`. Each port is to refuse a fraction `broken` of them.

        Without an `address`, it picks a free one at random, with noise in its low bits.
        """
        rng = self._rig.rng
        span = tile_commands.addresses(0, options).max()
        start = int(rng.integers(L1_SIZE - span)) if address is None else address
        where = tile_commands.addresses(start, options)
        lines = np.unique(where & -LINE_BYTES).tolist()
        if address is None and self.used.intersection(lines):
            return self.place(options, address, broken)
        self.used.update(lines)
        for port in self.ports.values():
            port.broken.update(line for line in lines if line >= L1_SIZE or rng.random() < broken)
        return Place(start, set(lines), where)

    async def settle(self) -> None:
        """Waits for the block to finish, and to say so."""
        await self._rig.drain()
        await self._rig.step()
        await self._rig.until(lambda: self._rig.read("idle"))
        self.used.clear()
        for port in self.ports.values():
            assert not port.delayed and not port.responses.pending, "idle is high with a request unanswered"
            port.broken.clear()

    async def reset(self) -> None:
        await self._rig.reset()
        self._refusal_due = False
        for port in self.ports.values():
            port.delayed.clear()

    def _step(self) -> None:
        assert self._rig.read("refused") == self._refusal_due, "refused does not follow L1's refusals"
        refusals = [port.step() for port in self.ports.values()]
        self._refusal_due = any(refusals)


def read(memory: Bytes, where: NDArray[np.int64], served: NDArray[np.bool_]) -> Bytes:
    """What a block gets: a line that is refused counts as zeros."""
    return np.where(served, memory.take(where, mode="clip"), np.uint8(0))


def random_placement(rng: np.random.Generator) -> dict[str, Any]:
    """A format, any code of a height, a width, and a stride, which a block float must ignore."""
    # From 2, so that rows of 32-bit elements do not overlap.
    stride = int(rng.integers(2, rng.choice([4, 64, LONGEST_STRIDE + 1]))) if rng.random() < 0.3 else 0
    small = rng.random() < 0.5
    return {
        "format": list(DataFormat)[rng.integers(len(DataFormat))],
        "height": int(rng.integers(1 << Height.as_shape().width)) * small,
        "narrow": int(rng.integers(2)) * small,
        "stride": stride,
    }


def tile_cycles(format: DataFormat, stride: int, *, beats: int) -> int:
    """The most cycles that a full tile may take in a stream of its kind, as the two blocks' docs state it."""
    if format in BLOCK_FORMATS:
        return beats + 1
    return 64 if stride else max(beats, FULL_TILE.size(format) // LINE_BYTES)
