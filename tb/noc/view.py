"""The rows that the views of the NoC's blocks share."""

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


def occupancy(label: str, buffer: str) -> Row:
    """How many flits an input buffer holds in its first virtual channel."""
    return row(label, f"{buffer}.occupied_0", text=lambda slots: slots.bit_count() or None)


def router_sections() -> tuple[Section, Section, Section]:
    """A router's inputs, its outputs, and the state of its first virtual channel."""
    inputs = [row("this router", "x", "y", text="{},{}".format)]
    for side in Direction:
        inputs += [first_byte(f"{side.label}_in"), destination(f"{side.label}_in")]
    outputs = [first_byte(f"{side.label}_out") for side in Direction]
    state = [occupancy(f"{side.label}_in queued", f"switch_input_{side.value}") for side in Direction]
    state += [row(f"{side.label}_out credits", f"switch_credits_{side.value}_count_0") for side in Direction]
    return ("Flits in", inputs), ("Flits out", outputs), ("Channel 0", state)
