"""The `link_bridge` testbench. Its long link is looped back, so that one bridge is both ends."""

from collections import deque
from itertools import product

from ....hw.config import LinkBridgeConfig, RouterConfig
from ....sim.golden.noc.mesh import Rectangle
from ...kit import Beat, Rig, case
from ..flits import random_flit
from ..links import MOST_CREDITS, Receiver, Sender

REGRESSION = (
    LinkBridgeConfig(data_bytes=13, header_bits=3, slots=0, link_latency=25, link_bytes_per_cycle=3),
    LinkBridgeConfig(data_bytes=1, header_bits=1, classes=1, slots=4, link_latency=6, link_bytes_per_cycle=9),
)
CROSSING = 3
"""Cycles that a flit spends in the two bridges."""


def patience(config: LinkBridgeConfig) -> int:
    return (
        int((3000 + 40 * config.depth * config.classes) / config.flits_per_cycle) + 100 * config.link_latency
    )


class Bench:
    """Checks that every flit comes back once, intact and in order, that no buffer overflows, and `idle`."""

    def __init__(self, rig: Rig[LinkBridgeConfig], *, idle: float = 0, stall: float = 0) -> None:
        config, self.rig, self.random = rig.config, rig, rig.new_random()
        self.sender = Sender(rig, "near_in", classes=config.classes, slots=config.link_slots, idle=idle)
        self.receiver = Receiver(
            rig, "near_out", classes=config.classes, slots=config.link_slots, stall=stall
        )
        self.far, self._flits = rig.monitor("far_out_flit"), config.part(RouterConfig)
        self._board = rig.scoreboard("near_out_flit", key=lambda flit: flit.get("channel"))
        self.sender.monitor.on_beat(self._board.expect)
        ends = (("far_out_flit", "far_in_flit"), ("far_in_credit", "far_out_credit"))
        self._wires = [
            (rig.monitor(start), deque[Beat | None](), rig.source(end, idle=0)) for start, end in ends
        ]
        self._was_idle = False
        rig.each_cycle(self._carry)

    def send(self, count: int, channel: int | None = None, **fields: int) -> None:
        for _ in range(count):
            chosen = self.random.randrange(self.rig.config.classes) if channel is None else channel
            flit = random_flit(self.random, self._flits, Rectangle(*self.random.randbytes(4)), chosen)
            self.sender.send(flit | {"skip_source": self.random.getrandbits(1)} | fields)

    async def settle(self) -> None:
        await self.rig.until(
            lambda: self.sender.settled and self.receiver.settled and not self._board.pending
        )
        await self.rig.step(self.rig.config.link_latency + self.rig.config.data_bytes + 2)
        assert self.rig.read("idle"), "the bridge is empty and not idle"

    async def reset(self) -> None:
        for agent in (self.sender, self.receiver):
            agent.reset()
        for _, wire, _ in self._wires:
            wire.clear()
        await self.rig.reset()

    def _carry(self) -> None:
        for monitor, wire, source in self._wires:
            wire.append(monitor.beats[-1] if monitor.transferred else None)
            if len(wire) == self.rig.config.link_latency and (beat := wire.popleft()):
                source.send(beat)
        outputs = (self.receiver.monitor, self.sender.credit_monitor, *(end for end, _, _ in self._wires))
        inputs = (self.sender.monitor, self.rig.monitor("far_in_flit"))
        moved, idle = any(monitor.transferred for monitor in outputs), bool(self.rig.read("idle"))
        assert not (idle and moved), "something left while it was idle"
        assert idle or not self._was_idle, "it stopped being idle though no flit came"
        self._was_idle = idle and not any(monitor.transferred for monitor in inputs)


@case(cycles=patience)
async def showcase(rig: Rig[LinkBridgeConfig]) -> None:
    """Three flits go down the long link and come back. Then twenty, in any class."""
    bench = Bench(rig, stall=0.2)
    with rig.in_view():
        for number in (1, 2, 3):
            bench.send(1, channel=0, data=number)
        await rig.until(lambda: len(bench.receiver.monitor.beats) == 3)
        await rig.step(2)
    bench.send(20)
    await bench.settle()


