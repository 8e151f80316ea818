"""The driver and scoreboard of the `convert` block.

It splits arrays of operands into beats, and compares each output beat, flags included, with the reference
model, `ConvertModel`. `regression.py` and `tb/numeric/convert_soak.py` use it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.config import ConvertConfig
from ....hw.numeric.formats import FP32
from ....sim.golden.convert import Conversion, ConvertModel
from ...kit import Rig, pack, unpack


class Driver:
    """Sends each beat to the block and to its reference model, and expects the model's result."""

    def __init__(self, rig: Rig[ConvertConfig], *, idle: float = 0.02, stall: float = 0.02) -> None:
        self._rig = rig
        self._lanes = rig.config.lanes
        self._model = ConvertModel(rig.config)
        self._source = rig.source("i", idle=idle)
        self._board = rig.scoreboard("o", decode=self._describe)
        self._results: list[int] = []
        rig.sink("o", stall=stall)
        rig.monitor("o").on_beat(lambda beat: self._results.append(beat["data"]))

    def send(self, conversion: Conversion, words: ArrayLike, *, seed: int | None = None) -> None:
        """Queues `words` in whole beats, padded with zeros. The first beat carries any `seed`."""
        flat = np.asarray(words, np.uint32).ravel()
        rows = np.pad(flat, (0, -len(flat) % self._lanes)).reshape(-1, self._lanes)
        if seed is not None:
            self._model.reseed(seed)
        results, flags = self._model.convert(conversion, rows)
        masks = {name: self._masks(flag) for name, flag in flags._asdict().items()}

        ports = conversion.ports()
        unused_seed = int(self._rig.rng.integers(1 << 32))
        for n, row in enumerate(rows):
            reseed = seed is not None and n == 0
            seeding = {"reseed": int(reseed), "seed": seed if reseed else unused_seed}
            self._source.send({**ports, **seeding, "data": pack(row, FP32.bits)})
            expected = {"data": pack(results[n], FP32.bits), **{name: masks[name][n] for name in masks}}
            self._board.expect(expected, inputs=_Inputs(conversion, row))

    async def run(
        self, conversion: Conversion, words: ArrayLike, *, seed: int | None = None
    ) -> NDArray[np.uint32]:
        """Converts `words` on the RTL, checking every beat, and returns the RTL's results."""
        await self._rig.drain()
        self._results.clear()
        self.send(conversion, words, seed=seed)
        await self._rig.drain()
        rows = [unpack(beat, FP32.bits, self._lanes) for beat in self._results]
        return np.concatenate(rows).astype(np.uint32)[: np.size(words)]

    async def reset(self) -> None:
        await self._rig.reset()
        self._model.reseed(0)

    def _masks(self, flag: NDArray[np.bool_]) -> list[int]:
        """Packs each row of per-lane flags into a bit mask."""
        return (flag.astype(np.uint64) << np.arange(self._lanes, dtype=np.uint64)).sum(axis=1).tolist()

    def _describe(self, beat: Mapping[str, int]) -> str:
        flags = ", ".join(f"{name} {mask:#b}" for name, mask in beat.items() if name != "data")
        return f"{_hex(unpack(beat['data'], FP32.bits, self._lanes))}, {flags}"


@dataclass(frozen=True, repr=False)
class _Inputs:
    """A beat's inputs, which are formatted only if a mismatch must be reported."""

    conversion: Conversion
    words: NDArray[np.uint32]

    def __repr__(self) -> str:
        return f"{self.conversion} of {_hex(self.words)}"


def _hex(words: NDArray[np.integer[Any]]) -> str:
    return "[" + " ".join(f"{word:x}" for word in words.tolist()) + "]"
