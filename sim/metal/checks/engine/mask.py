"""Finds a tile that is packed through a reduction's mask, although no reduction made it."""

from collections import deque
from collections.abc import Iterator

from .....hw.tensix.isa import Processor
from .....hw.tensix.math.ports import Keep
from ...diagnosis.mistakes import Rule
from ...machine.history import CoreHistory
from .units import Finding

_KEPT = {Keep.COLUMN: "column 0", Keep.ROW: "row 0", Keep.FIRST: "the first element"}


class ReduceMask:
    """Follows each half of Dst from the math processor to the packer.

    A kernel may go on to compute with a reduction's result, so any tile of a half with a reduction passes.
    """

    def __init__(self, history: CoreHistory) -> None:
        self._history = history
        self._mask: tuple[Keep, int] | None = None
        """With the pc of its init."""
        self._open: bool | None = None
        """Whether the half that the math processor holds, if any, has a reduction."""
        self._committed: deque[bool] = deque()
        self._is_draining = False

    def set(self, pc: int, keep: Keep, by_reduction: bool) -> None:
        """A mask that a kernel sets by itself is meant for whatever it packs."""
        self._mask = (keep, pc) if by_reduction else None

    def compute(self, reduces: bool) -> None:
        self._open = self._open or reduces

    def commit(self) -> None:
        if self._open is not None:
            self._committed.append(self._open)
        self._open = None

    def wait(self) -> None:
        self._is_draining = True

    def release(self) -> None:
        if self._is_draining and self._committed:
            self._committed.popleft()
        self._is_draining = False

    def send(self) -> Iterator[Finding]:
        self.wait()
        if self._mask and self._committed and not self._committed[0]:
            keep, pc = self._mask
            where = self._history.where(Processor.PACK, pc)
            yield Finding(
                Rule.MISSING_UNINIT,
                f"packs a tile that no reduction made, while the mask of the reduce init at {where} is still "
                f"on: the packer writes zeros for all but {_KEPT[keep]}, as a card's does. "
                "Call reduce_uninit after packing the reduction's result",
                cause=where,
            )
