"""The rows that the views of the NoC's blocks share."""

from ...hw.config import RouterConfig, Slots
from ...hw.noc.router.top import output_slots
from ...hw.noc.topology import Direction
from ..kit.view import Row, Section, lane, row

_CORNERS = ("x0", "y0", "x1", "y1")


def _rectangle(x0: int, y0: int, x1: int, y1: int) -> str:
    return f"{x0},{y0}" if (x0, y0) == (x1, y1) else f"{x0},{y0}-{x1},{y1}"


def first_byte(link: str, label: str | None = None, *, hold: bool = False) -> Row:
    """The low byte of each flit's data, which is enough to follow a flit by."""
    return row(f"{label or link} byte 0", lane(f"{link}_flit_data", 0, 8), hold=hold)


def destination(link: str) -> Row:
    return row(f"{link} to", *(f"{link}_flit_dest_{corner}" for corner in _CORNERS), text=_rectangle)


def occupancy(label: str, queues: str) -> Row:
    """How many flits a `SlotQueues` holds in its first virtual channel."""
    return row(label, f"{queues}.occupied_0", text=lambda slots: slots.bit_count() or None)


def credits_left(label: str, counter: str, slots: Slots) -> Row:
    """The credits that a sender's first virtual channel has, if no other takes a shared slot."""
    if slots.shared:
        return row(label, f"{counter}.used_0", text=lambda used: slots.most - used.bit_count())
    return row(label, f"{counter}.count_0")


def router_sections(config: RouterConfig) -> tuple[Section, Section, Section]:
    """A router's inputs, its outputs, and the state of its first virtual channel."""
    inputs = [row("this router", "x", "y", text="{},{}".format)]
    for side in Direction:
        inputs += [first_byte(f"{side.label}_in"), destination(f"{side.label}_in")]
    outputs = [first_byte(f"{side.label}_out") for side in Direction]
    state = [occupancy(f"{side.label}_in queued", f"switch_input_{side.value}.queues") for side in Direction]
    for side in Direction:
        slots = output_slots(config, side)
        state.append(credits_left(f"{side.label}_out credits", f"switch_credits_{side.value}", slots))
    return ("Flits in", inputs), ("Flits out", outputs), ("Channel 0", state)
