"""Makes the report's rows and its timeline from the cycles at which each task began and ended on the RTL.

Operators overlap, so each cycle is shared equally among the nodes that are computing. A node's share goes to
the operator in its matrix thread, or else to the one in its vector thread. A cycle in which no node computes
goes to the operator that starts next.
"""

from collections.abc import Mapping
from itertools import groupby
from math import gcd

import numpy as np

from ....hw.config import LINE_BYTES
from ...d1.report import Execution
from ...runtime.sizes import ceil_div
from ..graph import Array
from ..report import Row, Span, Timeline
from .codegen.commands import DramAddress
from .launch import Compiled
from .steps import Group
from .tasks import Lookup, Region, Role, Task, Transfer

LAUNCH = "(launch)"
"""The row of the firmware's start and end, and of the bytes of the commands."""

_BOUNDS = ("matrix", "vector", "dram", "mesh", "latency")
_DRAM_BOUND_SHARE = 0.75
"""An operator that keeps the DRAM this busy is bound by it, whatever the nodes are doing meanwhile."""


def _lines(transfer: Transfer, start: int) -> int:
    """Those of DRAM that a transfer touches. The rows' offsets in their lines repeat after `period` rows."""
    period = LINE_BYTES // gcd(transfer.remote_stride, LINE_BYTES)
    return sum(
        ceil_div(transfer.rows - row, period)
        * ceil_div((start + row * transfer.remote_stride) % LINE_BYTES + transfer.bytes, LINE_BYTES)
        for row in range(min(period, transfer.rows))
    )


def _bytes_of(task: Task, addresses: Mapping[Region, DramAddress]) -> tuple[int, int]:
    """Those of DRAM, and those from other nodes. A gather's items are taken to begin lines."""
    dram = mesh = 0
    for call in task.calls:
        if isinstance(call, Lookup):
            dram += call.index_count * call.first.rows * ceil_div(call.first.bytes, LINE_BYTES)
        elif isinstance(call, Transfer) and isinstance(call.peer, Region):
            dram += _lines(call, addresses[call.peer].address + call.remote)
        elif isinstance(call, Transfer) and call.peer != task.node:
            mesh += call.rows * call.bytes
    return dram * LINE_BYTES, mesh


def _whole_numbers(shares: Array) -> list[int]:
    """Rounds each so that their sum is kept."""
    return np.diff(np.rint(np.cumsum(shares)), prepend=0).astype(int).tolist()


