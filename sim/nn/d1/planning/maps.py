"""Plans a `Map`: shares it among the nodes, near its inputs, and cuts each node's block into tiles."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np

from .....hw.d1.isa import LANES
from ....runtime.sizes import ceil_div
from ...graph import Array, Shape
from ..codegen.kernel_body import MOST_ROWS, cycles_of
from ..steps import Map, Result, Term
from ..tasks import Role
from ..views import Stored, View, Windows, resolve, storage_of
from .boxes import Box, cut, extents, factorings, length, tiles, whole
from .loop_nests import LoopNest
from .memory import Buffer, Scope
from .operands import Operand
from .planner import Planner, Tile
from .results import Destination
from .runs import ADDRESS_BITS

TASK_CYCLES = 100
"""About what it costs to start a task, and to drain the pipeline at its end."""
_HOP_CYCLES = 300
"""About what it adds to wait for another node, and then to pull from it."""
_MOST_TILE_ELEMENTS = 8192
_LEAST_TILE_ELEMENTS = 512
_GOOD_TILE_ELEMENTS = 3072
_MOST_TILES = 12
_SAMPLES = 32


class MapTiles:
    """Adds the tasks of a map's tiles. A product uses this for its epilogue, and supplies the first input."""

    def __init__(
        self,
        planner: Planner,
        step: Map,
        blocks: Mapping[int, Box],
        wanted: Mapping[Stored, bool],
        scope: Scope,
        supplied: int = 0,
    ) -> None:
        """`wanted` has the arrays that anything reads, and whether each must be in DRAM."""
        self._planner = planner
        self._step = step
        self._blocks = blocks
        self._results = [result for result in step.results if result.stored in wanted]
        self._nest = LoopNest(step, self._results)
        self._operands = [Operand(planner, view, scope) for view in step.inputs[supplied:]]
        kinds = [(result.stored.storage, result.reducer) for result in self._results]
        is_identity = not supplied and step.formula == (Term("input"),)
        self._is_copy = is_identity and kinds == [(storage_of(step.inputs[0]), None)]
        self._constants = {
            node: [
                None if self._is_copy else each.fetch_if_small(node, block, scope) for each in self._operands
            ]
            for node, block in blocks.items()
        }
        shape = whole(step.shape or (1,))
        self.destinations = [
            Destination(
                planner,
                result.stored,
                extents(self._box_of(result, shape)),
                {node: self._box_of(result, block) for node, block in blocks.items()},
                in_dram=wanted[result.stored],
            )
            for result in self._results
        ]

    @property
    def bytes_per_element(self) -> int:
        """The most scratch that a tile needs for each of its elements."""
        return sum(operand.size for operand in self._operands) + 4 * len(self._results)

    def add(self, node: int, box: Box, *supplied: Tile) -> None:
        with Scope() as scope:
            if self._is_copy and self._operands[0].suits_the_dma(box):
                target = self.destinations[0].open(node, box, scope)
                self.destinations[0].close(box, target, self._operands[0].copy_to(node, box, target))
                return
            inputs = [
                constant.part(box, self._blocks[node]) if constant else operand.fetch(node, box, scope)
                for operand, constant in zip(self._operands, self._constants[node], strict=True)
            ]
            boxes = [self._box_of(result, box) for result in self._results]
            outputs = [
                each.open(node, part, scope) for each, part in zip(self.destinations, boxes, strict=True)
            ]
            walked = map(self._as_walked, self._results, outputs)
            calls = list(self._nest.calls(extents(box), [*supplied, *inputs, *walked]))
            cycles = TASK_CYCLES + sum(map(cycles_of, calls))
            task = self._planner.add(
                node, Role.VECTOR, calls, cycles, reads=[*supplied, *inputs], writes=outputs
            )
            for destination, part, tile in zip(self.destinations, boxes, outputs, strict=True):
                destination.close(part, tile, task)

    def _reduced(self, result: Result) -> range:
        return self._step.reduced_axes if result.reducer else range(0)

    def _box_of(self, result: Result, box: Box) -> Box:
        return tuple(slice(0, 1) if axis in self._reduced(result) else part for axis, part in enumerate(box))

    def _as_walked(self, result: Result, tile: Tile) -> Tile:
        reduced = self._reduced(result)
        return replace(
            tile, strides=tuple(each * (axis not in reduced) for axis, each in enumerate(tile.strides))
        )


