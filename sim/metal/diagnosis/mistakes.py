"""The mistakes that only the host can find, because it takes a run's history to see them."""

from enum import Enum, auto
from typing import NamedTuple

from ....hw.tensix.isa import Processor
from ..machine.history import CoreHistory


class Rule(Enum):
    """What a mistake breaks. Its name ends the message, and is a `cause` that `tolerate=` takes."""

    # Transfers.
    UNFINISHED_READ = auto()
    UNFINISHED_WRITE = auto()
    STALE_NOC_STATE = auto()
    PAST_SCRATCHPAD = auto()

    # The tile engine's state.
    NO_STARTUP = auto()
    LATE_STARTUP = auto()
    WRONG_INIT = auto()
    MISSING_UNINIT = auto()
    WRONG_FORMAT = auto()

    # The vector unit's state.
    NO_VECTOR_INIT = auto()
    WRONG_VECTOR_INIT = auto()
    STALE_VECTOR_INIT = auto()

    # The card's limits.
    PACKET_TOO_LONG = auto()


class Mistake(NamedTuple):
    """One that the instruction at `pc` made."""

    rule: Rule
    history: CoreHistory
    processor: Processor
    pc: int
    cycle: int
    text: str
    """It follows `read.cpp:14 on (0,0)`: what the line does, the other line, what a card does, the remedy."""

    @property
    def where(self) -> str:
        return self.history.where(self.processor, self.pc)
