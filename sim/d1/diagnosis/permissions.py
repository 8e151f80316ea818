"""Which bytes among a device's buffers a kernel may write and read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....hw.config import LINE_BYTES
from .accesses import each_byte
from .transfers import Rows


class Region(NamedTuple):
    """A buffer. If it may not be written, `forbidden` says why, as in "which is const"."""

    span: range
    name: str
    forbidden: str | None = None
    reached: bool = True
    """Whether the kernel was given a way to it."""


class Permissions:
    """The program owns all below `floor`. Above it, a write is fatal unless it is to a region that allows it.

    Any other access is a stray, unless it is in a region that is reached. A whole vector, or an aligned word,
    is often loaded for the sake of its first elements, so it may run less than that far past an end.
    """

    def __init__(self, regions: Sequence[Region], *, floor: int, size: int) -> None:
        self._regions = regions
        self._reached, self._writable, overrun = (np.zeros(size, bool) for _ in range(3))
        for allowed in (self._reached, self._writable, overrun):
            allowed[:floor] = True
        for span, _, forbidden, reached in regions:
            self._reached[span.start : span.stop] = reached
            self._writable[span.start : span.stop] = not forbidden
            overrun[span.start : span.stop + LINE_BYTES - 1] = reached
        self._reached_masks, self._writable_masks, self._overrun_masks = (
            np.packbits(allowed, bitorder="little").view("<u8")
            for allowed in (self._reached, self._writable, overrun)
        )

    def first_stray(self, accesses: NDArray[Any], *, fatal: bool) -> tuple[np.void, int] | None:
        """The earliest of an array of `ACCESS` that is fatal, or else a stray; and the address."""
        lines, masks = accesses["line"] // LINE_BYTES, accesses["mask"]
        if fatal:
            culprits = accesses[accesses["writes"] & (masks & ~self._writable_masks[lines] != 0)]
        else:
            far, wholly = masks & ~self._overrun_masks[lines] != 0, masks & self._reached_masks[lines] == 0
            culprits = accesses[np.where(accesses["vector"], far, wholly)]
        if not len(culprits):
            return None
        first = np.argmin(culprits["cycle"])
        _, addresses = each_byte(culprits[first : first + 1])
        allowed = (self._writable if fatal else self._reached)[addresses]
        return culprits[first], int(addresses[~allowed][0])

    def first_stray_in(self, rows: Rows, *, fatal: bool) -> int | None:
        """The first address of a transfer's that it would be fatal to write, or else a stray to touch."""
        allowed, span = self._writable if fatal else self._reached, rows.span
        if allowed[span.start : span.stop].all():
            return None
        suspects = span.start + np.flatnonzero(~allowed[span.start : span.stop])
        refused = suspects[rows.first_shared(suspects, 1) >= 0]
        return int(refused[0]) if len(refused) else None

    def is_just_beyond(self, address: int) -> bool:
        """Whether it is in the line after the SRAM, where an overrun of the first buffer faults."""
        return bool(self._regions) and 0 <= address - len(self._reached) < LINE_BYTES

    def describe(self, address: int) -> str:
        """Where a refused address is, by the nearest buffer."""
        span, name, forbidden, _ = min(
            self._regions, key=lambda region: max(region.span.start - address, address - region.span.stop + 1)
        )
        if address in span:
            return f"byte {address - span.start:,} of {name}, {forbidden or 'which no argument leads to'}"
        where = "past the end" if address >= span.stop else "before the start"
        return f"{where} of {name}, at byte {address - span.start:,} of its {len(span):,}"
