"""What the waves of `d1_bridge` open on."""

from ....hw.config import BridgeConfig
from ...kit.view import Section, hexadecimal, lane, row, signals
from ..view import packets


def view(config: BridgeConfig) -> list[Section]:
    write = [
        *signals("axi_awvalid"),
        row("axi_awaddr", "axi_awaddr", text=hexadecimal, hold=True),
        *signals("axi_wvalid"),
        row("axi_wdata word 0", lane("axi_wdata", 0, 32), hold=True),
        *signals("axi_bvalid", "axi_bresp"),
    ]
    read = [
        *signals("axi_arvalid"),
        row("axi_araddr", "axi_araddr", text=hexadecimal, hold=True),
        *signals("axi_rvalid"),
        row("axi_rdata word 0", lane("axi_rdata", 0, 32), hold=True),
    ]
    node = row("request to", "requests_flit_dest_x0", "requests_flit_dest_y0", text="{},{}".format, hold=True)
    mesh = [*packets("requests", "request"), node, *packets("responses", "response")]
    state = [
        row("writes outstanding", "writes_outstanding_fifo_level"),
        row("reads outstanding", "reads_outstanding_fifo_level"),
        row("request credits", "credits_count_0"),
        *signals("idle"),
    ]
    return [("AXI write", write), ("AXI read", read), ("Mesh", mesh), ("State", state)]
