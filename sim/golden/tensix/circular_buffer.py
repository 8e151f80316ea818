"""An untimed model of Tensix's circular buffers.

Each buffer counts the pages pushed (`received`) and popped (`acked`). Each client has its own write and read
pointer into each buffer.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ....hw.config import CircularBufferConfig
from ....hw.tensix.circular_buffer.ports import PAGE_BITS, Op
from ....hw.tensix.faults import BUFFER_BITS, WARNINGS, Cause

WRAP = 1 << PAGE_BITS
NUMBERS = 1 << BUFFER_BITS
"""How many buffers a command can name."""
FRONT = (Op.WAIT, Op.POP, Op.READ_POINTER, Op.AVAILABLE, Op.SET_READ_POINTER)
"""The consumer's operations, which act at the front of a buffer."""
ASSIGNMENTS = (Op.SET_WRITE_POINTER, Op.SET_READ_POINTER)


class Setup(NamedTuple):
    buffer: int
    base: int
    page_size: int
    pages: int
    filled: bool = False
    on_tensor: bool = False


class Command(NamedTuple):
    op: Op
    buffer: int
    pages: int = 0
    address: int = 0


class Transfer(NamedTuple):
    """The bytes of L1 from `start` up to `end`, which a read `fills` or a write sends."""

    start: int
    end: int
    fills: bool
    client: int = 0


class Report(NamedTuple):
    cause: Cause = Cause.NONE
    client: int = 0
    buffer: int = 0
    address: int = 0


class Verdict(NamedTuple):
    """What became of a command. If it `blocks`, it is answered only once `count` reaches its pages."""

    cause: Cause
    refused: bool
    blocks: bool
    address: int
    page_size: int
    end: int


