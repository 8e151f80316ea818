"""The top level of the unit tests."""

from .....hw.config import ScalarConfig
from .....hw.d1.guard import StackCheck
from .....hw.d1.scalar.address_unit import AddressUnit
from .....hw.d1.scalar.control_unit import ControlUnit
from .....hw.d1.scalar.fetch import FetchBuffer
from .....hw.d1.scalar.issue_queue import IssueQueue, upcoming_entries
from .....hw.d1.scalar.multicycle_unit import MulticycleUnit
from .....hw.d1.scalar.ports import DISPATCH_WIDTH
from .....hw.d1.scalar.scoreboard import Scoreboard
from ....kit.side_by_side import SideBySide

CLAIMS = 2 + DISPATCH_WIDTH
"""A scoreboard hears from its address unit, the multicycle unit and the dispatch lanes."""


class Parts(SideBySide):
    """Each component with the parameters that the core gives it."""

    def __init__(self, config: ScalarConfig) -> None:
        upcoming = upcoming_entries(config.thread_width, config.decode_width // 2)
        super().__init__(
            buffer=FetchBuffer(width=config.decode_width // 2),
            queue=IssueQueue(width=config.thread_width, decode_width=config.decode_width // 2),
            scoreboard=Scoreboard(width=config.thread_width, upcoming=upcoming, claims=CLAIMS),
            address=AddressUnit(config, snoops=1),
            control=ControlUnit(config),
            stack=StackCheck(),
            multicycle=MulticycleUnit(),
        )
