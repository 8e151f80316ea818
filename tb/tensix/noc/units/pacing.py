"""The parameters that slow a node down to a card's pace, each to the cycle, on the units that have them."""

from dataclasses import replace
from itertools import product
from typing import Any

from .....hw.config import TensixNocConfig
from .....hw.tensix.noc.client import ClientUnit
from .....hw.tensix.noc.interface import NocInterface
from .....hw.tensix.noc.reservation import PACKET_FLITS, PathReservation
from .....hw.tensix.noc_ports import ATOMICS, NOCS, PLACE_BITS, Op
from .....hw.tensix.torus.packet import REQUEST, RESPONSE, Kind
from .....sim.golden.noc.mesh import Rectangle
from .....sim.golden.tensix.torus import Torus
from ....kit import Rig, case
from ....kit.pins import Pins
from ....kit.side_by_side import SideBySide

NocRig = Rig[TensixNocConfig]
SLOW = {"endpoint_cycles": 5, "read_interval": 7, "write_interval": 4, "reserve_cycles": 3}


def slowed(config: TensixNocConfig) -> TensixNocConfig:
    """Each of these parameters that is at its default, and so has no logic, takes its value in `SLOW`."""
    unset = [name for name in SLOW if getattr(config, name) == getattr(TensixNocConfig, name)]
    return replace(config, **{name: SLOW[name] for name in unset})


class PacedUnits(SideBySide):
    def __init__(self, config: TensixNocConfig) -> None:
        config = slowed(config)
        sizes = {"tags": config.transfers, "hop_cycles": config.reserve_cycles}
        super().__init__(
            client=ClientUnit(config, writers=1),
            slow=NocInterface(config),
            quick=NocInterface(replace(config, endpoint_cycles=0)),
            **{f"reservation_{noc}": PathReservation(noc=noc, **sizes) for noc in range(NOCS)},
        )


@case(cycles=12_000, top=PacedUnits)
async def reads_keep_their_interval_and_other_transfers_theirs(rig: NocRig) -> None:
    config, random = slowed(rig.config), rig.new_random()
    intervals = {True: config.read_interval, False: config.write_interval}
    Pins(rig, "client_").write(columns=1, rows=1, has_tag=0b11, issue_ready=1, port_response_ready=1)
    ops = random.choices((Op.READ, Op.READ, Op.READ, Op.WRITE, Op.WRITE, *ATOMICS), k=150)
    for op in ops:
        rig.source("client_port_command", 0).send({"op": op, "noc": random.getrandbits(1), "length": 4})
    issues = rig.monitor("client_issue")
    while len(issues.cycles) < len(ops):
        await rig.step()
        assert not rig.read("client_port_wait_blocked"), "an interval is work, and not a wait"
    allowed = dict.fromkeys(intervals, 0)
    soonest = issues.cycles[0]
    for op, cycle in zip(ops, issues.cycles, strict=True):
        is_read = op is Op.READ
        assert cycle == max(soonest, allowed[is_read]), f"a {op.name} was issued in cycle {cycle}"
        soonest, allowed[is_read] = cycle + 1, cycle + intervals[is_read]
    await rig.until(lambda: rig.read("client_idle"))
    assert rig.cycle == max(*allowed.values(), soonest + 1), "it must be idle just as its timers stop"


@case(cycles=20_000, top=PacedUnits)
async def an_endpoint_delays_each_request_and_each_completion(rig: NocRig) -> None:
    """Two interfaces get the same atomics and answers. One has no `endpoint_cycles`."""
    latency, random, names = slowed(rig.config).endpoint_cycles, rig.new_random(), ("quick", "slow")
    sent = {name: rig.monitor(f"{name}_send_{REQUEST}") for name in names}
    fetched = {name: rig.monitor(f"{name}_fetched") for name in names}

    async def offer(stream: str, beat: dict[str, Any]) -> None:
        for name in names:
            rig.source(f"{name}_{stream}", 0).send(beat)
        await rig.step(random.choice((1, 1, 2, 9)))

    async def settle() -> None:
        await rig.step()
        await rig.until(lambda: rig.read("slow_idle") and rig.read("quick_idle"))
        for monitors in (sent, fetched):
            quick, slow = monitors.values()
            assert slow.beats == quick.beats, "it was idle with a request or a completion on its way"
            assert slow.cycles == [cycle + latency for cycle in quick.cycles]

    for name in names:
        rig.sink(f"{name}_send_{REQUEST}", 0)
    for count in (1, *[rig.config.transfers] * 4):
        for _ in range(count):
            atomic = {"kind": Kind.SWAP, "fetch": 1, "width": 1, "height": 1}
            await offer("issue", atomic | {"operands_value": random.getrandbits(32)})
        await settle()
        for tag in random.sample(range(count), count):
            answer = {"header_kind": Kind.ACK, "header_tag": tag, "header_last": 1}
            await offer(f"receive_{RESPONSE}", answer | {"data": random.getrandbits(32)})
        await settle()
    assert len(fetched["slow"].beats) == 1 + 4 * rig.config.transfers


