"""Finds what touches bytes while a transfer is using them: a thread's access, or another transfer."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...hw.d1.packets import Kind
from .accesses import Accesses, each_byte
from .transfers import Claim, Use

MEMORY_CYCLES = 64_000
"""How far back accesses are kept, for a transfer that was queued long before it was launched."""


class Race(NamedTuple):
    claim: Claim
    intruder: "np.void | Claim"
    """An `ACCESS`, or a transfer that was launched later."""
    address: int


class RaceDetector:
    """One node's."""

    def __init__(self) -> None:
        self._claims: list[Claim] = []
        self._past: deque[Accesses] = deque()

    def feed(self, fresh: Sequence[Claim], accesses: Accesses | None, now: int) -> Iterator[Race]:
        """Takes the claims and the accesses of the slice that ends at `now`."""
        for claim in fresh:
            yield from self._with_transfers(claim)
            self._claims.append(claim)
            for earlier in reversed(self._past):
                if earlier.end < claim.transfer.site.cycle:
                    break
                yield from _with_accesses(claim, earlier)
        if accesses:
            for claim in self._claims:
                yield from _with_accesses(claim, accesses)
            self._past.append(accesses)
        self._claims = [claim for claim in self._claims if claim.until >= now]

    def forget_before(self, cycle: int) -> None:
        while self._past and self._past[0].end < cycle:
            self._past.popleft()

    def _with_transfers(self, later: Claim) -> Iterator[Race]:
        span, launched = later.rows.span, later.transfer.launched
        for earlier in self._claims:
            if earlier.until < launched or not (earlier.writes or later.writes):
                continue
            other = earlier.rows.span
            if other.start < span.stop and span.start < other.stop and not _ordered(earlier, later):
                shared = earlier.rows.first_shared(later.rows.starts, later.rows.size)
                if (shared >= 0).any():
                    yield Race(earlier, later, int(shared[shared >= 0][0]))


def _ordered(earlier: Claim, later: Claim) -> bool:
    """Whether the hardware keeps the two in order, as docs/blocks/d1_node.md promises."""
    first, second = earlier.transfer, later.transfer
    if first is second:
        return (
            earlier.use is Use.DESCRIPTOR or earlier.rows == later.rows
        )  # Copying in place changes nothing.
    if first.issuer != second.issuer or later.use is Use.DESCRIPTOR:
        return False
    if first.kind == Kind.PULL:
        return second.kind == Kind.PULL and first.corners == second.corners and earlier.writes == later.writes
    # A push has read its source before the next transfer starts, and commits before any request behind it.
    is_request = later.writes != (second.kind == Kind.PULL)
    return not earlier.writes or is_request


def _with_accesses(claim: Claim, accesses: Accesses) -> Iterator[Race]:
    near: Any = accesses.near(claim.rows.span, writes_only=not claim.writes)
    if not len(near):
        return
    near = near[(near["cycle"] >= claim.transfer.site.cycle) & (near["cycle"] <= claim.until)]
    if not len(near):
        return
    which, addresses = each_byte(near)
    shared = np.flatnonzero(claim.rows.first_shared(addresses, 1) >= 0)
    if len(shared):
        first = shared[np.argmin(near["cycle"][which[shared]])]
        yield Race(claim, near[which[first]], int(addresses[first]))
