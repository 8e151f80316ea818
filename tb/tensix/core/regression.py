"""The `tensix_core` testbench. In every case the bench checks each event and incident, and then L1."""

import numpy as np

from ....hw.common.sram.protocol import Fault
from ....hw.config import TensixCoreConfig
from ....hw.tensix import noc_ports
from ....hw.tensix.circular_buffer.ports import Need, Op
from ....hw.tensix.core.ports import ACTIVITY
from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import Control, Processor
from ....hw.tensix.math.ports import MathOp, MatrixOp
from ....hw.tensix.tiles import DataFormat
from ....sim.golden.tiles import ELEMENTS, pack_host
from .bench import FEWEST_BUFFERS, Bench, CoreRig, core_case
from .code import (
    BUFFERS,
    DATA,
    RESULT,
    SCRATCH,
    SMALLEST_L1,
    buffer,
    control,
    math,
    matrix,
    noc,
    note,
    set_up,
    unpack,
)
from .generator import random_source
from .programs import Pipeline

SMALLEST = TensixCoreConfig(
    icache_size=256,
    ram_size=1024,
    l1_size=SMALLEST_L1,
    l1_banks=2,
    buffers=FEWEST_BUFFERS,
    transfers=2,
    rows_per_cycle=1,
)
REGRESSION = (SMALLEST,)
"""One alone, as a core takes a minute to build. Two banks and small caches keep L1 contended."""

BRISC, NCRISC, UNPACK, MATH, PACK = Processor
FP32, BF16 = DataFormat.Float32, DataFormat.Float16_b


async def load_pipeline(bench: Bench, pipeline: Pipeline) -> None:
    """Sets the buffers up, and leaves the kernels ready to start."""
    bench.put(DATA, pipeline.operands(bench.rig.rng))
    await bench.run(pipeline.setup())
    assert not bench.load(pipeline.kernels())


async def run_pipeline(bench: Bench, pipeline: Pipeline) -> None:
    await load_pipeline(bench, pipeline)
    await bench.start(Processor)
    await bench.settle()
    pipeline.check(bench.peek()[DATA:])


def plain_operands() -> bytes:
    """A tile of twos and a tile of threes, from which a `Pipeline` makes 32 × 2 × 3 / 2 + 1 = 97."""
    return b"".join(pack_host(np.full(ELEMENTS, value, np.float32), BF16).tobytes() for value in (2, 3))


@core_case(cycles=4_500)
async def showcase(rig: CoreRig) -> None:
    """A pair of tiles is read, unpacked, multiplied, scaled, packed and written. Then three, overlapped."""
    bench = Bench(rig)
    pipeline = Pipeline(tiles=1)
    bench.put(DATA, plain_operands())
    await bench.run(pipeline.setup())
    with rig.in_view():
        assert not await bench.run(pipeline.kernels())
    pipeline.check(bench.peek()[DATA:])

    earlier = len(rig.monitor("activity").beats)
    await run_pipeline(bench, Pipeline(tiles=3))
    beats = rig.monitor("activity").beats[earlier:]
    assert all(any(beat[stage] for beat in beats) for stage in ACTIVITY.members)
    assert any(beat["matrix"] and beat["pack"] for beat in beats), "math and pack never overlapped"
    assert not any(beats[-1].values())


@core_case(cycles=20_000)
async def pipelines_in_every_format_whichever_processor_starts_late(rig: CoreRig) -> None:
    """With one page, a pop or a push that came before the tile engine had used L1 would spoil a tile."""
    bench = Bench(rig)
    pipelines = [
        Pipeline(tiles=3, formats=(FP32, BF16, FP32), pages=1, wide=True),
        Pipeline(tiles=4, formats=(DataFormat.Bfp8_b,) * 3, pages=3),
        Pipeline(tiles=3, formats=(DataFormat.Bfp4_b, FP32, BF16), pages=1),
        Pipeline(tiles=3, formats=(BF16, DataFormat.Bfp2_b, DataFormat.Bfp4_b), wide=True),
        Pipeline(tiles=5, formats=(BF16, BF16, DataFormat.Bfp2_b), pages=1),
    ]
    for pipeline, late in zip(pipelines, bench.random.sample([*Processor], len(Processor)), strict=True):
        await load_pipeline(bench, pipeline)
        await bench.start(set(Processor) - {late})
        await rig.step()
        await rig.until(lambda: rig.read("idle"))
        await bench.start([late])
        await bench.settle()


