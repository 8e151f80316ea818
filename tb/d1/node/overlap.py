"""Directed tests of memory ordering between a thread's scalar and vector accesses in `d1_node`.

A scalar access must wait for its thread's unfinished vector accesses if they conflict, and only then. The
last test checks that a vector store or a transfer breaks an `lr`/`sc` reservation. They run on `bench.py`.
"""

from ....hw.config import LINE_BYTES
from ....hw.d1.dma.packets import Kind
from ....hw.d1.memory_order import ENTRIES
from ....sim.golden.d1.network import Transfer
from ....sim.golden.noc.mesh import Rectangle
from ..vector.ops import shape
from .bench import Bench, NodeRig, node_case
from .code import Code
from .top import HERE

DATA = range(0x4000, 0x5000)
BACKLOG = "vfredsum 8, 8; vfredsum 8, 8; vfredsum 8, 8"
BACKLOG_CYCLES = 60
"""At least how long that keeps what follows it in the queue."""
PROLOGUE = f"li 5, {DATA.start}; vload 8, 5, 31, 0, 0; addi 7, 0, 77; fence"


@node_case(cycles=20_000)
async def a_scalar_access_waits_only_for_vector_accesses_to_its_line(rig: NodeRig) -> None:
    """Lines 1 and 5 are loaded, and lines 3 and 7 stored, behind a backlog."""
    bench = Bench(rig)
    pending = "vload 0, 5, 1, 0, 0; vstore 8, 5, 3, 0, 0; vload 1, 5, 5, 0, 0; vstore 8, 5, 7, 0, 0"
    for thread in range(rig.config.vector.vector_threads):
        for name, waits_at in (("ld 10", (3, 7)), ("sd 7", (1, 3, 5, 7))):
            code = Code()
            for line in range(9):
                access = f"{name}, {line * LINE_BYTES + 56 * (line // 2 % 2)}(5)"
                # The last load cannot pass the first access, and its result cannot be used until it is done.
                code.text(f"{PROLOGUE}; {BACKLOG}; {pending}; begin_{line}: {access}")
                code.text(f"ld 11, 2040(5); end_{line}: addi 11, 11, 1")
            code.text("exit 0")
            await bench.run(code, DATA, threads=1 << thread)
            for line in range(9):
                (begin,), (end,) = (bench.cycles_at(f"{label}_{line}", thread) for label in ("begin", "end"))
                waited = end - begin > BACKLOG_CYCLES // 2
                assert waited == (line in waits_at), f"{name} of line {line} took {end - begin} cycles"


@node_case(cycles=20_000)
async def order_holds_when_more_accesses_are_pending_than_the_table_has_entries(rig: NodeRig) -> None:
    """Slow accesses fill the ports, and then the queue. The last of all is to the line that is loaded."""
    bench, code = Bench(rig), Code()
    code.text(PROLOGUE)
    code.value(9, shape(LINE_BYTES, 16, 16))
    code.text(f"li 6, {DATA.start + 2048}; li 12, {DATA.start + 3 * 1024}")
    for count in range(ENTRIES - 8, ENTRIES + 8):
        code.text(
            "vsplat 9, 7, 0, 0; mstore 0, 6, 9, 0; mstore 1, 12, 9, 0;" + "vstore 8, 6, 0, 0, 0;" * count
        )
        code.text("vstore 9, 5, 0, 0, 0; ld 10, 0(5); addi 7, 10, 1")
    # Loads on both ports overtake a store that lingers, and finish out of order.
    code.text("mstore 0, 6, 9, 0; mstore 1, 12, 9, 0; addi 13, 0, 8")
    code.text("vstrided 0, 5, 13, 0, 0; vload 1, 5, 20, 0, 0; vload 3, 5, 21, 0, 0; sd 7, 504(5)")
    code.text("vload 1, 5, 22, 0, 0; vload 2, 5, 23, 0, 0;" * ENTRIES + "ld 10, 1016(12); exit 0")
    await bench.run(code, DATA)


@node_case(cycles=10_000)
async def a_transfer_or_a_vector_store_ends_a_reservation(rig: NodeRig) -> None:
    """Each writes what is there already, to the reserved word or only up to its edge."""
    bench, word = Bench(rig), DATA.start + LINE_BYTES + 16
    for first, size, fails in ((word + 7, 1, 1), (word, 1, 1), (word + 8, 8, 0), (word - 8, 8, 0)):
        for by_transfer in (True, False):
            code = Code()
            code.text(f"li 5, {word}; li 6, {first}; lr.d 10, (5)")
            if by_transfer:
                code.transfer(Transfer(Kind.PUSH, Rectangle.at(HERE), first, first, size, arrived=0))
                code.wait(0)
            else:
                code.text(f"addi 7, 0, {size}; vlength 7; vload 0, 6, 0, 0, 1; vstore 0, 6, 0, 0, 1")
            code.text("sc.d 11, 10, (5); exit 11")
            code.shared = range(word - word % LINE_BYTES, word - word % LINE_BYTES + LINE_BYTES)
            await bench.run(code, code.shared)
            assert bench.status(0).value == fails, f"sc gave {1 - fails} after {size} bytes at {first:#x}"
