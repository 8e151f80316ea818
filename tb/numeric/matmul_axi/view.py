"""What the waves of `matmul_axi` open on."""

from ....hw.config import MatmulAxiConfig
from ....hw.numeric.matmul_axi.control import Phase
from ....hw.numeric.matmul_axi.sequencer import Step
from ...kit.view import Section, bf16, fp32, hexadecimal, lane, name_in, row, signals


def view(config: MatmulAxiConfig) -> list[Section]:
    host = [
        *signals("axil_awvalid"),
        row("axil_awaddr", "axil_awaddr", text=hexadecimal, hold=True),
        row("axil_wdata", "axil_wdata", text=hexadecimal, hold=True),
        *signals("axil_bvalid", "irq"),
    ]
    reads = [
        *signals("axi_arvalid"),
        row("axi_araddr", "axi_araddr", text=hexadecimal, hold=True),
        *signals("axi_rvalid"),
        row("read as BF16", lane("axi_rdata", 0, 16), text=bf16, hold=True),
    ]
    writes = [
        *signals("axi_awvalid"),
        row("axi_awaddr", "axi_awaddr", text=hexadecimal, hold=True),
        *signals("axi_wvalid"),
        row("written as FP32", lane("axi_wdata", 0, 32), text=fp32, hold=True),
        *signals("axi_bvalid"),
    ]
    state = [
        row("job", "control.phase", text=name_in(Phase)),
        row("sequencer", "sequencer.step", text=name_in(Step)),
        *signals("engine.i_valid"),
        row("engine i_op", "engine.i_op", hold=True),
        *signals("engine.o_valid"),
    ]
    return [("Host", host), ("Reads", reads), ("Writes", writes), ("State", state)]
