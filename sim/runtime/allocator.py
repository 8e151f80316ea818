"""A first-fit allocator, which hands out spans of a memory in whole lines."""

from .sizes import round_up


class Allocator:
    """Takes the first gap that fits between `start` and `stop`: the lowest, or if `downward` the highest."""

    def __init__(self, start: int, stop: int, *, downward: bool) -> None:
        self._start = start
        self._stop = stop
        self._downward = downward
        self._taken: list[range] = []

    @property
    def floor(self) -> int:
        """The lowest address that is taken, or `stop`."""
        return min((span.start for span in self._taken), default=self._stop)

    @property
    def largest(self) -> int:
        """The most bytes that `take` can give."""
        return max(map(len, self._gaps()))

    def largest_aligned(self, alignment: int) -> int:
        """The most bytes that `take` can give with that `alignment`."""
        return max(0, *(gap.stop - round_up(gap.start, alignment) for gap in self._gaps()))

    def take(self, size: int, alignment: int = 1) -> range | None:
        """Allocates at least `size` bytes at a multiple of `alignment`, or gives None if no gap has room."""
        size = round_up(size)
        aligned = (range(round_up(gap.start, alignment), gap.stop) for gap in self._gaps())
        gaps = [gap for gap in aligned if gap.stop - gap.start >= size]
        if not gaps:
            return None
        start = (gaps[-1].stop - size) // alignment * alignment if self._downward else gaps[0].start
        span = range(start, start + size)
        if span:
            self._taken.append(span)
        return span

    def release(self, address: int) -> None:
        """Frees the span that starts at `address`."""
        self._taken = [span for span in self._taken if span.start != address]

    def _gaps(self) -> list[range]:
        spans = sorted(self._taken, key=lambda span: span.start)
        starts = [self._start, *(span.stop for span in spans)]
        return list(map(range, starts, [*(span.start for span in spans), self._stop]))