@case(cycles=patience)
async def a_lone_flit_takes_the_latency_and_three_cycles(rig: Rig[LinkBridgeConfig]) -> None:
    bench = Bench(rig)
    for channel in range(rig.config.classes):
        bench.send(1, channel)
        await bench.settle()
        took = bench.receiver.monitor.cycles[-1] - bench.sender.monitor.cycles[-1]
        assert took == rig.config.link_latency + CROSSING, f"it took {took} cycles"


@case(cycles=patience, when=lambda config: config.link_slots.most >= 4)
async def one_class_or_all_fill_the_link_and_no_more(rig: Rig[LinkBridgeConfig]) -> None:
    bench, count = Bench(rig), 5 * rig.config.depth
    for channel in (*range(rig.config.classes), None):
        bench.send(count, channel)
        await bench.settle()
        cycles = [cycle - bench.far.cycles[-count] for cycle in bench.far.cycles[-count:]]
        rate = min(rig.config.link_bytes_per_cycle, rig.config.data_bytes)
        assert cycles == [n * rig.config.data_bytes // rate for n in range(count)], f"they left in {cycles}"


@case(cycles=patience)
async def a_blocked_class_fills_its_buffer_and_stops_no_other(rig: Rig[LinkBridgeConfig]) -> None:
    bench, config = Bench(rig), rig.config
    for channel in range(config.classes):
        before, others = len(bench.far.beats), [other for other in range(config.classes) if other != channel]
        bench.receiver.blocked = {channel}
        for each in (channel, *others):
            bench.send(2 * config.depth + 3 * config.link_slots.most, each)
        await rig.until(lambda others=others: not any(map(bench.sender.queued, others)))
        await rig.step(
            int(2 * (config.depth + config.link_slots.most) / config.flits_per_cycle)
            + 2 * config.link_latency
        )
        crossed = sum(flit.get("channel", 0) == channel for flit in bench.far.beats[before:])
        assert 0 < crossed - config.depth - config.link_slots.most <= 2, (
            f"{crossed} flits of the blocked class crossed"
        )
        bench.receiver.blocked = set()
        await bench.settle()


@case(cycles=patience, when=lambda config: config.classes > 1 and config.slots == 4 and config.depth >= 8)
async def classes_that_wait_take_turns_at_both_ends(rig: Rig[LinkBridgeConfig]) -> None:
    bench, config = Bench(rig), rig.config
    bench.receiver.blocked = set(classes := range(config.classes))
    for _, channel in product(range(config.depth), classes):
        bench.send(1, channel)
    await rig.until(lambda: len(bench.far.beats) == config.depth * config.classes)
    await rig.step(config.link_latency + CROSSING)
    for channel in classes:
        bench.receiver.release(channel, MOST_CREDITS)
        await rig.step()
    await rig.step(config.slots * config.classes)
    bench.receiver.blocked = set()
    await bench.settle()
    for monitor in (bench.far, bench.receiver.monitor):
        order = [flit["channel"] for flit in monitor.beats[: (config.slots + MOST_CREDITS) * config.classes]]
        assert order == [n % config.classes for n in range(len(order))], f"classes left as {order}"


@case(cycles=patience)
async def queues_fill_and_drain_while_flits_arrive(rig: Rig[LinkBridgeConfig]) -> None:
    """A receive queue is then read as it is written, so its banks conflict, and two are read at once."""
    bench, config = Bench(rig), rig.config
    half_a_queue = int(config.depth / 2 / config.flits_per_cycle)
    classes = list(range(config.classes))
    for busy in (*([each] for each in classes), classes):
        for _ in range(8 * config.depth):
            bench.send(1, bench.random.choice(busy))
        while any(map(bench.sender.queued, busy)):
            bench.receiver.blocked = {bench.random.choice(busy)}
            await rig.step(len(busy) * bench.random.randint(half_a_queue, 2 * half_a_queue))
            bench.receiver.blocked = set()
            await rig.step(bench.random.randint(1, config.depth))
        await bench.settle()


@case(cycles=patience)
async def random_traffic_and_resets(rig: Rig[LinkBridgeConfig]) -> None:
    bench = Bench(rig)
    for bench.sender.idle, bench.receiver.stall in ((0, 0.8), (0.5, 0.5), (0.9, 0)):
        bench.send(100)
        await rig.step(bench.random.randrange(3, 40) + rig.config.link_latency)
        await bench.reset()
        bench.send(150)
        await bench.settle()
