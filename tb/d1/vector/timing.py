"""Directed timing tests of `d1_vector`: the documented rates and latencies, dual issue, and stall counters.

They measure the steady-state period of short loops. `bench.py` checks the results as usual.
"""

import math
from collections.abc import Sequence

from ....hw.config import LINE_BYTES, VectorConfig
from ....hw.d1.isa import LANES, REDUCTION_STEPS
from ....hw.d1.vector.ports import Writer
from ...kit import Rig, case
from ..scalar.bench import with_clearing
from .bench import Bench, has_room, with_two_contexts
from .ops import BF16, CFLOAT8, Op, op, shape

SIMD_LATENCY, LOAD_LATENCY = 6, 6
REDUCTION_PERIOD, REDUCTION_LATENCY = 19, 24
BODY = 12
"""Steps in a loop's body, which is enough that none waits for the same step of the last pass."""


class Stopwatch(Bench):
    """A bench that times loops, and builds loop bodies of independent instructions.

    Registers from 24 up are only read.
    """

    async def period(self, *bodies: Sequence[Op], setup: Sequence[Op] = ()) -> float:
        """The cycles that one of a body's `BODY` steps takes in a long loop, with a body for each thread."""
        cycles = []
        for passes in (2, 4):
            await self.rig.until(lambda: self.rig.read("idle"))  # Products outlast `busy`.
            cycles.append(await self.run(*([*setup] + [*body] * passes for body in bodies)))
        return (cycles[1] - cycles[0]) / (2 * BODY)

    def sums(self, name: str = "vfmadd", **operands: int) -> list[Op]:
        return [op(name, vd=n, va=24, vb=25, **operands) for n in range(BODY)]

    def loads(self, name: str = "vload", offset: int = 0, **operands: int) -> list[Op]:
        address = self.arena.base + offset
        return [op(name, vd=BODY + n, rs1=address, **operands) for n in range(BODY)]

    def stores(self, name: str = "vstore", offset: int = 0, **operands: int) -> list[Op]:
        return [op(name, rs1=self.arena.scratch(0).start + offset, **operands)] * BODY

    def products(self, format: int = BF16, name: str = "mma") -> list[Op]:
        sets = min(self.config.sets, 4)
        return [op(name, set=n % sets, va=26, vb=28, format=format, format_b=format) for n in range(BODY)]

    def gemv(self, format_b: int) -> list[Op]:
        """Products into two sets in turn, each after the loads of the operands for three steps later.

        A product waits for the register after each operand, used or not, so a step has four to itself.
        """
        body, base = [], self.arena.base
        for n in range(BODY):
            now, later = 4 * (n % 4), 4 * ((n + 3) % 4)
            registers = (later, later + 2, later + 3) if format_b == BF16 else (later, later + 2)
            body += [op("vload", vd=vd, rs1=base, lines=line) for line, vd in enumerate(registers)]
            body.append(op("mma_m", set=n % 2, va=now, vb=now + 2, format=BF16, format_b=format_b))
        return body

    @property
    def product_period(self) -> float:
        """The expected cycles between matrix products. An accumulator set takes one at most every fourth."""
        return max(8 / self.config.rows_per_cycle, 4 / min(self.config.sets, 4))


def interleave(*bodies: Sequence[Op]) -> list[Op]:
    return [each for step in zip(*bodies, strict=True) for each in step]


def assert_all_equal(figures: dict[str, tuple[float, float]]) -> None:
    """Checks named (measured, expected) pairs, and reports all that differ together."""
    wrong = [
        f"{name} takes {got}, not {expected}" for name, (got, expected) in figures.items() if got != expected
    ]
    assert not wrong, "; ".join(wrong)


@case(cycles=with_clearing(20_000), when=has_room)
async def rates_and_latencies_are_the_tables(rig: Rig[VectorConfig]) -> None:
    bench = Stopwatch(rig)
    await bench.prepare()
    rows = shape(LINE_BYTES, 5, LANES)
    loops = {
        "SIMD": (bench.sums(), 1),
        "dependent SIMD": ([op("vadd")] * BODY, SIMD_LATENCY),
        **{f"vmul of size {n}": (bench.sums("vmul", size=n), 1 << n) for n in range(4)},
        "a dependent vmul of 64 bits": ([op("vmul", size=3)] * BODY, SIMD_LATENCY + 7),
        "a reduction": ([op("vfredmax", vd=n, va=24) for n in range(BODY)], REDUCTION_PERIOD),
        "a dependent reduction": ([op("vfredsum")] * BODY, REDUCTION_LATENCY),
        "mma of BF16": (bench.products(), bench.product_period),
        "mma of CFloat8": (bench.products(CFLOAT8), bench.product_period),
        "a converting load": (bench.loads("vloadf", format=BF16), 1),
        "a broadcast": (bench.loads("vbroadcast", size=2), 1),
        "a load of two lines": (bench.loads("vloadf", offset=4), 2),
        "a strided load of eight lines": (bench.loads("vstrided", rs2=LINE_BYTES, size=3), 8),
        "a store": (bench.stores(), 1),
        "a converting store": (bench.stores("vstoref", format=BF16), 1),
        "a store of two lines": (bench.stores(offset=8), 2),
        "mstore of five lines": (bench.stores("mstore", rs2=rows), 5 + 1),
        "mstore of ten lines": (bench.stores("mstore", offset=8, rs2=rows), 10),
        "SIMD and a setting": (interleave(bench.sums(), [op("vlength", rs1=5)] * BODY), 2),
    }
    figures = {name: (await bench.period(body), cycles) for name, (body, cycles) in loops.items()}

    # The first two issue together, and the third as soon as the load's result can be used.
    await bench.run(
        [op("vmove", vd=1, va=24), op("vload", vd=2, rs1=bench.arena.base), op("vmove", vd=3, va=2)]
    )
    *_, first, third = rig.monitor(f"written_{Writer.SIMD.value}").cycles
    assert_all_equal(figures | {"using a load": (third - first, LOAD_LATENCY + rig.config.ecc)})
    await bench.finish()


