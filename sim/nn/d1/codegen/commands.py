"""Encodes each thread's tasks as the commands of sw/d1/nn/, with the waits and signals that order them."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .....hw.d1.dma.packets import NO_SEMAPHORE, Kind
from .....hw.numeric.formats import Format
from ..machine import MAILBOX_BYTES, Machine
from ..tasks import (
    Call,
    Kernel,
    Lookup,
    Multiply,
    PackColumns,
    PackRows,
    Place,
    Plan,
    Receive,
    Region,
    RunKernel,
    Task,
    Thread,
    Transfer,
    TransposeSteps,
)
from ..views import Storage
from .kernels import arguments

DOORBELL, DONE, PAGE, MULTICAST = 0, 4, 8, 12
"""Semaphores. Each thread has its own of the first three."""

_MOST_IN_A_COMMAND = 16
_MOST_UNAWAITED = 4096
"""Transfers, which must not overflow a semaphore."""
_FORMATS = {
    Storage.FLOAT32: Format.FLOAT32,
    Storage.BFLOAT16: Format.BFLOAT16,
    Storage.FLOAT16: Format.FLOAT16,
}
_PACKS: Mapping[type, str] = {
    PackRows: "nn_pack_rows",
    PackColumns: "nn_pack_columns",
    TransposeSteps: "nn_transpose_steps",
}
_BIAS_SHIFT = 6


class DramAddress(NamedTuple):
    row: int
    """That of the port."""
    address: int


class Command(NamedTuple):
    routine: str | Kernel
    """The name of one of the firmware's, or a generated kernel."""
    arguments: bytes


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *(value & 0xFFFF_FFFF for value in values))


def descriptor(
    transfer: Transfer, peer: Place | DramAddress, *, arrived: int = NO_SEMAPHORE, sent: int = NO_SEMAPHORE
) -> bytes:
    """The four words that docs/blocks/d1_node.md describes."""
    dram, base, place = (
        (1 + peer.row, peer.address, (0, 0)) if isinstance(peer, DramAddress) else (0, 0, peer)
    )
    first, last = transfer.corners or (place, place)
    return struct.pack(
        "<3I4B3I4B",
        *(transfer.local_stride, transfer.remote_stride, transfer.rows, transfer.kind, arrived, sent, dram),
        *(transfer.local, base + transfer.remote, transfer.bytes, *first, *last),
    )


def transfer_command(descriptors: Sequence[bytes], semaphore: int = 0, awaited: int = 0) -> Command:
    return Command(
        "nn_transfer", struct.pack("<2BH", len(descriptors), semaphore, awaited) + b"".join(descriptors)
    )


def _batches(items: Sequence[bytes]) -> list[Sequence[bytes]]:
    return [items[start : start + _MOST_IN_A_COMMAND] for start in range(0, len(items), _MOST_IN_A_COMMAND)]


def _multiply_routine(call: Multiply) -> str:
    return f"nn_multiply{'_few_rows' if call.rows <= 8 else ''}_{16 if call.format is Format.BFLOAT16 else 8}"


def routines_of(plan: Plan) -> set[str]:
    """The names of the firmware's routines that the plan needs."""
    calls = [call for task in plan.tasks for call in task.calls]
    names = {"nn_wait", "nn_end", "nn_transfer", "nn_lookup", "nn_turn_page", "nn_finish"}
    names |= {_multiply_routine(call) for call in calls if isinstance(call, Multiply)}
    return names | {_PACKS[type(call)] for call in calls if type(call) in _PACKS}


