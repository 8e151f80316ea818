"""A memory-ordering test of `d1_vector`: a thread's loads and stores stay in program order.

It pairs each of `STORES` with each of `LOADS`, placed so that they overlap by only a few bytes at one end.
The scoreboard in `bench.py` sees any reordering as wrong data.
"""

from itertools import product
from typing import NamedTuple

from ....hw.config import LINE_BYTES, VectorConfig
from ....hw.d1.isa import LANES
from ...kit import Rig, case
from ..scalar.bench import with_clearing
from .bench import Bench, has_room
from .ops import BF16, Op, op, pair, shape

OVERLAP = 4
"""Enough bytes that old and new data differ."""


class Access(NamedTuple):
    """A load or store, with its footprint in memory.

    `span` runs from the first byte that it touches to the last, when rs1 is 0.
    """

    op: Op
    span: range

    def starting(self, address: int) -> Op:
        return self.op._replace(rs1=address - self.span.start)

    def ending(self, address: int) -> Op:
        return self.op._replace(rs1=address - self.span.stop)


def spread(each: Op, stride: int, width: int) -> Access:
    """An access of `LANES` pieces, each `width` bytes long and `stride` bytes after the last."""
    last = (LANES - 1) * stride
    return Access(each, range(min(last, 0), max(last, 0) + width))


STORES = (
    Access(op("vstore"), range(LINE_BYTES)),
    Access(op("vstoref", lines=2, format=BF16), range(2 * LINE_BYTES, 2 * LINE_BYTES + 2 * LANES)),
    *(spread(op("mstore", rs2=shape(stride, LANES, LANES)), stride, LINE_BYTES) for stride in (3, 67, -40)),
)
LOADS = (
    *(Access(op("vload", vd=vd, lines=1), range(LINE_BYTES, 2 * LINE_BYTES)) for vd in (8, 9)),
    Access(op("vpaddedf", vd=8), range(LINE_BYTES)),
    Access(op("vbroadcast", vd=8, size=3), range(8)),
    *(spread(op("vstrided", vd=8, rs2=stride, size=2), stride, 4) for stride in (50, -50)),
    spread(op("vgather", vd=8, vb=1, size=2), 32, 4),
)


@case(cycles=with_clearing(40_000), when=has_room)
async def accesses_that_overlap_only_at_their_ends_keep_their_order(rig: Rig[VectorConfig]) -> None:
    """Each pair comes in one cycle to an empty pipeline, so that nothing else keeps them apart."""
    bench = Bench(rig)
    await bench.prepare()
    random, scratch = bench.random, bench.arena.scratch(0)
    # The gather's offsets fall, so that what it reads first is far from rs1.
    falling = [op("viota", size=2), op("vsplat", vd=1, rs1=LANES - 1, size=2), op("vxor", vd=1, vb=1)]
    await bench.run([*falling, op("vslli", vd=1, va=1, amount=5, size=2), op("vwindow", rs1=pair(LANES, 1))])
    for store, load, load_is_above, order in product(STORES, LOADS, (True, False), range(3)):
        await bench.run(
            [
                op("vsplat", vd=0, rs1=random.getrandbits(64), size=3),
                *(op("vsplat", vd=vd, rs1=random.randrange(0x3C00, 0x4400), size=1) for vd in (2, 3)),
                op("mmul", va=2, vb=2, format=BF16, format_b=BF16),
            ]
        )
        edge = scratch[len(scratch) // 2] + random.choice(
            (0, OVERLAP, *random.choices(range(LINE_BYTES), k=4))
        )
        lower, upper = (store, load) if load_is_above else (load, store)
        placed = {lower: lower.ending(edge), upper: upper.starting(edge - OVERLAP)}
        # A later store far to the other side must not make the pipeline forget the first.
        far = op("vstore", rs1=scratch[0 if load_is_above else -LINE_BYTES])
        first, second = placed[store], placed[load]
        await bench.run(([first, second], [second, first], [first, far, second])[order])
    await bench.finish()
