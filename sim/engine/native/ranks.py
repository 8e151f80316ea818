"""The processes that share a simulation: this one alone, or those that `mpiexec` started."""

import atexit
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, TypeVar

from ...tools.errors import ToolError

T = TypeVar("T")


class Ranks:
    """Collective communication between processes. This base class is the case of a single process.

    With several, each must make the same calls in the same order.
    """

    rank = 0
    size = 1

    def all_to_all(self, items: Sequence[T]) -> list[T]:
        """All-to-all: sends item n to rank n, and returns what each rank sent to this one."""
        return list(items)

    def all_gather(self, items: Iterable[T]) -> list[T]:
        """All-gather: returns the items of every rank, in order of rank."""
        return [item for part in self.all_to_all([list(items)] * self.size) for item in part]


class _MpiRanks(Ranks):
    """A rank that ends says so in one last exchange, so that the others do not wait for it for ever."""

    def __init__(self, world: Any) -> None:
        self._world = world
        self.rank = world.rank
        self.size = world.size
        atexit.register(world.alltoall, [None] * self.size)

    def all_to_all(self, items: Sequence[T]) -> list[T]:
        # Items are wrapped in tuples, so that a bare None can only come from a rank that has ended.
        received = self._world.alltoall([(item,) for item in items])
        if None in received:
            sys.stdout.flush()
            print(f"dojix: rank {received.index(None)} ended while the others needed it", file=sys.stderr)
            self._world.Abort(1)
        return [item for (item,) in received]


@cache
def mpi_ranks() -> Ranks:
    try:
        from mpi4py import MPI  # Optional, and importing it starts MPI.
    except (ImportError, RuntimeError) as error:
        raise ToolError(
            "MPI needs Dojix's `mpi` extra, and a start by `dojix mpiexec` or your own mpiexec: "
            + str(error).splitlines()[0]
        ) from None
    return _MpiRanks(MPI.COMM_WORLD)
