"""What the waves of `d1_dram` open on: requests from the west, and their responses."""

from ....hw.config import DramConfig
from ...dram.view import axi_rows
from ...kit.view import Section, row, signals
from ..view import packets


def view(config: DramConfig) -> list[Section]:
    axi = axi_rows()
    state = [
        row("writes unfinished", "tracker.unfinished"),
        row("lines being read", "reader.in_flight"),
        *signals("jobs.empty", "splitter.busy", "idle"),
    ]
    return [
        ("From the mesh", packets("west_in", "request")),
        ("DRAM", axi),
        ("To the mesh", packets("west_out", "response")),
        ("State", state),
    ]
