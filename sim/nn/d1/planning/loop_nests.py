"""Turns a tile of a `Map` into calls of vector kernels, by choosing which of its axes each loop walks."""

from collections.abc import Iterator, Sequence

import numpy as np

from .....hw.d1.isa import LANES
from ....runtime.sizes import ceil_div
from ...graph import Shape
from ..codegen.kernel_body import most_rows
from ..codegen.kernels import MOST_LOOPS
from ..steps import Map, Result
from ..tasks import Kernel, KernelInput, KernelOutput, Lanes, Loop, RunKernel
from ..views import storage_of
from .planner import Tile

_FEW_ROWS = 4


def _coalesced(loops: Sequence[Loop]) -> list[Loop]:
    """Drops the loops of one turn, and merges neighbours that walk every operand as one loop would."""
    merged: list[Loop] = []
    for loop in (loop for loop in loops if loop.extent > 1):
        if merged and merged[-1].strides == tuple(loop.extent * stride for stride in loop.strides):
            loop = Loop(merged.pop().extent * loop.extent, loop.strides)
        merged.append(loop)
    return merged


def _moved(addresses: Shape, loop: Loop, count: int) -> Shape:
    return tuple(address + count * stride for address, stride in zip(addresses, loop.strides, strict=True))


def _lanes(stride: int, size: int) -> Lanes:
    return "consecutive" if stride == size else "strided" if stride else "repeated"


class LoopNest:
    """The calls for any tile of one step. `results` are those of its results that are wanted."""

    def __init__(self, step: Map, results: Sequence[Result]) -> None:
        self._step = step
        self._inputs = [storage_of(view) for view in step.inputs]
        self._outputs = tuple(
            KernelOutput(stored.storage, term, reducer) for stored, term, reducer in results
        )
        self._sizes = tuple(
            storage.size for storage in (*self._inputs, *(each.storage for each in self._outputs))
        )
        self._once = Loop(1, (0,) * len(self._sizes))

    def calls(self, shape: Shape, tiles: Sequence[Tile]) -> Iterator[RunKernel]:
        """`tiles` has the inputs and then the outputs, which have no stride along what they reduce."""
        loops = [Loop(size, tuple(tile.strides[axis] for tile in tiles)) for axis, size in enumerate(shape)]
        addresses = tuple(tile.address for tile in tiles)
        if depth := self._step.depth:
            outer, inner = _coalesced(loops[: -1 - depth]), _coalesced(loops[-1 - depth : -1]) or [self._once]
            return self._by_rows(addresses, outer, self._take_longest(outer), loops[-1], inner)
        if any(output.reducer for output in self._outputs):
            # The rows' results are stored as one vector.
            outer = _coalesced(loops[:-1])
            rows = outer.pop() if outer and self._is_consecutive(outer[-1], reduced=True) else self._once
            return self._by_rows(addresses, outer, rows, loops[-1], [])
        return self._plain(addresses, _coalesced(loops))

    def _is_consecutive(self, loop: Loop, *, reduced: bool) -> bool:
        """Whether the loop steps from one element to the next in those outputs."""
        pairs = zip(self._outputs, loop.strides[len(self._inputs) :], strict=True)
        return all(stride == each.storage.size for each, stride in pairs if bool(each.reducer) == reduced)

    def _take_longest(self, loops: list[Loop]) -> Loop:
        return loops.pop(int(np.argmax([loop.extent for loop in loops]))) if loops else self._once

    def _plain(self, addresses: Shape, outer: list[Loop]) -> Iterator[RunKernel]:
        """With few rows to interleave, each vector of a row is taken as a row."""
        lanes = outer.pop() if outer and self._is_consecutive(outer[-1], reduced=False) else self._once
        vectors, rest = divmod(lanes.extent, LANES)
        if max((loop.extent for loop in outer), default=1) < min(_FEW_ROWS, vectors):
            rows = Loop(vectors, tuple(LANES * stride for stride in lanes.strides))
            yield from self._by_rows(addresses, outer, rows, lanes._replace(extent=LANES), [])
            addresses, lanes = _moved(addresses, rows, vectors), lanes._replace(extent=rest)
        if lanes.extent:
            yield from self._by_rows(addresses, outer, self._take_longest(outer), lanes, [])

    def _by_rows(
        self, addresses: Shape, outer: list[Loop], rows: Loop, lanes: Loop, inner: list[Loop]
    ) -> Iterator[RunKernel]:
        if len(outer) + 2 + len(inner) > MOST_LOOPS:
            for turn in range(outer[0].extent):
                yield from self._by_rows(_moved(addresses, outer[0], turn), outer[1:], rows, lanes, inner)
            return
        if lanes.extent == 1:
            reducing = (not inner and bool(each.reducer) for each in self._outputs)
            flags = (*(False for _ in self._inputs), *reducing)
            lanes = Loop(1, tuple(0 if flag else size for size, flag in zip(self._sizes, flags, strict=True)))
        inputs = tuple(
            KernelInput(storage, _lanes(lane_stride, storage.size), row_stride == 0)
            for storage, lane_stride, row_stride in zip(
                self._inputs, lanes.strides, rows.strides, strict=False
            )
        )
        kernel = Kernel(self._step.formula, inputs, self._outputs, len(outer), 1, len(inner))
        group = ceil_div(rows.extent, ceil_div(rows.extent, most_rows(kernel)))
        main = rows.extent // group * group
        for start, count, size in (0, main, group), (main, rows.extent - main, rows.extent - main):
            if count:
                loops = (*outer, rows._replace(extent=count), lanes, *inner)
                yield RunKernel(kernel._replace(rows=size), _moved(addresses, rows, start), loops)
