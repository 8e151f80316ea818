"""What the compiler needs to know of a device, and how it divides each node's SRAM."""

from collections.abc import Mapping
from dataclasses import dataclass

from ....hw.config import LINE_BYTES, NodeConfig
from ...runtime.sizes import round_up
from .tasks import Place, Role

STACK_BYTES = 1024
MAILBOX_BYTES = 4
LEAST_SRAM = 64 * 1024

_STREAM_SHARE = 0.25
_SCRATCH_SHARE = 0.32


@dataclass(frozen=True)
class Machine:
    """From address 0, the SRAM has the program, the pages of commands, the mailboxes, and three arenas."""

    mesh: tuple[int, int]
    config: NodeConfig
    sram_bytes: int
    """What the user's buffers leave."""
    program_bytes: int
    """Kept for the stacks, the firmware and the generated kernels."""
    ports: int
    dram_latency: int
    dram_rate: float
    """Bytes a cycle, of each port."""

    @property
    def nodes(self) -> int:
        return self.mesh[0] * self.mesh[1]

    def place(self, node: int) -> Place:
        return node % self.mesh[0], node // self.mesh[0]

    @property
    def threads(self) -> Mapping[Role, int]:
        """The thread of each role. With fewer threads, or one vector context, some share."""
        last = self.config.threads - 1
        vector = min(1, self.config.vector.vector_threads - 1)
        return {Role.MATRIX: 0, Role.VECTOR: vector, Role.MOVE: min(2, last), Role.STREAM: last}

    @property
    def page_bytes(self) -> int:
        """Each thread runs one page of its commands while the next arrives."""
        return 4096 if self.sram_bytes >= 512 * 1024 else 1024

    def page(self, thread: int, number: int) -> int:
        return self.program_bytes + (2 * thread + number % 2) * self.page_bytes

    def mailbox(self, node: int, thread: int) -> int:
        """Where every node keeps the number of tasks that it knows that thread to have finished."""
        return self.page(self.config.threads, 0) + (node * self.config.threads + thread) * MAILBOX_BYTES

    @property
    def arenas(self) -> tuple[range, range, range]:
        """For what streams in from DRAM, for tiles in passing, and for results that later steps read.

        The product's kernel loads a little past its operands, which are in the first two, and ignores it.
        """
        start = round_up(self.mailbox(self.nodes, 0))
        stop = max(start, self.sram_bytes // LINE_BYTES * LINE_BYTES)
        scratch = start + round_up(int((stop - start) * _STREAM_SHARE))
        resident = scratch + round_up(int((stop - start) * _SCRATCH_SHARE))
        return range(start, scratch), range(scratch, resident), range(resident, stop)

    def corners(self, nodes: list[int]) -> tuple[Place, Place] | None:
        """Those of the rectangle that is exactly these nodes, if there is one."""
        xs, ys = zip(*map(self.place, nodes), strict=True)
        area = (max(xs) - min(xs) + 1) * (max(ys) - min(ys) + 1)
        return ((min(xs), min(ys)), (max(xs), max(ys))) if area == len(set(nodes)) else None
