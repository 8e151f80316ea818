"""Directed tests of `d1_vector`'s per-thread state and status outputs, which run on `bench.py`.

They check that a start resets only its own thread, that a thread's results are visible to others once `busy`
falls, and that `active` and `idle` are accurate.
"""

from ....hw.config import LINE_BYTES, VectorConfig
from ....hw.d1.isa import FORMAT_ENTRIES, LANES
from ....hw.d1.vector.ports import ACTIVE
from ....hw.numeric.formats import Format, Rounding
from ....sim.golden.d1.elements import Entry
from ...kit import Rig, case
from ..scalar.bench import with_clearing
from .bench import Bench, has_room, with_two_contexts
from .ops import BF16, op, pair, shape


@case(cycles=with_clearing(5000), when=has_room)
async def a_start_resets_its_own_threads_state_and_no_other(rig: Rig[VectorConfig]) -> None:
    bench = Bench(rig)
    await bench.prepare()
    data, stochastic = (
        bench.arena.pool("spread").start,
        Entry(Format.CFLOAT8_152, Rounding.STOCHASTIC, 20).bits,
    )
    for restarted in bench.contexts:
        for thread in bench.contexts:
            bench.send(thread, [op("vformat", format=n, rs1=stochastic) for n in range(FORMAT_ENTRIES)])
            bench.send(thread, [op("vseed", rs1=77), op("vmask", rs1=0xF0F0), op("vwindow", rs1=pair(9, 9))])
            bench.send(thread, [op("vload", rs1=data), op("vstoref", rs1=bench.arena.scratch(thread).start)])
        await bench.settle()
        await bench.start(restarted)
        for thread in bench.contexts:
            scratch = bench.arena.scratch(thread).start
            bench.send(thread, [op("vflags"), op("vpadded", rs1=data), op("vload", rs1=data, masked=1)])
            for n in range(FORMAT_ENTRIES):
                bench.send(
                    thread, [op("vloadf", vd=1, rs1=data, format=n), op("vstoref", rs1=scratch, format=n)]
                )
            bench.send(thread, [op("vformat", rs1=stochastic), op("vstoref", rs1=scratch)])
    await bench.finish()


@case(cycles=with_clearing(5000), when=with_two_contexts)
async def a_thread_that_is_not_busy_has_handed_over_its_sums_and_stores(rig: Rig[VectorConfig]) -> None:
    """The other thread, or the host, reads the last thing written in the very next cycle."""
    bench = Bench(rig)
    await bench.prepare()
    scratch, last = bench.arena.scratch(0)[::LINE_BYTES], LANES - 1
    for trial in range(12):
        bench.disturb(trial % 3 * 0.45)
        products = [op("mma", va=2 * trial, vb=n, format=BF16, format_b=BF16) for n in range(trial % 4)]
        await bench.run([op("mput", row=last, va=trial), *products])
        await bench.run([], [op("mget", row=last)])
        bench.send(1, [op("vstrided", rs1=bench.arena.base, rs2=LINE_BYTES, size=1)] * (trial % 2))
        bench.send(0, [op("mstore", rs1=scratch[trial] + trial, rs2=shape(LINE_BYTES, LANES, LANES))])
        await bench.settle(0)
        bench.disturb(0)
        bench.send(1, [op("vload", vd=1, rs1=scratch[trial + LANES])])
        await bench.check_memory([scratch[trial + LANES], scratch[trial + last]])
    await bench.finish()


@case(cycles=with_clearing(3000), when=has_room)
async def active_shows_the_unit_at_work_and_nothing_moves_once_idle(rig: Rig[VectorConfig]) -> None:
    bench = Bench(rig)
    await bench.prepare()
    seen: set[str] = set()
    rig.each_cycle(lambda: seen.update(bench.active()))
    address = bench.arena.scratch(0).start
    work = (
        op("vfredsum"),
        op("mma", format=BF16, format_b=BF16),
        op("vload", rs1=address),
        op("vstore", rs1=address),
    )
    for unit, each in zip(ACTIVE.members, work, strict=True):
        await rig.until(lambda: rig.read("idle"))
        seen.clear()
        bench.send(0, [each])
        await rig.step(3)
        await rig.until(lambda: rig.read("idle"))
        assert seen == {unit}, f"{each} made {seen} active"
        before = bench.counters()
        for _ in range(10):
            await rig.step()
            assert rig.read("idle") and not rig.read("busy") and not bench.active()
            assert bench.counters() == before
    await bench.finish()
