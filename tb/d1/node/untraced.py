"""The test of a node with `trace=false`, which can be judged only by what it leaves in its memory."""

import numpy as np

from ....hw.config import LINE_BYTES, NodeConfig
from ....hw.d1.dma.packets import Kind
from ....sim.golden.d1.network import Transfer
from ....sim.golden.noc.mesh import Rectangle
from ...kit import Rig, case
from ..bridge.host import Host
from ..scalar.bench import with_clearing
from ..vector.ops import op
from .code import Code
from .top import HERE, Corner, bridge_config

OPERANDS = 0x400
SQUARES = OPERANDS + LINE_BYTES
COPY = SQUARES + LINE_BYTES


def _suits(config: NodeConfig) -> bool:
    return not config.trace and config.sram_size > COPY


@case(cycles=with_clearing(2000), when=_suits, top=Corner)
async def a_node_with_no_trace_ports_computes_and_transfers(rig: Rig[NodeConfig]) -> None:
    """It squares a line of FP32, and pushes the result to itself."""
    code = Code()
    code.issue(op("vload", vd=1, rs1=OPERANDS), op("vfmul", vd=2, va=1, vb=1))
    code.issue(op("vstore", vs=2, rs1=SQUARES))
    code.transfer(Transfer(Kind.PUSH, Rectangle.at(HERE), SQUARES, COPY, LINE_BYTES, arrived=0))
    code.wait(0)
    code.text("exit 0")
    code.close()
    operands = np.arange(2, 2 + LINE_BYTES // 4, dtype="<f4")

    host = Host(rig, bridge_config(rig.config))
    for address, line in {**code.program(code.shared).lines, OPERANDS: operands.tobytes()}.items():
        await host.write(HERE, address, line)
    await host.set(HERE, "control_entry", 0)
    await host.set(HERE, "control_start", 1)
    await rig.until(lambda: rig.read("idle"))
    result = np.frombuffer(await host.read(HERE, COPY, LINE_BYTES), "<f4")
    assert (result == operands**2).all(), f"the squares of {operands} came out as {result}"
