"""Bounds checks on a kernel's accesses, from a shadow map of the bytes that it may read and write."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....hw.config import LINE_BYTES
from ...runtime.sizes import ceil_div, round_up
from .accesses import each_byte
from .transfers import Rows


class Region(NamedTuple):
    """A buffer. If it may not be written, `forbidden` says why, as in "which is const"."""

    span: range
    name: str
    forbidden: str | None = None
    reached: bool = True
    """Whether the kernel was given a way to it."""


def _line_masks(flags: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Packs a flag for each byte into a mask for each line, like the mask of an `ACCESS`."""
    return np.packbits(flags, bitorder="little").view("<u8")


class Permissions:
    """The program owns all below `floor`. Above it, a write is fatal unless it is to a region that allows it.

    Any other access is a stray, unless it is in a region that is reached. A whole vector, or an aligned word,
    is often loaded for the sake of its first elements, so it may run less than that far past an end.
    """

    def __init__(self, regions: Sequence[Region], *, floor: int, size: int) -> None:
        self._regions = regions
        # A flag for each byte of the SRAM. `overrun` has the bytes that a vector load may touch.
        self._reached = np.zeros(size, bool)
        self._writable = np.zeros(size, bool)
        overrun = np.zeros(size, bool)
        for allowed in (self._reached, self._writable, overrun):
            allowed[:floor] = True
        for span, _, forbidden, reached in regions:
            self._reached[span.start : span.stop] = reached
            self._writable[span.start : span.stop] = not forbidden
            overrun[span.start : span.stop + LINE_BYTES - 1] = reached
        self._reached_masks = _line_masks(self._reached)
        self._writable_masks = _line_masks(self._writable)
        self._overrun_masks = _line_masks(overrun)
        self.written = np.zeros(size // LINE_BYTES, bool)
        """For each line, whether it may have been written in any node, as far as `note_writes` was told."""

    def note_writes(self, accesses: NDArray[Any] | None, transfers: Iterable[Rows]) -> None:
        if accesses is not None:
            self.written[accesses["line"][accesses["writes"]] // LINE_BYTES] = True
        for rows in transfers:
            self.written[rows.span.start // LINE_BYTES : ceil_div(rows.span.stop, LINE_BYTES)] = True

    def first_stray(self, accesses: NDArray[Any], *, fatal: bool) -> tuple[np.void, int] | None:
        """The earliest fatal access if `fatal`, or else the earliest stray; and the address at fault."""
        lines = accesses["line"] // LINE_BYTES
        masks = accesses["mask"]
        if fatal:
            offending = accesses[accesses["writes"] & (masks & ~self._writable_masks[lines] != 0)]
        else:
            far_outside = masks & ~self._overrun_masks[lines] != 0
            wholly_outside = masks & self._reached_masks[lines] == 0
            offending = accesses[np.where(accesses["vector"], far_outside, wholly_outside)]
        if not len(offending):
            return None
        first = np.argmin(offending["cycle"])
        _, addresses = each_byte(offending[first : first + 1])
        allowed = (self._writable if fatal else self._reached)[addresses]
        return offending[first], int(addresses[~allowed][0])

    def first_stray_in(self, rows: Rows, *, fatal: bool) -> int | None:
        """As `first_stray`, for a transfer's rows. It gives only the address."""
        allowed = self._writable if fatal else self._reached
        span = rows.span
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
        return _describe(self._regions, address)


class DramPermissions:
    """Transfers may use a port's buffers, and all that is above the `guard` bytes after the last of them."""

    def __init__(self, regions: Sequence[Region], *, guard: int) -> None:
        self._regions = regions
        spans = sorted((region.span for region in regions), key=lambda span: span.start)
        starts = np.array([0, *(span.stop for span in spans)])
        stops = np.array([*(span.start for span in spans), round_up(spans[-1].stop) + guard])
        self._gap_starts = starts[starts < stops]
        self._gap_sizes = (stops - starts)[starts < stops]

    def first_stray_in(self, rows: Rows) -> int | None:
        """The lowest address of a transfer's rows that is in a gap between buffers."""
        strays = rows.first_shared(self._gap_starts, self._gap_sizes)
        return next(iter(strays[strays >= 0].tolist()), None)

    def describe(self, address: int) -> str:
        return _describe(self._regions, address)


def _describe(regions: Sequence[Region], address: int) -> str:
    span, name, forbidden, _ = min(
        regions, key=lambda region: max(region.span.start - address, address - region.span.stop + 1)
    )
    if address in span:
        return f"byte {address - span.start:,} of {name}, {forbidden or 'which no argument leads to'}"
    where = "past the end" if address >= span.stop else "before the start"
    return f"{where} of {name}, at byte {address - span.start:,} of its {len(span):,}"
