"""A D1 mesh's DRAM port at the level of packets, as docs/blocks/d1_dram.md specifies it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ....hw.common.sram.protocol import Fault
from ....hw.config import LINE_BYTES
from ....hw.d1.dma.packets import Kind, Packet
from ..noc.mesh import Node, Rectangle
from .network import Message, Transfer


class Response(NamedTuple):
    nodes: Rectangle
    message: Message


class Port:
    """A port and its sparse memory of `size` bytes. A request takes effect at once."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.lines: defaultdict[int, bytearray] = defaultdict(lambda: bytearray(LINE_BYTES))
        """By number, which is the address over 64."""
        self.broken: dict[int, Fault] = {}
        """The lines that the memory fails: `OUT_OF_RANGE` for DECERR, and `UNCORRECTABLE` for SLVERR."""

    def take(self, source: Node, message: Message) -> list[Response]:
        """Acts on a packet from a node, and returns the responses."""
        if message.kind == Packet.READ:
            return self._read(source, Transfer.decode(message.data))
        if message.kind == Packet.WRITE:
            return self._write(source, message)
        return []

    def _fault(self, line: int) -> Fault:
        return Fault.OUT_OF_RANGE if line * LINE_BYTES >= self.size else self.broken.get(line, Fault.NONE)

    def _write(self, source: Node, message: Message) -> list[Response]:
        if message.fault != Fault.NONE:
            return []
        line = message.address // LINE_BYTES
        fault = self._fault(line) if message.mask else Fault.NONE
        if fault == Fault.NONE:
            for index, byte in enumerate(message.data.to_bytes(LINE_BYTES, "little")):
                if message.mask >> index & 1:
                    self.lines[line][index] = byte
            if not message.last:
                return []
        answer = Message(Packet.COMMITTED, line * LINE_BYTES, 0, message.semaphore, fault, message.last)
        return [Response(Rectangle.at(source), answer)]

    def _read(self, source: Node, transfer: Transfer) -> list[Response]:
        requester = Rectangle.at(source)
        nodes = transfer.nodes if transfer.kind == Kind.MULTICAST else requester
        blank = Message(Packet.DATA, semaphore=transfer.arrived)
        responses: list[Response] = []
        failure: Response | None = None
        for remote, local, count in _pieces(transfer):
            lines = range(remote // LINE_BYTES, (remote + count - 1) // LINE_BYTES + 1)
            for line in lines:
                if not failure and (fault := self._fault(line)) != Fault.NONE:
                    failure = Response(requester, replace(blank, address=line * LINE_BYTES, fault=fault))
            responses.append(failure or Response(nodes, self._carry(blank, lines, remote, local, count)))
        *others, (last_nodes, last) = responses or [Response(nodes, blank)]
        return [*others, Response(last_nodes, replace(last, last=1))]

    def _carry(self, blank: Message, lines: range, remote: int, local: int, count: int) -> Message:
        """The packet that takes `count` bytes of `lines`, from `remote` to `local`."""
        content = b"".join(self.lines[line] for line in lines)[remote % LINE_BYTES :][:count]
        offset = local % LINE_BYTES
        data = int.from_bytes(content, "little") << 8 * offset
        return replace(blank, address=local - offset, mask=(1 << count) - 1 << offset, data=data)


def _pieces(transfer: Transfer) -> Iterator[tuple[int, int, int]]:
    """Cuts each row where the nodes' lines end. A piece is its address in DRAM, in SRAM, and its length."""
    for remote, local in transfer.spans():
        done = 0
        while done < transfer.bytes:
            count = min(transfer.bytes - done, LINE_BYTES - (local + done) % LINE_BYTES)
            yield remote + done, local + done, count
            done += count
