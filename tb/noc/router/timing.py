"""Directed timing tests of the `router`: hop latency, credit turnaround and throughput.

They read arrival and departure cycles from the records that `Bench.settle`, in `bench.py`, returns.
"""

from itertools import product

from ....hw.config import RouterConfig
from ....hw.noc.topology import Direction
from ....sim.golden.noc import mesh as noc
from ...kit import Rig, case
from .audit import left_promptly, read_port
from .bench import Bench

LOCAL, EAST, WEST, SOUTH, NORTH = Direction


def turns(bench: Bench) -> list[tuple[Direction, Direction]]:
    """Every input and output that XY routing joins."""
    pairs = product(Direction, Direction)
    return [(entry, side) for entry, side in pairs if noc.outputs(bench.here, entry, bench.beyond(side))]


@case(cycles=10_000)
async def every_turn_takes_one_cycle(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig)
    assert len(turns(bench)) == 17
    for (entry, side), channel in product(turns(bench), range(rig.config.classes)):
        bench.send(entry, bench.beyond(side), channel)
        (visit,) = await bench.settle()
        assert visit.left == {side: visit.arrived + 1}, visit
    for entry in Direction:
        bench.send(entry, bench.beyond(*Direction))
        (visit,) = await bench.settle()
        assert left_promptly(rig.config, visit), visit


@case(cycles=20_000)
async def a_credit_is_spent_as_soon_as_it_is_back(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig)
    for (side, receiver), channel in product(bench.receivers.items(), range(rig.config.classes)):
        await bench.exhaust(side, channel)
        bench.send(side.opposite, bench.beyond(side), channel)
        await rig.step(5)
        receiver.release(channel)
        await rig.step(3 + 2 * rig.config.link_delay)
        wait = receiver.monitor.cycles[-1] - receiver.credit_monitor.cycles[-1]
        assert wait == 1 + 2 * bench.history.delay(side), f"{side.label} took {wait} cycles"
        await bench.settle()


@case(cycles=2_000, when=lambda config: config.link_slots.most >= 3 + 2 * config.link_delay)
async def all_five_ports_move_a_flit_every_cycle(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig)
    for sides in (
        (LOCAL, WEST, EAST, NORTH, SOUTH),
        (EAST, WEST, SOUTH, NORTH, LOCAL),
        (WEST, NORTH, EAST, LOCAL, SOUTH),
    ):
        for count in range(60):
            for entry, side in zip(Direction, sides, strict=True):
                bench.send(entry, bench.beyond(side), count % rig.config.classes * (count > 40))
        visits = await bench.settle()
        assert visits[-1].arrived - visits[0].arrived == 59
        assert all(visit.freed == visit.arrived + 1 for visit in visits)


@case(cycles=20_000, when=lambda config: config.link_slots.most >= 2)
async def two_read_ports_move_two_flits_at_once(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig)
    for entry, *sides in (
        (WEST, EAST, SOUTH),
        (EAST, WEST, LOCAL),
        (WEST, NORTH, SOUTH),
        (NORTH, SOUTH, LOCAL),
        (SOUTH, NORTH, LOCAL),
        (LOCAL, WEST, NORTH),
        (LOCAL, EAST, WEST),
    ):
        for side in sides:
            await bench.exhaust(side)
        for side in sides:
            bench.send(entry, bench.beyond(side))
        await rig.step(5)
        bench.receivers[sides[0]].release(0)
        await rig.step(bench.history.delay(sides[0]) - bench.history.delay(sides[1]))
        bench.receivers[sides[1]].release(0)
        await rig.step(3 + rig.config.link_delay)
        *_, first, second = await bench.settle()
        together = read_port(rig.config, entry, sides[0]) != read_port(rig.config, entry, sides[1])
        assert abs(first.freed - second.freed) == (0 if together else 1), (first, second)
