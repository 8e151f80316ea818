"""Tests of the `router`'s faults: a destination outside the mesh, a misrouted flit, and a buffer overflow.

Each is tried beside the closest legal flit, which must not fault. `bench.py` compares the whole fault report
with the reference model in every cycle.
"""

from itertools import product

from ....hw.config import RouterConfig
from ....hw.noc.topology import Direction
from ....sim.golden.noc.mesh import Rectangle
from ...kit import Rig, case
from ..flits import ASTRAY, NONE, OUTSIDE, OVERFLOW
from .bench import Bench

LOCAL, EAST, WEST, SOUTH, NORTH = Direction
TOO_WIDE = Rectangle(0, 0, 5, 3)
"""For the bench's router, which is at (2, 1) in a mesh of 5×4."""


async def take_fault(rig: Rig[RouterConfig]) -> tuple[int, int | None]:
    """Returns the reported fault's cause and port, and clears the report."""
    rig.write("fault_clear", 1)
    await rig.step()
    rig.write("fault_clear", 0)
    cause = rig.read("fault_cause")
    return cause, None if cause == NONE else rig.read("fault_port")


async def try_flit(bench: Bench, entry: Direction, rectangle: Rectangle, cause: int, **fields: int) -> None:
    """Sends one flit, and checks that it raises `cause`, which may be NONE. A faulty flit must not leave."""
    bench.send(entry, rectangle, bench.random.randrange(bench.rig.config.classes), **fields)
    (visit,) = await bench.settle()
    assert await take_fault(bench.rig) == (cause, entry if cause else None), f"{entry.label} to {rectangle}"
    assert not (cause and visit.left)


@case(cycles=10_000)
async def a_rectangle_beyond_the_mesh_is_outside(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig)
    for entry in Direction:
        for corners in (TOO_WIDE, (0, 0, 4, 4), (3, 1, 2, 1), (2, 2, 2, 1), (2, 1, 130, 1), (255,) * 4):
            await try_flit(bench, entry, Rectangle(*corners), OUTSIDE)
        for corners in ((0, 0, 4, 3), (2, 1, 2, 1)):
            await try_flit(bench, entry, Rectangle(*corners), NONE)
    await try_flit(bench, LOCAL, bench.beyond(LOCAL), NONE, skip_source=1)


@case(cycles=10_000)
async def a_flit_with_no_way_on_is_astray(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig)
    for entry in (EAST, WEST, SOUTH, NORTH):
        await try_flit(bench, entry, bench.beyond(entry), ASTRAY)
        await try_flit(bench, entry, bench.beyond(entry, LOCAL), NONE, skip_source=1)
    for entry, side in product((SOUTH, NORTH), (EAST, WEST)):
        await try_flit(bench, entry, bench.beyond(side), ASTRAY)
        await try_flit(bench, entry, bench.beyond(side, LOCAL), NONE)


@case(cycles=30_000)
async def a_flit_without_a_credit_overflows(rig: Rig[RouterConfig]) -> None:
    await overflow_each_input(Bench(rig))


async def overflow_each_input(bench: Bench) -> None:
    """Fills each class of each input buffer, and checks that a flit sent without a credit is reported."""
    rig = bench.rig
    for (entry, sender), channel in product(bench.senders.items(), range(rig.config.classes)):
        # In a pool, the other classes' reserved slots are filled too.
        others = [other for other in range(rig.config.classes) if other != channel and sender.slots.shared]
        for each in (channel, *others):
            await bench.exhaust(LOCAL, each)
        before = len(bench.history.visits)
        for each in [channel] * sender.slots.most + others * sender.slots.reserved:
            bench.send(entry, bench.beyond(LOCAL), each)
        await bench.arrivals()
        assert await take_fault(rig) == (NONE, None)
        for rectangle in (bench.beyond(*Direction), TOO_WIDE):
            sender.send_without_credit(bench.flit(entry, rectangle, channel))
            await rig.step()
            assert await take_fault(rig) == (OVERFLOW, entry)
        # A flit is too early in the cycle of its credit, and in time in the next.
        bench.receivers[LOCAL].release(channel)
        await rig.step(2)
        sender.send_without_credit(bench.flit(entry, bench.beyond(LOCAL), channel))
        await rig.step()
        assert sender.returned == [channel]
        bench.send(entry, bench.beyond(LOCAL), channel)
        assert await take_fault(rig) == (OVERFLOW, entry)
        assert (
            len(await bench.settle()) == before + sender.slots.most + len(others) * sender.slots.reserved + 1
        )
        assert await take_fault(rig) == (NONE, None)


@case(cycles=2_000)
async def the_first_fault_is_kept_until_cleared(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig)
    for lowest in Direction:
        for entry in list(Direction)[lowest:]:
            bench.send(entry, TOO_WIDE)
        await bench.settle()
        bench.send(LOCAL, Rectangle(9, 9, 9, 9))
        await bench.settle()
        bench.send(WEST, bench.beyond(WEST))
        assert await take_fault(rig) == (OUTSIDE, lowest)
        assert await take_fault(rig) == (ASTRAY, WEST)
        assert await take_fault(rig) == (NONE, None)
        await bench.settle()


@case(cycles=50_000)
async def bad_flits_in_heavy_traffic_wedge_no_link(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig, idle=0.1, stall=0.3)
    rig.each_cycle(lambda: rig.write("fault_clear", bench.random.random() < 0.5))
    for place in (((2, 1), 5, 4), ((127, 128), 129, 255)):
        await bench.reset(*place)
        bench.send_random(200, faults=0.4)
        visits = await bench.settle()
        assert len(visits) == 1_000 and sum(not visit.left for visit in visits) > 100
