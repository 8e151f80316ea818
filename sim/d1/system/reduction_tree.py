"""The balanced binary tree along which a system's workers sum an all-reduce and meet at a barrier.

sim/golden/all_reduce.py states the same order of summation separately, so that it can check this one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..types import Place

WORKER = np.dtype(
    [("index", "<i4"), ("count", "<i4"), ("children", "u1"), ("side", "u1"), ("family", "u1", (3, 2))]
)
"""`d1_worker` in d1_mesh.h. `family` has the (x, y) of the parent, and then of the children."""


def worker_records(workers: Sequence[Place]) -> NDArray[Any]:
    """A `WORKER` for each. The root of a span of workers is its middle one, as in a binary search."""
    records = np.zeros(len(workers), WORKER)
    records["index"] = np.arange(len(workers))
    records["count"] = len(workers)

    def link(start: int, stop: int) -> int:
        """Builds the subtree of the workers from `start` until `stop`, and returns its root."""
        root = (start + stop) // 2
        halves = [(start, root), (root + 1, stop)]
        children = [link(low, high) for low, high in halves if low < high]
        records["children"][root] = len(children)
        for side, child in enumerate(children):
            records["side"][child] = side
            records["family"][child, 0] = workers[root]
            records["family"][root, 1 + side] = workers[child]
        return root

    link(0, len(workers))
    return records
