"""An untimed model of a Tensix core's tile engine: its unpackers, its math unit and its packer."""

from collections import deque

import numpy as np

from ....hw.config import LINE_BYTES
from ....hw.tensix.faults import Cause
from ....hw.tensix.math.ports import DrainOp, MathOp
from ....hw.tensix.tiles import PACK_OPTIONS, UNPACK_OPTIONS, Broadcast, Part
from .. import tiles
from ..bit_fields import split
from ..tiles import Bytes
from .dataflow import BlockedError, Incident
from .math import MathModel


class TileEngineModel:
    """Each call returns its incidents. Bytes outside `l1` read as zeros, and are not written."""

    def __init__(self, l1: Bytes) -> None:
        self._l1 = l1
        self._math = MathModel()
        self._writes: deque[tuple[int, dict[str, int]]] = deque()

    @property
    def writing(self) -> bool:
        return bool(self._writes)

    @property
    def drained(self) -> bool:
        return not self._writes and not self._math.o

    def unpack(self, src: int, address: int, word: int) -> list[Incident]:
        options = split(UNPACK_OPTIONS, word)
        addresses = self._addresses(address, options)
        tile = tiles.unpack(
            np.where(addresses < len(self._l1), self._l1.take(addresses, mode="clip"), 0),
            tiles.engine_format(options["format"]),
            transpose=bool(options["transpose"]),
            broadcast=Broadcast(options["broadcast"]),
            part=Part(options["part"] % len(Part)),
            by_face=bool(options["by_face"]),
            exchange=bool(options["exchange"]),
        )
        (self._math.a, self._math.b)[src].append(tile.ravel())
        return self._check(address, options)

    def math(self, op: MathOp, a: int, b: int) -> list[Incident]:
        return self._incidents(self._math.math(op, a, b), max(a, b) if op is MathOp.TILES else a)

    def drain(self, op: DrainOp, a: int) -> list[Incident]:
        found = self._incidents(self._math.drain(op, a), a)
        self._write()
        return found

    def pack(self, address: int, word: int) -> list[Incident]:
        options = split(PACK_OPTIONS, word)
        self._writes.append((address, options))
        self._write()
        return self._check(address, options)

    def _write(self) -> None:
        """Packs the oldest tile from the math unit, if a pack command is waiting for it."""
        if self._writes and self._math.o:
            address, options = self._writes.popleft()
            flags = {name: bool(options[name]) for name in ("precise", "relu")}
            format = tiles.engine_format(options["format"])
            content = tiles.pack(self._math.o.popleft(), format, keep=options["keep"], **flags)
            addresses = self._addresses(address, options)
            inside = addresses < len(self._l1)
            self._l1[addresses[inside]] = content.ravel()[inside]

    def _check(self, address: int, options: dict[str, int]) -> list[Incident]:
        fits = address % LINE_BYTES == 0 and self._addresses(address, options).max() < len(self._l1)
        return [] if fits else [Incident(Cause.BAD_TILE_ADDRESS, address=address)]

    @staticmethod
    def _addresses(address: int, options: dict[str, int]) -> np.ndarray:
        return tiles.addresses(address, tiles.engine_format(options["format"]), options["stride"])

    @staticmethod
    def _incidents(cause: Cause | None, index: int) -> list[Incident]:
        if cause is None:
            raise BlockedError
        if cause is Cause.NONE:
            return []
        return [Incident(cause, address=index if cause is Cause.DST_INDEX else 0)]
