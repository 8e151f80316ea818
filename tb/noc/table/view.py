"""What the waves of `table_router` open on."""

from ....hw.config import TableRouterConfig
from ....hw.noc.topology import Direction
from ...kit.view import Section, lane, row, signals
from ..view import router_sections


def _sides(mask: int) -> str | None:
    return " ".join(side.label for side in Direction if mask >> side & 1) or None


def view(config: TableRouterConfig) -> list[Section]:
    inputs, outputs, state = router_sections(config)
    lookups = [
        row(
            f"{side.label}_in routed to",
            f"{side.label}_table_outputs",
            text=_sides,
            when=lane("held_valid", side, 1),
        )
        for side in (Direction.LOCAL, Direction.WEST)
    ]
    return [inputs, outputs, ("Routing table", [*signals("mode_enabled"), *lookups]), state]