class CircularBuffers:
    """A buffer that does not exist has zeros throughout. `tolerate` holds the causes that only warn."""

    def __init__(self, config: CircularBufferConfig) -> None:
        self.config = config
        self.tolerate: Collection[Cause] = ()
        self.base, self.page_size, self.pages = np.zeros((3, NUMBERS), np.int64)
        self.received, self.acked = np.zeros((2, NUMBERS), np.uint16)
        self.on_tensor, self.overdrawn = np.zeros((2, NUMBERS), bool)
        self.offsets = np.zeros((config.clients, NUMBERS, 2), np.int64)
        """The bytes from the buffer's base to each client's write pointer, and then to its read pointer."""

    @property
    def levels(self) -> np.ndarray:
        return self.received - self.acked

    @property
    def ends(self) -> np.ndarray:
        return self.base + self.page_size * self.pages

    def pointer(self, client: int, op: Op, buffer: int) -> int:
        return int(self.base[buffer] + self.offsets[client, buffer, int(op in FRONT)])

    def count(self, op: Op, buffer: int) -> int:
        """The pages held, for an operation at the front, or else those free."""
        level = int(self.levels[buffer])
        return level if op in FRONT else (int(self.pages[buffer]) - level) % WRAP

    def only_warns(self, cause: Cause) -> bool:
        """Whether `cause` only warns, and so does not refuse the command."""
        return cause in self.tolerate or cause.value in WARNINGS

    def set_up(self, setup: Setup) -> Report | None:
        """Makes or removes a buffer, or says why not."""
        buffer, base, page_size, pages, filled, on_tensor = setup
        if buffer >= self.config.buffers:
            return Report(Cause.NO_SUCH_BUFFER, 0, buffer, base)
        if pages and not base < base + page_size * pages <= self.config.l1_size:
            return Report(Cause.BAD_BUFFER, 0, buffer, base)
        self.base[buffer], self.page_size[buffer] = (base, page_size) if pages else (0, 0)
        self.pages[buffer] = pages
        self.on_tensor[buffer] = on_tensor
        self.received[buffer] = pages if filled else 0
        self.acked[buffer] = 0
        self.overdrawn[buffer] = False
        self.offsets[:, buffer] = 0
        return None

    def check_transfer(self, transfer: Transfer) -> Report | None:
        """Reports a NoC transfer that starts inside a buffer and runs past its end."""
        holders = np.flatnonzero((self.base <= transfer.start) & (transfer.start < self.ends))
        if holders.size and transfer.end > self.ends[holders].max():
            return Report(Cause.TRANSFER_LEAVES_BUFFER, transfer.client, int(holders[0]), transfer.start)
        return None

    def run(self, client: int, command: Command, in_flight: Collection[Transfer] = ()) -> Verdict:
        """Checks a command, and carries it out unless it is refused."""
        op, buffer, pages, address = command
        if not (0 <= client < self.config.clients and 0 <= buffer < NUMBERS and 0 <= pages < WRAP):
            raise ValueError(f"client {client} cannot ask for {pages} pages of buffer {buffer}")
        verdict = self._verdict(client, command, in_flight)
        size = self.pages[buffer]
        place = client, buffer, int(op in FRONT)
        if op in ASSIGNMENTS and size and address <= self.config.l1_size:
            self.offsets[place] = address - self.base[buffer]
        if op in (Op.PUSH, Op.POP) and size and not verdict.refused:
            counter, sign = (self.received, 1) if op == Op.PUSH else (self.acked, -1)
            self.overdrawn[buffer] = self._balances()[buffer] + sign * pages < 0
            counter[buffer] = (int(counter[buffer]) + pages) % WRAP
            self.offsets[place] = self._advanced(int(self.offsets[place]), buffer, pages)
        return verdict

    def _advanced(self, offset: int, buffer: int, pages: int) -> int:
        """A pointer that reaches the end, or passes it, goes back by the buffer's size, as on silicon."""
        size = int(self.pages[buffer] * self.page_size[buffer])
        offset += pages * int(self.page_size[buffer])
        return 0 if pages > self.pages[buffer] else offset - size if offset >= size else offset

    def _balances(self) -> np.ndarray:
        """The levels, but below zero where more has been popped than pushed."""
        return self.levels.astype(np.int64) - WRAP * self.overdrawn

    def _verdict(self, client: int, command: Command, in_flight: Collection[Transfer]) -> Verdict:
        op, buffer, *_ = command
        causes = self._misuses(client, command, in_flight) if self.config.faults else []
        faults = [cause for cause in causes if not self.only_warns(cause)]
        return Verdict(
            cause=(faults or causes or [Cause.NONE])[0],
            refused=bool(faults),
            blocks=op in (Op.RESERVE, Op.WAIT) and bool(self.pages[buffer]) and not faults,
            address=self.pointer(client, op, buffer),
            page_size=int(self.page_size[buffer]),
            end=int(self.ends[buffer]),
        )

    def _misuses(self, client: int, command: Command, in_flight: Collection[Transfer]) -> list[Cause]:
        """Every rule that the command breaks, in order of priority."""
        op, buffer, pages, address = command
        size = self.pages[buffer]
        balance = self._balances()[buffer]
        if not size:
            return [Cause.NO_SUCH_BUFFER]
        if op in (Op.RESERVE, Op.WAIT) and pages > size:
            return [Cause.NEVER_MET]
        if op in ASSIGNMENTS and address > self.config.l1_size:
            return [Cause.PAST_END]
        if op not in (Op.PUSH, Op.POP) or not pages:
            return []
        push = op == Op.PUSH
        start = self.pointer(client, op, buffer)
        end = start + pages * self.page_size[buffer]
        early = pages <= size and any(
            transfer.fills == push and max(start, transfer.start) < min(end, transfer.end)
            for transfer in in_flight
        )
        found = {
            Cause.PAST_END: pages > size or end > self.ends[buffer],
            Cause.PUSH_INTO_FULL: push and balance + pages > size,
            Cause.PUSH_WHILE_FILLING if push else Cause.POP_WHILE_UNSENT: early,
            Cause.POP_OF_UNPUSHED: not push and pages > balance and not self.on_tensor[buffer],
        }
        return [cause for cause, present in found.items() if present]
