"""What the waves of `link_bridge` open on. The testbench loops `far_out` back to `far_in`."""

from ....hw.config import LinkBridgeConfig
from ...kit.view import Row, Section, row, signals
from ..view import first_byte


def _flits(link: str) -> list[Row]:
    return [*signals(f"{link}_flit_valid"), first_byte(link, hold=True), *signals(f"{link}_credit_valid")]


def view(config: LinkBridgeConfig) -> list[Section]:
    state = [
        row("flits to send", "from_near_queue_0_level"),
        row("backlog in bytes", "backlog"),
        row("far credits", "to_far_credits_count_0"),
        row("receive queue empty", "queue_0.empty"),
        row("near credits", "to_near_credits_count_0"),
        *signals("idle"),
    ]
    return [
        ("From the router", _flits("near_in")),
        ("To the long link", _flits("far_out")),
        ("From the long link", _flits("far_in")),
        ("To the router", _flits("near_out")),
        ("Channel 0", state),
    ]
