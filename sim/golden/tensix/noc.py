"""An untimed model of the Tensix NoC's commands, each of which completes at once.

A program that keeps its transfers apart with barriers ends with the same memory on the hardware.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....hw.config import TensixNocConfig
from ....hw.tensix.faults import Cause
from ....hw.tensix.noc_ports import ATOMICS, CHUNK_BYTES, NOC_ADDRESS, SEMAPHORE_BYTES, SEMAPHORE_WAITS, Op
from ....hw.tensix.torus.packet import REMOTE_ADDRESS_BITS
from ..bit_fields import split
from ..noc.mesh import Node, Rectangle
from .torus import Torus

COPIES = (Op.READ, Op.WRITE)
SEMAPHORES = (Op.SEMAPHORE_SET, *SEMAPHORE_WAITS)


@dataclass(frozen=True)
class Command:
    """hw/tensix/noc_ports.py gives the meaning of each field."""

    op: Op | int
    noc: int = 0
    local: int = 0
    remote: int = 0
    length: int = 0
    value: int = 0
    compare: int = 0
    fetch: bool = False
    multicast: bool = False
    loopback: bool = False
    num_dests: int = 0
    linked: bool = False

    def field(self, name: str) -> int:
        """A part of `remote`."""
        return split(NOC_ADDRESS, self.remote)[name]


class Fault(NamedTuple):
    cause: Cause
    address: int


class Result(NamedTuple):
    """The response's `cause` and `value`, the first fault or warning, and whether a transfer began."""

    cause: Cause = Cause.NONE
    value: int = 0
    fault: Fault | None = None
    issued: bool = False


class NocModel:
    """A torus with a Tensix node at each of `nodes`. Its other places are `banks`, or vacant.

    Of a bank it has only as many bytes as an L1, and it does not check a bank's stricter congruence.
    """

    def __init__(
        self,
        config: TensixNocConfig,
        *,
        columns: int,
        rows: int,
        nodes: Iterable[Node],
        banks: Collection[Node] = (),
    ) -> None:
        self.columns = columns
        self.rows = rows
        self._size = config.l1_size
        self.l1 = {node: np.zeros(config.l1_size, np.uint8) for node in (*nodes, *banks)}
        self._banks = banks
        self.tolerated: set[Cause] = set()

    def places(self, node: Node, command: Command) -> list[Node]:
        """Everywhere that a transfer goes, vacant or not."""
        end = command.field("x"), command.field("y")
        if not command.multicast:
            return [end]
        rectangle = Rectangle(command.field("start_x"), command.field("start_y"), *end)
        return Torus(command.noc, self.columns, self.rows).receivers(node, rectangle, not command.loopback)

    def receivers(self, node: Node, command: Command) -> list[Node]:
        passed_over = self._banks if command.multicast else ()
        return [
            place for place in self.places(node, command) if place in self.l1 and place not in passed_over
        ]

    def word(self, node: Node, address: int) -> np.ndarray:
        """A view of the 32-bit word that holds `address`."""
        return self.l1[node].view("<u4")[address // SEMAPHORE_BYTES :][:1]

    def run(self, node: Node, command: Command) -> Result:
        """Runs one of `node`'s commands. A semaphore wait does not block, but returns the word's value."""
        fault = self.check(node, command)
        cause = fault.cause if fault and fault.cause not in self.tolerated else Cause.NONE
        if fault and not (fault.cause == Cause.INCONGRUENT and cause == Cause.NONE):
            return Result(cause, 0, fault)
        if command.op == Op.SEMAPHORE_SET:
            self.word(node, command.local)[0] = command.value
        elif command.op in SEMAPHORE_WAITS:
            return Result(cause, int(self.word(node, command.local)[0]), fault)
        elif (command.op in ATOMICS or (command.op in COPIES and command.length)) and self.places(
            node, command
        ):
            value, late = self._transfer(node, command)
            fetches = command.fetch and command.op in ATOMICS
            if late and fetches and late not in self.tolerated:
                cause = late
            fault = fault or (late and Fault(late, command.remote))
            return Result(cause, value if fetches else 0, fault, issued=True)
        return Result(cause, 0, fault)

    def check(self, node: Node, command: Command) -> Fault | None:
        """The fault, if any, that the issuing node finds before it sends anything."""
        op = command.op
        remote = command.remote
        address = command.field("address")
        if not isinstance(op, Op):
            return Fault(Cause.ILLEGAL_COMMAND, 0)
        if op in SEMAPHORES and command.local >= self._size:
            return Fault(Cause.NO_SUCH_ADDRESS, command.local)
        if op in SEMAPHORES and command.local % SEMAPHORE_BYTES:
            return Fault(Cause.INCONGRUENT, command.local)
        if op not in (*COPIES, *ATOMICS):
            return None
        if command.multicast and (op == Op.READ or (op in ATOMICS and command.fetch)):
            return Fault(Cause.ILLEGAL_COMMAND, remote)
        limits = {"x": self.columns, "y": self.rows, "reserved": 1}
        limits |= {f"start_{axis}": limits[axis] if command.multicast else 1 for axis in "xy"}
        if any(command.field(name) >= limit for name, limit in limits.items()):
            return Fault(Cause.NO_SUCH_NODE, remote)
        if op in COPIES and command.local + command.length > self._size:
            return Fault(Cause.NO_SUCH_ADDRESS, command.local)
        if op in COPIES and address + command.length > 1 << REMOTE_ADDRESS_BITS:
            return Fault(Cause.NO_SUCH_ADDRESS, remote)
        if command.num_dests and not self.places(node, command):
            return Fault(Cause.MULTICAST_COUNT, remote)
        misalignment = (address - command.local) % CHUNK_BYTES if op in COPIES else address % SEMAPHORE_BYTES
        if misalignment:
            return Fault(Cause.INCONGRUENT, remote)
        return None

    def _transfer(self, node: Node, command: Command) -> tuple[int, Cause | None]:
        """Moves the data. Returns an atomic's old value, and any fault that the responses show."""
        receivers = self.receivers(node, command)
        address = command.field("address")
        local = command.local
        length = command.length
        old = 0
        if command.op == Op.READ:
            address += local % CHUNK_BYTES - address % CHUNK_BYTES
        elif command.op == Op.WRITE:
            local += address % CHUNK_BYTES - local % CHUNK_BYTES
        else:
            address = address - address % SEMAPHORE_BYTES
            length = SEMAPHORE_BYTES
        fits = address + length <= self._size
        for receiver in receivers:
            if command.op == Op.WRITE:
                # Each line is judged alone, so those before the end of L1 are written.
                kept = max(0, min(length, self._size - address))
                source = self.l1[node][local : local + kept]
                self.l1[receiver][address : address + kept] = np.pad(source, (0, kept - len(source)))
            elif fits and command.op == Op.READ:
                self.l1[node][local : local + length] = self.l1[receiver][address : address + length]
            elif fits:
                old = self._atomic(self.word(receiver, address), command)
        if receivers and not fits:
            return 0, Cause.NO_SUCH_ADDRESS
        if command.multicast:
            return 0, None if len(receivers) == command.num_dests else Cause.MULTICAST_COUNT
        return old, None if receivers else Cause.NO_SUCH_NODE

    @staticmethod
    def _atomic(word: np.ndarray, command: Command) -> int:
        old = int(word[0])
        if command.op == Op.INCREMENT:
            word[0] = (old + command.value) % 2**32
        elif command.op == Op.SWAP or old == command.compare:
            word[0] = command.value
        return old
