"""The state of a plan while it is made: its tasks, its memory, and where each element of each array is."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import cycle
from math import prod
from typing import NamedTuple

import numpy as np

from ...graph import Array, Shape
from ..machine import Machine
from ..steps import Group, Lowered, Step, Weights
from ..tasks import Call, Region, Role, Task
from ..views import Stored
from .boxes import Box
from .memory import Arena, Buffer
from .runs import ADDRESS_BITS


class Piece(NamedTuple):
    """Elements that lie in one place, and that one task wrote, unless they were there from the start."""

    home: Buffer | Region
    writer: Task | None = None


@dataclass(frozen=True)
class Tile:
    """Elements in one node's SRAM, which a kernel can step through."""

    address: int
    strides: Shape
    buffers: frozenset[Buffer]
    writers: frozenset[Task] = field(default_factory=frozenset)

    @staticmethod
    def filling(buffer: Buffer, shape: Shape, size: int) -> "Tile":
        return Tile(buffer.address, dense_strides(shape, size), frozenset([buffer]))

    @staticmethod
    def across(pieces: Iterable[Piece], address: int = 0, strides: Shape = ()) -> "Tile":
        """With no address, it only stands for what a reader of those pieces depends on."""
        homes, writers = zip(*pieces, strict=True)
        buffers = frozenset(home for home in homes if isinstance(home, Buffer))
        return Tile(address, strides, buffers, frozenset(filter(None, writers)))

    def part(self, box: Box, within: Box) -> "Tile":
        """The part that is `box`, if the whole is `within`."""
        offsets = (inner.start - outer.start for inner, outer in zip(box, within, strict=True))
        return replace(self, address=self.address + sum(map(int.__mul__, offsets, self.strides)))

    def written_by(self, *tasks: Task) -> "Tile":
        return replace(self, writers=frozenset(tasks))


def dense_strides(shape: Shape, size: int) -> Shape:
    return tuple(size * prod(shape[axis + 1 :]) for axis in range(len(shape)))


def addresses(start: int, shape: Shape, strides: Shape) -> Array:
    steps = np.ix_(*(np.arange(size) * stride for size, stride in zip(shape, strides, strict=True)))
    return np.asarray(sum(steps, np.int64(start)))


class Planner:
    def __init__(self, machine: Machine, lowered: Lowered, scale: float) -> None:
        self.machine = machine
        stream, scratch, resident = machine.arenas
        self.stream = [Arena(node, stream, is_ring=True) for node in range(machine.nodes)]
        self.scratch = [Arena(node, scratch, is_ring=True) for node in range(machine.nodes)]
        self.resident = [Arena(node, resident, is_ring=False) for node in range(machine.nodes)]
        self.stream_bytes = int(scale * len(stream))
        self.scratch_bytes = int(scale * len(scratch))
        """What the sizes of tiles are chosen to fit."""
        self.outputs = set(lowered.outputs.values())
        self.group: Group
        """That of the step that is being planned."""
        self.tasks: list[Task] = []
        self.regions: dict[tuple[Stored | Weights, int], Region] = {}
        self.pieces: list[Piece] = []
        self.buffers: dict[Stored, list[Buffer]] = {}
        """Those that hold each array that is in SRAM."""
        self._locations: dict[Stored, Array] = {}
        self._ports = cycle(range(machine.ports))
        self._last_streamed: dict[int, Task] = {}
        self._matrix_cycles = [0.0] * machine.nodes

    def close(self) -> None:
        """Without this, a constant of one run would stay in DRAM until Python next collected its garbage."""
        for arena in (*self.stream, *self.scratch, *self.resident):
            arena.close()

    def begin(self, step: Step) -> None:
        self.group = step.group
        self._matrix_cycles = [max(self._matrix_cycles)] * self.machine.nodes

    def add(
        self,
        node: int,
        role: Role,
        calls: Iterable[Call],
        cycles: float,
        *,
        reads: Iterable[Tile] = (),
        writes: Iterable[Tile] = (),
    ) -> Task:
        task = Task(len(self.tasks), node, role, self.group, list(calls), round(cycles), after=set())
        for tile in reads:
            task.after |= tile.writers
            for buffer in tile.buffers:
                buffer.users.add(task)
        for buffer in (buffer for tile in writes for buffer in tile.buffers):
            task.after |= buffer.earlier
            buffer.users.add(task)
        if role is Role.MATRIX:
            task.due = self._matrix_cycles[node]
            self._matrix_cycles[node] += cycles
        if role is Role.STREAM:
            task.behind += [self._last_streamed[node]] if node in self._last_streamed else []
            self._last_streamed[node] = task
        self.tasks.append(task)
        return task

    def region(self, stored: Stored) -> Region:
        """The array's own DRAM. The ports take arrays in turn."""
        if (stored, 0) not in self.regions:
            self.regions[stored, 0] = Region(stored, next(self._ports), stored.nbytes)
        return self.regions[stored, 0]

    def new_piece(self, home: Buffer | Region, writer: Task | None = None) -> int:
        """Gives the location of its address 0."""
        self.pieces.append(Piece(home, writer))
        return len(self.pieces) - 1 << ADDRESS_BITS

    def locations(self, stored: Stored) -> Array:
        """An array that no step has written is an input or a constant, and so is in DRAM."""
        if stored not in self._locations:
            strides = dense_strides(stored.shape, stored.storage.size)
            self._locations[stored] = addresses(self.new_piece(self.region(stored)), stored.shape, strides)
        return self._locations[stored]

    def create(self, stored: Stored) -> Array:
        """The locations of an array that is about to be written, to be filled in."""
        self._locations[stored] = np.empty(stored.shape, np.int64)
        return self._locations[stored]

    def is_created(self, stored: Stored) -> bool:
        return stored in self._locations

    def release(self, stored: Stored) -> None:
        self._locations.pop(stored, None)
        for buffer in self.buffers.pop(stored, ()):
            buffer.free()

    def pieces_in(self, locations: Array) -> list[Piece]:
        numbers = locations.ravel() >> ADDRESS_BITS
        changes = numbers[1:][numbers[1:] != numbers[:-1]]
        return [self.pieces[number] for number in sorted({int(numbers[0]), *changes.tolist()})]
