"""Finds a tile that is packed under a reduce mask although no reduction made it, and a mask that is lost."""

from collections.abc import Iterator

from .....hw.tensix.isa import Processor
from .....hw.tensix.tiles import Keep
from ...build.setups import Startup
from ...diagnosis.mistakes import Rule
from ...machine.history import CoreHistory
from .halves import Half
from .units import Finding

_KEPT = {Keep.COLUMN: "column 0", Keep.ROW: "row 0", Keep.FIRST: "the first element"}


class ReduceMask:
    """The packer's mask, while it is a reduce init's."""

    def __init__(self, history: CoreHistory) -> None:
        self._history = history
        self._mask: tuple[Keep, int] | None = None
        """With the pc of its init."""
        self._has_packed = False

    def set(self, pc: int, keep: Keep, by_reduction: bool) -> None:
        """A mask that a kernel sets by itself is meant for whatever it packs."""
        self._mask = (keep, pc) if by_reduction else None

    def start_up(self, startup: Startup) -> Iterator[Finding]:
        """After a pack, `compute_kernel_hw_startup` is reported as late whatever the mask."""
        if self._mask and startup is Startup.ONCE and not self._has_packed:
            where = self._history.where(Processor.PACK, self._mask[1])
            yield Finding(
                Rule.LATE_STARTUP,
                f"calls compute_kernel_hw_startup after the reduce init at {where}: a card would lose that "
                "init's mask, and pack what lies around the result too. Call it before every init",
            )
        self._mask = None

    def send(self, half: Half | None, tile: int) -> Iterator[Finding]:
        self._has_packed = True
        if self._mask and half and half.is_unreduced(tile):
            keep, pc = self._mask
            where = self._history.where(Processor.PACK, pc)
            yield Finding(
                Rule.MISSING_UNINIT,
                f"packs a tile that no reduction made, while the mask of the reduce init at {where} is still "
                f"on: the packer writes zeros for all but {_KEPT[keep]}, as a card's does. "
                "Call reduce_uninit after packing the reduction's result",
                cause=where,
            )