class Encoder:
    def __init__(self, plan: Plan, machine: Machine, addresses: Mapping[Region, DramAddress]) -> None:
        self._plan = plan
        self._machine = machine
        self._addresses = addresses
        self._waits: dict[Task, dict[Thread, int]] = {}
        """For each task, how many tasks each other thread must have finished, where that is news."""
        self._listeners: dict[Task, set[Thread]] = defaultdict(set)
        places = {
            task: (thread, n) for thread, tasks in plan.threads.items() for n, task in enumerate(tasks, 1)
        }
        for thread, tasks in plan.threads.items():
            known: dict[Thread, int] = defaultdict(int)
            for task in tasks:
                needed = dict(sorted(places[earlier] for earlier in task.after))  # The latest of each stays.
                waits = {other: n for other, n in needed.items() if other != thread and n > known[other]}
                known.update(waits)
                self._waits[task] = waits
                for other, n in waits.items():
                    self._listeners[plan.threads[other][n - 1]].add(thread)

    def commands(self, thread: Thread) -> Iterator[Command]:
        tasks = self._plan.threads.get(thread, [])
        for finished, task in enumerate(tasks, 1):
            yield from self._wait(task, thread[1])
            yield from self._transfers(task, thread[1])
            yield from (self._call(call, thread[1]) for call in task.calls if not isinstance(call, Transfer))
            yield from self._signal(task, thread, finished)
        # An empty pull from a port is a fence for the pushes that nothing has waited for.
        written = (each.peer for task in tasks if not task.is_awaited for each, _ in task.traffic())
        rows = sorted({self._addresses[region].row for region in written if isinstance(region, Region)})
        done = DONE + thread[1]
        fences = [
            descriptor(Transfer(Kind.PULL, 0, 0, 0, 0), DramAddress(row, 0), arrived=done) for row in rows
        ]
        yield from (transfer_command(batch, done, len(batch)) for batch in _batches(fences))
        yield Command("nn_finish", b"")

    def _wait(self, task: Task, thread: int) -> Iterator[Command]:
        waits = [
            words(self._machine.mailbox(*other), finished) for other, finished in self._waits[task].items()
        ]
        batches = _batches(waits) or [[]]
        for batch in batches:
            header = struct.pack("<H2B", len(batch), DOORBELL + thread, batch is batches[-1])
            yield Command("nn_wait", header + b"".join(batch))

    def _peer(self, transfer: Transfer) -> Place | DramAddress:
        peer = transfer.peer
        return self._addresses[peer] if isinstance(peer, Region) else self._machine.place(peer)

    def _transfers(self, task: Task, thread: int) -> Iterator[Command]:
        transfers = [call for call in task.calls if isinstance(call, Transfer)]
        semaphore = MULTICAST if transfers and transfers[0].kind is Kind.MULTICAST else DONE + thread
        raised = {"arrived" if task.is_awaited else "sent": semaphore}
        batches = _batches([descriptor(each, self._peer(each), **raised) for each in transfers])
        unawaited = 0
        for batch in batches:
            unawaited += len(batch)
            awaited = unawaited if batch is batches[-1] or unawaited >= _MOST_UNAWAITED else 0
            unawaited -= awaited
            yield transfer_command(batch, semaphore, awaited)

    def _call(self, call: Call, thread: int) -> Command:
        match call:
            case RunKernel():
                return Command(call.kernel, words(*arguments(call)))
            case Receive():
                return transfer_command([], MULTICAST, call.transfers)
            case Lookup():
                first, *rest = call
                pull = descriptor(first, self._peer(first), arrived=DONE + thread)
                return Command("nn_lookup", words(*rest, DONE + thread, 0) + pull)
            case Multiply():
                operands = call.a, call.b, call.rows, call.columns, call.steps
                b_format = call.format.value | call.bias << _BIAS_SHIFT
                result = call.result, call.result_stride, _FORMATS[call.storage].value, call.storage.size
                return Command(
                    _multiply_routine(call), words(*operands, b_format, call.sums, call.sums_stride, *result)
                )
            case PackRows() | PackColumns() | TransposeSteps():
                return Command(_PACKS[type(call)], words(*call))
            case _:
                raise AssertionError(call)

    def _signal(self, task: Task, thread: Thread, finished: int) -> Iterator[Command]:
        """A signal pushes the mailbox itself. If that has moved on by then, the later count is as true."""
        machine = self._machine
        mailbox = machine.mailbox(*thread)
        listeners = sorted(self._listeners.get(task, ()))
        yield Command(
            "nn_end", words(mailbox, finished, sum(1 << n for node, n in listeners if node == task.node))
        )
        push = Transfer(Kind.PUSH, 0, mailbox, mailbox, MAILBOX_BYTES)
        signals: list[bytes] = []
        for listener in sorted({n for _, n in listeners}):
            nodes = [node for node, n in listeners if n == listener and node != task.node]
            doorbell = DOORBELL + listener
            if len(nodes) > 1 and (corners := machine.corners(nodes) or machine.corners([*nodes, task.node])):
                signals.append(
                    descriptor(push._replace(kind=Kind.MULTICAST, corners=corners), (0, 0), arrived=doorbell)
                )
            else:
                signals += [descriptor(push, machine.place(node), arrived=doorbell) for node in nodes]
        yield from map(transfer_command, _batches(signals))