class Reserver:
    """Sends transfers through one NoC's `PathReservation`, and checks how long each flit is held."""

    def __init__(self, rig: NocRig, noc: int) -> None:
        self._rig, self._random, self._noc = rig, rig.new_random(), noc
        self._hop_cycles = slowed(rig.config).reserve_cycles
        self._pins = Pins(rig, f"reservation_{noc}_")
        self._flits = rig.monitor(f"reservation_{noc}_o")
        self._is_reserved = False
        self.move(1)

    def move(self, largest_side: int) -> None:
        columns, rows = (self._random.randint(1, largest_side) for _ in range(2))
        self._torus = Torus(self._noc, columns, rows)
        self._here = self._random.choice(self._torus.nodes)
        x, y = self._here
        self._pins.write(x=x, y=y, columns=columns, rows=rows)

    async def send(self, *, flits: int, multicast: bool, linked: bool) -> None:
        rig, pins, random, torus = self._rig, self._pins, self._random, self._torus
        tag = random.randrange(rig.config.transfers)
        # Another tag has the opposite link.
        for each, is_linked in {(tag + 1) % rig.config.transfers: not linked, tag: linked}.items():
            pins.write(issued_valid=1, issued_tag=each, issued_linked=is_linked)
            await rig.step()
        pins.write(issued_valid=0, issued_linked=not linked)
        await rig.step()
        start, end = (random.choice((self._here, *random.choices(torus.nodes, k=3))) for _ in range(2))
        receivers = torus.receivers(self._here, Rectangle(*start, *end))
        # The farthest receiver is in the farthest column and the farthest row.
        edges = {(x, receivers[0][1]) for x, _ in receivers}, {(receivers[0][0], y) for _, y in receivers}
        far_x, far_y = (max(edge, key=lambda node: torus.hops(self._here, node)) for edge in edges)
        wait = 3 + torus.hops(self._here, (far_x[0], far_y[1])) * self._hop_cycles
        corners = dict(zip(("dest_x0", "dest_y0", "dest_x1", "dest_y1"), (*start, *end), strict=True))
        for number in range(1, flits + 1):
            flit = corners | {
                "header_multicast": multicast,
                "header_tag": tag,
                "header_last": number == flits,
            }
            await self._pass(flit, wait if multicast and not self._is_reserved else 0)
            if multicast:
                self._is_reserved = linked or (number < flits and number % PACKET_FLITS != 0)

    async def _pass(self, flit: dict[str, int], wait: int) -> None:
        """The flit is offered on `o` after `wait` cycles, whether or not the router is ready."""
        pins, flit = self._pins, flit | {"data": self._random.getrandbits(512)}
        pins.write(i_valid=1, **{f"i_{name}": value for name, value in flit.items()})
        waited = 0
        while True:
            pins.write(o_ready=(ready := self._random.random() < 0.7))
            await self._rig.step()
            pins.expect({"o_valid": waited >= wait, "i_ready": ready and waited >= wait})
            if pins["i_ready"]:
                break
            waited += 1
        pins.expect({f"o_{name}": value for name, value in flit.items()})
        pins.write(i_valid=0)


@case(cycles=lambda config: 8000 * (2 + slowed(config).reserve_cycles), top=PacedUnits)
async def a_multicast_waits_for_its_path_unless_the_last_was_linked(rig: NocRig) -> None:
    random = rig.new_random()
    for noc in range(NOCS):
        reserver = Reserver(rig, noc)
        for largest_side in (*[5] * 30, *[1 << PLACE_BITS] * 6):
            reserver.move(largest_side)
            for _ in range(3):
                multicast, linked = random.random() < 0.8, random.random() < 0.3
                await reserver.send(flits=random.randint(1, 3), multicast=multicast, linked=linked)
        reserver.move(5)
        for linked, flits in product((True, False), (PACKET_FLITS + 1, PACKET_FLITS)):
            await reserver.send(flits=flits, multicast=True, linked=linked)
