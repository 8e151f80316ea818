"""The test environment of `router`: link drivers and scoreboards on all five ports.

Whatever a test sends, the reference model predicts each flit's outputs, the cycle in which it leaves
(`departures.py`) and any fault. `audit.py` checks the rest. The tests in this folder and
`tb/noc/mesh/lone_router.py` build on it.
"""

from ....hw.config import RouterConfig
from ....hw.noc.link.flit import COORDINATE_BITS, TIME_BITS
from ....hw.noc.topology import Direction
from ....sim.golden.noc import mesh as noc
from ....sim.golden.noc.mesh import Node, Rectangle
from ...kit import Beat, Rig
from ..flits import ASTRAY, NONE, OUTSIDE, OVERFLOW, fault_of, flow_of, random_flit, read_fault, rectangle_of
from ..links import router_receiver, router_sender
from .audit import History, Visit
from .departures import Departures

LOCAL = Direction.LOCAL


class Bench:
    """Checks flits and the fault report in every cycle, and the credits, counters and `idle` in `settle`."""

    def __init__(self, rig: Rig[RouterConfig], *, idle: float = 0, stall: float = 0) -> None:
        self.rig, self.random = rig, rig.new_random()
        self.senders = {side: router_sender(rig, f"{side.label}_in", side, idle=idle) for side in Direction}
        self.receivers = {
            side: router_receiver(rig, f"{side.label}_out", side, stall=stall) for side in Direction
        }
        self._boards = {side: rig.scoreboard(f"{side.label}_out_flit", key=self._flow) for side in Direction}
        self.now = self.random.getrandbits(TIME_BITS)
        """The time in the cycle that has just ended."""
        self._start((2, 1), 5, 4)
        rig.each_cycle(self._observe)

    def _start(self, here: Node, columns: int, rows: int) -> None:
        self.here, self.columns, self.rows = here, columns, rows
        config = self.rig.config
        self.history = History(config)
        self._departures: Departures[Visit] = Departures(config, self.receivers.values())
        self.fault: Beat = {"cause": NONE}
        self._entries = {here: LOCAL}
        self._occupied = {side: [0] * self.rig.config.classes for side in Direction}
        for port, value in zip(("x", "y", "columns", "rows"), (*here, columns, rows), strict=True):
            self.rig.write(port, value)
        self.rig.write("now", self.now)

    async def reset(self, here: Node = (2, 1), columns: int = 5, rows: int = 4) -> None:
        for agent in (*self.senders.values(), *self.receivers.values()):
            agent.reset()
        await self.rig.reset()
        self._start(here, columns, rows)

    def beyond(self, *sides: Direction) -> Rectangle:
        """The smallest rectangle that holds the neighbours on `sides`."""
        xs, ys = zip(*(noc.neighbour(self.here, side) for side in sides), strict=True)
        return Rectangle(min(xs), min(ys), max(xs), max(ys))

    def flit(self, entry: Direction, rectangle: Rectangle, channel: int = 0, **fields: int) -> Beat:
        """A flit for the input `entry`, random except for what is given.

        No two inputs share a source, so a departing flit's source tells which input it came by.
        """
        while True:
            flit = random_flit(self.random, self.rig.config, rectangle, channel) | fields
            if entry == LOCAL or self._entries.setdefault(flow_of(flit)[0], entry) == entry:
                return flit

    def send(self, entry: Direction, rectangle: Rectangle, channel: int = 0, **fields: int) -> None:
        self.senders[entry].send(self.flit(entry, rectangle, channel, **fields))

    def send_random(self, count: int, *, faults: float = 0) -> None:
        """Queues `count` flits at each input, of which about a fraction `faults` need not be routable."""
        for entry in Direction:
            for _ in range(count):
                if self.random.random() < faults:
                    rectangle = Rectangle(*(self._coordinate(axis % 2) for axis in range(4)))
                elif not (rectangle := self._routable(entry)):
                    break
                channel = self.random.randrange(self.rig.config.classes)
                self.send(entry, rectangle, channel, skip_source=self.random.getrandbits(1))

    def _coordinate(self, axis: int) -> int:
        """A random coordinate on an axis, biased towards this router and the edge of the mesh."""
        size, here = (self.columns, self.rows)[axis], self.here[axis]
        choices = (here - 1, here, here, here + 1, size - 1, size, self.random.randrange(size))
        return self.random.choice(choices) % (1 << COORDINATE_BITS)

    def _routable(self, entry: Direction) -> Rectangle | None:
        """A random destination that is legal at the input `entry`, or None if that side has no neighbour."""
        while Rectangle.at(noc.neighbour(self.here, entry)).fits(self.columns, self.rows):
            (x0, x1), (y0, y1) = (sorted(self._coordinate(axis) for _ in range(2)) for axis in range(2))
            rectangle = Rectangle(x0, y0, x1, y1) if self.random.getrandbits(1) else Rectangle.at((x0, y1))
            if rectangle.fits(self.columns, self.rows) and noc.outputs(self.here, entry, rectangle):
                return rectangle
        return None

    async def exhaust(self, side: Direction, channel: int = 0) -> None:
        """Blocks a class at an output, and spends its credits."""
        receiver = self.receivers[side]
        receiver.blocked.add(channel)
        while receiver.has_room(channel):
            held = receiver.held[channel]
            self.send(LOCAL, self.beyond(side), channel)
            await self.rig.until(lambda held=held: receiver.held[channel] > held)
        await self.rig.step(2)

    async def arrivals(self) -> None:
        """Runs until every queued flit is in."""
        await self.rig.until(lambda: not any(sender.pending for sender in self.senders.values()))

    async def settle(self) -> list[Visit]:
        """Unblocks the outputs, empties the router, audits it, and gives the visits since the last time."""
        for receiver in self.receivers.values():
            receiver.blocked.clear()
        agents = (*self.senders.values(), *self.receivers.values())
        await self.rig.until(
            lambda: all(a.settled for a in agents) and not any(b.pending for b in self._boards.values())
        )
        await self.rig.step(self.rig.config.link_delay + 2)
        return self.history.audit(self.rig.read("flits"), self.rig.read("stalls"))

    def _flow(self, flit: Beat) -> tuple[Direction | None, int]:
        source, channel = flow_of(flit)
        return self._entries.get(source), channel

    def _observe(self) -> None:
        rig, history = self.rig, self.history
        assert (fault := read_fault(rig, "fault")) == self.fault, f"the fault is {fault}, not {self.fault}"
        if rig.read("fault_clear"):
            self.fault = {"cause": NONE}
        history.idle[rig.cycle] = bool(rig.read("idle"))
        self._depart()
        self.now = rig.read("now")
        for side, sender in self.senders.items():
            if sender.monitor.transferred:
                self._arrive(side, sender.monitor.beats[-1])
            for channel in sender.returned:
                self._occupied[side][channel] -= 1
                history.credits_out[side, channel, rig.cycle] += 1
        rig.write("now", (self.now + 1) % (1 << TIME_BITS))

    def _depart(self) -> None:
        cycle, history = self.rig.cycle, self.history
        dues = self._departures.step(cycle)
        for side, receiver in self.receivers.items():
            due, monitor = dues.get(side), receiver.monitor
            left = history.depart(side, self._flow(monitor.beats[-1]), cycle) if monitor.transferred else None
            assert left is due, f"{side.label}_out gave {left}, but arbitration should have chosen {due}"
            if receiver.credit_monitor.transferred:
                history.credits_in.append((side, cycle))

    def _is_full(self, entry: Direction, channel: int) -> bool:
        """Whether the input has no slot in which it could store a flit of that class."""
        slots, occupied = self.senders[entry].slots, self._occupied[entry]
        return (
            sum(occupied) == slots.total(len(occupied)) if slots.shared else occupied[channel] == slots.most
        )

    def _arrive(self, entry: Direction, flit: Beat) -> None:
        if entry == LOCAL:
            flit = flit | {"source_x": self.here[0], "source_y": self.here[1], "birth": self.now}
        rectangle, channel = rectangle_of(flit), flit.get("channel", 0)
        fits = rectangle.fits(self.columns, self.rows)
        sides = noc.outputs(self.here, entry, rectangle, bool(flit["skip_source"])) if fits else []
        if self._is_full(entry, channel):
            cause = OVERFLOW
        else:
            cause = OUTSIDE if not fits else NONE if sides or entry == LOCAL else ASTRAY
            self._occupied[entry][channel] += 1
            self.history.arrive(visit := Visit(entry, channel, flit["birth"], self.rig.cycle), sides)
            self._departures.arrive(visit, visit.birth, entry, channel, sides)
            for side in sides:
                self._boards[side].expect(flit, inputs=f"{entry.label}_in in cycle {self.rig.cycle}")
        if cause != NONE and self.fault["cause"] == NONE:
            self.fault = fault_of(cause, entry, flit)
