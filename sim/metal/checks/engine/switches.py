"""Follows the settings of a card's tile engine that outlast an operation's init."""

from collections.abc import Iterator

from .....hw.tensix.isa import Processor
from ...build.setups import Switch
from ...diagnosis.mistakes import Rule
from ...machine.history import CoreHistory
from .units import Finding


class Switches:
    """The math processor has the remap of Dst's rows, and the pack processor has adding to L1."""

    def __init__(self, history: CoreHistory) -> None:
        self._history = history
        self._is_remapped = False
        self._remap_ended: int | None = None
        self._adding_kept = 0
        """Each of these two is the pc of the last call that did so."""

    def take(self, pc: int, switch: Switch) -> Iterator[Finding]:
        match switch:
            case Switch.REMAP_ON:
                self._is_remapped = True
            case Switch.REMAP_OFF:
                self._is_remapped = False
                self._remap_ended = pc
            case Switch.NEEDS_REMAP:
                if not self._is_remapped:
                    yield self._without_remap()
            case Switch.ADDING_KEPT:
                self._adding_kept = pc
            case Switch.ADDS_IN_DOUBT:
                yield self._adds_in_doubt()

    def _without_remap(self) -> Finding:
        if self._remap_ended is None:
            reason = "no init has turned it on"
        else:
            reason = f"{self._history.where(Processor.MATH, self._remap_ended)} turned it off"
        return Finding(
            Rule.WRONG_INIT,
            f"needs the remap of Dst's rows, but {reason}: a card would pack the wrong rows. "
            "Call the init without _skip_remap, or llk_math_reconfig_remap(true), first",
            cause="remap",
        )

    def _adds_in_doubt(self) -> Finding:
        where = self._history.where(Processor.PACK, self._adding_kept)
        return Finding(
            Rule.WRONG_INIT,
            f"adds its tile to L1, as v0.67 does after the long init at {where}: on a card with v0.81, that "
            "init turns adding off, and the tile is overwritten. Call pack_reconfig_l1_acc after the init",
            cause=where,
        )
