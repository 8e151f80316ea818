"""An untimed model of a Tensix core's tile engine: its unpackers, its math unit and its packer."""

from collections import deque

import numpy as np

from ....hw.tensix.faults import Cause
from ....hw.tensix.math.ports import DrainOp, MathOp
from ....hw.tensix.tiles import PACK_OPTIONS, UNPACK_OPTIONS
from ..bit_fields import split
from ..tiles import Bytes
from . import tile_commands
from .dataflow import BlockedError, Incident
from .math import MathModel


class TileEngineModel:
    """Each call returns its incidents. Bytes outside `l1` read as zeros, and are not written."""

    def __init__(self, l1: Bytes) -> None:
        self._l1 = l1
        self._math = MathModel()
        self._writes: deque[tuple[int, dict[str, int], int]] = deque()

    @property
    def writing(self) -> bool:
        return bool(self._writes)

    @property
    def drained(self) -> bool:
        return not self._writes and not self._math.o

    def unpack(self, src: int, address: int, word: int) -> list[Incident]:
        options = split(UNPACK_OPTIONS, word)
        tile = tile_commands.unpack(self._read(tile_commands.addresses(address, options)), options)
        (self._math.a, self._math.b)[src].append(tile.ravel())
        return self._check(address, options)

    def math(self, op: MathOp, a: int, b: int) -> list[Incident]:
        return self._incidents(self._math.math(op, a, b), max(a, b) if op is MathOp.TILES else a)

    def drain(self, op: DrainOp, a: int, b: int) -> list[Incident]:
        found = self._incidents(self._math.drain(op, a, b), max(a, b) if op is DrainOp.TILES else a)
        self._write()
        return found

    def pack(self, address: int, word: int, held: int) -> list[Incident]:
        options = split(PACK_OPTIONS, word)
        self._writes.append((address, options, held % 2**32))
        self._write()
        return self._check(address, options)

    def _write(self) -> None:
        """Packs the oldest tile from the math unit, if a pack command is waiting for it."""
        if self._writes and self._math.o:
            address, options, threshold = self._writes.popleft()
            addresses = tile_commands.addresses(address, options)
            content = tile_commands.pack(self._read(addresses), self._math.o.popleft(), options, threshold)
            inside = addresses < len(self._l1)
            self._l1[addresses[inside]] = content[inside]

    def _read(self, addresses: np.ndarray) -> Bytes:
        return np.where(addresses < len(self._l1), self._l1.take(addresses, mode="clip"), np.uint8(0))

    def _check(self, address: int, options: dict[str, int]) -> list[Incident]:
        fits = tile_commands.is_legal(address, options, len(self._l1))
        return [] if fits else [Incident(Cause.BAD_TILE_ADDRESS, address=address)]

    @staticmethod
    def _incidents(cause: Cause | None, index: int) -> list[Incident]:
        if cause is None:
            raise BlockedError
        if cause is Cause.NONE:
            return []
        return [Incident(cause, address=index if cause is Cause.DST_INDEX else 0)]
