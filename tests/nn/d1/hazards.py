"""Looks for races in a plan. It takes each task's bytes from its calls, not from the planner's records."""

from collections import defaultdict, deque
from graphlib import TopologicalSorter
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from dojix.hw.d1.dma.packets import Kind
from dojix.hw.numeric.formats import Format
from dojix.sim.nn.d1 import tasks
from dojix.sim.nn.d1.steps import Weights

STEP_BYTES = 128
"""16 rows of 4 BF16 elements."""
GRAIN = 2
"""The bytes of the smallest element that a task writes."""


class Access(NamedTuple):
    """`nbytes` from `start`, repeated by each (count, stride) of `loops`, in a node's SRAM or in a region."""

    space: object
    writes: bool
    start: int
    nbytes: int
    loops: tuple = ()

    def of(self, array):
        loops = [(count, stride) for count, stride in self.loops if count > 1 and stride]
        assert not any(n % GRAIN for n in (self.start, self.nbytes, *(stride for _, stride in loops)))
        shape = (*(count for count, _ in loops), self.nbytes // GRAIN)
        strides = (*(stride // GRAIN * array.itemsize for _, stride in loops), array.itemsize)
        return as_strided(array[self.start // GRAIN :], shape, strides)

    @property
    def span(self):
        reaches = [(count - 1) * stride for count, stride in self.loops]
        low, high = (sum(extreme(0, reach) for reach in reaches) for extreme in (min, max))
        return self.start + low, self.start + high + self.nbytes


def _steps(length):
    return 2 * ceil(length / 8)


def _transfer(call, node, remote_loops=(), local_loops=()):
    pushes = call.kind is Kind.PUSH
    yield Access(call.peer, pushes, call.remote, call.bytes, ((call.rows, call.remote_stride), *remote_loops))
    yield Access(node, not pushes, call.local, call.bytes, ((call.rows, call.local_stride), *local_loops))


def accesses(call, node):
    match call:
        case tasks.Transfer():
            yield from _transfer(call, node)
        case tasks.Lookup():
            yield Access(node, False, call.indices, 4 * call.index_count)
            items, places = (call.length, call.remote_step), (call.index_count, call.local_step)
            yield from _transfer(call.first, node, [items], [places])
        case tasks.PackRows():
            first, stop = call.column, call.column + call.rows
            for line in range(first // call.width, ceil(stop / call.width)):
                low, high = max(0, first - line * call.width), min(call.width, stop - line * call.width)
                start = call.source + line * call.line_stride + low * call.column_stride
                loops = (high - low, call.column_stride), (call.runs, call.run_stride)
                yield Access(node, False, start, 2 * call.length, loops)
            steps = ceil(call.rows / 16) * call.runs * _steps(call.length)
            yield Access(node, True, call.target, steps * STEP_BYTES)
        case tasks.PackColumns():
            yield Access(node, False, call.source, 2 * call.columns, ((call.length, call.stride),))
            yield Access(node, True, call.target, ceil(call.columns / 16) * _steps(call.length) * STEP_BYTES)
        case tasks.TransposeSteps():
            yield Access(node, True, call.address, call.steps * STEP_BYTES)
        case tasks.Multiply():
            b_step = STEP_BYTES if call.format is Format.BFLOAT16 else STEP_BYTES // 2
            yield Access(node, False, call.a, ceil(call.rows / 16) * call.steps * STEP_BYTES)
            yield Access(node, False, call.b, ceil(call.columns / 16) * call.steps * b_step)
            if call.sums:
                yield Access(node, False, call.sums, 4 * call.columns, ((call.rows, call.sums_stride),))
            rows = ((call.rows, call.result_stride),)
            yield Access(node, True, call.result, call.storage.size * call.columns, rows)
        case tasks.RunKernel():
            inputs = call.kernel.inputs
            for n, operand in enumerate((*inputs, *call.kernel.outputs)):
                loops = tuple((loop.extent, loop.strides[n]) for loop in call.loops)
                yield Access(node, n >= len(inputs), call.addresses[n], operand.storage.size, loops)
        case tasks.Receive():
            pass
        case _:
            raise AssertionError(f"no test knows which bytes {call} touches")


class Order:
    """Happens-before, by vector clocks. Making it fails if the tasks could deadlock."""

    def __init__(self, plan):
        count = 1 + max((task.number for task in plan.tasks), default=0)
        self._thread, self._place = np.zeros((2, count), int)
        self._clocks = np.zeros((count, len(plan.threads)), np.int32)
        earlier = {task: set(task.after) for task in plan.tasks}
        for thread, own in enumerate(plan.threads.values()):
            numbers = [task.number for task in own]
            self._thread[numbers], self._place[numbers] = thread, np.arange(1, len(own) + 1)
            for first, second in pairwise(own):
                earlier[second].add(first)
        everything = {task: {*before, *task.behind} for task, before in earlier.items()}
        for task in TopologicalSorter(everything).static_order():
            clock = self._clocks[task.number]
            for each in earlier[task]:
                np.maximum(clock, self._clocks[each.number], out=clock)
            clock[self._thread[task.number]] = self._place[task.number]

    def holds(self, first, second):
        """For tasks' numbers. A task's own calls are in order."""
        return self._clocks[second, self._thread[first]] >= self._place[first]


def _by_space(plan, machine):
    """Each access, with the task that starts it and the one that knows it to be over."""
    spaces = defaultdict(list)
    receipts = defaultdict(deque)
    for task in plan.tasks:
        for call in task.calls:
            receipts[task.node] += [task] * call.transfers if isinstance(call, tasks.Receive) else []
    for task in plan.tasks:
        for call in task.calls:
            for access in accesses(call, task.node):
                spaces[access.space].append((access, task, task))
            if isinstance(call, tasks.Transfer) and call.corners:
                (left, top), (right, bottom) = call.corners
                for node in range(machine.nodes):
                    x, y = machine.place(node)
                    if left <= x <= right and top <= y <= bottom and node != task.node:
                        spaces[node].append((access, task, receipts[node].popleft()))
    assert not any(receipts.values()), "a node waits for a multicast that nobody asks for"
    return spaces


def _numbers(owners):
    flat = owners.ravel()
    return np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0]))


def check_plan(plan, machine, lowered):
    """Going forwards, each access follows the last write. Going backwards, each read precedes the next."""
    order = Order(plan)
    is_awaited = np.array([task.is_awaited for task in plan.tasks])
    unwritten = set(lowered.outputs.values())
    for space, found in _by_space(plan, machine).items():
        is_sram = isinstance(space, int)
        low, high = (machine.arenas[0].start, machine.arenas[-1].stop) if is_sram else (0, space.nbytes)
        is_given = not is_sram and (
            isinstance(space.content, Weights)
            or space.content.value is not None
            or space.content in lowered.inputs.values()
        )
        for access, task, _ in found:
            assert low <= access.span[0] < access.span[1] <= high, (
                f"task {task.number} leaves its memory: {access}"
            )
            assert not (is_given and access.writes), f"task {task.number} writes {space}"
        if is_given:
            continue

        writers = np.full(max(access.span[1] for access, _, _ in found) // GRAIN, -1, np.int32)
        for access, task, end in found:
            last = _numbers(access.of(writers))
            assert access.writes or last[0] >= 0, (
                f"task {task.number} reads what nothing has written: {access}"
            )
            last = last[last >= 0]
            assert order.holds(last, task.number).all(), (
                f"task {task.number} races with the writers {last}: {access}"
            )
            assert is_sram or is_awaited[last].all(), (
                f"task {task.number} cannot know that {last} have arrived"
            )
            if access.writes:
                access.of(writers)[...] = end.number
        if not is_sram and len(writers) * GRAIN == space.nbytes and (writers >= 0).all():
            unwritten.discard(space.content)

        writers[:] = -1
        for access, task, _ in reversed(found):
            if access.writes:
                access.of(writers)[...] = task.number
            else:
                following = _numbers(access.of(writers))
                following = following[following >= 0]
                assert order.holds(task.number, following).all(), (
                    f"{following} overwrite what task {task.number} reads"
                )
    assert not unwritten, "some bytes of an output are never written"