@case(cycles=with_clearing(10_000), when=lambda config: has_room(config) and config.sram_banks > 1)
async def one_thread_issues_two_a_cycle_and_keeps_units_at_full_rate_together(rig: Rig[VectorConfig]) -> None:
    bench = Stopwatch(rig)
    await bench.prepare()
    sums, period = bench.sums(), bench.product_period
    # An even line and the next are in different banks, and an odd register uses the other port.
    line = bench.arena.base + bench.arena.base % (2 * LINE_BYTES)
    both_ports = [op("vload", vd=n, rs1=line, lines=n % 2) for n in range(2 * BODY)]
    stream = iter(sums * int(period))
    beside = [each for mma in bench.products() for each in (mma, *(next(stream) for _ in range(int(period))))]
    loops = {
        "SIMD and a load": (interleave(sums, bench.loads()), 1),
        "SIMD and a store": (interleave(bench.stores(vs=24), sums), 1),
        "a load on each port": (both_ports, 1),
        "mma with SIMD in every cycle": (beside, period),
    }
    assert_all_equal({name: (await bench.period(body), cycles) for name, (body, cycles) in loops.items()})
    for writer, parity in ((Writer.LOAD_0, 0), (Writer.LOAD_1, 1)):
        assert {beat["vd"] % 2 for beat in rig.monitor(f"written_{writer.value}").beats} == {parity}
    await bench.finish()


@case(cycles=with_clearing(10_000), when=lambda config: has_room(config) and config.sram_banks > 1)
async def a_masked_product_takes_only_the_cycles_of_its_rows(rig: Rig[VectorConfig]) -> None:
    bench = Stopwatch(rig)
    await bench.prepare()
    figures, config = {}, rig.config
    for rows in (1, 2, 3, 5, 7, LANES):
        beats = math.ceil(min(rows, 8) / config.rows_per_cycle)
        period = await bench.period(bench.products(name="mma_m"), setup=[op("vlength", rs1=rows)])
        figures[f"mma_m of {rows} rows"] = (period, max(beats, 4 / min(config.sets, 4)))
    if not config.ecc:  # Its loads are a cycle slower, and would have to be further ahead.
        for name, format in (("BF16", BF16), ("CFloat8", CFLOAT8)):
            period = await bench.period(bench.gemv(format), setup=[op("vlength", rs1=1)])
            figures[f"a step of a GEMV in {name}"] = (period, 2)
    assert_all_equal(figures)
    await bench.finish()


@case(cycles=with_clearing(20_000), when=with_two_contexts)
async def two_threads_issue_together_and_share_a_unit_evenly(rig: Rig[VectorConfig]) -> None:
    bench = Stopwatch(rig)
    await bench.prepare()
    sums, period = bench.sums(), bench.product_period
    reductions = [op("vfredmin", vd=n, va=24) for n in range(BODY)]
    loops = {
        "SIMD beside loads": (sums, bench.loads(), 1),
        "SIMD beside mma": (sums * int(period), bench.products(), period),
        "SIMD beside a dependent chain": (sums * 8, [op("vadd")] * BODY, 9),
        "SIMD beside reductions": (sums * 32, reductions, 32 + REDUCTION_STEPS),
        "SIMD on both": (sums, sums, 2),
    }
    assert_all_equal({name: (await bench.period(a, b), cycles) for name, (a, b, cycles) in loops.items()})
    threads = [
        beat["thread"] for beat in rig.monitor(f"written_{Writer.SIMD.value}").beats[-4 * BODY : -BODY]
    ]
    assert threads.count(0) == threads.count(1), f"the threads took these turns: {threads}"
    await bench.finish()


@case(cycles=with_clearing(5000), when=has_room)
async def each_wait_goes_to_its_counter_and_a_load_passes_stores_elsewhere(rig: Rig[VectorConfig]) -> None:
    bench = Stopwatch(rig)
    await bench.prepare()
    scratch = bench.arena.scratch(0).start
    store = op("mstore", rs1=scratch, rs2=shape(LINE_BYTES, LANES, LANES))
    for reason, ops in (
        ("lost_dependency", [op("vadd")] * BODY),
        ("lost_unit", bench.loads("vstrided", rs2=LINE_BYTES, size=3)),
        ("lost_order", [store, op("vload", rs1=scratch)] * 3),
    ):
        before = bench.counters()
        cycles = await bench.run(ops)
        lost = {name: n for name, n in (bench.counters() - before).items() if name.startswith("lost")}
        assert cycles / 2 < lost.get(reason, 0) <= sum(lost.values()) < cycles, f"{cycles} cycles lost {lost}"

    for address, passes in ((scratch - LINE_BYTES, True), (scratch + LANES * LINE_BYTES - 1, False)):
        await bench.run([store, op("vload", rs1=address)])
        loaded, stored = (
            rig.monitor(name).cycles[-1] for name in (f"written_{Writer.LOAD_0.value}", "stored")
        )
        assert (loaded < stored) == passes, f"a load of {address:#x} ended {loaded - stored} after the store"
    await bench.finish()
