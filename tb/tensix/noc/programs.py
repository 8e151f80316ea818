"""The constrained-random generator for `tensix_noc`, which `regression.py` uses.

It tracks the accesses in flight, and inserts a barrier before any command that would race with one. So a
program has only one correct result, however the hardware schedules it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from ....hw.config import LINE_BYTES
from ....hw.tensix.noc_ports import ATOMICS, CHUNK_BYTES, NOCS, SEMAPHORE_BYTES, Op, noc_address
from ....sim.golden.noc.mesh import Node
from ....sim.golden.tensix.noc import Command
from .driver import Client, Fabric, Program

MIX = (*[Op.READ] * 4, *[Op.WRITE] * 6, *ATOMICS, Op.SEMAPHORE_SET, Op.SEMAPHORE_WAIT)


class Access(NamedTuple):
    """Bytes that a command may touch until `barrier` returns.

    `served` accesses are those made at the remote end. On one NoC they keep their order.
    """

    node: Node
    start: int
    length: int
    writes: bool
    served: bool
    barrier: Op
    noc: int

    def races(self, other: "Access") -> bool:
        """Whether the two conflict, and nothing guarantees their order."""
        return self.clashes(other) and not (self.served and other.served and self.noc == other.noc)

    def clashes(self, other: "Access") -> bool:
        """Whether the two overlap, and at least one of them writes."""
        overlap = max(self.start, other.start) < min(self.start + self.length, other.start + other.length)
        return self.node == other.node and overlap and (self.writes or other.writes)


class RandomProgram:
    """One client's program. It owns a stripe of every L1, and averts each race with the weakest barrier."""

    def __init__(self, fabric: Fabric, client: Client) -> None:
        self._fabric, self._client, self._rng = fabric, client, fabric.rig.rng
        # Stripes share lines with their neighbours, so a wrong byte mask does damage.
        self._size = (fabric.size - LINE_BYTES) // len(fabric.clients) // CHUNK_BYTES * CHUNK_BYTES
        self._base = fabric.base + fabric.size - (1 + fabric.clients.index(client)) * self._size
        self._flying: list[Access] = []

    def run(self, commands: int) -> Program:
        for _ in range(commands):
            command, accesses = self._draw()
            for earlier in list(self._flying):
                if earlier in self._flying and any(earlier.races(access) for access in accesses):
                    yield from self._barrier(earlier.barrier, earlier.noc)
            if command.op == Op.SEMAPHORE_WAIT:
                command = replace(command, value=self._word(self._client.tile.node, command.local))
            self._client.send(command)
            if command.op in (Op.READ, Op.WRITE, *ATOMICS) and not (command.fetch and command.op in ATOMICS):
                self._flying += accesses
            if self._rng.random() < 0.2:
                self._client.send(self._count())

    def _barrier(self, op: Op, noc: int) -> Program:
        """Sends a barrier. Half the time it waits for the response, and checks the writes that it covers."""
        self._client.send(Command(op, noc))
        ops = (op, Op.WRITES_FLUSHED) if op == Op.WRITE_BARRIER else (op,)
        covered = [access for access in self._flying if access.barrier in ops and access.noc == noc]
        self._flying = [access for access in self._flying if access not in covered]
        if self._rng.random() < 0.5:
            yield self._client.answered
            for access in covered:
                if access.writes and not any(access.clashes(later) for later in self._flying):
                    self._fabric.tiles[access.node].compare(access.start, access.length)

    def _draw(self) -> tuple[Command, list[Access]]:
        """A random command that does not conflict with itself, and its accesses."""
        while True:
            accesses = self._accesses(command := self._command())
            if not any(a.clashes(b) for index, a in enumerate(accesses) for b in accesses[:index]):
                return command, accesses

    def _accesses(self, command: Command) -> list[Access]:
        here, op, noc = self._client.tile.node, command.op, command.noc
        if op in (Op.SEMAPHORE_SET, Op.SEMAPHORE_WAIT):
            return [Access(here, command.local, SEMAPHORE_BYTES, True, False, Op.READ_BARRIER, noc)]
        far, address = self._fabric.model.receivers(here, command), command.field("address")
        if op in ATOMICS:
            return [
                Access(node, address, SEMAPHORE_BYTES, True, True, Op.ATOMIC_BARRIER, noc) for node in far
            ]
        reads = op == Op.READ
        near_barrier, far_barrier = (Op.READ_BARRIER,) * 2 if reads else (Op.WRITES_FLUSHED, Op.WRITE_BARRIER)
        return [
            Access(here, command.local, command.length, reads, False, near_barrier, noc),
            *(Access(node, address, command.length, not reads, True, far_barrier, noc) for node in far),
        ]

    def _command(self) -> Command:
        """A random command within the client's stripe. The fields that its op ignores are random too."""
        op, rng = self._choose(MIX), self._rng
        length, low = SEMAPHORE_BYTES, SEMAPHORE_BYTES * self._below(CHUNK_BYTES // SEMAPHORE_BYTES)
        if op in (Op.READ, Op.WRITE):
            longest = self._choose((4, 70, 200, self._size))
            length, low = self._below(1 + min(longest, self._size // 3)), self._below(CHUNK_BYTES)
        chunks = (self._size - length - low) // CHUNK_BYTES + 1
        local, address = (self._base + low + CHUNK_BYTES * self._below(chunks) for _ in range(2))
        node: Node = self._choose(list(self._fabric.tiles))
        command = Command(
            op,
            noc=self._below(NOCS),
            local=local if op not in ATOMICS else self._below(2**32),
            remote=noc_address(*node, address),
            length=length if op in (Op.READ, Op.WRITE) else self._below(2**32),
            value=self._below(2**32),
            compare=self._choose((self._word(node, address), self._below(2**32))),
            fetch=rng.random() < 0.5,
            loopback=rng.random() < 0.5,
            num_dests=self._below(4),
            linked=not self._below(3),
        )
        return self._multicast(command) if op != Op.READ and rng.random() < 0.3 else command

    def _multicast(self, command: Command) -> Command:
        model = self._fabric.model
        start, end = ((self._below(model.columns), self._below(model.rows)) for _ in range(2))
        remote = noc_address(*end, command.field("address"), start=start)
        command = replace(command, remote=remote, multicast=True, fetch=False)
        return replace(command, num_dests=len(model.receivers(self._client.tile.node, command)))

    def _count(self) -> Command:
        """Adds to a word that all the clients share. Sums commute, so this is no race."""
        x, y = self._choose(list(self._fabric.tiles))
        remote = noc_address(x, y, self._fabric.base)
        return Command(Op.INCREMENT, self._below(NOCS), remote=remote, value=self._below(2**32))

    def _word(self, node: Node, address: int) -> int:
        return int(self._fabric.model.word(node, min(address, self._fabric.rig.config.l1_size - 1))[0])

    def _below(self, bound: int) -> int:
        return int(self._rng.integers(bound))

    def _choose(self, choices: Any) -> Any:
        return choices[self._below(len(choices))]


def bank_conflicts(fabric: Fabric, rate: float) -> Callable[[], None]:
    """An observer for `Rig.each_cycle`, with which the cores occupy random banks while any client is busy."""

    def provoke() -> None:
        rng = fabric.rig.rng
        for tile in fabric.tiles.values():
            busy = not all(client.answered() for client in tile.clients)
            if busy and not any(port.pending for port in tile.ports) and rng.random() < rate:
                tile.occupy_bank(fabric.base + int(rng.integers(fabric.size)))

    return provoke


async def run_random(fabric: Fabric, commands: int) -> None:
    """Runs a random program of this many `commands` on every client at once, and then checks L1."""
    await fabric.run([RandomProgram(fabric, client).run(commands) for client in fabric.clients])
    await fabric.settle()
