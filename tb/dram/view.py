"""The rows of an AXI4 master, for the views of both chips' DRAM blocks."""

from ..kit.view import Row, hexadecimal, lane, row, signals


def axi_rows() -> list[Row]:
    return [
        *signals("axi_awvalid"),
        row("axi_awaddr", "axi_awaddr", text=hexadecimal, hold=True),
        *signals("axi_wvalid"),
        row("axi_wdata word 0", lane("axi_wdata", 0, 32), hold=True),
        *signals("axi_bvalid", "axi_arvalid"),
        row("axi_araddr", "axi_araddr", text=hexadecimal, hold=True),
        *signals("axi_rvalid"),
        row("axi_rdata word 0", lane("axi_rdata", 0, 32), hold=True),
    ]
