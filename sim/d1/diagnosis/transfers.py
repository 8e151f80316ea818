"""Follows each transfer through the nodes' events, to learn which bytes it was using, and when."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....hw.d1.dma.packets import DESCRIPTOR, Kind
from ...engine.native import Ranks
from ...golden.noc.mesh import Rectangle
from ..types import Beats, Place
from .calls import CallStacks, Site

STREAMS = ("queued", "launched", "transferred_0", "transferred_1", "arrival")
QUEUE_LATENCY = 100
"""Well over the cycles from the retiring of a `dma_start` to its joining a queue that has room."""
READ_LATENCY = 4
"""`transferred` comes as the last line is asked for. No thread can learn of its reading sooner than this."""


@dataclass(frozen=True)
class Rows:
    """`count` runs of `size` bytes, `stride` apart."""

    first: int
    size: int
    count: int = 1
    stride: int = 0

    @cached_property
    def span(self) -> range:
        return range(self.first, self.first + (self.count - 1) * self.stride + self.size)

    @property
    def starts(self) -> NDArray[np.int64]:
        return self.first + self.stride * np.arange(self.count)

    def first_shared(self, starts: NDArray[Any], size: int | NDArray[Any]) -> NDArray[np.int64]:
        """For runs of `size` bytes at `starts`, the first address of each that is in a row, or else -1."""
        # Only the first row that ends after a run's start can hold its first shared byte.
        row = np.clip((starts - self.first - self.size) // max(self.stride, 1) + 1, 0, self.count - 1)
        row_start = self.first + row * self.stride
        shared = np.maximum(starts, row_start)
        return np.where(shared < np.minimum(starts + size, row_start + self.size), shared, -1)


@dataclass(frozen=True, eq=False)
class Transfer:
    """A DMA transfer. `local` is in the SRAM of its `issuer`, and `remote` in that of the `others`.

    With a `port`, `remote` is in its DRAM. It is then the `others` too, unless those are a multicast's nodes.
    """

    kind: Kind
    issuer: Place
    site: Site
    """The `dma_start` or `dma_list`."""
    launched: int
    """The cycle in which it reached the head of the queue."""
    others: Rectangle
    local: Rows
    remote: Rows
    descriptor: int
    arrived: int
    """Its semaphore."""
    port: Place | None

    @property
    def fetches(self) -> bool:
        """Whether it copies from `remote` to `local`: a pull, or a multicast from DRAM."""
        return self.kind == Kind.PULL or (self.kind == Kind.MULTICAST and self.port is not None)

    @property
    def source(self) -> Place:
        return (self.port or self.others.nodes()[0]) if self.fetches else self.issuer


class Use(Enum):
    SOURCE = auto()
    DESTINATION = auto()
    DESCRIPTOR = auto()


@dataclass(eq=False)
class Claim:
    """A transfer's use of bytes in one node, from when it was queued `until` it had finished."""

    transfer: Transfer
    use: Use
    rows: Rows
    until: float = math.inf
    in_dram: bool = False
    """The bytes are in the transfer's port, and the claim is filed under the node that issued it."""

    @property
    def writes(self) -> bool:
        return self.use is Use.DESTINATION


