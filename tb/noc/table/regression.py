"""The `table_router` testbench. Its tables are random, so that every entry of every kind is tried."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ....hw.config import RouterConfig, TableRouterConfig
from ....hw.noc.link.flit import TIME_BITS
from ....hw.noc.table.lookup import ENTRY_BITS, ROW_BITS, Part
from ....hw.noc.topology import Direction
from ....sim.golden.noc import tables
from ....sim.golden.noc.mesh import Rectangle
from ....sim.routing.tables import table_writes
from ...kit import Beat, Rig, case
from ..flits import ASTRAY, NONE, OUTSIDE, counters, fault_of, flow_of, random_flit, read_fault, rectangle_of
from ..links import router_receiver, router_sender
from ..mesh.lone_router import try_every_rule
from ..router.departures import Departures

REGRESSION = (
    TableRouterConfig(data_bytes=2, header_bits=3, slots=0),
    TableRouterConfig(
        data_bytes=1,
        header_bits=1,
        classes=1,
        slots=2,
        die_columns=15,
        die_rows=1,
        dies_across=16,
        dies_down=3,
    ),
)
LOCAL = Direction.LOCAL


class Bench:
    """Checks each output, the fault and `idle` in each cycle. `source_y` tells the inputs' flits apart."""

    def __init__(self, rig: Rig[TableRouterConfig], *, idle: float = 0.2, stall: float = 0.2) -> None:
        config, self.rig, self.random = rig.config, rig, rig.new_random()
        self.size = config.die_columns * config.dies_across, config.die_rows * config.dies_down + 1
        self.senders = [router_sender(rig, f"{side.label}_in", side, idle=idle) for side in Direction]
        self.receivers = [router_receiver(rig, f"{side.label}_out", side, stall=stall) for side in Direction]
        self._boards = [rig.scoreboard(f"{side.label}_out_flit", key=flow_of) for side in Direction]
        self.writes = rig.source("table")
        self._begin()
        self.move()
        rig.each_cycle(self._watch)
        for side, sender in zip(Direction, self.senders, strict=True):
            sender.monitor.on_beat(partial(self._enter, side))

    def _begin(self) -> None:
        self.tables: tables.Tables | None = None
        self.fault: Beat = {"cause": NONE}
        self._faults: dict[int, Beat] = {}
        self._sent, self._owed = [0] * len(Direction), 0
        self._departures: Departures[Beat] = Departures(self.rig.config.part(RouterConfig), self.receivers)
        self._arrivals: dict[int, list[tuple[Beat, Direction, list[Direction]]]] = {}

    async def reset(self) -> None:
        for agent in (*self.senders, *self.receivers):
            agent.reset()
        await self.rig.reset()
        self._begin()

    def move(self, *, core_off: bool = False) -> None:
        self.here, self.core_off, self.now = self.place(), core_off, self.random.getrandbits(TIME_BITS)
        pins = ("x", "y", "columns", "rows", "core_off", "now")
        for pin, value in zip(pins, (*self.here, *self.size, core_off, self.now), strict=True):
            self.rig.write(pin, value)

    def place(self) -> tuple[int, int]:
        return self.random.randrange(self.size[0]), self.random.randrange(self.size[1])

    def random_tables(self) -> tables.Tables:
        config, rng, anything = self.rig.config, self.rig.rng, (-1, 2**ENTRY_BITS - 1)
        dies = rng.integers(*anything, (config.dies_down + 1, config.dies_across))
        dies[rng.random(dies.shape) < 0.5] = LOCAL
        parts: tuple[Any, ...] = (
            dies,
            rng.integers(*anything, (config.die_rows, config.die_columns)),
            rng.integers(256, size=4),
        )
        return tables.Tables(*(np.broadcast_to(part, (*self.size[::-1], *part.shape)) for part in parts))

    def all_to(self, output: Direction) -> tables.Tables:
        chosen = self.random_tables()
        return tables.Tables(
            np.full_like(chosen.dies, LOCAL), np.full_like(chosen.nodes, output), chosen.reach
        )

    async def load(self, chosen: tables.Tables, *, entries: bool = True) -> None:
        """Afterwards it tries rows that do not exist, which must change nothing."""
        *rows, mode = table_writes(chosen, self.here)
        config, last = self.rig.config, 1 << ROW_BITS
        beyond = [(Part.NODES, row) for row in range(config.die_rows, last)]
        beyond += [(Part.DIES, row) for row in range(config.dies_down + 1, last)] + [(len(Part), 0)]
        for beat in (*rows * entries, mode, *({"part": part, "row": row, "word": 0} for part, row in beyond)):
            self.writes.send(beat)
        await self.rig.drain()
        await self.rig.step()
        self.tables, reach = chosen, [self.rig.read(f"mode_reach_{name}") for name in Rectangle._fields]
        assert self.rig.read("mode_enabled") and reach == chosen.reach[self.here[::-1]].tolist()

    def send(self, side: Direction, rectangle: Rectangle, **fields: int) -> None:
        flit = random_flit(
            self.random, self.rig.config, rectangle, self.random.randrange(self.rig.config.classes)
        )
        self.senders[side].send(flit | {"source_y": (self.here[1] + side) % 256, "skip_source": 0} | fields)

    def send_random(self, count: int) -> None:
        """Mostly unicasts. A few are for here, or only just for several nodes, or outside."""
        for side in [side for side in Direction if side != LOCAL or not self.core_off] * count:
            x, y = self.here if self.random.random() < 0.1 else self.place()
            wider, taller = (self.random.choice([0] * 12 + [1, 1 << self.random.randrange(8)]) for _ in "xy")
            corners = self.random.choice([(x, y, x ^ wider, y ^ taller)] * 20 + [(x, self.size[1]) * 2])
            self.send(side, Rectangle(*corners), skip_source=self.random.random() < 0.3)

    async def settle(self) -> None:
        agents = (*self.senders, *self.receivers)
        await self.rig.until(lambda: all(agent.settled for agent in agents))
        await self.rig.drain()
        await self.rig.until(lambda: all(agent.settled for agent in agents))
        await self.rig.step(3 + self.rig.config.link_delay)
        assert self.rig.read("idle"), "the router is empty and not idle"
        assert counters(self.rig.read("flits")) == self._sent, f"it should have counted {self._sent}"

    def _enter(self, side: Direction, flit: Beat) -> None:
        if side == LOCAL:
            if self.core_off:
                return
            flit = flit | {"source_x": self.here[0], "source_y": self.here[1], "birth": self.now}
        rectangle, skip, sides, cause = rectangle_of(flit), bool(flit["skip_source"]), [], OUTSIDE
        if rectangle.fits(*self.size):
            sides, astray = tables.outputs(self.tables, self.here, side, rectangle, skip, self.core_off)
            cause = ASTRAY if astray else NONE
        for output in sides:
            self._boards[output].expect(flit, inputs=f"{side.label}_in in cycle {self.rig.cycle}")
            self._sent[output] += 1
        at_switch = self.rig.cycle + bool(self.tables)
        self._arrivals.setdefault(at_switch, []).append((flit, side, list(sides)))
        if cause != NONE:
            self._faults.setdefault(at_switch, fault_of(cause, side, flit))

    def _watch(self) -> None:
        rig = self.rig
        assert read_fault(rig, "fault") == self.fault, f"{read_fault(rig, 'fault')} is not {self.fault}"
        assert not (self._owed and rig.read("idle")), f"idle with {self._owed} flits inside"
        self._owed = sum(board.pending for board in self._boards)
        dues = self._departures.step(rig.cycle)
        for side, receiver in zip(Direction, self.receivers, strict=True):
            left = flow_of(receiver.monitor.beats[-1]) if receiver.monitor.transferred else None
            due = flow_of(dues[side]) if side in dues else None
            assert left == due, f"{side.label}_out gave {left}, but arbitration should have chosen {due}"
        for flit, entry, sides in self._arrivals.pop(rig.cycle, ()):
            self._departures.arrive(flit, flit["birth"], entry, flit.get("channel", 0), sides)
        found = self._faults.pop(rig.cycle, {"cause": NONE})
        if rig.read("fault_clear") or self.fault["cause"] == NONE:
            self.fault = found
        rig.write("fault_clear", self.random.random() < 0.5)


