"""Tests of small tori made of Tensix routers alone, with their own top level and scoreboard.

They compare every delivery, and the load on every link and virtual channel, with the reference model,
`Torus`. `tests/hw/test_torus.py` runs them; they are in no block's regression.
"""

from collections import Counter
from itertools import product
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ....hw.common.shared import shared
from ....hw.config import TensixNocConfig
from ....hw.noc.link.flit import COORDINATE_BITS, TIME_BITS
from ....hw.tensix.torus.packet import CLASSES, FLIT
from ....hw.tensix.torus.router import TorusRouter
from ....hw.tensix.torus.topology import TRAVEL
from ....sim.golden.noc.deadlock import ENDPOINT, Buffer
from ....sim.golden.noc.mesh import Node, Rectangle
from ....sim.golden.tensix.torus import Torus
from ...kit import Rig, case

TORI = (Torus(0, 3, 2), Torus(1, 2, 3))
"""Each NoC's first ring is long enough for a flit to go on after the dateline."""


def _name(torus: Torus, node: Node) -> str:
    return f"noc{torus.noc}_{node[0]}_{node[1]}"


class Routers(wiring.Component):
    """The routers of `TORI`, with their nodes' streams as ports and their links as probes."""

    def __init__(self, config: TensixNocConfig) -> None:
        self._ring = config.ring
        self.probes: dict[str, Any] = {}
        super().__init__(
            {
                f"{_name(torus, node)}_{end}": flow(stream.Signature(FLIT)).array(len(CLASSES))
                for torus in TORI
                for node in torus.nodes
                for end, flow in (("send", In), ("receive", Out))
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        now = Signal(TIME_BITS)
        m.d.sync += now.eq(now + 1)
        for torus in TORI:
            routers = {node: TorusRouter(noc=torus.noc, ring=self._ring) for node in torus.nodes}
            for (x, y), router in routers.items():
                name = _name(torus, (x, y))
                m.submodules[f"router_{name}"] = shared(router)
                pins = {"x": x, "y": y, "columns": torus.columns, "rows": torus.rows, "now": now}
                m.d.comb += [getattr(router, pin).eq(value) for pin, value in pins.items()]
                for kind in CLASSES:
                    wiring.connect(m, wiring.flipped(getattr(self, f"{name}_send")[kind]), router.send[kind])
                    wiring.connect(
                        m, router.receive[kind], wiring.flipped(getattr(self, f"{name}_receive")[kind])
                    )
                for ring, way in enumerate(TRAVEL[torus.noc]):
                    far = ((x + way.step[0]) % torus.columns, (y + way.step[1]) % torus.rows)
                    wiring.connect(m, router.o[ring], routers[far].i[ring])
                    self.probes[f"into_{_name(torus, far)}_{way.opposite.label}"] = router.o[ring]
        return m


class Traffic:
    """The driver and scoreboard for one torus.

    Sends flits, and expects them as the model does: in order at each receiver, and once on each link.
    """

    def __init__(self, rig: Rig[Any], torus: Torus, *, idle: float, stall: float) -> None:
        self._rig, self.torus = rig, torus
        self._loads: Counter[Buffer] = Counter()
        self._sources, self._boards = {}, {}
        for node, kind in product(torus.nodes, CLASSES):
            self._sources[node, kind] = rig.source(f"{_name(torus, node)}_send_{kind}", idle)
            rig.sink(receive := f"{_name(torus, node)}_receive_{kind}", stall)
            self._boards[node, kind] = rig.scoreboard(
                receive, key=lambda flit: (flit["source_x"], flit["source_y"])
            )

    def send(self, source: Node, rectangle: Rectangle, kind: int, skip_source: bool = False) -> None:
        flit = {f"dest_{corner}": value for corner, value in rectangle._asdict().items()}
        flit |= {"data": int.from_bytes(self._rig.rng.bytes(64)), "skip_source": skip_source}
        flit |= {"header_address": self._rig.rng.integers(1 << 36)}
        self._sources[source, kind].send(flit)
        for following in self.torus.tree(source, rectangle, kind, skip_source).values():
            self._loads.update(buffer for buffer in following if buffer.port != ENDPOINT)
        for receiver in self.torus.receivers(source, rectangle, skip_source):
            expected = flit | {"source_x": source[0], "source_y": source[1], "channel": kind}
            self._boards[receiver, kind].expect(expected, f"NoC {self.torus.noc}, {source} to {rectangle}")

    def check_links(self) -> None:
        carried = Counter(
            Buffer(node, way.opposite, flit["channel"])
            for node, way in product(self.torus.nodes, TRAVEL[self.torus.noc])
            for flit in self._rig.monitor(f"into_{_name(self.torus, node)}_{way.opposite.label}_flit").beats
        )
        assert carried == self._loads, (
            f"too many on {carried - self._loads}, too few on {self._loads - carried}"
        )


@case(cycles=20_000, top=Routers)
async def every_rectangle_from_every_source_under_back_pressure(rig: Rig[TensixNocConfig]) -> None:
    networks = [Traffic(rig, torus, idle=0.1, stall=0.5) for torus in TORI]
    for traffic in networks:
        # One place more than there is on each axis, and the farthest: such a flit is discarded.
        xs, ys = (
            [*range(size + 1), (1 << COORDINATE_BITS) - 1]
            for size in (traffic.torus.columns, traffic.torus.rows)
        )
        packets = list(product(traffic.torus.nodes, product(xs, ys, xs, ys), CLASSES, (False, True)))
        for index in rig.rng.permutation(len(packets)):
            source, corners, kind, skip_source = packets[index]
            if traffic.torus.receivers(source, Rectangle(*corners)) or rig.rng.random() < 0.02:
                traffic.send(source, Rectangle(*corners), kind, skip_source)
    await rig.drain()
    for traffic in networks:
        traffic.check_links()


@case(cycles=20_000, top=Routers)
async def a_multicast_moves_at_full_rate_and_a_hop_takes_its_cycles(rig: Rig[TensixNocConfig]) -> None:
    networks = [Traffic(rig, torus, idle=0, stall=0) for torus in TORI]
    for traffic in networks:
        torus = traffic.torus
        everywhere = Rectangle(0, 0, torus.columns - 1, torus.rows - 1)
        everywhere = Rectangle(*everywhere[2:], 0, 0) if torus.noc else everywhere
        for source in (torus.nodes[0], torus.nodes[-1]):
            for _ in range(50):
                traffic.send(source, everywhere, 0)
            await rig.drain()
            sent = rig.monitor(f"{_name(torus, source)}_send_0").cycles[-50]
            for node in torus.nodes:
                first = sent + 2 + torus.hops(source, node) * rig.config.hop_cycles
                assert rig.monitor(f"{_name(torus, node)}_receive_0").cycles[-50:] == list(
                    range(first, first + 50)
                )
