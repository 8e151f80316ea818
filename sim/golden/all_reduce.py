"""The sum that `mesh_all_reduce` leaves on every node."""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from .vector_math import Floats, add


def all_reduce(parts: ArrayLike, mesh: tuple[int, int]) -> Floats:
    """Node (x, y) has `parts[y * columns + x]`. Each row is summed as x rises, then those sums as y rises."""
    _, rows = mesh
    return reduce(add, (reduce(add, row) for row in np.split(np.asarray(parts, np.float32), rows)))


def tree(count: int) -> dict[int, list[int]]:
    """The children of each of a system's workers, parents first. A range's root is its middle."""
    children = {}
    spans = [range(count)]
    for span in spans:
        middle = len(span) // 2
        halves = [half for half in (span[:middle], span[middle + 1 :]) if half]
        children[span[middle]] = [half[len(half) // 2] for half in halves]
        spans += halves
    return children


def tree_all_reduce(parts: ArrayLike) -> Floats:
    """On a system of dies. Each worker adds its children's sums, in turn, to its own part."""
    sums = list(np.asarray(parts, np.float32))
    for parent, children in reversed(tree(len(sums)).items()):
        sums[parent] = reduce(add, (sums[child] for child in children), sums[parent])
    return sums[len(sums) // 2]
