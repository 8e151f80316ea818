"""Drivers and a cycle-accurate checker for one router of a Tensix torus, which `lone_routers.py` uses.

The reference models of routing (`Torus`) and of arbitration (`Schedule`) predict each flit's outputs, virtual
channel and cycle of departure, as well as each credit and `idle`.
"""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from typing import Any

from ....hw.noc.link.flit import CREDIT_BITS
from ....hw.tensix.torus.packet import CHANNELS, CLASSES
from ....hw.tensix.torus.router import local_slots, ring_slots
from ....hw.tensix.torus.routing import FIRST, LOCAL, SECOND
from ....hw.tensix.torus.topology import TRAVEL, link_names
from ....sim.golden.noc.arbitration import PortChannel, Schedule
from ....sim.golden.noc.credits import has_credit
from ....sim.golden.noc.mesh import Node, neighbour
from ....sim.golden.tensix.torus import Torus
from ...kit import Beat, Rig, unpack
from ...noc.flits import flow_of, rectangle_of
from ...noc.links import Receiver, Sender

RINGS = (FIRST, SECOND)


@dataclass
class Visit:
    """A flit in the router's buffers, with the input and channel by which it came."""

    flit: Beat
    entry: PortChannel
    branches: int
    """Those that it has still to take."""


class Bench:
    """Drives and checks the router of NoC n: its links, `noc<n>_send`, `noc<n>_receive` and `noc<n>_idle`."""

    def __init__(self, rig: Rig[Any], noc: int) -> None:
        self._rig, self._noc, self._random = rig, noc, rig.new_random()
        self._slots = ring_slots(rig.config.ring)
        self._local_slots = local_slots(rig.config.ring)
        size = {"classes": CHANNELS, "slots": self._slots}
        links = {ring: link_names(noc, way) for ring, way in zip(RINGS, TRAVEL[noc], strict=True)}
        self._receivers = {ring: Receiver(rig, out, **size) for ring, (out, _) in links.items()}
        self._senders = {ring: Sender(rig, in_, **size) for ring, (_, in_) in links.items()}
        self._sources = [rig.source(f"noc{noc}_send_{kind}") for kind in CLASSES]
        self._sinks = [rig.sink(f"noc{noc}_receive_{kind}") for kind in CLASSES]
        self.start((0, 0), 1, 1)
        rig.each_cycle(self._observe)

    def start(self, here: Node, columns: int, rows: int) -> None:
        """Restarts the model, for a router at `here` in a torus of this size. Call it with `Rig.reset`."""
        for agent in (*self._senders.values(), *self._receivers.values()):
            agent.reset()
        self.here, self.torus = here, Torus(self._noc, columns, rows)
        self._schedule: Schedule[Visit] = Schedule(
            (self._local_slots, self._slots, self._slots), lambda _, out: out
        )
        self._exits: dict[object, dict[int, list[int]]] = {}
        self._unsent: list[deque[Beat]] = [deque() for _ in CLASSES]
        self._spent: Counter[int] = Counter()
        self._next_class = 0
        self._held = 0
        self._freed: Counter[PortChannel] = Counter()
        """The slots that came free in the cycle before."""
        self._on_links: dict[tuple[int, int], Beat] = {}
        """By ring, and the cycle in which it should leave."""
        self._ejected: list[deque[Beat]] = [deque() for _ in CLASSES]
        self._received: list[int] = []

    @property
    def pending(self) -> bool:
        return any(self._unsent) or any(sender.pending for sender in self._senders.values())

    @property
    def settled(self) -> bool:
        links = (*self._senders.values(), *self._receivers.values())
        return not self.pending and self._idle and all(link.settled for link in links)

    def disturb(self, idle: float, stall: float) -> None:
        for source in (*self._senders.values(), *self._sources):
            source.idle = idle
        for sink in (*self._receivers.values(), *self._sinks):
            sink.stall = stall * self._random.uniform(0.5, 1.15)

    def exits(self, flit: Beat) -> dict[int, list[int]]:
        """The outputs that the flit's multicast tree takes at this router, for each input that it uses."""
        packet = flow_of(flit)[0], rectangle_of(flit), 0, bool(flit["skip_source"])
        if packet not in self._exits:
            ports = defaultdict(
                int, {way.opposite: n for n, way in zip(RINGS, TRAVEL[self._noc], strict=True)}
            )
            self._exits[packet] = {
                ports[buffer.port]: [ports[following.port] for following in forks]
                for buffer, forks in self.torus.tree(*packet).items()
                if buffer.node == self.here
            }
        return self._exits[packet]

    def send(self, entry: int, flit: Beat) -> None:
        """Queues a flit at an input. Omitted fields are random, as are those that the router must fill in."""
        ports = self._rig.monitor(f"noc{self._noc}_send_0").stream.ports
        noise = {field: self._random.getrandbits(port.width) for field, port in ports.items()}
        if entry == LOCAL:
            kind = self._random.choice(CLASSES)
            self._sources[kind].send(noise | flit | {axis: noise[axis] for axis in ("source_x", "source_y")})
            self._unsent[kind].append(noise | flit | {"channel": kind})
        else:
            self._senders[entry].send(noise | flit)

    @property
    def _idle(self) -> bool:
        return not (self._held or self._freed or self._on_links or any(self._ejected) or self._received)

    def _observe(self) -> None:
        rig = self._rig
        assert rig.read(f"noc{self._noc}_idle") == self._idle, f"NoC {self._noc}'s idle is wrong"
        freed, self._freed = self._freed, Counter()
        received, self._received = self._received, self._receive()
        self._depart()
        for kind in received:
            self._schedule.credit(LOCAL, kind, 1)
        self._inject()
        for kind in CLASSES:
            self._spent[kind] -= freed[LOCAL, kind]
        for ring, sender in self._senders.items():
            owed = [channel for channel in range(CHANNELS) for _ in range(freed[ring, channel])]
            assert sender.returned == owed, f"{sender.link} returned credits {sender.returned}, not {owed}"
            if sender.monitor.transferred:
                self._arrive(ring, sender.monitor.beats[-1])

    def _receive(self) -> list[int]:
        """The classes of which the node took a flit."""
        taken = []
        for kind, queue in enumerate(self._ejected):
            monitor = self._rig.monitor(name := f"noc{self._noc}_receive_{kind}")
            assert self._rig.read(f"{name}_valid") == bool(queue), f"{name} should hold {len(queue)} flits"
            if monitor.transferred:
                assert monitor.beats[-1] == queue.popleft(), f"{name} gave the wrong flit"
                taken.append(kind)
        return taken

    def _depart(self) -> None:
        cycle = self._rig.cycle
        for (port, channel), visit in self._schedule.step().items():
            flit = visit.flit | {"channel": channel}
            if port == LOCAL:
                self._ejected[channel].append(flit)
            else:
                self._on_links[port, cycle + self._rig.config.hop_cycles - 1] = flit
            visit.branches -= 1
            if not visit.branches:
                self._held -= 1
                self._freed[visit.entry] += 1
        for ring, receiver in self._receivers.items():
            left = receiver.monitor.beats[-1] if receiver.monitor.transferred else None
            due = self._on_links.pop((ring, cycle), None)
            assert left == due, f"{receiver.link} gave {left}, but arbitration should have chosen {due}"
            if receiver.credit_monitor.transferred:
                counts = unpack(receiver.credit_monitor.beats[-1]["count"], CREDIT_BITS, CHANNELS)
                for channel, count in enumerate(counts.tolist()):
                    self._schedule.credit(ring, channel, count)

    def _inject(self) -> None:
        """Checks the round-robin choice among the local classes that have a credit."""
        names = [f"noc{self._noc}_send_{kind}" for kind in CLASSES]
        offered = [kind for kind in CLASSES if self._rig.read(f"{names[kind]}_valid")]
        asking = [kind for kind in offered if has_credit(self._local_slots, self._spent, kind)]
        chosen = sorted(asking, key=lambda kind: kind < self._next_class)[:1]
        taken = [kind for kind in CLASSES if self._rig.monitor(names[kind]).transferred]
        assert taken == chosen, f"NoC {self._noc} took classes {taken} of {offered}"
        for kind in taken:
            flit = self._unsent[kind].popleft()
            self._spent[kind] += 1
            self._next_class = kind + 1
            if self.exits(flit):
                self._arrive(LOCAL, flit | {"birth": self._rig.read("now")})
            else:
                self._freed[LOCAL, kind] += 1

    def _arrive(self, entry: int, flit: Beat) -> None:
        crossed, kind = divmod(flit["channel"], len(CLASSES))
        beyond_dateline = {ring for ring in RINGS if self._wraps(ring) or (crossed and ring == entry)}
        exits = [(port, kind + len(CLASSES) * (port in beyond_dateline)) for port in self.exits(flit)[entry]]
        self._held += 1
        visit = Visit(flit, (entry, flit["channel"]), len(exits))
        self._schedule.arrive(visit, flit["birth"], visit.entry, exits)

    def _wraps(self, ring: int) -> bool:
        """Whether this router's link on `ring` is the wrap-around link, which crosses the dateline."""
        x, y = neighbour(self.here, TRAVEL[self._noc][RINGS.index(ring)])
        return not (0 <= x < self.torus.columns and 0 <= y < self.torus.rows)
