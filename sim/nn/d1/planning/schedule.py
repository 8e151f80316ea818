"""Orders each thread's tasks, by list scheduling on their estimated times.

A thread that falls free takes, of its tasks that can start, the one whose latest start time is earliest. So
a later product runs while an earlier softmax does, if it needs nothing from that. While the matrix thread
would only wait for vector work, it takes a share of it, and the two threads fill each other's stalls.

The estimates decide only the speed. Every thread's order is part of one order that respects all the
dependencies, so no timing can deadlock.
"""

from collections import defaultdict
from heapq import heappop, heappush
from math import inf

from .....hw.config import LINE_BYTES
from ..machine import Machine
from ..tasks import Region, Role, Task, Thread

SIGNAL_CYCLES = 60
"""About how long another node takes to hear that a task has finished."""
_SHARED_SLOWDOWN = 1.45
"""About how much longer a vector task takes while the other thread runs one too."""
_ISSUE_SLOWDOWN = 1.15
"""Likewise while the other runs a product."""


class _Scheduler:
    def __init__(self, machine: Machine, tasks: list[Task]) -> None:
        self._machine = machine
        self._tasks = tasks
        self._threads = machine.threads
        self._followers: list[list[Task]] = [[] for _ in tasks]
        for task in tasks:
            for earlier in (*task.after, *task.behind):
                self._followers[earlier.number].append(task)
        self._deadlines = [inf] * len(tasks)
        """For each task, its latest start that delays no product, were every thread free."""
        self._products: dict[int, list[Task]] = defaultdict(list)
        """Each node's, with the first last."""
        for task in reversed(tasks):
            if task.role is Role.MATRIX:
                self._deadlines[task.number] = task.due
                self._products[task.node].append(task)
            elif followers := self._followers[task.number]:
                needed = min(
                    self._deadlines[each.number] - SIGNAL_CYCLES * (each.node != task.node)
                    for each in followers
                )
                self._deadlines[task.number] = needed - self._alone(task)
        self._unfinished = [len(task.after) + len(task.behind) for task in tasks]
        self._ready_at = [0.0] * len(tasks)
        self._events = [(0.0, False, task.number) for task in tasks if not self._unfinished[task.number]]
        """Each is a cycle, whether a task finishes or else becomes ready then, and the task's number."""
        self._ready: dict[Thread, list[tuple[float, int]]] = defaultdict(list)
        self._running: dict[Thread, Task] = {}
        self._started: dict[Task, Thread] = {}
        self._port_free = [0.0] * machine.ports
        self.order: dict[Thread, list[Task]] = defaultdict(list)
        self.now = 0.0

    def _alone(self, task: Task) -> float:
        """A task's cycles on an idle machine."""
        machine = self._machine
        dram = sum(nbytes for transfer, nbytes in task.traffic() if isinstance(transfer.peer, Region))
        return task.cycles + (dram and dram / machine.dram_rate + machine.dram_latency)

    def run(self) -> None:
        events = self._events
        while events:
            self.now = events[0][0]
            nodes: dict[int, None] = {}
            while events and events[0][0] == self.now:
                _, finishes, number = heappop(events)
                task = self._tasks[number]
                nodes[task.node] = None
                if finishes:
                    self._finish(task)
                else:
                    heappush(
                        self._ready[task.node, self._threads[task.role]], (self._deadlines[number], number)
                    )
            for node in nodes:
                self._dispatch(node)

    def _dispatch(self, node: int) -> None:
        for number in range(self._machine.config.threads):
            if (node, number) not in self._running and self._ready[node, number]:
                self._start((node, number), self._ready[node, number])
        matrix, vector = (node, self._threads[Role.MATRIX]), (node, self._threads[Role.VECTOR])
        products, waiting = self._products[node], self._ready[vector]
        while products and products[-1] in self._started:
            products.pop()
        if matrix not in self._running and waiting:
            deadline, number = waiting[0]
            if self._tasks[number].role is Role.VECTOR and (not products or deadline <= products[-1].due):
                self._start(matrix, waiting)

    def _start(self, thread: Thread, ready: list[tuple[float, int]]) -> None:
        machine = self._machine
        task = self._tasks[heappop(ready)[1]]
        end = self.now + task.cycles * self._slowdown(task, thread, has_more=bool(ready))
        for transfer, nbytes in task.traffic():
            if isinstance(region := transfer.peer, Region):
                free = max(self._port_free[region.port], self.now) + nbytes / machine.dram_rate
                self._port_free[region.port] = free
                free += nbytes / LINE_BYTES if transfer.corners else 0  # Its branches take turns in a router.
                end = max(end, free + machine.dram_latency * task.is_awaited)
        self.order[thread].append(task)
        self._running[thread] = task
        self._started[task] = thread
        heappush(self._events, (end, True, task.number))

    def _slowdown(self, task: Task, thread: Thread, *, has_more: bool) -> float:
        """If the matrix thread is free, and there is more vector work, it is about to take some."""
        if task.role is not Role.VECTOR or not self._threads[Role.VECTOR]:
            return 1
        other = self._running.get((task.node, 1 - thread[1]))
        if other and other.role is Role.MATRIX:
            return _ISSUE_SLOWDOWN
        return _SHARED_SLOWDOWN if other or has_more else 1

    def _finish(self, task: Task) -> None:
        del self._running[self._started[task]]
        for follower in self._followers[task.number]:
            number = follower.number
            heard = self.now + SIGNAL_CYCLES * (follower.node != task.node)
            self._ready_at[number] = max(self._ready_at[number], heard)
            self._unfinished[number] -= 1
            if not self._unfinished[number]:
                heappush(self._events, (self._ready_at[number], False, number))


def schedule(machine: Machine, tasks: list[Task]) -> tuple[dict[Thread, list[Task]], int]:
    """Each thread's tasks in order, and an estimate of the cycles that they all take."""
    scheduler = _Scheduler(machine, tasks)
    scheduler.run()
    return dict(scheduler.order), round(scheduler.now)
