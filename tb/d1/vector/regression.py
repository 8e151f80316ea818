"""The `d1_vector` testbench: random programs on every thread at once."""

import numpy as np

from ....hw.config import LINE_BYTES, VectorConfig
from ....hw.d1.isa import LANES
from ....hw.d1.vector.ports import THREADS
from ....sim.golden.formats import decode, encode
from ...kit import Rig, case
from ..scalar.bench import with_clearing
from .bench import SMALLEST_SRAM, Bench, has_room
from .dispatcher import NO_STOP
from .ops import BF16, op, shape

REGRESSION = (VectorConfig(sram_size=SMALLEST_SRAM, sram_banks=4),)


@case(cycles=with_clearing(400))
async def showcase(rig: Rig[VectorConfig]) -> None:
    """Loads 1, 2, 3 and so on, squares them, and stores the squares.

    Then it multiplies a 16×4 matrix by a 4×16, and stores a corner of the product, and a row after ReLU.
    """
    bench, (a, b) = Bench(rig), rig.rng.integers(-7, 8, size=(2, 2 * LANES))
    await bench.load({0: np.arange(1, LANES + 1, dtype="<f4").tobytes()})
    await bench.start(0)
    with rig.in_view():
        await bench.run([op("vload", vd=1), op("vfmul", vd=2, va=1, vb=1), op("vstore", vs=2)])
    await bench.finish()

    await bench.load({0: encode(a, "bfloat16").tobytes(), LINE_BYTES: encode(b, "bfloat16").tobytes()})
    await bench.run(
        [
            *(op("vload", vd=vd, lines=vd // 2, size=1) for vd in range(4)),
            op("mmul", va=0, vb=2, format=BF16, format_b=BF16),
            op("mget", vd=4, row=1),
            op("vsplat", vd=5, size=2),
            op("vfmax", vd=4, va=4, vb=5),
            op("mstore", format=BF16, rs2=shape(16, 4, 8)),
            op("vstoref", vs=4, lines=1, format=BF16),
        ]
    )
    await bench.finish()
    product = np.tile(a, 2).reshape(LANES, -1) @ np.tile(b, 2).reshape(-1, LANES)
    stored = decode(np.frombuffer(bench.checker.memory, "<u2", count=3 * LANES), "bfloat16")
    assert stored.tolist() == [*product[:4, :8].ravel(), *np.maximum(product[1], 0)]


@case(cycles=with_clearing(100_000), when=has_room)
async def random_programs_match_the_model_beside_host_traffic(rig: Rig[VectorConfig]) -> None:
    bench = Bench(rig)
    for rate, gaps in ((0, 0), (0.2, 0.02), (0.9, 0), (0.1, 0.5), (0.4, 0.8)):
        await bench.load()
        await bench.start()
        bench.disturb(rate, gaps)
        await bench.run(*(bench.program(thread, 600) for thread in bench.contexts))
        await bench.finish()
    assert not (missing := bench.checker.missing()), f"never ran: {', '.join(missing)}"


@case(cycles=with_clearing(20_000), when=has_room)
async def the_block_starts_afresh_after_a_reset_in_mid_traffic(rig: Rig[VectorConfig]) -> None:
    bench = Bench(rig)
    for _ in range(4):
        await bench.load()
        await bench.start(*range(THREADS))
        bench.disturb(0.2)
        for thread in range(THREADS):
            bench.send(thread, bench.program(thread, 200) if thread in bench.contexts else [op("viota")])
        await rig.step(bench.random.randrange(100, 250))
        await rig.until(lambda: len(bench.active()) > 1)
        await bench.reset()
        await rig.step(4)
        assert bench.counters().total() == 0 and not bench.active()
        assert [bench.dispatcher.stop(thread) for thread in range(THREADS)] == [NO_STOP] * THREADS
    await bench.load()
    await bench.start()
    await bench.run(
        [op("mget", vd=row, set=n, row=row) for n in range(rig.config.sets) for row in range(LANES)]
    )
    await bench.run(*(bench.program(thread, 100) for thread in bench.contexts))
    await bench.finish()
