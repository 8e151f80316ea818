"""Directed tests of memory protection (the "guard") in `d1_node`, for vector accesses and DMA transfers.

Each access to the null region or the read-only region is paired with the closest legal one, which must not
fault. `tb/d1/scalar/guard.py` tests the same bounds for scalar accesses.
"""

from dataclasses import replace

from ....hw.config import LINE_BYTES
from ....hw.d1.dma.packets import Kind
from ....hw.d1.scalar.ports import Cause
from ....sim.golden.d1.commands import NodeFault
from ..vector.ops import op, shape
from .bench import Bench, NodeRig, node_case
from .code import Code
from .faults import PULL, PUSH, Trial
from .top import HERE
from .transfers import SOURCES

NULL_END, CODE = 0x100, 0x400
READ_ONLY = range(0x6000, 0x6100)
SET_BOUNDS = f"""
    li 1, {NULL_END}; csrrw 0, null_end, 1; li 1, {READ_ONLY.start}; csrrw 0, read_only_start, 1
    li 1, {READ_ONLY.stop}; csrrw 0, read_only_end, 1; vsplat 3, 0, 0, 0
"""


def _trials() -> list[Trial]:
    """Each protection fault, with an access that raises it and a similar one that does not."""
    start, stop, null = READ_ONLY.start, READ_ONLY.stop, Cause.NULL_POINTER
    rows = replace(PUSH, rows=3, remote=start - 500)
    tile = shape(LINE_BYTES, 2, 16)
    return [
        *(
            (null, op("vload", vd=vd, rs1=NULL_END - 1), op("vload", vd=vd, rs1=NULL_END))
            for vd in (2, 3)  # One for each port.
        ),
        (null, op("vstore", vs=3, rs1=0), op("vstore", vs=3, rs1=NULL_END)),
        (null, op("vstrided", vd=2, size=3, rs1=NULL_END + 6, rs2=-1), op("vstrided", vd=2, rs1=start)),
        (Cause.READ_ONLY, op("vstore", vs=3, rs1=start - 63), op("vstore", vs=3, rs1=start - 64)),
        (Cause.READ_ONLY, op("vstore", vs=3, rs1=stop - 1), op("vstore", vs=3, rs1=stop)),
        (Cause.READ_ONLY, op("mstore", rs1=start - 64, rs2=tile), op("mstore", rs1=start - 128, rs2=tile)),
        (null, replace(PUSH, local=NULL_END - 1), replace(PUSH, local=NULL_END)),
        (null, replace(PUSH, remote=0), replace(PUSH, local=0, remote=0, bytes=0)),
        (null, replace(PULL, remote=NULL_END - 1), replace(PULL, remote=NULL_END)),
        (Cause.READ_ONLY, replace(PUSH, remote=start - 99), replace(PUSH, remote=start - 100)),
        (Cause.READ_ONLY, replace(PUSH, remote=stop - 1), replace(PUSH, remote=stop, local=start)),
        (Cause.READ_ONLY, replace(rows, remote_stride=201), replace(rows, remote_stride=200)),
        (Cause.READ_ONLY, replace(PUSH, kind=Kind.MULTICAST, remote=start), replace(PULL, remote=start)),
        (Cause.READ_ONLY, replace(PULL, local=start - 99), replace(PULL, local=start - 100)),
    ]


@node_case(cycles=20_000)
async def the_guard_stops_vector_accesses_and_transfers(rig: NodeRig) -> None:
    bench, code, trials = Bench(rig), Code(), _trials()
    code.here = CODE
    for number, (_, *steps) in enumerate(trials):
        for name, step in zip(("bad", "good"), steps, strict=True):
            code.text(f"{name}_{number}: {SET_BOUNDS}")
            code.perform(step)
            code.text("exit 0")
    code.text(f"listed: {SET_BOUNDS}")
    descriptor = code.chain([replace(PUSH, remote=READ_ONLY.start)])
    code.text("exit 0")
    around = range(READ_ONLY.start - 2 * LINE_BYTES, READ_ONLY.stop + LINE_BYTES)
    await bench.load(code, range(CODE), SOURCES, around)
    for number, (cause, *steps) in enumerate(trials):
        for name, step, expected in zip(("bad", "good"), steps, (cause, Cause.NONE), strict=True):
            await bench.start(1, f"{name}_{number}")
            await bench.settle()
            assert bench.status(0).cause == expected, f"{step} left the thread {bench.status(0)}"
    await bench.start(1, "listed")
    await bench.finish()
    assert bench.fault == NodeFault(Cause.READ_ONLY, READ_ONLY.start, code.labels[descriptor], HERE)
