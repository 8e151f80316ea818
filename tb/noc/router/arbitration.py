"""Directed tests of the `router`'s arbitration, which run on `bench.py`.

They check that a blocked class or output delays no other traffic, that classes take turns, and that the
oldest flit wins. A flit's "birth" is the timestamp of its injection, which wraps round.
"""

from collections import Counter
from itertools import product

from ....hw.config import RouterConfig
from ....hw.noc.link.flit import TIME_BITS
from ....hw.noc.topology import Direction
from ...kit import Rig, case
from .audit import Visit, left_promptly
from .bench import Bench
from .timing import turns

LOCAL, EAST, WEST, SOUTH, NORTH = Direction
NEIGHBOURS = (EAST, WEST, SOUTH, NORTH)
PERIOD = 1 << TIME_BITS


def by_departure(visits: list[Visit]) -> list[Visit]:
    return sorted(visits, key=lambda visit: visit.freed)


@case(cycles=30_000, when=lambda config: config.classes > 1)
async def a_blocked_class_delays_no_other(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig)
    for blocked in range(rig.config.classes):
        for side in Direction:
            await bench.exhaust(side, blocked)
        for entry, sender in bench.senders.items():
            for _ in range(sender.slots.most):
                bench.send(entry, bench.beyond(*Direction), blocked)
        await bench.arrivals()
        for entry, side in turns(bench):
            bench.send(entry, bench.beyond(side), (blocked + 1) % rig.config.classes)
            await rig.step(3 + 2 * rig.config.link_delay)
        passing = [visit for visit in await bench.settle() if visit.channel != blocked]
        assert [visit.freed - visit.arrived for visit in passing] == [1] * len(turns(bench))


@case(cycles=30_000, when=lambda config: config.link_slots.most >= 2)
async def a_blocked_output_delays_no_other_flit_or_branch(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig)
    for entry, blocked in turns(bench):
        await bench.exhaust(blocked)
        others = [bench.beyond(side) for way_in, side in turns(bench) if way_in == entry and side != blocked]
        for rectangle in (bench.beyond(*Direction), *others):
            bench.send(entry, rectangle)
            await rig.step(5 + 2 * rig.config.link_delay)
        forked, *later = (await bench.settle())[bench.receivers[blocked].slots.most :]
        assert left_promptly(rig.config, forked, but=blocked), forked
        assert all(visit.arrived + 1 == visit.freed < forked.left[blocked] for visit in later), later


@case(cycles=5_000, when=lambda config: config.classes > 1 and config.slots >= 3)
async def an_output_alternates_among_classes(rig: Rig[RouterConfig]) -> None:
    bench, classes = Bench(rig), rig.config.classes
    for entries in (NEIGHBOURS[:classes], (WEST,) * classes):
        for _, (channel, entry) in product(range(30), enumerate(entries)):
            bench.send(entry, bench.beyond(LOCAL), channel, birth=(bench.now - 1_000 * channel) % PERIOD)
        order = [visit.channel for visit in by_departure(await bench.settle())]
        assert order == order[:classes] * 30, order


@case(cycles=5_000, when=lambda config: config.classes > 1 and config.slots >= 4)
async def a_class_keeps_its_turn_while_its_read_port_is_busy(rig: Rig[RouterConfig]) -> None:
    bench, classes, depth = Bench(rig), rig.config.classes, rig.config.slots // 2
    queues = list(product((SOUTH, NORTH), range(classes)))
    for side, channel in queues:
        await bench.exhaust(side, channel)
    for side, channel in queues * depth:
        bench.send(WEST, bench.beyond(side), channel)
    await bench.arrivals()
    visits = [visit for visit in by_departure(await bench.settle()) if visit.entry == WEST]
    for side in (SOUTH, NORTH):
        order = [visit.channel for visit in visits if side in visit.left]
        assert order == order[:classes] * depth, f"{side.label} sent the classes {order}"


@case(cycles=10_000, when=lambda config: config.link_slots.most >= 2)
async def equal_births_take_turns(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig)
    for stall, classes in product((0, 0.7), {1, min(2, rig.config.classes)}):
        bench.receivers[LOCAL].stall = stall
        for _, channel, entry in product(range(16), range(classes), NEIGHBOURS):
            bench.send(entry, bench.beyond(LOCAL), channel, birth=bench.now)
        served = [Counter(dict.fromkeys(NEIGHBOURS, 0)) for _ in range(classes)]
        for visit in by_departure(await bench.settle()):
            counts = served[visit.channel]
            counts[visit.entry] += 1
            assert max(counts.values()) - min(counts.values()) <= 2, f"at {visit}, turns are {served}"


