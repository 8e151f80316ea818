"""Sends a packet between every pair of routers that a random map of dead parts leaves connected."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from ....hw.config import TableRouterConfig
from ....sim.routing.dead import CutOff, Dead, Layout
from ....sim.tools.errors import ToolError
from ....sim.traffic import TrafficMesh

NARROW = TableRouterConfig(data_bytes=4, header_bits=16, classes=1)
"""A flit's width changes no cycle, and one class is enough for one kind of packet."""


def random_map(whole: Layout, share: float, rng: np.random.Generator) -> Layout:
    """With that share of its routers dead, and the same of its links."""
    routers, links = list(whole.graph), list(whole.graph.edges)
    chosen = (rng.choice(len(parts), int(share * len(parts)), replace=False) for parts in (routers, links))
    dead_routers, dead_links = (
        [parts[n] for n in some] for parts, some in zip((routers, links), chosen, strict=True)
    )
    return replace(whole, dead=Dead(routers=dead_routers, links=dead_links))


def connected_parts(layout: Layout) -> list[Layout]:
    """The largest first. Each has the others dead too, as the map itself would be refused."""
    try:
        layout.check_connected()
    except CutOff as refusal:
        rest = connected_parts(layout.without(place for part in refusal.parts for place in part))
        alone = (layout.without(set(layout.graph) - set(part)) for part in refusal.parts if len(part) > 1)
        return [*rest, *(part for each in alone for part in connected_parts(each))]
    return [layout]


def all_pairs(
    config: TableRouterConfig, layout: Layout, rng: np.random.Generator, *, tables: bool = True
) -> float:
    """Each node sends to all the others, in a random order. Returns the mean flits a node a cycle."""
    mesh = TrafficMesh(*layout.mesh, config, dead=layout.dead if tables else None)
    numbers = [y * mesh.columns + x for x, y in layout.graph]
    sources, targets = rng.permutation(list(permutations(numbers, 2))).T
    packets = mesh.unicasts(sources, targets)
    with mesh.start(packets) as engine:
        engine.run_until_idle(limit=1000 + 10 * len(packets))
        arrivals = mesh.arrivals(engine, packets)
    good = arrivals["packet"][arrivals["intact"] & (arrivals["node"] == targets[arrivals["packet"]])]
    if len(arrivals) != len(packets) or len(np.unique(good)) != len(packets):
        raise ToolError(f"{len(np.unique(good))} of {len(packets)} packets arrived, with {layout.dead}")
    return len(packets) / len(numbers) / int(arrivals["cycle"].max())