def _holders(planner: Planner, views: Sequence[View], points: Array) -> Array:
    """The nodes that hold the elements at those points of the largest input in SRAM, or −1 for DRAM."""
    best, most = np.full(points.shape[1], -1), 0
    for view in views:
        locations = np.atleast_1d(resolve(view, planner.locations))[tuple(points)]
        homes = [planner.pieces[number].home for number in (locations >> ADDRESS_BITS).tolist()]
        nodes = np.array([home.arena.node if isinstance(home, Buffer) else -1 for home in homes])
        if (distinct := len(set(locations[nodes >= 0].tolist()))) > most:
            best, most = nodes, distinct
    return best


def share(
    planner: Planner, shape: Shape, units: Sequence[int | None], views: Sequence[View], work: float
) -> dict[int, Box]:
    """Each node's block. It weighs an even load against keeping to the nodes that hold the inputs.

    `work` is the cycles that an element takes.
    """
    points = np.random.default_rng(0).integers(shape, size=(_SAMPLES, len(shape))).T
    holders = _holders(planner, views, points)
    limits = [ceil_div(size, unit) if unit else 1 for size, unit in zip(shape, units, strict=True)]

    def pieces(counts: Shape) -> list[list[slice]]:
        return [cut(part, n, unit or 1) for part, n, unit in zip(whole(shape), counts, units, strict=True)]

    def cost(counts: Shape, first: int) -> float:
        axes = pieces(counts)
        numbers = [
            np.searchsorted([part.stop for part in parts], at, "right")
            for parts, at in zip(axes, points, strict=True)
        ]
        away = np.mean((first + np.ravel_multi_index(numbers, counts) != holders) & (holders >= 0))
        elements = prod(max(map(length, parts)) for parts in axes)
        return float(elements * (work + away / 8) + _HOP_CYCLES * (away > 0) + 10 * prod(counts))

    choices = [(counts, 0) for counts in factorings(planner.machine.nodes, limits)]
    choices.append(((1,) * len(shape), max(0, int(holders[0]))))
    counts, first = min(choices, key=lambda choice: cost(*choice))
    return dict(enumerate(product(*pieces(counts)), first))


def _overlap(step: Map) -> int:
    """How many of a step's elements read each element of an image, at least."""
    windows = [view for view in step.inputs if isinstance(view, Windows)]
    spread = (prod(view.taps) // prod(map(max, view.strides, view.dilations)) for view in windows)
    return max(1, min(spread, default=1)) if len(windows) == len(step.inputs) else 1


def _good_tile(block: Shape) -> int:
    """Two or more tiles let both vector threads work, and let a reader start before the block is finished.

    That is not worth the tasks for a small block, unless it holds a figure for each of many rows.
    """
    count = prod(block)
    least = LANES if block[-1] == 1 else _LEAST_TILE_ELEMENTS
    return max(least, count // _MOST_TILES, min(ceil_div(count, 2), _GOOD_TILE_ELEMENTS))


def plan_map(planner: Planner, step: Map, wanted: Mapping[Stored, bool]) -> None:
    shape = step.shape or (1,)
    last = max((axis for axis, size in enumerate(shape) if size > 1), default=0)
    units = [
        None if axis in step.reduced_axes else LANES if axis == last else 1 for axis in range(len(shape))
    ]
    work = (len(step.formula) + 2) / LANES
    blocks = share(planner, shape, units, step.inputs, work)
    kept = [axis for axis, unit in enumerate(units) if unit == 1 and shape[axis] > 1]
    if kept:
        units[kept[-1]] = MOST_ROWS
    with Scope() as scope:
        map_tiles = MapTiles(planner, step, blocks, wanted, scope)
        most = min(_MOST_TILE_ELEMENTS, planner.scratch_bytes // 4 // map_tiles.bytes_per_element)
        for node, block in blocks.items():
            size = min(most * _overlap(step), _good_tile(extents(block)))
            for box in tiles(block, max(1, size), units):
                map_tiles.add(node, box)
