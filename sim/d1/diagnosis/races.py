"""Detects data races with DMA: a thread's access, or another transfer, to bytes that a transfer is using.

A transfer uses its bytes from the cycle in which it was issued, but which bytes they are is known only when
it is launched. So the detector keeps a log of past accesses, and checks each new claim against that too.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .accesses import Accesses, AccessLog, each_byte, extents
from .transfers import Claim, Use


class Race(NamedTuple):
    """Two uses of the byte at `address`, of which at least one writes, with nothing to order them."""

    claim: Claim
    conflicting: "np.void | Claim"
    """An `ACCESS`, or a transfer that was launched later."""
    address: int


class RaceDetector:
    """Finds the races in one node's SRAM, or one port's DRAM."""

    def __init__(self) -> None:
        self._claims: list[Claim] = []
        self._past = AccessLog()

    def feed(
        self, fresh: Sequence[Claim], accesses: Accesses | None, now: int, horizon: int
    ) -> Iterator[Race]:
        """Takes the new claims and accesses of the slice that ends at `now`.

        No later claim will reach back before the cycle `horizon`.
        """
        spans = [claim.rows.span for claim in (*self._claims, *fresh)] if fresh else []
        starts, stops = np.array([span.start for span in spans]), np.array([span.stop for span in spans])
        for claim in fresh:
            span, count = claim.rows.span, len(self._claims)
            near = np.flatnonzero((starts[:count] < span.stop) & (stops[:count] > span.start))
            yield from _with_transfers(claim, [self._claims[number] for number in near.tolist()])
            self._claims.append(claim)
            for earlier in self._past.runs:
                if earlier.end >= claim.transfer.site.cycle:
                    yield from _with_accesses(claim, earlier)
        self._past.forget_before(horizon)
        if accesses:
            for claim in self._claims:
                yield from _with_accesses(claim, accesses)
            self._past.append(Accesses(accesses.all[accesses.all["cycle"] >= horizon], now))
        self._claims = [claim for claim in self._claims if claim.until >= now]


def _with_transfers(later: Claim, near: Sequence[Claim]) -> Iterator[Race]:
    """`near` has the earlier claims whose spans overlap its own."""
    for earlier in near:
        is_open = earlier.until >= later.transfer.launched
        if is_open and (earlier.writes or later.writes) and not _ordered(earlier, later):
            shared = earlier.rows.first_shared(later.rows.starts, later.rows.size)
            if (shared >= 0).any():
                yield Race(earlier, later, int(shared[shared >= 0][0]))


def _ordered(earlier: Claim, later: Claim) -> bool:
    """Whether the hardware keeps the two in order, as the pages of d1_node and d1_dram promise."""
    first = earlier.transfer
    second = later.transfer
    if first is second:
        copies_in_place = earlier.rows == later.rows  # That changes nothing.
        return earlier.use is Use.DESCRIPTOR or copies_in_place
    if first.issuer != second.issuer or later.use is Use.DESCRIPTOR:
        return False
    if first.fetches:
        return second.fetches and first.source == second.source and earlier.writes == later.writes
    # A push has read its source before the next transfer starts, and commits before any request behind it.
    is_request = later.writes != second.fetches
    return not earlier.writes or is_request


def _with_accesses(claim: Claim, accesses: Accesses) -> Iterator[Race]:
    """The earliest of the accesses that races with the claim, if any does."""
    near: Any = accesses.near(claim.rows.span, writes_only=not claim.writes)
    if not len(near):
        return
    near = near[(near["cycle"] >= claim.transfer.site.cycle) & (near["cycle"] <= claim.until)]
    if len(near):
        near = near[claim.rows.first_shared(*extents(near)) >= 0]
    if not len(near):
        return
    which, addresses = each_byte(near)
    shared = np.flatnonzero(claim.rows.first_shared(addresses, 1) >= 0)
    if len(shared):
        first = shared[np.argmin(near["cycle"][which[shared]])]
        yield Race(claim, near[which[first]], int(addresses[first]))
