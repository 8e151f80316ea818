"""Shadow memory: for each range of a memory, the accesses that a new one could conflict with."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator

from .accesses import Access, Kind


class _Cell:
    """The last write to a range, and each stream's last read and atomic since then."""

    __slots__ = ("atomics", "reads", "write")

    def __init__(self, write: Access | None = None) -> None:
        self.write = write
        self.reads: dict[Hashable, Access] = {}
        self.atomics: dict[Hashable, Access] = {}

    def copy(self) -> "_Cell":
        cell = _Cell(self.write)
        cell.reads = self.reads.copy()
        cell.atomics = self.atomics.copy()
        return cell


def _stream(access: Access) -> Hashable:
    """Accesses of one stream finish in order, so the last can stand for them all."""
    return tuple([queue for queue, _ in access.tickets]) or access.moment.thread


def _same_word(earlier: Access, later: Access) -> bool:
    """Whether both have one word, and the same, so that their order does not matter."""
    return (
        later.value is not None
        and (earlier.value, earlier.start) == (later.value, later.start)
        and Kind.ATOMIC not in (earlier.kind, later.kind)
    )


def _conflict(earlier: Access, later: Access) -> bool:
    return not (
        earlier.has_finished(later.moment.thread)
        or earlier.moment is later.moment  # The two ends of one copy, which have a check of their own.
        or (later.route is not None and earlier.route is later.route)
        or (later.origin is not None and earlier.origin == later.origin)
        or _same_word(earlier, later)
    )


class Shadow:
    """An interval map over one core's L1, or one DRAM bank.

    `read`, `write` and `update` each record an access, and give the earlier ones that nothing orders it with.
    """

    def __init__(self) -> None:
        self._starts = [0]
        self._cells = [_Cell()]

    def read(self, access: Access) -> list[Access]:
        first, last = self._cut(access)
        stream = _stream(access)
        rivals = []
        for cell in self._cells[first:last]:
            if cell.write and _conflict(cell.write, access):
                rivals.append(cell.write)
            if cell.atomics:
                rivals += [each for each in cell.atomics.values() if _conflict(each, access)]
            cell.reads[stream] = access
        return rivals

    def write(self, access: Access) -> list[Access]:
        first, last = self._cut(access)
        written = _Cell(access)
        rivals = []
        for cell in self._cells[first:last]:
            for earlier in (cell.write, *cell.reads.values(), *cell.atomics.values()):
                if earlier and _conflict(earlier, access):
                    rivals.append(earlier)
            # A store that changes nothing leaves the sends of that word at risk.
            if access.value is not None:
                written.reads |= {key: each for key, each in cell.reads.items() if _same_word(each, access)}
        self._cells[first:last] = [written]
        del self._starts[first + 1 : last]
        return rivals

    def update(self, access: Access) -> list[Access]:
        """For an atomic. Atomics do not conflict with each other."""
        first, last = self._cut(access)
        rivals = []
        for cell in self._cells[first:last]:
            rivals += [
                each for each in (cell.write, *cell.reads.values()) if each and _conflict(each, access)
            ]
            cell.atomics[_stream(access)] = access
        return rivals

    def last_write(self, address: int) -> Access | None:
        return self._cells[bisect_right(self._starts, address) - 1].write

    def writes(self, start: int, end: int) -> Iterator[Access]:
        """The last writes to a range."""
        return (cell.write for cell in self._within(start, end) if cell.write)

    def reads(self, start: int, end: int) -> Iterator[Access]:
        """The reads of a range since its last writes."""
        return (access for cell in self._within(start, end) for access in cell.reads.values())

    def _within(self, start: int, end: int) -> list[_Cell]:
        return self._cells[bisect_right(self._starts, start) - 1 : bisect_left(self._starts, end)]

    def _cut(self, access: Access) -> tuple[int, int]:
        """Makes cells begin at both ends of the access, and gives their indices."""
        return self._cut_at(access.start), self._cut_at(access.end)

    def _cut_at(self, address: int) -> int:
        index = bisect_right(self._starts, address)
        if self._starts[index - 1] == address:
            return index - 1
        self._starts.insert(index, address)
        self._cells.insert(index, self._cells[index - 1].copy())
        return index
