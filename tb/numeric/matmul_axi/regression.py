"""The general tests of `matmul_axi`: jobs that succeed, between cocotbext-axi's master and its RAM."""

from dataclasses import replace

import numpy as np

from ....hw.config import MatmulAxiConfig
from ....hw.numeric.formats import Format
from ....sim.golden import formats
from ...dram.axi import FIELDS
from ...kit import case
from .bench import Bench
from .host import DONE, START, AxiRig, job_registers

SMALL = MatmulAxiConfig(units=1, rows_per_cycle=1, data_bytes=16, address_bits=40, chunks=2, bursts=4)
REGRESSION = (SMALL, MatmulAxiConfig())


def patience(config: MatmulAxiConfig) -> int:
    """A narrow bus with few bursts in flight is much slower."""
    return 50_000 * config.units * (1 + 16 // config.data_bytes) * (1 + 4 // config.bursts)


@case(cycles=patience)
async def showcase(rig: AxiRig) -> None:
    """2 × 4 + 3 × 5 is 23. Then comes a larger job, with nothing aligned."""
    bench = Bench(rig)
    job = bench.jobs.dense(1, 2, 1)
    job = replace(job, b=replace(job.b, stride=64))
    for address, values in ((job.a.address, [2, 3]), (job.b.address, [4]), (job.b.address + 64, [5])):
        bench.write(address, formats.encode(values, Format.BFLOAT16).astype("<u2").tobytes())
    bench.expect(job)
    await bench.host.set(job_registers(job) | {"irq_enable": DONE})
    with rig.in_view():
        await bench.host.set({"control": START})
        await rig.until(lambda: rig.read("irq"))
        await rig.step(2)
    await bench.finish()
    assert np.frombuffer(bench.read(job.c.address, 4), "<f4") == 23

    await bench.run(bench.jobs.draw(3, 6, 9, accumulate=True))


@case(cycles=patience)
async def any_shape_format_and_layout_matches_the_model(rig: AxiRig) -> None:
    bench = Bench(rig)
    m, k, n = bench.jobs.block
    thin = [(1, 1, 1), (4 * m + 1, 3, 2), (2, 4 * k + 2, 1), (1, 5, 4 * n + 3), (m + 1, k + 1, n + 1)]
    # A job takes longer in Python as its tiles grow.
    drawn = [bench.jobs.shape(blocks) for blocks in ((1,) * 8 + (2,) * 4)[:: rig.config.units]]
    for shape in (*thin, *drawn):
        await bench.run(bench.jobs.draw(*shape))


@case(cycles=patience, when=lambda config: config.units == 1)
async def small_jobs_reach_any_address(rig: AxiRig) -> None:
    """They are quick, so there are enough to try each address bit and carry. Each has a second block."""
    bench = Bench(rig)
    m, k, n = bench.jobs.block
    for shape in ((m + 2, 1, 1), (2, k + 2, 1), (2, 2, n + 2)) * 12:
        await bench.run(bench.jobs.draw(*shape))


@case(cycles=patience)
async def it_survives_stalls_on_every_channel(rig: AxiRig) -> None:
    """Each channel in turn is much slower than the others, so the queues before it fill."""
    bench = Bench(rig)
    m, k, n = bench.jobs.block
    bench.host.stall = dict.fromkeys(bench.host.stall, 0.3)
    for slow in FIELDS:
        bench.disturb(0.2, slow=slow)
        bench.memory.latency = bench.random.choice((0, 7))
        shape = (3, k + 5, n + 2) if "r" in slow else (m // 2 + 1, 5, n + 2)
        await bench.run(bench.jobs.draw(*shape))


@case(cycles=patience)
async def a_channel_that_stops_holds_up_no_other_and_loses_nothing(rig: AxiRig) -> None:
    """No `valid` waits for a `ready`, and every read can finish while the writes are stuck."""
    bench = Bench(rig)
    m, _, n = bench.jobs.block
    for stopped, other in (("aw", "w"), ("w", "aw")):
        bench.memory.stall[stopped] = 1
        job = bench.prepare(bench.jobs.draw(m, 3, (rig.config.chunks + 2) * n, accumulate=stopped == "w"))
        await bench.start(job)
        await rig.until(lambda: rig.read(f"axi_{stopped}valid"))  # noqa: B023
        await rig.step(100)
        await rig.until(lambda: not bench.checker.reads and not rig.read("axi_arvalid"))
        assert bench.monitors[other].beats and not bench.monitors[stopped].beats
        bench.memory.stall[stopped] = 0
        await bench.finish()


@case(cycles=patience, when=lambda config: config.bursts <= 32 * config.chunks)
async def it_keeps_exactly_its_limit_of_bursts_in_flight(rig: AxiRig) -> None:
    bench, limit = Bench(rig), rig.config.bursts
    _, k, n = bench.jobs.block
    shapes = {"r": (n, k * -(-limit // n), n), "b": (limit + 1, 1, 1)}
    for channel, in_flight in (("r", bench.checker.reads), ("b", bench.checker.writes)):
        bench.memory.stall[channel] = 1
        await bench.start(bench.prepare(bench.jobs.dense(*shapes[channel])))
        await rig.until(lambda: len(in_flight) == limit)  # noqa: B023
        await rig.step(60)
        assert len(in_flight) == limit and not rig.read("irq")
        bench.memory.stall[channel] = 0
        await bench.finish()


@case(cycles=10_000, when=lambda config: config in REGRESSION)
async def the_engine_is_kept_busy(rig: AxiRig) -> None:
    """All but the first fetch and the last stores are hidden. `cycles` counts from start to event."""
    bench, config = Bench(rig), rig.config
    bench.memory.latency = latency = 0 if config == SMALL else 240
    m, k, n = bench.jobs.block
    await bench.start(bench.prepare(bench.jobs.dense(2 * m, 4 * k, 2 * n)))
    started = bench.host.monitors["b"].cycles[-1]
    await rig.until(lambda: rig.read("irq"))
    # The response to the start and the job's first cycle are one apart. Its last cycle and `irq` are two.
    elapsed = rig.cycle - started - 2
    assert await bench.host.get("cycles") == [elapsed]
    peak = 16 * m * k * n // config.engine.macs_per_cycle
    assert elapsed <= 1.03 * peak + 2 * latency + 160, f"{elapsed} cycles, where the peak is {peak}"
    await bench.finish()
