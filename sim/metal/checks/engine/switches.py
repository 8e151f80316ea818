"""Follows the settings of a card's tile engine that are no part of a unit's routine."""

from collections.abc import Iterator

from .....hw.tensix.isa import Processor
from ...build.setups import Routine, Switch
from ...diagnosis.mistakes import Rule
from ...machine.history import CoreHistory
from .units import Finding, Init


class Switches:
    """The math unit has the remap of Dst's rows, the packer adding to L1, and the unpacker a pitch."""

    def __init__(self, history: CoreHistory) -> None:
        self._history = history
        self._is_remapped = False
        self._remap_ended: int | None = None
        self._remap_skipped: int | None = None
        self._adding_kept = 0
        """Each of these three is the pc of the last call that did so."""

    def take(self, pc: int, switch: Switch, init: Init | None) -> Iterator[Finding]:
        """`init` is the last one of the caller's unit."""
        match switch:
            case Switch.REMAP_ON:
                self._is_remapped = True
            case Switch.REMAP_OFF:
                self._is_remapped = False
                self._remap_ended = pc
            case Switch.REMAP_SKIPPED:
                self._remap_skipped = pc
            case Switch.NEEDS_REMAP:
                if not self._is_remapped:
                    yield from self._without_remap()
            case Switch.PAST_ROW:
                if init and init.setup.routine in (Routine.TILIZE, Routine.FAST_TILIZE):
                    yield self._past_row(init)
            case Switch.ADDING_KEPT:
                self._adding_kept = pc
            case Switch.ADDS_IN_DOUBT:
                yield self._adds_in_doubt()

    def _past_row(self, init: Init) -> Finding:
        where = self._history.where(Processor.UNPACK, init.pc)
        return Finding(
            Rule.WRONG_INIT,
            f"makes more tiles than the init at {where} said that a row has: a card steps from row to row by "
            f"the init's width, and mixes the rows up. Call {init.setup.names.init} with the matrix's width",
        )

    def _without_remap(self) -> Iterator[Finding]:
        """If no init was called at all, the packer's own report says more."""
        if self._remap_ended is not None:
            reason = f"{self._history.where(Processor.MATH, self._remap_ended)} turned it off"
        elif self._remap_skipped is not None:
            where = self._history.where(Processor.MATH, self._remap_skipped)
            reason = f"the init at {where} skips it, and no earlier one has turned it on"
        else:
            return
        yield Finding(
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
