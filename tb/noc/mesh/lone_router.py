"""Tests one router, with a mesh's parameters, alone on the cycle-accurate `router` testbench.

Inside a mesh, a router's coordinates are fixed and the hardware sets each flit's "birth", the timestamp that
arbitration compares. Alone, the test can choose both. The `table_router` testbench reuses `try_every_rule`.
"""

from typing import Any

from ....hw.config import MeshConfig, RouterConfig
from ....hw.noc.router.top import Router
from ....hw.noc.topology import Direction
from ...kit import Rig, case
from ..router.arbitration import crowd
from ..router.bench import Bench
from ..router.faults import overflow_each_input
from ..router.regression import PLACES


class LoneRouter(Router):
    """The top level for this test: a `Router` built from a mesh's configuration."""

    def __init__(self, config: MeshConfig) -> None:
        super().__init__(config.router)


@case(cycles=100_000, top=LoneRouter, when=lambda config: config.classes > 1)
async def its_router_alone_keeps_every_rule_to_the_cycle(rig: Rig[RouterConfig]) -> None:
    await try_every_rule(rig)


async def try_every_rule(rig: Rig[Any]) -> None:
    """Runs input overflows, contended arbitration, and random traffic with faults at several coordinates."""
    bench = Bench(rig)
    await overflow_each_input(bench)
    for receiver in bench.receivers.values():
        receiver.stall = 0.3
    await crowd(bench)
    rig.each_cycle(lambda: rig.write("fault_clear", bench.random.random() < 0.5))
    for place in (((2, 1), 5, 4), *PLACES):
        bench.send_random(20)
        await rig.step(20)
        await bench.reset(*place)
        for side in Direction:
            bench.receivers[side].stall = bench.random.uniform(0, 0.8)
        bench.send_random(100, faults=0.2)
        await bench.settle()
