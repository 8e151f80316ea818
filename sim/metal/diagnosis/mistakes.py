"""The mistakes that only the host can find, because it takes a run's history to see them."""

from enum import Enum, auto
from typing import NamedTuple

from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import Processor
from ..machine.history import CoreHistory


class Rule(Enum):
    """What a mistake breaks. Its name ends the message, and is a `cause` that `tolerate=` takes."""

    # Transfers.
    UNFINISHED_READ = auto()
    UNFINISHED_WRITE = auto()
    STALE_NOC_STATE = auto()
    OPEN_LINK = auto()
    SHARED_NOC = auto()
    PAST_SCRATCHPAD = auto()
    IN_FLIGHT_AT_EXIT = auto()
    OVERLAPPING_COPY = auto()
    RUNS_INTO_NEXT_TENSOR = auto()
    MIXED_FORMATS = auto()
    OLD_ACCESSOR_LAYOUT = auto()

    # Ownership.
    DATA_RACE = auto()
    SEMAPHORE_RACE = auto()
    TILE_NOT_WAITED_FOR = auto()
    USE_AFTER_POP = auto()
    PACK_AFTER_PUSH = auto()
    SECOND_CONSUMER = auto()
    SECOND_PRODUCER = auto()
    UNWRITTEN_L1 = auto()
    RESERVED_L1 = auto()
    STALE_PAGE = auto()
    PAGES_LEFT = auto()
    DST_HELD_AT_EXIT = auto()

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
    RAM_LIMIT = auto()
    ARGUMENT_LIMIT = auto()
    PACKET_TOO_LONG = auto()
    SWAPPED_CORNERS = auto()


class Subject(NamedTuple):
    """What a kernel can wait on: a word of L1, by its address, or a circular buffer."""

    word: int | None = None
    buffer: int | None = None


class Mistake(NamedTuple):
    """One that the instruction at `pc` made."""

    rule: Rule | Cause
    history: CoreHistory
    processor: Processor
    pc: int
    cycle: int
    text: str
    """It follows `read.cpp:14 on (0,0)`: what the line does, the other line, what a card does, the remedy."""
    subject: Subject | None = None
    """What it may leave a kernel waiting on for ever."""

    @property
    def where(self) -> str:
        return self.history.where(self.processor, self.pc)
