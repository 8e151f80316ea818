"""An untimed model of a Tensix core's calls to its circular buffers and its NoCs."""

from collections import defaultdict
from typing import NamedTuple

from ....hw.config import CircularBufferConfig
from ....hw.tensix.circular_buffer.ports import Op
from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import BUFFER_SHAPE, NOC_FUNCTION
from ....hw.tensix.noc_ports import Op as NocOp
from ....hw.tensix.torus.packet import L1_ADDRESS_BITS
from ..bit_fields import split
from ..noc.mesh import Node
from . import circular_buffer
from .circular_buffer import ASSIGNMENTS, NUMBERS, WRAP, CircularBuffers, Setup, Transfer
from .noc import COPIES, Command, NocModel

QUERIES = (Op.RESERVABLE, Op.AVAILABLE)
POINTERS = (Op.WRITE_POINTER, Op.READ_POINTER)
COVERED = {
    NocOp.READ_BARRIER: NocOp.READ,
    NocOp.WRITE_BARRIER: NocOp.WRITE,
    NocOp.WRITES_FLUSHED: NocOp.WRITE,
}
"""The transfers that each barrier waits for."""


class BlockedError(Exception):
    """The call blocks. Retrying it later has the same effect as waiting would."""


class Incident(NamedTuple):
    """A fault or a warning. It is `late` if it is found only after its call has been accepted."""

    cause: Cause
    processor: int = 0
    pc: int = 0
    late: bool = False
    buffer: int = 0
    address: int = 0


class Dataflow:
    """Serves the calls. One that can block appends its incidents to `found`, which survives the raise."""

    def __init__(self, config: CircularBufferConfig, noc: NocModel, place: Node) -> None:
        self.buffers = CircularBuffers(config)
        self._noc = noc
        self._place = place
        self._in_flight: dict[tuple[int, int, NocOp | int], list[Transfer]] = defaultdict(list)

    def set_up(self, number: int, shape: int, held: int) -> list[Incident]:
        page_size, base = divmod(held, 2**32)
        pages, filled, on_tensor = split(BUFFER_SHAPE, shape).values()
        report = self.buffers.set_up(Setup(number, base, page_size, pages, bool(filled), bool(on_tensor)))
        return [self._incident(report.cause, number, base)] if report else []

    def buffer_call(self, client: int, op: Op, number: int, pages: int, found: list[Incident]) -> int:
        """For an assignment, `pages` is the address."""
        if number >= NUMBERS:
            found.append(self._incident(Cause.NO_SUCH_BUFFER, number, pages))
            return 0
        if pages >= (2**L1_ADDRESS_BITS if op in ASSIGNMENTS else WRAP) and op not in POINTERS:
            cause = Cause.PAST_END if op in (Op.PUSH, Op.POP, *ASSIGNMENTS) else Cause.NEVER_MET
            if op not in QUERIES:
                found.append(self._incident(cause, number, pages))
            return 0
        in_flight = [transfer for each in self._in_flight.values() for transfer in each]
        command = circular_buffer.Command(op, number, pages % WRAP, address=pages)
        verdict = self.buffers.run(client, command, in_flight)
        if verdict.cause is not Cause.NONE:
            found.append(self._incident(verdict.cause, number, pages))
        enough = self.buffers.count(op, number) >= pages
        if verdict.blocks and not enough:
            raise BlockedError
        if verdict.cause is not Cause.NONE:
            return 0
        return verdict.address if op in POINTERS else int(op in QUERIES and enough)

    @staticmethod
    def command(function: int, noc: int, a: int, b: int, *, held: int, dests: int) -> Command | None:
        """Decodes a NoC call. Returns None if `function` names no operation."""
        code, *flags = split(NOC_FUNCTION, function).values()
        fetch, multicast, loopback = map(bool, flags)
        if code >= len(NocOp):
            return None
        return Command(NocOp(code), noc, a, held, b, b, a, fetch, multicast, loopback, dests)

    def noc_call(self, client: int, command: Command, found: list[Incident]) -> int:
        op = command.op
        early = self._noc.check(self._place, command)
        result = self._noc.run(self._place, command)
        if result.fault:
            late = not early and result.cause is Cause.NONE
            found.append(Incident(result.fault.cause, late=late, address=result.fault.address))
        acts = not early or (early.cause is Cause.INCONGRUENT and result.cause is Cause.NONE)
        unmet = {
            NocOp.SEMAPHORE_WAIT: result.value != command.value,
            NocOp.SEMAPHORE_WAIT_MIN: result.value < command.value,
        }
        if acts and unmet.get(NocOp(op)):
            raise BlockedError
        if op in COVERED:
            self._in_flight[client, command.noc, COVERED[NocOp(op)]].clear()
        if result.issued and op in COPIES:
            transfer = Transfer(command.local, command.local + command.length, op is NocOp.READ, client)
            self._in_flight[client, command.noc, op].append(transfer)
            if report := self.buffers.check_transfer(transfer):
                found.append(Incident(report.cause, late=True, buffer=report.buffer, address=report.address))
        return result.value

    @staticmethod
    def _incident(cause: Cause, number: int, address: int) -> Incident:
        address = number if cause is Cause.NO_SUCH_BUFFER else address
        return Incident(cause, buffer=number % NUMBERS, address=address)
