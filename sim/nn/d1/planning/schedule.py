"""Orders each thread's tasks, by list scheduling on their estimated times.

A thread that falls free takes the earliest of its tasks that can start. So a later product runs while an
earlier softmax does, if it needs nothing from that. The estimates decide only the speed: every thread's order
is part of one order that respects all the dependencies, so no timing can deadlock.
"""

from collections import defaultdict
from heapq import heappop, heappush

from ..machine import Machine
from ..tasks import Region, Task, Thread

SIGNAL_CYCLES = 60
"""About how long another node takes to hear that a task has finished."""


def schedule(machine: Machine, tasks: list[Task]) -> tuple[dict[Thread, list[Task]], int]:
    """Each thread's tasks in order, and an estimate of the cycles that they all take."""
    threads = [(task.node, machine.threads[task.role]) for task in tasks]
    followers: list[list[Task]] = [[] for _ in tasks]
    unfinished = [len(task.after) + len(task.behind) for task in tasks]
    for task in tasks:
        for earlier in (*task.after, *task.behind):
            followers[earlier.number].append(task)

    # An event is a cycle, whether a task finishes or else becomes ready then, and the task's number.
    events = [(0.0, False, task.number) for task in tasks if not unfinished[task.number]]
    ready_at = [0.0] * len(tasks)
    ready: dict[Thread, list[int]] = defaultdict(list)
    busy: set[Thread] = set()
    port_free = [0.0] * machine.ports
    order: dict[Thread, list[Task]] = defaultdict(list)

    def start(task: Task, now: float) -> None:
        end = now + task.cycles
        for transfer, nbytes in task.traffic():
            if isinstance(region := transfer.peer, Region):
                port_free[region.port] = max(port_free[region.port], now) + nbytes / machine.dram_rate
                end = max(end, port_free[region.port] + machine.dram_latency * task.is_awaited)
        order[threads[task.number]].append(task)
        busy.add(threads[task.number])
        heappush(events, (end, True, task.number))

    now = 0.0
    while events:
        now = events[0][0]
        changed: dict[Thread, None] = {}
        while events and events[0][0] == now:
            _, finishes, number = heappop(events)
            changed[threads[number]] = None
            if not finishes:
                heappush(ready[threads[number]], number)
                continue
            busy.remove(threads[number])
            for task in followers[number]:
                delay = SIGNAL_CYCLES * (task.node != tasks[number].node)
                ready_at[task.number] = max(ready_at[task.number], now + delay)
                unfinished[task.number] -= 1
                if not unfinished[task.number]:
                    heappush(events, (ready_at[task.number], False, task.number))
        for thread in changed:
            if thread not in busy and ready[thread]:
                start(tasks[heappop(ready[thread])], now)
    return dict(order), round(now)
