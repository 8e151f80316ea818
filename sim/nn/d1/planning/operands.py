"""Brings the operands of a tile to the node that computes it, unless they are there already."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from .....hw.config import LINE_BYTES
from .....hw.d1.dma.packets import Kind
from ...graph import Array, Shape
from ..tasks import Region, Role, Task, Transfer
from ..views import Stored, View, Windows, resolve, roots, storage_of
from .boxes import Box
from .memory import Buffer, Scope
from .planner import Piece, Planner, Tile, addresses, dense_strides
from .runs import ADDRESS_BITS, ADDRESS_MASK, Copy, copies_of

TRANSFER_CYCLES = 100
DESCRIPTOR_CYCLES = 12
_MOST_KEPT_BYTES = 8192
_MANY_REPEATS = 8


def transfer_cycles(transfers: list[Transfer]) -> float:
    """A row that is not whole lines mostly takes a cycle more, to be realigned."""
    lines = (each.rows * (each.bytes // LINE_BYTES + 2 * bool(each.bytes % LINE_BYTES)) for each in transfers)
    return TRANSFER_CYCLES + sum(max(DESCRIPTOR_CYCLES, count) for count in lines)


def _without_repeats(locations: Array, axes: Iterable[int]) -> Array:
    """Cuts to one element each of those axes along which all the elements are the same one."""
    for axis in axes:
        if locations.shape[axis] > 1:
            first = locations[(*(slice(None),) * axis, slice(1))]
            if locations.strides[axis] == 0 or (_step(locations, axis) == 0 and (locations == first).all()):
                locations = first
    return locations


def _step(locations: Array, axis: int) -> int:
    """From the first element to its neighbour along an axis."""
    corner = (0,) * locations.ndim
    neighbour = (*corner[:axis], min(1, locations.shape[axis] - 1), *corner[axis + 1 :])
    return int(locations[neighbour]) - int(locations[corner])


def _is_static(piece: Piece) -> bool:
    return isinstance(piece.home, Region) and piece.writer is None


def _is_in(node: int, piece: Piece) -> bool:
    return isinstance(piece.home, Buffer) and piece.home.arena.node == node


class Operand:
    """A view that a step reads. `scope` lasts as long as the step."""

    def __init__(self, planner: Planner, view: View, scope: Scope) -> None:
        self._planner = planner
        self._scope = scope
        self._windows = view if isinstance(view, Windows) else None
        self.size = storage_of(view).size
        self.locations = np.atleast_1d(
            resolve(self._windows.source if self._windows else view, planner.locations)
        )
        """Those of its elements, or of its image's if it is `Windows`."""
        self._paddings = [root for root in roots(view) if root.is_padding]
        self._pages: dict[tuple[int, Stored], int] = {}

    def is_consecutive(self, axis: int) -> bool:
        return _step(self.locations, axis) == self.size

    def fetch_if_small(self, node: int, box: Box, scope: Scope) -> Tile | None:
        """Fetches a whole block of something such as a bias, which is not worth a transfer for each tile."""
        if self._windows:
            return None
        locations = _without_repeats(self.locations[box], range(len(box)))
        if locations.size * self.size > min(_MOST_KEPT_BYTES, self._planner.stream_bytes // 32):
            return None
        pieces = self._planner.pieces_in(locations)
        is_repeated = locations.size * _MANY_REPEATS <= self.locations[box].size
        # What the node computes itself is read tile by tile, so that no tile waits for the rest.
        is_foreign = not all(_is_in(node, piece) for piece in pieces)
        is_wanted = all(map(_is_static, pieces)) or (is_repeated and is_foreign)
        return self.fetch(node, box, scope) if is_wanted else None

    def suits_the_dma(self, box: Box) -> bool:
        """Whether transfers alone can copy a box well. DRAM would give a line for each scattered element."""
        if self._windows:
            return False
        locations = self.locations[box].squeeze()
        if not locations.ndim or _step(locations, locations.ndim - 1) == self.size:
            return True
        homes = (piece.home for piece in self._planner.pieces_in(locations))
        return _step(locations, locations.ndim - 1) != 0 and all(isinstance(home, Buffer) for home in homes)

    def copy_to(self, node: int, box: Box, target: Tile) -> Task:
        sources = self._with_local_padding(node, self.locations[box].ravel())
        targets = addresses(target.address, self.locations[box].shape, target.strides).ravel()
        return self._pull(node, Role.MOVE, copies_of(sources, targets, self.size), target)

    def fetch(self, node: int, box: Box, scope: Scope, *, consecutive: Shape = ()) -> Tile:
        """The axes in `consecutive`, taken in that order, have no gaps between their elements."""
        if not (windows := self._windows):
            return self._fetch(node, self.locations[box], scope, consecutive)
        axes = len(windows.taps)
        spans = zip(box[1 : 1 + axes], box[1 + axes : -1], windows.strides, windows.dilations, strict=True)
        pixels = (
            slice(
                places.start * stride + taps.start * step,
                (places.stop - 1) * stride + (taps.stop - 1) * step + 1,
            )
            for places, taps, stride, step in spans
        )
        in_image = tuple(axis - axes for axis in consecutive)
        image = self._fetch(node, self.locations[(box[0], *pixels, box[-1])], scope, in_image)
        batch, *between, channel = image.strides
        places, taps = (map(int.__mul__, between, steps) for steps in (windows.strides, windows.dilations))
        return replace(image, strides=(batch, *places, *taps, channel))

    def _fetch(self, node: int, locations: Array, scope: Scope, consecutive: Shape) -> Tile:
        free = [axis for axis in range(locations.ndim) if axis not in consecutive]
        locations = _without_repeats(locations, free)
        pieces = self._planner.pieces_in(locations)
        if tile := self._in_place(node, locations, pieces, consecutive):
            return tile
        # A transposed operand keeps its order in memory, as strided loads cost less than strided pulls.
        if not consecutive:
            free.sort(key=lambda axis: _step(locations, axis) == self.size)
        order = [*free, *consecutive]
        tile = self._copy(node, locations.transpose(order), scope)
        strides = (tile.strides[order.index(axis)] for axis in range(locations.ndim))
        kept = (stride * (size > 1) for stride, size in zip(strides, locations.shape, strict=True))
        return replace(tile, strides=tuple(kept))

    def _in_place(self, node: int, locations: Array, pieces: list[Piece], consecutive: Shape) -> Tile | None:
        if not all(_is_in(node, piece) for piece in pieces):
            return None
        found = locations & ADDRESS_MASK
        strides = tuple(_step(found, axis) for axis in range(found.ndim))
        wanted = dense_strides(tuple(found.shape[axis] for axis in consecutive), self.size)
        if any(
            found.shape[axis] > 1 and strides[axis] != each
            for axis, each in zip(consecutive, wanted, strict=True)
        ):
            return None
        start = int(found.flat[0])
        if not np.array_equal(found, addresses(start, found.shape, strides)):
            return None
        return Tile.across(pieces, start, strides)

    def _copy(self, node: int, locations: Array, scope: Scope) -> Tile:
        """What was in DRAM from the start is streamed in, and need not wait for the rest."""
        planner = self._planner
        sources = self._with_local_padding(node, locations.ravel())
        copies = copies_of(sources, np.arange(sources.size) * self.size, self.size)
        static = [copy for copy in copies if _is_static(planner.pieces[copy.source >> ADDRESS_BITS])]
        nbytes = sources.size * self.size
        if 2 * sum(copy.bytes * copy.rows for copy in static) <= nbytes or 4 * nbytes > planner.stream_bytes:
            static = []
        buffer = scope.take((planner.stream if static else planner.scratch)[node], nbytes)
        tile = Tile.filling(buffer, locations.shape, self.size)
        streamed = set(static)
        tasks = (
            self._pull(
                node, role, [copy._replace(target=buffer.address + copy.target) for copy in some], tile
            )
            for role, some in ((Role.STREAM, static), (Role.MOVE, [c for c in copies if c not in streamed]))
            if some
        )
        return tile.written_by(*tasks)

    def _pull(self, node: int, role: Role, copies: list[Copy], target: Tile) -> Task:
        pieces = [self._planner.pieces[copy.source >> ADDRESS_BITS] for copy in copies]
        pulls = [
            Transfer(
                Kind.PULL,
                piece.home.arena.node if isinstance(piece.home, Buffer) else piece.home,
                *(copy.source & ADDRESS_MASK, copy.target, copy.bytes, copy.rows),
                *(copy.source_stride, copy.target_stride),
            )
            for copy, piece in zip(copies, pieces, strict=True)
        ]
        cycles = transfer_cycles(pulls)
        return self._planner.add(node, role, pulls, cycles, reads=[Tile.across(pieces)], writes=[target])

    def _with_local_padding(self, node: int, sources: Array) -> Array:
        """Padding is one element of a constant, repeated. Each run of it is read from the node's own copy."""
        for padding in self._paddings:
            is_padding = sources == self._planner.locations(padding)[0]
            if is_padding.any():
                numbers = np.arange(sources.size)
                run_starts = np.maximum.accumulate(np.where(is_padding, 0, numbers + 1))
                offsets = (numbers - run_starts) % padding.shape[0] * self.size
                sources = np.where(is_padding, self._page(node, padding) + offsets, sources)
        return sources

    def _page(self, node: int, padding: Stored) -> int:
        if (node, padding) not in self._pages:
            planner = self._planner
            buffer = self._scope.take(planner.stream[node], padding.nbytes)
            pull = Transfer(Kind.PULL, planner.region(padding), 0, buffer.address, padding.nbytes)
            tile = Tile.filling(buffer, padding.shape, self.size)
            task = planner.add(node, Role.STREAM, [pull], TRANSFER_CYCLES, writes=[tile])
            self._pages[node, padding] = planner.new_piece(buffer, task) + buffer.address
        return self._pages[node, padding]
