"""What the waves of `link_bridge` open on. The testbench loops `far_out` back to `far_in`."""

from ....hw.config import LinkBridgeConfig, Slots
from ...kit.view import Row, Section, row, signals
from ..view import credits_left, first_byte, occupancy


def _flits(link: str) -> list[Row]:
    return [*signals(f"{link}_flit_valid"), first_byte(link, hold=True), *signals(f"{link}_credit_valid")]


def view(config: LinkBridgeConfig) -> list[Section]:
    state = [
        occupancy("flits to send", "from_near_queues_order"),
        row("backlog in bytes", "backlog"),
        credits_left("far credits", "to_far_credits", Slots(config.depth)),
        row("receive queue empty", "queue_0.empty"),
        credits_left("near credits", "to_near_credits", config.link_slots),
        *signals("idle"),
    ]
    return [
        ("From the router", _flits("near_in")),
        ("To the long link", _flits("far_out")),
        ("From the long link", _flits("far_in")),
        ("To the router", _flits("near_out")),
        ("Channel 0", state),
    ]
