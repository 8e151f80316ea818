"""The D1's transfers, semaphores and packets, as docs/blocks/d1_node.md specifies them.

`Mesh` is the untimed effect of a transfer on memory. `Endpoint` models one node at the level of packets.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ....hw.common.sram.protocol import ADDRESS_BITS, WORD_BYTES, Fault
from ....hw.config import LINE_BYTES
from ....hw.d1.dma.packets import HEADER, LARGEST_COUNT, MOST_ROWS, NO_SEMAPHORE, TRANSFER, Kind, Packet
from ....hw.d1.scalar.ports import Cause
from ..bit_fields import split
from ..noc.mesh import Node, Rectangle
from .guard import Guard


def _pack(layout: Any, values: Mapping[str, Any]) -> int:
    return sum(
        int(getattr(values[name], "value", values[name])) << place.offset
        for name, place in layout
        if name in values
    )


def corner_bits(rectangle: Rectangle) -> int:
    return int.from_bytes(bytes(rectangle), "little")


@dataclass(frozen=True)
class Transfer:
    """A DMA descriptor: a strided copy of `rows` rows of `bytes` bytes, and the semaphores to signal."""

    kind: int
    nodes: Rectangle
    local: int = 0
    remote: int = 0
    bytes: int = 0
    rows: int = 1
    local_stride: int = 0
    remote_stride: int = 0
    arrived: int = NO_SEMAPHORE
    sent: int = NO_SEMAPHORE
    dram: int = 0
    """0, or 1 + the row of the DRAM port that has `remote`."""

    @classmethod
    def decode(cls, bits: int) -> Self:
        values: dict[str, Any] = split(TRANSFER, bits)
        values["nodes"] = Rectangle(*values["nodes"].to_bytes(4, "little"))
        return cls(**values)

    def encode(self) -> int:
        return _pack(TRANSFER, vars(self) | {"nodes": corner_bits(self.nodes)})

    @property
    def rectangle(self) -> Rectangle:
        return self.nodes if self.kind == Kind.MULTICAST else Rectangle.at((self.nodes.x0, self.nodes.y0))

    @property
    def is_fetched(self) -> bool:
        """Whether `remote` is its source, and `local` its destination."""
        return self.kind == Kind.PULL or (self.kind == Kind.MULTICAST and self.dram > 0)

    def spans(self) -> Iterator[tuple[int, int]]:
        """Where each row starts, at its source and at its destination."""
        for row in range(self.rows if self.bytes else 0):
            local = self.local + row * self.local_stride
            remote = self.remote + row * self.remote_stride
            yield (remote, local) if self.is_fetched else (local, remote)

    def ends(self, issuer: Node) -> tuple[Node, list[Node]]:
        """Its source and its destinations."""
        others = self.rectangle.nodes()
        if self.kind == Kind.PULL:
            return others[0], [issuer]
        return issuer, [node for node in others if node != issuer or self.kind == Kind.PUSH]


class Mesh:
    """Every node's memory and semaphores. A transfer happens all at once."""

    def __init__(self, columns: int, rows: int, *, size: int, semaphores: int) -> None:
        self.columns = columns
        self.rows = rows
        self.size = size
        self._count = semaphores
        self.nodes = Rectangle(0, 0, columns - 1, rows - 1).nodes()
        self.memory = {node: bytearray(size) for node in self.nodes}
        self.semaphores = {node: [0] * semaphores for node in self.nodes}
        self.guard = Guard()
        """The memory protection of the node that issues the transfers."""
        self.dram_ports = 0
        """A bit for each row that ends in a DRAM port."""

    def route(self, transfer: Transfer) -> Rectangle:
        """Where a transfer's requests go."""
        return Rectangle.at((self.columns, transfer.dram - 1)) if transfer.dram else transfer.rectangle

    def fault_for(self, transfer: Transfer) -> tuple[Cause, int] | None:
        """The fault that the transfer gets, and its value."""
        x0, y0, x1, y1 = transfer.rectangle
        missing = [n for n in (transfer.arrived, transfer.sent) if self._count <= n != NO_SEMAPHORE]

        def extent(first: int, stride: int) -> range:
            end = first + (transfer.rows - 1) * stride + transfer.bytes
            return range(first, end) if transfer.rows * transfer.bytes else range(0)

        local = extent(transfer.local, transfer.local_stride)
        remote = extent(transfer.remote, transfer.remote_stride)

        if transfer.kind not in list(Kind):
            return Cause.BAD_DESCRIPTOR, transfer.kind
        if transfer.rows > MOST_ROWS:
            return Cause.BAD_DESCRIPTOR, transfer.rows
        names_nodes = not transfer.dram or transfer.kind == Kind.MULTICAST
        if names_nodes and not (x0 <= x1 < self.columns and y0 <= y1 < self.rows):
            return Cause.OUTSIDE_MESH, corner_bits(transfer.rectangle)
        if transfer.dram and not (transfer.dram <= self.rows and self.dram_ports >> transfer.dram - 1 & 1):
            return Cause.NO_DRAM_PORT, transfer.dram - 1
        if missing:
            return Cause.BAD_SEMAPHORE, missing[0]
        if local.stop > self.size:
            return Cause.LOCAL_OUT_OF_RANGE, transfer.local
        if transfer.dram:
            if remote.stop > 1 << ADDRESS_BITS:
                return Cause.DRAM_OUT_OF_RANGE, transfer.remote
            remote = range(0)  # DRAM has no protection.
        if remote.stop > self.size:
            return Cause.REMOTE_OUT_OF_RANGE, transfer.remote
        destination = local if transfer.is_fetched else remote
        for touched, writes in ((local, False), (remote, False), (destination, True)):
            if cause := self.guard.fault_for(touched, writes=writes):
                return cause, touched.start
        return None

    def run(self, issuer: Node, transfer: Transfer) -> None:
        source, destinations = transfer.ends(issuer)
        for start, end in transfer.spans():
            row = self.memory[source][start : start + transfer.bytes]
            for node in destinations:
                self.memory[node][end : end + transfer.bytes] = row
        self.signal(source, transfer.sent)
        for node in destinations:
            self.signal(node, transfer.arrived)

    def signal(self, node: Node, semaphore: int) -> None:
        """Increments a semaphore, saturating. One that does not exist is ignored."""
        if semaphore < self._count:
            self.semaphores[node][semaphore] = min(self.semaphores[node][semaphore] + 1, LARGEST_COUNT)


