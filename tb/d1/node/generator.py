"""The constrained-random generator for `d1_node`: DMA transfers, and whole programs.

A program mixes the scalar generator's code with vector instructions, transfers and semaphore operations.
`regression.py` runs the programs, and `transfers.py` uses `random_transfer` alone.
"""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from ....hw.config import LINE_BYTES, NodeConfig
from ....hw.d1.dma.packets import Kind
from ....hw.riscv.isa import Form, Unit
from ....sim.golden.d1.network import Transfer
from ....sim.golden.noc.mesh import Node, Rectangle
from ..scalar.generator import Generator
from ..scalar.snippets import Recipe
from ..vector.data import Arena
from ..vector.ops import Op, op
from .code import Code
from .top import COLUMNS, HERE, ROWS

LONGEST_SPAN = 1280
"""From a random transfer's first byte to its last, at either end."""


def random_node(random: Random) -> Node:
    return random.randrange(COLUMNS), random.randrange(ROWS)


def random_transfer(random: Random, kind: Kind, other: Node, source: range, destination: range) -> Transfer:
    """A random transfer between this node and `other`, within the spans `source` and `destination`.

    Its rows may overlap. A multicast's rectangle includes `other`.
    """
    size = random.choice((0, 1, 8, 63, 64, 65, 128, 256, *random.sample(range(1, 256), 5)))
    rows = random.choice((0, 1, 1, 1, 1, 1, 1, 2, 3, 4))
    strides = [random.choice((0, size, size, 64, 320, random.randrange(320))) for _ in range(2)]
    if rows == 1 and random.random() < 0.2:
        size = random.randrange(LONGEST_SPAN - LINE_BYTES)
    starts = []
    for span, stride in zip((source, destination), strides, strict=True):
        start = random.randint(span.start, span.stop - size - max(rows - 1, 0) * stride)
        starts.append(max(start - start % random.choice((1, 1, 8, LINE_BYTES)), span.start))
    (x0, x1), (y0, y1) = map(sorted, zip(other, random_node(random), strict=True))
    # A push or a pull must ignore the second corner.
    nodes = Rectangle(x0, y0, x1, y1) if kind == Kind.MULTICAST else Rectangle(*other, *random.randbytes(2))
    here, there = (1, 0) if kind == Kind.PULL else (0, 1)
    return Transfer(kind, nodes, starts[here], starts[there], size, rows, strides[here], strides[there])


class NodeGenerator(Generator):
    """Generates a random program for all of a node's threads.

    Each thread runs its `ops` once, in order, among scalar snippets and transfers that it waits for.

    A thread has three semaphores, and its own scratch space of the arena in every node.
    """

    def __init__(self, config: NodeConfig, arena: Arena, ops: Sequence[Sequence[Op]], seed: int) -> None:
        super().__init__(Recipe(threads=config.threads, passes=1, custom=False), seed)
        self.code = self.own = Code()
        self.op, self._arena, self._ops, self._semaphores = self.code.op, arena, ops, config.semaphores

    def _body(self, thread: int) -> None:
        random, ops = self.random, list(self._ops[thread])
        others = (self._share, self._share, self._send, self._fetch, self._count)
        for _ in range(6):
            random.choice(others)(thread)
            self._choose_mix()
            self.block(6)
        while ops:
            count = random.randint(1, 8)
            self.own.issue(*ops[:count], registers=random.sample(self.free, 2 * count))
            del ops[:count]
            if random.random() < 0.3:
                self._share(thread)
            if random.random() < 0.6:
                self.block(3)
            if random.random() < 0.2:
                random.choice(others)(thread)
        self.code.text(f"j {(over := self.new_label())}")
        self.own.close()
        self.code.label(over)

    def _registers(self) -> list[int]:
        return self.random.sample(self.free, 4)

    def _share(self, thread: int) -> None:
        """Emits scalar loads and stores to the memory that the thread's vector code uses."""
        self.own.value(base := self.temporary(), self.random.choice(self._arena.scratch(thread)[:-256:8]))
        for _ in range(4):
            row = self.row(Unit.MEMORY, Form.OFFSET, Form.STORE)
            register = self.source() if row.form == Form.STORE else self.destination(base)
            self.op(row.name, register, self.random.randrange(0, 256, row.size), base)

    def _send(self, thread: int) -> None:
        """Emits up to three pushes or multicasts to other nodes."""
        random, scratch, transfers = self.random, self._arena.scratch(thread), []
        for _ in range(random.choice((1, 1, 2, 3))):
            kind, node = random.choice((Kind.PUSH, Kind.MULTICAST)), (random.randrange(1, COLUMNS), HERE[1])
            transfer = random_transfer(random, kind, node, scratch, scratch)
            transfers.append(replace(transfer, sent=3 * thread, arrived=random.randrange(self._semaphores)))
        self._move(transfers, 3 * thread)

    def _fetch(self, thread: int) -> None:
        """Emits a transfer into this node. A source in this node is memory that nothing writes."""
        node, scratch = (
            self.random.choice((HERE, *(random_node(self.random),) * 3)),
            self._arena.scratch(thread),
        )
        kind = self.random.choice((Kind.PULL, Kind.PUSH)) if node == HERE else Kind.PULL
        source = self._arena.constants if node == HERE else scratch
        transfer = random_transfer(self.random, kind, node, source, scratch)
        self._move([replace(transfer, arrived=3 * thread + 1)], 3 * thread + 1)

    def _move(self, transfers: list[Transfer], semaphore: int) -> None:
        """Emits the transfers, singly or as a descriptor list, and then a wait for them on `semaphore`."""
        if len(transfers) > 1 or self.random.random() < 0.2:
            self.own.chain(transfers, self._registers())
        else:
            self.own.transfer(transfers[0], self._registers())
        self.block(2)
        self.own.wait(semaphore, len(transfers), self._registers())

    def _count(self, thread: int) -> None:
        """Emits semaphore operations and queries of the network."""
        number, amount = 3 * thread + 2, self.random.randrange(200)
        ops = (
            op("sem_add", rs1=number, rs2=amount),
            op("sem_take", rs1=number, rs2=amount + self.random.randint(0, 1)),
            op("sem_read", rs1=number),
            op("mesh_size"),
        )
        self.own.issue(*ops, registers=self.random.sample(self.free, 2 * len(ops)))
        self.op("dma_peers", 0)  # What it gives depends on how the threads' transfers interleave.
        self.op("dma_ports", 0)
