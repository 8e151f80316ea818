"""The rate of back-to-back transfers between two neighbours' L1, and between L1 and a DRAM bank."""

from pathlib import Path

import numpy as np

from ...hw.config import TensixNocConfig
from ...hw.tensix.faults import Cause
from ...hw.tensix.noc_ports import Op, noc_address
from ...sim.tools.errors import ToolError
from ...sim.torus import Command, Place, Torus

TRANSFERS = 256
INITIATOR, NEIGHBOUR, BANK = (0, 0), (1, 0), (0, 1)
BARRIER = {Op.READ: Op.READ_BARRIER, Op.WRITE: Op.WRITE_BARRIER}


def bytes_per_cycle(config: TensixNocConfig, op: Op, far: Place, size: int) -> float:
    """One client on NoC0 of a 2×2 torus, from its first command's cycle to its barrier's, both included."""
    content = np.random.default_rng(1).integers(256, size=TRANSFERS * size, dtype=np.uint8)
    source, target = (far, INITIATOR) if op is Op.READ else (INITIATOR, far)
    script = [
        Command(op, local=offset, remote=noc_address(*far, offset), length=size)
        for offset in range(0, content.size, size)
    ]
    with Torus(2, 2, banks=[BANK], config=config) as torus:
        torus.load(source, 0, content)
        (responses,) = torus.run({INITIATOR: [[*script, Command(BARRIER[op])]]})[INITIATOR]
        cause, _ = torus.take_fault(INITIATOR)
        if cause is not Cause.NONE or not np.array_equal(torus.read(target, 0, content.size), content):
            raise ToolError(f"{op.name}s of {size} bytes at {far} gave wrong data, with fault {cause.name}")
    return content.size / int(responses["cycle"][-1])


def measure(folder: Path) -> dict[str, float]:
    figures = {}
    for suffix, config in (("", TensixNocConfig()), ("_hop_9", TensixNocConfig(hop_cycles=9))):
        for name, size in (("2k", 2048), ("128", 128)):
            rates = (bytes_per_cycle(config, op, NEIGHBOUR, size) for op in BARRIER)
            figures[f"tensix_bytes_per_cycle_{name}{suffix}"] = min(rates)
        for op in BARRIER:
            rate = bytes_per_cycle(config, op, BANK, 2048)
            figures[f"tensix_dram_{op.name.lower()}_bytes_per_cycle{suffix}"] = rate
    return figures