async def queue_by_age(bench: Bench, side: Direction, channel: int, span: int) -> int:
    """Queues flits at every input for a blocked output, born over `span` cycles in which the time wraps."""
    await bench.exhaust(side, channel)
    bench.rig.write("now", span // 2)
    entries = [entry for entry, way_out in turns(bench) if way_out == side]
    depth = min(*(sender.slots.most for sender in bench.senders.values()), 4)
    births = bench.random.sample(range(-span // 2, span // 2), depth * len(entries))
    for index, entry in enumerate(entries):
        for birth in sorted(births[index :: len(entries)]):
            bench.send(entry, bench.beyond(side), channel, birth=birth % PERIOD)
    await bench.arrivals()
    await bench.rig.step(2)
    return len(births)


def signed_birth(visit: Visit) -> int:
    """The flit's timestamp as a signed number, so that those on either side of the wrap sort by age."""
    return (visit.birth + PERIOD // 2) % PERIOD - PERIOD // 2


@case(cycles=50_000)
async def the_earliest_birth_wins_across_the_wrap(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig)
    for side, span in product(Direction, (24, 600, 32_000)):
        channel, receiver = bench.random.randrange(rig.config.classes), bench.receivers[side]
        count = await queue_by_age(bench, side, channel, span)
        for _ in range(count):
            receiver.release(channel)
            await rig.step(3 + 2 * rig.config.link_delay)
        births = [signed_birth(visit) for visit in by_departure(await bench.settle())[-count:]]
        assert births == sorted(births), f"{side.label} sent the births {births}"


@case(cycles=50_000)
async def at_full_rate_the_input_whose_flit_was_eldest_a_cycle_ago_wins(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig)
    for side, span in product(Direction, (24, 32_000)):
        count = await queue_by_age(bench, side, bench.random.randrange(rig.config.classes), span)
        order = by_departure(await bench.settle())[-count:]
        for index, visit in enumerate(order):
            there_a_cycle_ago = [other for other in order if other.freed >= visit.freed - 1]
            eldest = min(there_a_cycle_ago, key=signed_birth)
            if any(other.entry == eldest.entry for other in order[index:]):
                assert visit.entry == eldest.entry, (
                    f"{side.label} sent {visit} ahead of the input of {eldest}"
                )


@case(cycles=20_000, when=lambda config: config.classes > 1 and not config.slots)
async def any_class_can_fill_the_pool_and_leaves_the_others_their_reserve(rig: Rig[RouterConfig]) -> None:
    bench = Bench(rig)
    for (side, receiver), first in product(bench.receivers.items(), range(rig.config.classes)):
        for channel in (first, *range(rig.config.classes)):
            await bench.exhaust(side, channel)
        reserved, shared = receiver.slots
        expected = [reserved + shared * (channel == first) for channel in range(rig.config.classes)]
        for channel in range(rig.config.classes):
            bench.send(side.opposite, bench.beyond(side), channel)
        await rig.step(10 + 2 * rig.config.link_delay)
        assert receiver.held == expected, f"{side.label} sent {receiver.held} flits, not {expected}"
        await bench.settle()


@case(cycles=100_000)
async def every_bit_of_a_birth_counts_in_a_crowd(rig: Rig[RouterConfig]) -> None:
    await crowd(Bench(rig, stall=0.3))


async def crowd(bench: Bench) -> None:
    """Every input multicasts to every output, with births that are equal or differ in one bit."""
    rig = bench.rig
    for bit in range(TIME_BITS):
        base = bench.random.randrange(PERIOD)
        for _, entry in product(range(24), Direction):
            birth, channel = (
                base ^ bench.random.getrandbits(1) << bit,
                bench.random.randrange(rig.config.classes),
            )
            bench.send(entry, bench.beyond(*Direction), channel, birth=birth)
        while any(sender.pending for sender in bench.senders.values()):
            rig.write("now", base ^ bench.random.getrandbits(1) << bit)
            await rig.step()
        await bench.settle()
