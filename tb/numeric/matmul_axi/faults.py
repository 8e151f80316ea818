"""Tests of jobs that do not succeed. After each, the next job must."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from ....hw.common.axi import Response
from ....hw.config import LINE_BYTES
from ....hw.numeric.matmul_axi.registers import LARGEST_SIZE, SIZE_BITS, Result
from ....sim.golden.matmul.peripheral import Job, Matrix
from ...kit import case
from .bench import Bench, Status
from .host import ABORT, AxiRig
from .jobs import BF16, FP32
from .regression import patience


def changed(job: Job, name: str, **fields: int) -> Job:
    return replace(job, **{name: replace(getattr(job, name), **fields)})


def near_the_limits(job: Job, address_bits: int, random: Random) -> Iterator[Job]:
    """Variants of a legal job in BF16, on both sides of each rule."""
    for size in "mkn":
        too_large = LARGEST_SIZE + 1, 1 | 1 << random.randrange(SIZE_BITS, 32)
        for value in (0, *too_large, 1 << random.randrange(SIZE_BITS)):
            yield replace(job, **{size: value})
    for name in "ab":
        yield from (changed(job, name, format=code) for code in (0, 2, 3, 4, 5, 7, 9, 12))
        yield changed(job, name, format=3, address=1, stride=1)
    for name, field in ((name, field) for name in "abc" for field in ("address", "stride")):
        for skew in (1, 2):
            yield changed(job, name, **{field: getattr(getattr(job, name), field) + skew})
    for columns in (job.n, random.randint(1, LARGEST_SIZE), LARGEST_SIZE):
        for stride in (4 * columns - 4, 4 * columns):
            yield changed(replace(job, m=1, n=columns), "c", address=0, stride=stride)
    for name in "abc":
        yield from _at_the_top(job, name, address_bits, random)
        if address_bits < 64:
            yield changed(job, name, address=1 << random.randrange(address_bits, 64))
    # The lowest reason is given.
    yield changed(changed(job, "c", stride=1, address=(1 << 64) - 1), "a", format=FP32)
    yield changed(job, "c", stride=0, address=(1 << 64) - 4)


def _at_the_top(job: Job, name: str, address_bits: int, random: Random) -> Iterator[Job]:
    """A matrix that ends with the address space, one that is an element too high, and one far too large."""
    for _ in range(8):
        m, k, n = (random.randint(1, min(LARGEST_SIZE, 1 << address_bits // 2 - 2)) for _ in range(3))
        large = Job(m, k, n, Matrix(0, 0, random.choice((BF16, 3))), Matrix(0, 0, BF16), Matrix(0, 4 * n))
        matrix, rows, columns = large.matrices[name]
        longest = min((1 << address_bits) // (rows + 1), (1 << 32) - 1)
        large = changed(large, name, stride=random.randint(matrix.stride, longest) & -matrix.element_bytes)
        address = (1 << address_bits) - getattr(large, name).row(rows - 1, columns).stop
        yield changed(large, name, address=address)
        yield changed(large, name, address=address + matrix.element_bytes)
    yield changed(replace(job, m=1 + (1 << 15), k=1 + (1 << 15)), name, stride=1 << random.randrange(25, 32))


@case(cycles=60_000)
async def a_job_is_refused_exactly_when_it_breaks_a_rule(rig: AxiRig) -> None:
    """A refused job touches no memory. The others are aborted once they have asked for some."""
    bench, bits = Bench(rig), rig.config.address_bits
    seen = set()
    for job in near_the_limits(bench.jobs.dense(3, 4, 5), bits, bench.random):
        seen.add(verdict := job.verdict(bits))
        bench.memory.stall["ar"] = 1
        await bench.start(job)
        await rig.until(lambda: rig.read("irq") or rig.read("axi_arvalid"))
        assert rig.read("axi_arvalid") == (verdict == Result.OK), f"{job} is {verdict.name}"
        if verdict == Result.OK:
            assert rig.read("axi_araddr") == job.a.address & -rig.config.data_bytes
            await bench.host.set({"control": ABORT})
        bench.memory.stall["ar"] = 0
        status = await bench.end()
        assert status == Status(Result.ABORTED if verdict == Result.OK else verdict), f"{job} gave {status}"
        assert not bench.monitors["aw"].beats
    assert len(seen) == Result.READ_ERROR.value, f"it drew only {seen}"
    bench.forget_traffic()
    await bench.run(bench.jobs.draw(3, 4, 5))


@case(cycles=patience)
async def a_bus_error_stops_the_job_and_is_reported(rig: AxiRig) -> None:
    """The first burst to fail is the one reported. Nothing that came from a failed read is written."""
    bench, random = Bench(rig), rig.new_random()
    m, k, n = bench.jobs.block
    for number, (name, accumulate) in enumerate([("a", None), ("b", None), ("c", True), ("c", False)] * 2):
        bench.disturb(random.choice((0, 0.3)))
        bench.memory.latency = random.choice((0, 9))
        job = bench.prepare(bench.jobs.draw(m // 2 + 2, k + 2, n + 2, accumulate=accumulate))
        # A line's number decides its response. The second round breaks two lines.
        lines = sorted({beat // LINE_BYTES for beat in bench.beats(*job.matrices[name])})
        suitable = [line for line in lines if line % 2 == number // 4] or lines
        bench.broken.update({random.choice(suitable) for _ in range(1 + number // 4)})
        await bench.start(job)
        status = await bench.end()

        result, asks, answers = (
            (Result.WRITE_ERROR, "aw", "b") if accumulate is False else (Result.READ_ERROR, "ar", "r")
        )
        beats = bench.monitors[answers].beats
        first = next(place for place, beat in enumerate(beats) if beat["resp"])
        burst = bench.monitors[asks].beats[sum(beat.get("last", 1) for beat in beats[:first])]
        assert status == Status(result, Response(beats[first]["resp"]), burst["addr"]), (
            f"{status} for {burst}"
        )
        failed_at = bench.monitors[answers].cycles[first]
        for channel in ("ar", "aw"):
            # Two may be in the skid buffer, and the stop takes two cycles.
            assert sum(cycle > failed_at for cycle in bench.monitors[channel].cycles) <= 4, (
                f"{channel} went on"
            )
        bench.check_traffic(whole=False)
        bench.broken.clear()
        await bench.run(bench.jobs.draw(2, 3, 2))


@case(cycles=patience)
async def an_abort_at_any_time_finishes_the_bursts_in_flight(rig: AxiRig) -> None:
    """It comes during the check, during a load of C, and while drains wait for the bus."""
    bench = Bench(rig)
    m, _, n = bench.jobs.block
    moments = {"check": None, "first read": "ar", "data": "r", "write": "w", "response": "b"}
    for moment, channel in [*moments.items(), ("write", "w")]:
        bench.disturb(0.2, slow=bench.random.choice(("w", "aw")))
        job = bench.prepare(
            bench.jobs.draw(1024 if channel is None else m, 2, 1 if channel is None else 2 * n)
        )
        await bench.start(job)
        if channel:
            await rig.until(lambda: bench.monitors[channel].beats)  # noqa: B023
            await rig.step(bench.random.randrange(20))
        await bench.host.set({"control": ABORT})
        assert await bench.end() == Status(Result.ABORTED), f"at its {moment}"
        assert channel or not bench.monitors["ar"].beats
        bench.check_traffic(whole=False)
        bench.disturb(0)
        await bench.host.set({"control": ABORT})  # With no job running, it does nothing.
        await bench.run(bench.jobs.draw(m // 2 + 1, 2, n // 2 + 1))


@case(cycles=patience)
async def a_reset_in_mid_traffic_leaves_nothing_behind(rig: AxiRig) -> None:
    bench = Bench(rig)
    m, k, n = bench.jobs.block
    bench.disturb(0.3)
    for channel in ("r", "w"):
        await bench.start(bench.prepare(bench.jobs.draw(m, k // 2, 2 * n)))
        await rig.until(lambda: len(bench.monitors[channel].beats) > 5)  # noqa: B023
        await bench.reset()
        names = ("status", "irq_status", "irq_enable", "cycles", "mode", "m", "a_low", "c_stride")
        assert await bench.host.get(*names) == [0] * len(names)
        assert not any(monitor.beats for monitor in bench.monitors.values()) and not rig.read("irq")
        await bench.run(bench.jobs.draw(m // 2 + 1, 5, n // 2 + 1))
