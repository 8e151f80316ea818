"""Synthetic traffic for a mesh in the native engine, and the check of what arrived."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....sim.golden.noc import mesh as noc
from ....sim.traffic import TrafficMesh

HOTSPOT_SHARE = 0.1
"""Of each node's packets, under the hotspot pattern. The rest are uniform."""


def places(mesh: TrafficMesh, nodes: Any) -> NDArray[np.int64]:
    """The (x, y) of numbered nodes."""
    return np.stack(np.divmod(nodes, mesh.columns)[::-1], axis=-1)


def centre(mesh: TrafficMesh) -> int:
    return mesh.rows // 2 * mesh.columns + mesh.columns // 2


def _uniform(mesh: TrafficMesh) -> NDArray[np.float64]:
    return np.full((mesh.nodes, mesh.nodes), 1 / mesh.nodes)


def _hotspot(mesh: TrafficMesh) -> NDArray[np.float64]:
    return (1 - HOTSPOT_SHARE) * _uniform(mesh) + HOTSPOT_SHARE * (np.arange(mesh.nodes) == centre(mesh))


PATTERNS: Mapping[str, Callable[[TrafficMesh], NDArray[np.float64]]] = {
    "uniform": _uniform,
    "transpose": lambda mesh: np.eye(mesh.nodes)[np.arange(mesh.nodes).reshape(mesh.rows, -1).T.ravel()],
    "bit-complement": lambda mesh: np.eye(mesh.nodes)[::-1],
    "hotspot": _hotspot,
}
"""The chance of each destination, by source. A node may pick itself. `transpose` needs a square mesh."""


def open_loop(
    mesh: TrafficMesh, pattern: str, load: float, cycles: int, rng: np.random.Generator
) -> NDArray[Any]:
    """Requests that each node makes with chance `load` in each cycle, whatever the network takes."""
    sources, cycle = np.nonzero(rng.random((mesh.nodes, cycles)) < load)
    chances, counts = PATTERNS[pattern](mesh), np.bincount(sources, minlength=mesh.nodes)
    targets = [rng.choice(mesh.nodes, count, p=row) for count, row in zip(counts, chances, strict=True)]
    return mesh.unicasts(sources, np.concatenate(targets), cycle + 1)


def bounds(mesh: TrafficMesh, pattern: str) -> tuple[float, float]:
    """From the model: the mean latency of an empty mesh, and the load that fills the busiest link."""
    chances = PATTERNS[pattern](mesh)
    sources, targets = np.nonzero(chances)
    weights, start, end = chances[sources, targets], places(mesh, sources), places(mesh, targets)
    loads = sum(
        weight
        * noc.link_loads(
            mesh.columns, mesh.rows, start[weights == weight], np.tile(end[weights == weight], 2)
        )
        for weight in np.unique(weights)
    )
    return float(np.average(noc.zero_load_latency(start, end), weights=weights)), float(1 / np.max(loads))


def flood(mesh: TrafficMesh, each: int, rng: np.random.Generator, multicast: float = 0.05) -> NDArray[Any]:
    """`each` packets from every node, all due at once, in all classes. Some are multicasts of up to 6×6."""
    count = each * mesh.nodes
    packets = mesh.unicasts(np.arange(count) % mesh.nodes, rng.integers(mesh.nodes, size=count))
    extent = rng.integers(6, size=(count, 2)) * (rng.random((count, 1)) < multicast)
    packets["dest"][:, 2:] = np.minimum(packets["dest"][:, :2] + extent, (mesh.columns - 1, mesh.rows - 1))
    packets["channel"] = rng.integers(mesh.config.classes, size=count)
    packets["skip_source"] = rng.random(count) < 0.5
    return packets


def check_delivery(
    mesh: TrafficMesh, packets: NDArray[Any], arrivals: NDArray[Any], flits: NDArray[Any]
) -> None:
    """Each copy arrived once, intact and in order, and each link carried just the flits that it should."""
    sources = places(mesh, packets["source"])
    sent = (mesh.columns, mesh.rows, sources, packets["dest"], packets["skip_source"])
    expected = noc.delivery_order(mesh.columns, sources, packets["channel"], *noc.deliveries(*sent))
    got = noc.delivery_order(mesh.columns, sources, packets["channel"], arrivals["packet"], arrivals["node"])
    np.testing.assert_array_equal(got, expected, "a packet was lost, repeated or reordered")
    np.testing.assert_array_equal(arrivals["channel"], packets["channel"][arrivals["packet"]])
    np.testing.assert_array_equal(arrivals["intact"], True, "a packet was damaged")
    np.testing.assert_array_equal(flits, noc.link_loads(*sent), "a packet took the wrong links")


def hotspot_shares(mesh: TrafficMesh, target: int, cycles: int) -> NDArray[np.float64]:
    """Each source's packets over an equal share, while all send to `target` as fast as they can.

    It counts the second half of `cycles`, when the buffers have long been full.
    """
    # No script may run out, or the others would have less to compete with.
    each = 20 * cycles // mesh.nodes + 100
    packets = mesh.unicasts(np.tile(np.arange(mesh.nodes), each), target)
    with mesh.start(packets) as engine:
        engine.run(cycles)
        arrivals = mesh.arrivals(engine, packets)
    senders = packets["source"][arrivals["packet"]]
    if np.bincount(senders).max() >= each:
        raise AssertionError(f"one source had all its {each} packets through")
    counts = np.bincount(senders[arrivals["cycle"] >= cycles // 2], minlength=mesh.nodes)
    return counts / counts.mean()
