"""The `mesh` testbench. In every case the bench checks each delivery, each link's load and `idle`."""

from collections import Counter
from itertools import product

import numpy as np

from ....hw.config import MeshConfig
from ....hw.noc.link.flit import TIME_BITS
from ....hw.noc.topology import Direction
from ....sim.golden.noc import mesh as noc
from ....sim.golden.noc.mesh import Rectangle
from ...kit import Rig, case
from ..flits import OUTSIDE, counters, fault_of, flow_of
from .bench import Bench, prefix

REGRESSION = (
    MeshConfig(columns=3, rows=2, data_bytes=2, header_bits=3, slots=3),
    MeshConfig(
        columns=1, rows=3, data_bytes=1, header_bits=8, classes=1, slots=4, read_ports=1, link_delay=1
    ),
    MeshConfig(columns=1, rows=1, data_bytes=1, header_bits=1, classes=1, slots=1),
)


def patience(config: MeshConfig) -> int:
    return 2_000 * config.columns * config.rows * (1 + config.link_delay)


def corners(bench: Bench) -> list[noc.Node]:
    return sorted(set(product((0, bench.whole.x1), (0, bench.whole.y1))))


@case(cycles=patience)
async def showcase(rig: Rig[MeshConfig]) -> None:
    """Two flits cross the mesh from corner to corner. Then a broadcast, and random traffic."""
    bench = Bench(rig, stall=0.2)
    first, last = bench.nodes[0], bench.nodes[-1]
    with rig.in_view():
        bench.send(first, Rectangle.at(last), data=11)
        bench.send(first, Rectangle.at(last), data=22)
        await bench.settle()
    bench.send(last, bench.whole, rig.config.classes - 1, skip_source=1)
    await bench.settle()
    bench.send_random(3)
    await bench.settle()


@case(cycles=patience)
async def random_traffic_arrives_once_intact_and_in_order(rig: Rig[MeshConfig]) -> None:
    bench = Bench(rig)
    for idle, stall in ((0, 0), (0, 0.7), (0.7, 0.2)):
        for node in bench.nodes:
            bench.senders[node].idle = idle
            bench.receivers[node].stall = stall * bench.random.uniform(0.5, 1.2)
        bench.send_random(100)
        await bench.settle()


@case(cycles=patience)
async def an_empty_mesh_has_the_zero_load_latency(rig: Rig[MeshConfig]) -> None:
    bench = Bench(rig)
    for source, rectangle in product(corners(bench), (*map(Rectangle.at, corners(bench)), bench.whole)):
        bench.send(source, rectangle, bench.random.randrange(rig.config.classes))
        await bench.settle()
        branches = Counter(router for router, _ in noc.tree(source, rectangle))
        for node in rectangle.nodes():
            latency = bench.receivers[node].monitor.cycles[-1] - bench.senders[source].monitor.cycles[-1]
            expected = noc.zero_load_latency(source, node, rig.config.link_delay)
            siblings = sum(branches[router] - 1 for router, _ in noc.route(source, node))
            assert expected <= latency <= expected + siblings, f"{source} to {node} took {latency} cycles"


@case(cycles=patience)
async def a_link_moves_its_slots_once_a_credit_round_trip(rig: Rig[MeshConfig]) -> None:
    bench = Bench(rig)
    first, last = bench.nodes[0], bench.nodes[-1]
    slots = (rig.config.ejection_slots if first == last else rig.config.link_slots).most
    for _ in range(8 * slots):
        bench.send(first, Rectangle.at(last))
    await bench.settle()
    cycles = np.array(bench.receivers[last].monitor.cycles)
    round_trip = 3 + 2 * rig.config.link_delay * (first != last)
    assert set(cycles[slots:] - cycles[:-slots]) == {max(slots, round_trip)}, cycles


