"""A constrained-random test of one position's two torus routers, with no node attached.

With the routers alone, any flit can arrive at any time. `router_bench.py` checks every cycle, and the
`tensix_noc` and `tensix_dram` regressions both run `try_every_rule` on `LoneRouters`. A flit's "birth" is the
timestamp that arbitration compares.
"""

from collections.abc import Callable
from random import Random
from typing import Any

from amaranth import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ....hw.noc.link.flit import COORDINATE_BITS, TIME_BITS
from ....hw.tensix.torus.packet import CLASSES, FLIT
from ....hw.tensix.torus.router import TorusNode
from ....hw.tensix.torus.routing import LOCAL, PORTS
from ....hw.tensix.torus.topology import TRAVEL
from ...kit import Beat, Rig
from .router_bench import Bench

NOCS = range(len(TRAVEL))
PLACES = (((0, 0), 4, 4), ((3, 3), 4, 4), ((2, 1), 5, 4), ((128, 127), 255, 200), ((254, 199), 255, 200))
"""A router's coordinates, and its torus's columns and rows. In a corner, both links of one NoC wrap."""


class LoneRouters(TorusNode):
    """The top level: a router for each NoC, with its local send and receive streams as ports."""

    def __init__(self, config: Any) -> None:
        streams = {"send": In(stream.Signature(FLIT)), "receive": Out(stream.Signature(FLIT))}
        members = {name: member.array(len(CLASSES)) for name, member in streams.items()} | {"idle": Out(1)}
        ports = {f"noc{noc}_{name}": member for noc in NOCS for name, member in members.items()}
        super().__init__(ports, ring=config.ring)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for noc, router in enumerate(self.add_routers(m)):
            m.d.comb += getattr(self, f"noc{noc}_idle").eq(router.idle)
            for kind in CLASSES:
                wiring.connect(m, wiring.flipped(getattr(self, f"noc{noc}_send")[kind]), router.send[kind])
                wiring.connect(
                    m, router.receive[kind], wiring.flipped(getattr(self, f"noc{noc}_receive")[kind])
                )
        return m


def routes(bench: Bench, random: Random) -> dict[int, list[Beat]]:
    """For each router input, random sources and destinations whose route passes through it.

    Some of those for the local input have no receiver.
    """
    torus, found = bench.torus, {port: [] for port in PORTS}
    onwards = -1 if torus.noc else 1
    while min(map(len, found.values())) < 30:
        flit = {"skip_source": random.getrandbits(1)}
        for axis, here, size in zip("xy", bench.here, (torus.columns, torus.rows), strict=True):
            source, start = (
                random.choice((here, here, here - onwards, here + onwards, random.randrange(size))) % size
                for _ in range(2)
            )
            end = (start + onwards * random.randrange(3)) % size
            flit |= {f"source_{axis}": source, f"dest_{axis}0": start, f"dest_{axis}1": end}
            if random.random() < 0.05:
                flit[f"dest_{axis}{random.getrandbits(1)}"] = random.randrange(size, 1 << COORDINATE_BITS)
        own = (flit["source_x"], flit["source_y"]) == bench.here
        for entry in {*bench.exits(flit), *[LOCAL] * own}:
            found[entry].append(flit)
    return found


async def try_every_rule(rig: Rig[Any]) -> None:
    """Runs light and then contended traffic at each of `PLACES`.

    Contending flits have timestamps that are equal or differ in one bit. The reset between places comes while
    flits are still in flight.
    """
    benches, random = [Bench(rig, noc) for noc in NOCS], rig.new_random()

    async def run(count: int, forks: int, birth: Callable[[], int]) -> None:
        """Each flit is the one with the most branches, of `forks` that are drawn."""
        for bench, choices in zip(benches, known, strict=True):
            for entry in list(PORTS) * count:
                drawn = random.sample(choices[entry], forks)
                flit = max(drawn, key=lambda flit: len(bench.exits(flit).get(entry, ())))
                bench.send(entry, flit | {"birth": birth()})
        while any(bench.pending for bench in benches):
            rig.write("now", birth())
            await rig.step()

    for here, columns, rows in PLACES:
        await rig.reset()
        for pin, value in zip(("x", "y", "columns", "rows"), (*here, columns, rows), strict=True):
            rig.write(pin, value)
        for bench in benches:
            bench.start(here, columns, rows)
            bench.disturb(0.8, 0)
        known = [routes(bench, random) for bench in benches]
        await run(20, 1, lambda: random.getrandbits(TIME_BITS))
        await rig.until(lambda: all(bench.settled for bench in benches))
        for bit in range(TIME_BITS):
            for bench in benches:
                bench.disturb(0, random.choice((0.3, 0.7, 0.8)))
            base = random.getrandbits(TIME_BITS)
            await run(48, 4, lambda base=base, bit=bit: base ^ random.getrandbits(1) << bit)
    await rig.until(lambda: all(bench.settled for bench in benches))
