"""The `router` testbench. In every case the bench checks each flit, credit, counter, fault and `idle`."""

from ....hw.config import RouterConfig
from ....hw.noc.topology import Direction
from ....sim.golden.noc.mesh import Rectangle
from ...kit import Rig, case
from .bench import Bench

REGRESSION = (
    RouterConfig(),
    RouterConfig(data_bytes=3, header_bits=5, slots=0, shared_slots=4, read_ports=1, link_delay=1),
)

LOCAL, EAST, WEST, SOUTH, NORTH = Direction
PLACES = (((0, 0), 1, 1), ((0, 2), 1, 4), ((0, 0), 3, 2), ((128, 127), 255, 200), ((254, 254), 255, 255))
"""A router's coordinates, and its mesh's columns and rows."""


@case(cycles=400)
async def showcase(rig: Rig[RouterConfig]) -> None:
    """Two flits contend for the east output, and one is multicast. Then every link sends to this node."""
    bench = Bench(rig, stall=0.3)
    with rig.in_view():
        bench.send(WEST, bench.beyond(EAST), data=11)
        bench.send(LOCAL, bench.beyond(EAST), data=22)
        await rig.step(4)
        bench.send(LOCAL, Rectangle(0, 0, 4, 3), skip_source=1, data=33)
        await rig.step(6)
    for entry in (EAST, WEST, SOUTH, NORTH) * 2:
        bench.send(entry, bench.beyond(LOCAL), rig.config.classes - 1)
    await bench.settle()


@case(cycles=100_000)
async def random_traffic_arrives_once_intact_and_in_order(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig)
    for idle, stall in ((0, 0), (0, 0.8), (0.7, 0.2), (0.2, 0.5), (0.95, 0)):
        for side in Direction:
            bench.senders[side].idle = idle
            bench.receivers[side].stall = stall * bench.random.uniform(0.5, 1.15)
        bench.send_random(20 if idle > 0.9 else 150)
        await bench.settle()


@case(cycles=50_000)
async def routes_from_corners_edges_and_the_largest_coordinates(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig, idle=0.2, stall=0.3)
    for place in PLACES:
        await bench.reset(*place)
        bench.send_random(60)
        await bench.settle()


@case(cycles=50_000)
async def a_reset_in_mid_traffic_leaves_it_empty_with_every_credit(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig, idle=0.1, stall=0.6)
    for _ in range(6):
        bench.send_random(40, faults=0.1)
        await rig.step(bench.random.randrange(3, 40))
        await bench.reset()
        await bench.settle()
        for side in Direction:
            await bench.exhaust(side, bench.random.randrange(rig.config.classes))
        bench.send_random(8)
        await bench.settle()