@dataclass(frozen=True)
class Message:
    """A packet's header and data."""

    kind: Packet
    address: int = 0
    mask: int = 0
    semaphore: int = NO_SEMAPHORE
    fault: Fault = Fault.NONE
    last: int = 0
    acknowledge: int = 0
    data: int = field(default=0, repr=False)

    @classmethod
    def decode(cls, header: int, data: int) -> Self:
        values: dict[str, Any] = split(HEADER, header)
        return cls(**values | {"kind": Packet(values["kind"]), "fault": Fault(values["fault"])}, data=data)

    @property
    def header(self) -> int:
        return _pack(HEADER, vars(self))

    @property
    def is_response(self) -> bool:
        return self.kind in (Packet.DATA, Packet.ACKNOWLEDGE, Packet.COMMITTED, Packet.NOTICE)


class Endpoint:
    """One node of a `Mesh`, as its neighbours see it. Lines in `damaged` have uncorrectable ECC errors."""

    def __init__(self, mesh: Mesh, place: Node) -> None:
        self._mesh = mesh
        self._place = place
        self._memory = mesh.memory[place]
        self.registers: dict[int, int] = {}
        self.damaged: set[int] = set()

    def issue(self, transfer: Transfer) -> list[Message]:
        """The requests that go to `Mesh.route`."""
        if transfer.is_fetched:
            return [Message(Packet.READ, data=transfer.encode())]
        return self._lines(Packet.WRITE, transfer)

    def take(self, message: Message) -> list[Message]:
        """Acts on a packet, and returns the responses to its source."""
        answer = Message(Packet.ACKNOWLEDGE, message.address, last=message.last)
        match message.kind:
            case Packet.READ:
                return self._lines(Packet.DATA, replace(Transfer.decode(message.data), kind=Kind.PULL))
            case Packet.WRITE | Packet.DATA:
                fault = self._write(message)
                assert message.acknowledge or fault == Fault.NONE, f"{self._place} refused {message}"
                return [replace(answer, fault=fault)] if message.acknowledge else []
            case Packet.ACKNOWLEDGE | Packet.NOTICE:
                return []
            case _ if message.address not in self.registers:
                return [replace(answer, fault=Fault.OUT_OF_RANGE)]
            case Packet.REGISTER_WRITE:
                word = bytearray(self.registers[message.address].to_bytes(WORD_BYTES, "little"))
                _merge(word, 0, message, WORD_BYTES)
                self.registers[message.address] = int.from_bytes(word, "little")
        return [replace(answer, data=self.registers[message.address])]

    def _fault(self, line: int) -> Fault:
        if line >= len(self._memory):
            return Fault.OUT_OF_RANGE
        return Fault.UNCORRECTABLE if line in self.damaged else Fault.NONE

    def _write(self, message: Message) -> Fault:
        line = message.address - message.address % LINE_BYTES
        if message.fault != Fault.NONE:
            return Fault.NONE
        fault = self._fault(line) if message.mask or message.acknowledge else Fault.NONE
        if fault == Fault.NONE:
            _merge(self._memory, line, message, LINE_BYTES)
            if message.last:
                self._mesh.signal(self._place, message.semaphore)
        return fault

    def _lines(self, kind: Packet, transfer: Transfer) -> list[Message]:
        """A packet for each line of each row at the destination."""
        messages: list[Message] = []
        failed: Message | None = None
        for start, end in transfer.spans():
            for line in range(end - end % LINE_BYTES, end + transfer.bytes, LINE_BYTES):
                first = max(line, end)
                stop = min(line + LINE_BYTES, end + transfer.bytes)
                source = range(start + first - end, start + stop - end)
                for read in (source[0] // LINE_BYTES * LINE_BYTES, source[-1] // LINE_BYTES * LINE_BYTES):
                    if not failed and (fault := self._fault(read)) != Fault.NONE:
                        failed = Message(kind, read, fault=fault)
                data = int.from_bytes(self._memory[source.start : source.stop], "little")
                mask = (1 << len(source)) - 1
                offset = first - line
                messages.append(failed or Message(kind, line, mask << offset, data=data << 8 * offset))
        if not failed:
            self._mesh.signal(self._place, transfer.sent)
        *others, last = messages or [Message(kind)]
        return [*others, replace(last, last=1, semaphore=transfer.arrived)]


def _merge(memory: bytearray, address: int, message: Message, count: int) -> None:
    """Writes those of the message's first `count` bytes that its mask enables."""
    for index, byte in enumerate(message.data.to_bytes(LINE_BYTES, "little")[:count]):
        if message.mask >> index & 1:
            memory[address + index] = byte
