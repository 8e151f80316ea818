"""A packet-level model of a DRAM bank: the responses that it gives to each NoC request."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ....hw.config import LINE_BYTES
from ....hw.tensix.torus.packet import L1_ADDRESS_BITS, Kind, Status


@dataclass(frozen=True, kw_only=True)
class Packet:
    """A flit's header, and its data."""

    kind: Kind
    address: int
    length: int
    local: int = 0
    tag: int = 0
    last: bool = True
    multicast: bool = False
    status: Status = Status.OK
    data: bytes = bytes(LINE_BYTES)


class Bank:
    """`lines` holds the contents by line number. The memory fails every access to a line in `broken`."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.lines: Mapping[int, bytearray] = defaultdict(lambda: bytearray(LINE_BYTES))
        self.broken: set[int] = set()

    def serve(self, request: Packet) -> list[Packet]:
        status = self._check(request)
        if status is Status.OK and request.kind is Kind.READ and request.length:
            return self._read(request)
        if status is Status.OK and request.kind is Kind.WRITE:
            status = self._write(request)
        answer = replace(request, kind=Kind.ACK, status=status, data=bytes(LINE_BYTES))
        if request.kind is Kind.READ:
            return [replace(answer, kind=Kind.READ_DATA, last=True)]
        silent = request.kind is Kind.WRITE and not request.last and status in (Status.OK, Status.PASSED_OVER)
        return [] if silent else [answer]

    def _check(self, request: Packet) -> Status:
        if request.multicast:
            return Status.PASSED_OVER
        if (
            request.kind not in (Kind.READ, Kind.WRITE)
            or request.address + max(request.length, 1) > self.size
        ):
            return Status.NO_ADDRESS
        if request.kind is Kind.WRITE:
            fits = request.address % LINE_BYTES + request.length <= LINE_BYTES
            return Status.OK if fits else Status.NO_ADDRESS
        return Status.INCONGRUENT if (request.address - request.local) % LINE_BYTES else Status.OK

    def _read(self, request: Packet) -> list[Packet]:
        end = request.address + request.length
        answers = []
        for line in range(request.address // LINE_BYTES, (end - 1) // LINE_BYTES + 1):
            start = max(request.address, line * LINE_BYTES)
            stop = min(end, (line + 1) * LINE_BYTES)
            answers.append(
                Packet(
                    kind=Kind.READ_DATA,
                    address=start,
                    length=stop - start,
                    local=(request.local + start - request.address) % (1 << L1_ADDRESS_BITS),
                    tag=request.tag,
                    last=stop == end,
                    status=Status.BUS_ERROR if line in self.broken else Status.OK,
                    data=bytes(LINE_BYTES if line in self.broken else self.lines[line]),
                )
            )
        return answers

    def _write(self, request: Packet) -> Status:
        line, offset = divmod(request.address, LINE_BYTES)
        if line in self.broken:
            return Status.BUS_ERROR
        lanes = slice(offset, offset + request.length)
        self.lines[line][lanes] = request.data[lanes]
        return Status.OK
