"""When the sender on a link may send, by the rule in docs/blocks/router.md."""

from collections.abc import Mapping

from ....hw.config import Slots


def has_credit(slots: Slots, unreturned: Mapping[int, int], channel: int) -> bool:
    """Whether `channel` may send, given each channel's flits whose credits have not come back."""
    shared_in_use = sum(max(count - slots.reserved, 0) for count in unreturned.values())
    return unreturned.get(channel, 0) < slots.reserved or shared_in_use < slots.shared
