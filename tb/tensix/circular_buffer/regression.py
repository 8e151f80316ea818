"""The `circular_buffer` testbench. In every case the bench holds each output to the model, to the cycle."""

from ....hw.config import CircularBufferConfig
from ....hw.tensix.circular_buffer.ports import Op
from ....sim.golden.tensix.circular_buffer import Setup
from ...kit import case
from .bench import Bench
from .traffic import (
    BufferRig,
    Pipeline,
)

REGRESSION = (
    CircularBufferConfig(),
    CircularBufferConfig(buffers=3, clients=3, l1_size=5000, transfers=1, faults=False),
)


@case(cycles=300)
async def showcase(rig: BufferRig) -> None:
    """A consumer sleeps until its producer has pushed two pages, and pops them.

    Then the producer fills three pages and sleeps until its slow consumer pops, and a wait asks for four.
    """
    bench, ring = Bench(rig), Setup(buffer=0, base=0x100, page_size=0x200, pages=3)
    if rig.config.clients > 1:
        with rig.in_view():
            await bench.set_up(ring)
            bench.send(1, Op.WAIT, 0, 2)
            await bench.ask(0, Op.RESERVE, 0, 2)
            await bench.ask(0, Op.PUSH, 0, 2)
            assert (await bench.answer(1))["address"] == ring.base
            await bench.ask(1, Op.POP, 0, 2)
            await rig.step(2)
        bench.sinks[1].stall = 1
        pipeline = Pipeline(bench, [ring], blocks=(1, 1), pages=6)
        await pipeline.start()
        await rig.step(24)
        assert rig.read("levels_0") == 3
        bench.sinks[1].stall = 0
        await pipeline.finish()
    else:
        with rig.in_view():
            await bench.set_up(ring)
            assert (await bench.ask(0, Op.PUSH, 0, 2))["pages"] == 1
    if rig.config.faults:
        assert (await bench.ask(bench.consumer, Op.WAIT, 0, 4))["refused"]