class TransferTracker:
    """Turns the DMA's events into claims, for the nodes at `places`, which are this rank's.

    An event does not say which transfer it is of. Transfers between two nodes keep their order, so each event
    is matched with the oldest open claim in a queue for that pair. The DRAM ports are at x = `columns`.
    """

    def __init__(
        self, places: Sequence[Place], calls: Sequence[CallStacks], ranks: Ranks, columns: int
    ) -> None:
        self._columns = columns
        self._places = places
        self._calls = calls
        self._ranks = ranks
        self._numbers = {place: number for number, place in enumerate(places)}
        self._queued: defaultdict[int, deque[Site]] = defaultdict(deque)
        self._reading: defaultdict[tuple[int, Place | None], deque[Claim]] = defaultdict(deque)
        """By node, and the node that pulls or None for its own pushes."""
        self._arriving: defaultdict[tuple[int, Place, bool], deque[Claim]] = defaultdict(deque)
        """By node, source, and whether it is a pull."""
        self._fetching: defaultdict[tuple[Place, Place], deque[Claim]] = defaultdict(deque)
        """The claims on DRAM that is being read, by issuer and port."""

    def feed(self, streams: Mapping[str, Beats]) -> dict[int, list[Claim]]:
        """Takes a slice's `STREAMS`. Ends claims, and returns each node's new ones, in order of launch."""
        launched = self._ranks.all_gather(
            transfer
            for node, (queued, beats) in enumerate(zip(streams["queued"], streams["launched"], strict=True))
            for transfer in self._launch(node, queued, beats)
        )
        fresh: defaultdict[int, list[Claim]] = defaultdict(list)
        for transfer in sorted(launched, key=lambda each: each.launched):
            for node, claim in self._claims(transfer):
                if claim.rows.size and claim.rows.count:
                    fresh[node].append(claim)
        for node in range(len(self._places)):
            self._end_reads(node, streams["transferred_0"][node], streams["transferred_1"][node])
            self._end_writes(node, streams["arrival"][node])
        for reads in self._fetching.values():
            while reads and reads[0].until < math.inf:
                reads.popleft()
        return fresh

    def oldest_pending_cycle(self, now: int) -> int:
        """The earliest cycle from which a transfer that is yet to be launched may have claims."""
        cycles = [now - QUEUE_LATENCY]
        for node, queued in self._queued.items():
            if queued:  # So a thread may be waiting for room in it.
                cycles += [
                    queued[0].cycle,
                    *(sites[-1].cycle for sites in self._calls[node].dma_issues if sites),
                ]
        return min(cycles)

    def _launch(self, node: int, queued: NDArray[Any], launched: NDArray[Any]) -> Iterator[Transfer]:
        for cycle, thread in queued.tolist():
            self._queued[node].append(self._calls[node].take_dma_issue(thread, cycle))
        for values in launched.tolist():
            beat = dict(zip(launched.dtype.names or (), values, strict=True))
            site = self._queued[node].popleft() if beat["last"] else self._queued[node][0]
            kind = Kind(beat["kind"])
            first = (beat["nodes_x0"], beat["nodes_y0"])
            last = (beat["nodes_x1"], beat["nodes_y1"]) if kind == Kind.MULTICAST else first
            local, remote = (
                Rows(beat[end], beat["bytes"], beat["rows"], beat[f"{end}_stride"] if beat["rows"] > 1 else 0)
                for end in ("local", "remote")
            )
            issuer = self._places[node]
            port = (self._columns, beat["dram"] - 1) if beat["dram"] else None
            others = Rectangle(*port, *port) if port and kind != Kind.MULTICAST else Rectangle(*first, *last)
            yield Transfer(
                kind,
                issuer,
                site,
                beat["cycle"],
                others,
                local,
                remote,
                beat["descriptor"],
                beat["arrived"],
                port,
            )

    def _claims(self, transfer: Transfer) -> Iterator[tuple[int, Claim]]:
        """A transfer's claims on this rank's nodes: on its descriptor, its source and its destinations."""
        issuer = transfer.issuer
        source = transfer.source
        others = transfer.others.nodes()
        pulls = transfer.fetches
        if pulls:
            destinations = [issuer] if transfer.kind == Kind.PULL else others
            read = transfer.remote
            written = transfer.local
        else:
            read = transfer.local
            written = transfer.remote
            destinations = [place for place in others if place != issuer or transfer.kind == Kind.PUSH]

        if transfer.port:
            node = self._numbers[issuer]
            claim = Claim(transfer, Use.SOURCE if pulls else Use.DESTINATION, transfer.remote, in_dram=True)
            # A push that has committed in DRAM is an arrival in the node that sent it.
            (self._fetching[issuer, source] if pulls else self._arriving[node, transfer.port, False]).append(
                claim
            )
            yield node, claim
        if transfer.descriptor and issuer in self._numbers:
            rows = Rows(transfer.descriptor, DESCRIPTOR.size // 8)
            yield self._numbers[issuer], Claim(transfer, Use.DESCRIPTOR, rows, transfer.launched)
        if (node := self._numbers.get(source)) is not None:
            claim = Claim(transfer, Use.SOURCE, read)
            self._reading[node, issuer if pulls else None].append(claim)
            yield node, claim
        for place in destinations:
            if (node := self._numbers.get(place)) is not None:
                claim = Claim(transfer, Use.DESTINATION, written)
                self._arriving[node, source, pulls].append(claim)
                yield node, claim

    def _end_reads(self, node: int, pushed: NDArray[Any], served: NDArray[Any]) -> None:
        for beats, pulls in ((pushed, False), (served, True)):
            for cycle, x, y in beats[["cycle", "nodes_x1", "nodes_y1"]].tolist() if len(beats) else ():
                claims = self._reading[node, (x, y) if pulls else None]
                # The host's reads have no claim. A multicast that is split ends with its last corner.
                if claims and (pulls or claims[0].transfer.others[2:] == (x, y)):
                    claims.popleft().until = cycle + READ_LATENCY

    def _end_writes(self, node: int, beats: NDArray[Any]) -> None:
        if not len(beats):
            return
        fields = ["cycle", "source_x", "source_y", "pulled", "semaphore"]
        for cycle, x, y, pulled, semaphore in beats[fields].tolist():
            claims = self._arriving[node, (x, y), bool(pulled)]
            if pulled and x == self._columns:
                self._end_fetch(claims, semaphore, cycle)
            elif claims:
                claims.popleft().until = cycle

    def _end_fetch(self, claims: deque[Claim], semaphore: int, cycle: int) -> None:
        """Takes an arrival from DRAM. Several nodes may have asked, and the port keeps only each one's order.

        So the semaphore picks the claim. Where two share one, the program cannot tell them apart either.
        """
        found = next((claim for claim in claims if claim.transfer.arrived == semaphore), None)
        if not found:
            return
        transfer = found.transfer
        for claim in claims:  # An earlier one stays queued, for the arrival of the one that it was taken for.
            if claim.transfer.issuer == transfer.issuer:
                claim.until = min(claim.until, cycle)
            if claim is found:
                break
        claims.remove(found)
        for read in self._fetching[transfer.issuer, transfer.source]:
            if read.transfer.launched > transfer.launched:
                break
            read.until = min(read.until, cycle)  # Its first arrival, in whichever node.
