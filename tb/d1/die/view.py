"""What the waves of `d1_die` open on: the west end of its first row of nodes."""

from ....hw.config import DieConfig
from ...kit.view import Section, lane, row, signals
from ..view import packets


def view(config: DieConfig) -> list[Section]:
    destination = row(
        "in to", "west_0_in_flit_dest_x0", "west_0_in_flit_dest_y0", text="{},{}".format, hold=True
    )
    inside = [
        row("to the row valid", "west_0.near_out_flit_valid"),
        row("from the row valid", "west_0.near_in_flit_valid"),
        row("from the row word 0", lane("west_0.near_in_flit_data", 0, 32)),
    ]
    state = [
        row("link bridge idle", "west_0.idle"),
        *(row(f"row 0 node {x} idle", f"row_0.node_{x}_idle") for x in range(min(config.die_columns, 2))),
        *signals("idle"),
    ]
    return [
        ("Die", [row("first node", "x", "y", text="{},{}".format)]),
        ("Link west_0", [*packets("west_0_in", "in"), destination, *packets("west_0_out", "out")]),
        ("Behind its link bridge", inside),
        ("State", state),
    ]