@case(cycles=patience)
async def each_node_counts_its_own_stalls(rig: Rig[MeshConfig]) -> None:
    bench = Bench(rig)
    for wait, node in enumerate(corners(bench), start=3):
        sender, receiver = bench.senders[node], bench.receivers[node]
        receiver.blocked.add(0)
        for _ in range(receiver.slots.most + 1):
            bench.send(node, Rectangle.at(node))
        await rig.step(3 * receiver.slots.most + wait)
        receiver.blocked.clear()
        await bench.settle()
        waited = receiver.monitor.cycles[-1] - sender.monitor.cycles[-1] - 1
        assert waited and counters(rig.read(f"{prefix(node)}_stalls")) == [waited, 0, 0, 0, 0]


@case(cycles=patience, when=lambda config: config.columns * config.rows > 2)
async def no_source_starves_under_a_hotspot(rig: Rig[MeshConfig]) -> None:
    bench, count = Bench(rig), 30 * max(rig.config.link_slots.most, rig.config.injection_slots.most)
    hotspot = bench.receivers[bench.nodes[0]]
    hotspot.stall = 0.5
    for source in bench.nodes * count:
        bench.send(source, Rectangle.at(bench.nodes[0]))
    await rig.until(lambda: not all(sender.pending for sender in bench.senders.values()))
    served = Counter(flow_of(flit)[0] for flit in hotspot.monitor.beats)
    assert min(served[node] for node in bench.nodes) >= count / 4, served
    await bench.settle()


@case(cycles=patience, when=lambda config: config.classes > 1)
async def requests_that_wait_for_their_responses_do_not_deadlock(rig: Rig[MeshConfig]) -> None:
    bench = Bench(rig)

    def serve() -> None:
        for node, receiver in bench.receivers.items():
            if receiver.monitor.transferred:
                source, channel = flow_of(receiver.monitor.beats[-1])
                if channel == 0:
                    bench.send(node, Rectangle.at(source), 1)
            receiver.blocked = {0} if bench.senders[node].queued(1) else set()

    rig.each_cycle(serve)
    for source in bench.nodes * 30:
        bench.send(source, bench.random.choice([bench.whole, *map(Rectangle.at, bench.nodes)]))
    await bench.settle()
    taken = Counter(flit["channel"] for r in bench.receivers.values() for flit in r.monitor.beats)
    assert taken[0] == taken[1] >= 30 * len(bench.nodes)


@case(cycles=patience)
async def a_packet_for_outside_faults_its_own_node_and_wedges_nothing(rig: Rig[MeshConfig]) -> None:
    bench, (x1, y1) = Bench(rig, stall=0.3), (rig.config.columns - 1, rig.config.rows - 1)
    for rectangle in (Rectangle(0, 0, x1 + 1, y1), Rectangle(0, 0, x1, y1 + 1)):
        faults = {}
        for node in corners(bench):
            for _ in range(rig.config.injection_slots.most + 1):
                bench.send(node, rectangle)
            bench.send(node, bench.whole)
            bench.send_random(3)
            corner_fields = {f"dest_{name}": value for name, value in rectangle._asdict().items()}
            flit = {"source_x": node[0], "source_y": node[1], **corner_fields}
            faults[node] = fault_of(OUTSIDE, Direction.LOCAL, flit)
            await bench.settle(faults)
        rig.write("fault_clear", 1)
        await rig.step()
        rig.write("fault_clear", 0)
        await bench.settle()


@case(cycles=2 << TIME_BITS, when=lambda config: config.classes > 1)
async def births_count_the_cycles_all_the_way_round(rig: Rig[MeshConfig]) -> None:
    bench = Bench(rig)
    while rig.cycle < 1 << TIME_BITS:
        await rig.skip(bench.random.randrange(1000))
        bench.send_random(1)
        await bench.settle()


@case(cycles=patience)
async def a_reset_in_mid_traffic_leaves_it_empty(rig: Rig[MeshConfig]) -> None:
    bench = Bench(rig, idle=0.1, stall=0.6)
    for _ in range(5):
        bench.send(bench.nodes[-1], Rectangle.at((rig.config.columns, 0)))
        bench.send_random(30)
        await rig.step(bench.random.randrange(3, 40))
        await bench.reset()
        await bench.settle()
        bench.send_random(10)
        await bench.settle()