@core_case(cycles=20_000)
async def random_programs_on_all_five_match_the_model(rig: CoreRig) -> None:
    """The host reads L1 meanwhile."""
    bench = Bench(rig)
    bench.tolerate(set(Cause))
    bench.host.pace(requests=0.5, responses=0.3)
    for _ in range(3):
        bench.host.check(SCRATCH, bench.model.l1[SCRATCH:][:1024].tobytes())
        await bench.run({processor: random_source(bench.random, processor, 40) for processor in Processor})
        await rig.drain()


@core_case(cycles=2_000)
async def sleepers_show_what_they_need_and_the_core_is_idle(rig: CoreRig) -> None:
    bench = Bench(rig)
    bench.put(SCRATCH, (3).to_bytes(8, "little"))
    await bench.run({BRISC: set_up(1, BUFFERS, 64, 3) + buffer(Op.PUSH, 1)})
    sleepers = {
        NCRISC: noc(noc_ports.Op.SEMAPHORE_WAIT_MIN, SCRATCH, 5),
        UNPACK: buffer(Op.WAIT, 1, 2) + unpack(0, DATA, BF16) + unpack(1, DATA, BF16),
        MATH: math(MathOp.ACQUIRE) + matrix(MatrixOp.PRODUCT) + control(Control.FINISH),
        PACK: buffer(Op.RESERVE, 1, 3),
    }
    bench.load(sleepers | {BRISC: buffer(Op.PUSH, 1)})
    await bench.start(sleepers)
    await rig.step()
    await rig.until(lambda: rig.read("idle"))
    shown = {
        "noc_wait_1": {"blocked": 1, "address": SCRATCH, "wanted": 5, "found": 3},
        "buffer_wait_2": {"need": Need.DATA.value, "buffer": 1, "wanted": 2, "present": 1},
        "buffer_wait_4": {"need": Need.SPACE.value, "buffer": 1, "wanted": 3, "present": 2},
        "math_needs": {"a": 1, "b": 1},
        "status_2": {"running": 1, "calling": 1, "function": Op.WAIT.value, "a": 1, "b": 2},
    }
    for group, fields in shown.items():
        assert {name: rig.read(f"{group}_{name}") for name in fields} == fields, group
    asleep = rig.cycle
    await bench.start([BRISC])
    await bench.settle()
    woken, following = rig.monitor("event_2").beats[:2]
    assert woken["slept"] and woken["since"] < asleep < following["since"] and not following["slept"]

    bench.model.l1[SCRATCH] = 5
    bench.load({})
    bench.host.write(SCRATCH, (5).to_bytes(8, "little"))
    await rig.drain()
    await bench.settle()
    assert [rig.read(f"status_{p.value}_running") for p in Processor] == [p is PACK for p in Processor]


@core_case(cycles=500)
async def the_clock_call_reads_both_words_of_now(rig: CoreRig) -> None:
    bench = Bench(rig)
    bench.set_clock(0x1234_5678_9ABC_DEF0)
    await bench.run({p: control(Control.CLOCK, p % 2) + note(RESULT) for p in Processor})


@core_case(cycles=2_000)
async def the_host_reaches_both_ends_of_l1_and_is_refused_beyond(rig: CoreRig) -> None:
    bench, size = Bench(rig), rig.config.l1_size
    bench.host.pace(requests=0.2, responses=0.6)
    contents = {address: rig.rng.bytes(256) for address in (0, size - 256)}
    for address, content in contents.items():
        bench.host.write(address, content)
    bench.host.write(size, bytes(8), Fault.OUT_OF_RANGE)
    for address, content in contents.items():
        bench.host.check(address, content)
    await rig.drain()
    assert bench.peek()[:256] == contents[0]


@core_case(cycles=10_000)
async def a_reset_in_mid_traffic_leaves_nothing_behind(rig: CoreRig) -> None:
    bench = Bench(rig)
    for stage in ACTIVITY.members:
        await load_pipeline(bench, Pipeline(tiles=3))
        await bench.start(Processor)
        await rig.until(lambda stage=stage: rig.read(f"activity_{stage}"))
        await rig.step(bench.random.randrange(16))
        await bench.reset()
        assert rig.read("idle")
        await bench.settle()
    await run_pipeline(bench, Pipeline(tiles=2))