@case(cycles=2000)
async def showcase(rig: Rig[TableRouterConfig]) -> None:
    """Traffic by XY routing, then by a table that sends all of it north, and then by a random table."""
    bench = Bench(rig)
    bench.send_random(3)
    await bench.settle()
    await bench.load(bench.all_to(Direction.NORTH))
    channel = {"channel": 0} if rig.config.classes > 1 else {}
    with rig.in_view():
        bench.send(Direction.WEST, Rectangle.at(bench.place()), data=11, **channel)
        bench.send(LOCAL, Rectangle.at(bench.place()), data=22, **channel)
        await bench.settle()
    await bench.load(bench.random_tables())
    bench.send_random(6)
    await bench.settle()


@case(cycles=100_000, when=lambda config: config.classes > 1)
async def until_its_table_is_enabled_it_is_a_router_to_the_cycle(rig: Rig[TableRouterConfig]) -> None:
    await try_every_rule(rig)


@case(cycles=100_000)
async def each_flit_goes_where_the_table_says_or_is_reported(rig: Rig[TableRouterConfig]) -> None:
    bench = Bench(rig)
    for turn in range(12):
        bench.move(core_off=turn % 3 == 2)
        await bench.load(bench.random_tables())
        for sender, receiver in zip(bench.senders, bench.receivers, strict=True):
            sender.idle, receiver.stall = bench.random.choice((0, 0.5)), bench.random.choice((0, 0.3, 0.7))
        bench.send_random(150)
        await bench.settle()


