"""A D1 node's network instructions, one at a time, as docs/blocks/d1_node.md specifies them."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from ....hw.config import LINE_BYTES
from ....hw.d1.dma.packets import DESCRIPTOR, LARGEST_COUNT
from ....hw.d1.isa import NETWORK_TABLE, Network
from ....hw.d1.scalar.ports import XLEN, Cause
from ..noc.mesh import Node, Rectangle
from .network import Mesh, Transfer, corner_bits

VALUE_BITS = 32
NO_PEERS = Rectangle(255, 255, 0, 0)


class RefusedError(Exception):
    """An instruction had no effect, and stops its thread."""

    def __init__(self, cause: Cause, value: int) -> None:
        super().__init__(f"{cause.name} {value:#x}")
        self.cause = cause
        self.value = value % 2**VALUE_BITS


class NodeFault(NamedTuple):
    cause: Cause
    value: int
    descriptor: int
    node: Node


def _bounding_box(rectangles: list[Rectangle]) -> Rectangle:
    x0, y0, x1, y1 = zip(NO_PEERS, *rectangles, strict=True)
    return Rectangle(min(x0), min(y0), max(x1), max(y1))


class Commands:
    """Executes one node's DMA and semaphore instructions, and passes each transfer to `start`.

    The model completes a transfer at once, and the hardware some time later. So it keeps an upper and a lower
    bound for each of the hardware's semaphores. Within them, an instruction's result is taken from `seen`,
    which is what the hardware returned.
    """

    def __init__(self, mesh: Mesh, place: Node, start: Callable[[Transfer], object]) -> None:
        self._mesh = mesh
        self._place = place
        self._start = start
        self._most = mesh.semaphores[place]
        self._least = list(self._most)
        self._held: defaultdict[int, int] = defaultdict(int)
        self._peers: list[Rectangle] = []
        self._used_ports = 0
        self.fault: NodeFault | None = None

    def settle(self) -> None:
        """Call it once the hardware has finished every transfer: the lower bounds rise to the upper."""
        self._least = list(self._most)

    def clear(self) -> None:
        self._most[:] = [0] * len(self._most)
        self.fault = None
        self._peers.clear()
        self._used_ports = 0
        self.settle()

    def execute(self, thread: int, word: int, rs1: int, rs2: int, seen: int) -> int:
        """Runs the instruction `word`. Returns the value for rd, or raises `RefusedError`."""
        match next((row.function for row in NETWORK_TABLE if word & row.mask == row.match), None):
            case Network.DMA_SET:
                self._held[thread] = rs2 << XLEN | rs1
            case Network.DMA_START:
                self._transfer((rs2 << XLEN | rs1) << 2 * XLEN | self._held[thread])
            case Network.DMA_LIST:
                self._check_link(rs1)
                self._run_descriptor_list(rs1)
            case Network.MESH_SIZE:
                return self._mesh.columns + 256 * self._mesh.rows
            case Network.DMA_PEERS:
                return self._take_peers()
            case Network.DMA_PORTS:
                ports = self._used_ports | self._mesh.dram_ports << 32
                self._used_ports = 0
                return ports
            case Network() as function:
                return self._semaphore(function, rs1, rs2, seen)
            case _:
                raise RefusedError(Cause.ILLEGAL_INSTRUCTION, word)
        return 0

    def _transfer(self, bits: int) -> None:
        transfer = Transfer.decode(bits)
        if fault_for := self._mesh.fault_for(transfer):
            raise RefusedError(*fault_for)
        self._start(transfer)
        if not transfer.bytes * transfer.rows:
            return
        if transfer.dram:
            self._used_ports |= 1 << transfer.dram - 1
        else:
            self._peers.append(transfer.rectangle)

    def _take_peers(self) -> int:
        """The bounding boxes of the transfers since the last call: in this row, and elsewhere."""
        in_row = [nodes for nodes in self._peers if nodes.y0 == nodes.y1 == self._place[1]]
        elsewhere = [nodes for nodes in self._peers if nodes not in in_row]
        self._peers.clear()
        return corner_bits(_bounding_box(in_row)) | corner_bits(_bounding_box(elsewhere)) << 32

    def _check_link(self, address: int) -> None:
        if address % LINE_BYTES or address >= self._mesh.size:
            raise RefusedError(Cause.BAD_LIST_ADDRESS, address)

    def _run_descriptor_list(self, address: int) -> None:
        link = DESCRIPTOR["next"]
        try:
            while address:
                bits = int.from_bytes(self._mesh.memory[self._place][address:][:LINE_BYTES], "little")
                self._transfer(bits)
                following = (bits >> link.offset) % 2**link.width
                self._check_link(following)
                address = following
        except RefusedError as error:
            self.fault = self.fault or NodeFault(error.cause, error.value, address, self._place)

    def _semaphore(self, function: Network, number: int, count: int, seen: int) -> int:
        if number >= len(self._most):
            raise RefusedError(Cause.BAD_SEMAPHORE, number)
        least = self._least[number]
        most = self._most[number]
        if function is Network.SEM_READ:
            self._least[number] = min(max(seen, least), most)
            return self._least[number]
        needed = count + least if function is Network.SEM_ADD else count
        if needed > LARGEST_COUNT:
            raise RefusedError(Cause.SEMAPHORE_OVERFLOW, number)
        if function is Network.SEM_ADD:
            self._least[number] = least + count
            self._most[number] = most + count
            return 0
        taken = least >= count or (most >= count and bool(seen))
        if taken:
            self._least[number] = max(least - count, 0)
            self._most[number] = most - count
        return int(taken)
