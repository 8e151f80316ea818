"""Directed memory-ordering tests of `d1_node`: each cell of the table of order in docs/blocks/d1_vector.md.

Each pair of scalar, vector or DMA accesses touches the same bytes, as close together as the rules allow,
while the other threads contend for the bank. The reference model runs the two in program order, so any
reordering shows as a mismatch.
"""

from dataclasses import dataclass
from itertools import product

from ....hw.config import LINE_BYTES
from ....hw.d1.dma.packets import Kind
from ....sim.golden.d1.network import Transfer
from ....sim.golden.noc.mesh import Rectangle
from ..vector.ops import shape
from .bench import Bench, NodeRig, node_case
from .code import Code
from .semaphores import HAMMERED, STOP_HAMMERING, hammer
from .transfers import SOURCES

UNITS = ("scalar", "vector", "dma")
PEER = (2, 1)
LINES = 6
"""The earlier access ends with the line that is fought over, and has this many."""
CONTESTED = range(0x4000, 0x4000 + LINES * LINE_BYTES)
LAST = CONTESTED.stop - LINE_BYTES
REMOTE = 0x8000


@dataclass(frozen=True)
class Access:
    """One access of a pair: assembly `text` for a scalar or vector access, or else a `transfer`."""

    text: str
    transfer: Transfer | None = None
    wait: int | None = None
    """The semaphore that says that it is over."""


class Pairs:
    """Emits pairs of conflicting accesses into a program.

    x5 points at the contested lines and x6 at the last of them. x7 and v8 hold the data that a scalar or
    vector access writes.
    """

    def __init__(self, code: Code) -> None:
        self._code, self._remote = code, REMOTE

    def pair(self, earlier: str, later: str, writes: tuple[bool, bool], variety: int) -> None:
        """Emits an access by the unit `earlier` and then one by `later`.

        `writes` says which of the two write. `variety`, 0 or 1, chooses between two forms of each access.
        """
        code = self._code
        first, second = (
            self._access(earlier, writes[0], LINES, variety),
            self._access(later, writes[1], 1, variety),
        )
        code.text(f"li 5, {CONTESTED.start}; li 6, {LAST}; li 8, {SOURCES.start + self._remote % 3001}")
        code.value(9, shape(LINE_BYTES, LINES, 16))
        code.text("vload 8, 8, 0, 0, 0; mput 0, 5, 8; vread 7, 8, 8; fence")
        # A thread holds the first half of only one transfer, so after another it goes in a list.
        opening = code.prepare(first.transfer, (20, 21, 22, 23)) if first.transfer else first.text
        listed = first.transfer and second.transfer
        closing = code.prepare(second.transfer) if second.transfer and not listed else second.text
        code.text(opening)
        # Among transfers, those that the node's page orders need no wait: all but one after a pull.
        waits = [access.wait for access in (first, second) if access.wait is not None]
        if first.transfer and (later != "dma" or first.transfer.kind == Kind.PULL):
            code.wait(waits.pop(0))
        if listed and second.transfer:
            code.chain([second.transfer])
        else:
            code.text(closing)
        for semaphore in waits:
            code.wait(semaphore)
        code.text("vload 2, 6, 0, 0, 0")

    def remote_pair(self) -> None:
        """Two pushes to the same bytes, and a pull of them, with no wait between."""
        there = Rectangle.at(PEER)
        self._code.chain(
            [
                Transfer(Kind.PUSH, there, SOURCES.start, self._remote, len(CONTESTED)),
                Transfer(Kind.MULTICAST, Rectangle(1, 0, 3, 2), SOURCES.start + 5, self._remote + 300, 40),
                Transfer(Kind.PULL, there, CONTESTED.start, self._remote, len(CONTESTED), arrived=0),
            ]
        )
        self._code.wait(0)
        self._code.text("vload 2, 6, 0, 0, 0; vload 3, 5, 4, 0, 0")

    def _access(self, unit: str, writes: bool, lines: int, variety: int) -> Access:
        numbers = range(LINES - lines, LINES)
        if unit == "scalar":
            name = ("sd 7", "sb 7")[variety] if writes else "ld 10"
            return Access("; ".join(f"{name}, {number * LINE_BYTES + 56}(5)" for number in numbers))
        if unit == "vector" and variety and lines > 1:
            return Access("mstore 0, 5, 9, 0" if writes else "addi 10, 0, 6; vstrided 2, 5, 10, 0, 0")
        if unit == "vector":
            name = "vstore 8" if writes else "vload 3"
            return Access("; ".join(f"{name}, 5, {number}, 0, 0" for number in numbers))
        self._remote += len(CONTESTED) + 3 * variety
        ends = CONTESTED.stop - lines * LINE_BYTES, self._remote, lines * LINE_BYTES
        if writes:
            return Access("", Transfer(Kind.PULL, Rectangle.at(PEER), *ends, arrived=0), wait=0)
        return Access("", Transfer(Kind.PUSH, Rectangle.at(PEER), *ends, sent=1), wait=1)


@node_case(cycles=60_000, when=lambda config: config.sram_banks <= 16)
async def scalar_vector_and_dma_accesses_keep_their_order(rig: NodeRig) -> None:
    bench = Bench(rig)
    for earlier in UNITS:
        code = Code()
        hammer(bench, code, LAST)
        pairs = Pairs(code)
        for later, writes, variety in product(UNITS, ((True, False), (False, True), (True, True)), (0, 1)):
            pairs.pair(earlier, later, writes, variety)
        pairs.remote_pair()
        code.text(STOP_HAMMERING)
        await bench.run(code, HAMMERED, SOURCES, CONTESTED, threads=bench.everyone)