@case(cycles=50_000)
async def a_core_that_is_off_neither_sends_nor_receives(rig: Rig[TableRouterConfig]) -> None:
    bench = Bench(rig)
    for chosen in (None, bench.random_tables()):
        bench.move(core_off=True)
        await (bench.load(chosen) if chosen else rig.step())
        for _ in range(10):
            flit = random_flit(bench.random, rig.config, Rectangle.at(bench.place()), 0)
            bench.senders[LOCAL].send_without_credit(flit)
        bench.send_random(100)
        await bench.settle()
    assert not bench.receivers[LOCAL].monitor.beats


@case(cycles=5000)
async def every_turn_takes_two_cycles_by_table(rig: Rig[TableRouterConfig]) -> None:
    bench = Bench(rig, idle=0, stall=0)
    for output in Direction:
        await bench.load(bench.all_to(output))
        for side in (side for side in Direction if side != output or side == LOCAL):
            bench.send(side, Rectangle.at(bench.place()))
            await bench.settle()
            took = bench.receivers[output].monitor.cycles[-1] - bench.senders[side].monitor.cycles[-1]
            assert took == 2 + rig.config.link_delay * (output != LOCAL), (
                f"{side!r} to {output!r} took {took}"
            )


@case(cycles=100_000)
async def a_crowd_leaves_by_age_when_one_bit_tells_the_births_apart(rig: Rig[TableRouterConfig]) -> None:
    bench = Bench(rig, idle=0, stall=0.3)
    for output in Direction:
        await bench.load(bench.all_to(output))
        for bit, _, side in product(range(TIME_BITS), range(12), Direction):
            birth = bench.now ^ bench.random.getrandbits(1) << bit
            if side != output:
                bench.send(side, Rectangle.at(bench.place()), birth=birth)
        await bench.settle()


@case(cycles=50_000)
async def a_reset_disables_the_table_and_keeps_its_entries(rig: Rig[TableRouterConfig]) -> None:
    bench = Bench(rig, stall=0.6)
    await bench.load(chosen := bench.random_tables())
    for _ in range(6):
        bench.send_random(30)
        await rig.step(bench.random.randrange(3, 30))
        await bench.reset()
        bench.send_random(20)
        await bench.settle()
        await bench.load(chosen, entries=False)