class Profile:
    def __init__(self, compiled: Compiled, execution: Execution, groups: list[Group]) -> None:
        self._compiled = compiled
        self._execution = execution
        self._groups = groups
        self._times: dict[Task, tuple[int, int]] = {}
        for (node, thread), tasks in compiled.plan.threads.items():
            marks = execution.marks[compiled.machine.place(node), thread] - execution.start
            for task, (start, end) in zip(tasks, marks.reshape(-1, 2).tolist(), strict=True):
                self._times[task] = start, end
        self._numbers = {group: number for number, group in enumerate(groups)}
        self._edges = np.union1d([0, execution.end - execution.start], np.ravel(list(self._times.values())))
        """They cut the run into intervals, in which no task begins or ends."""
        self._cycles = np.zeros((len(groups) + 1, len(_BOUNDS)))
        """For each group, and then for the launch, by what took them."""
        self._leaders = self._share_cycles()

    def rows(self, addresses: Mapping[Region, DramAddress], peak: int) -> list[Row]:
        """One for each group, and one for the launch."""
        machine = self._compiled.machine
        nbytes = np.zeros((len(self._groups) + 1, 2), int)
        for task in self._times:
            nbytes[self._numbers[task.group]] += _bytes_of(task, addresses)
        nbytes[-1, 0] = self._execution.dram_bytes - nbytes[:, 0].sum()
        rows = []
        totals = _whole_numbers(self._cycles.sum(axis=1))
        for group, cycles, kinds, (dram, mesh) in zip(
            [*self._groups, None], totals, self._cycles, nbytes.tolist(), strict=True
        ):
            is_streaming = (
                group and dram / (machine.ports * machine.dram_rate) >= _DRAM_BOUND_SHARE * cycles > 0
            )
            bound = "dram" if is_streaming else _BOUNDS[kinds.argmax()] if kinds.any() else None
            name, kind, macs = (group.name, group.kind, group.macs) if group else (LAUNCH, "", 0)
            rows.append(
                Row(name, kind, macs, cycles, macs / (cycles * peak) if cycles else 0.0, dram, mesh, bound)
            )
        return rows

    def timeline(self) -> Timeline:
        names = [*(group.name for group in self._groups), LAUNCH]
        edges = self._edges.tolist()
        operators: list[Span] = []
        for leader, intervals in groupby(range(len(self._leaders)), self._leaders.__getitem__):
            numbers = list(intervals)
            operators.append(
                Span(names[leader], edges[numbers[0]], edges[numbers[-1] + 1] - edges[numbers[0]])
            )
        spans: dict[str, dict[str, list[Span]]] = {"model": {"operators": operators}}
        for (node, thread), tasks in sorted(self._compiled.plan.threads.items()):
            tracks = spans.setdefault(f"node {self._compiled.machine.place(node)}", {})
            times = ((task, *self._times[task]) for task in tasks if task.calls)
            tracks[f"thread {thread}"] = [
                Span(f"{task.group.name} ({task.role.value})", start, end - start)
                for task, start, end in times
            ]
        return spans

    def _during(self, tasks: list[Task]) -> Array:
        """For each interval, the number of the group of whichever of the tasks is running, or −1."""
        groups = np.full(len(self._edges) - 1, -1, np.int32)
        times = np.searchsorted(self._edges, [self._times[task] for task in tasks]).tolist()
        for task, (start, end) in zip(tasks, times, strict=True):
            groups[start:end] = self._numbers[task.group]
        return groups

    def _share_cycles(self) -> list[int]:
        """Fills in `_cycles`. Gives the group that leads in each interval."""
        lengths = np.diff(self._edges)
        by_node: dict[tuple[int, Role], list[Task]] = {}
        for task in self._times:
            by_node.setdefault((task.node, task.role), []).append(task)

        def computing(node: int) -> tuple[Array, Array]:
            matrix, vector = (
                self._during(by_node.get((node, role), [])) for role in (Role.MATRIX, Role.VECTOR)
            )
            return np.where(matrix >= 0, matrix, vector), (matrix < 0).astype(int)

        nodes = range(self._compiled.machine.nodes)
        busy = sum((computing(node)[0] >= 0 for node in nodes), np.zeros(len(lengths), int))
        leaders = np.full(len(lengths), len(self._groups))
        for node in reversed(nodes):
            groups, kinds = computing(node)
            at = groups >= 0
            np.add.at(self._cycles, (groups[at], kinds[at]), lengths[at] / busy[at])
            leaders[at] = groups[at]

        transfers = [task for task in self._times if any(task.traffic())]
        with_dram = [
            task for task in transfers if any(isinstance(each.peer, Region) for each, _ in task.traffic())
        ]
        moving = self._during([task for task in transfers if task.role is Role.MOVE])
        dram = self._during(with_dram)
        upcoming = np.minimum.accumulate(np.where(busy > 0, np.arange(len(busy)), len(busy))[::-1])[::-1]
        waiting = np.where(upcoming < len(busy), np.append(leaders, 0)[upcoming], np.maximum(moving, dram))
        first = np.searchsorted(self._edges, min((start for start, _ in self._times.values()), default=0))
        waiting[(waiting < 0) | (np.arange(len(busy)) < first)] = len(self._groups)
        kinds = np.select([dram == waiting, moving >= 0, dram >= 0], [2, 3, 2], 4)
        at = busy == 0
        np.add.at(self._cycles, (waiting[at], kinds[at]), lengths[at])
        return np.where(at, waiting, leaders).tolist()
