"""What the waves of `d1_dram` open on: requests from the west, and their responses."""

from ....hw.config import DramConfig
from ...kit.view import Section, hexadecimal, lane, row, signals
from ..view import packets


def view(config: DramConfig) -> list[Section]:
    axi = [
        *signals("axi_awvalid"),
        row("axi_awaddr", "axi_awaddr", text=hexadecimal, hold=True),
        *signals("axi_wvalid"),
        row("axi_wdata word 0", lane("axi_wdata", 0, 32), hold=True),
        *signals("axi_bvalid", "axi_arvalid"),
        row("axi_araddr", "axi_araddr", text=hexadecimal, hold=True),
        *signals("axi_rvalid"),
        row("axi_rdata word 0", lane("axi_rdata", 0, 32), hold=True),
    ]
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
