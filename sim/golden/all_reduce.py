"""The sum that `mesh_all_reduce` leaves on every node."""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from .vector_math import Floats, add


def all_reduce(parts: ArrayLike, mesh: tuple[int, int]) -> Floats:
    """Node (x, y) has `parts[y * columns + x]`. Each row is summed as x rises, then those sums as y rises."""
    _, rows = mesh
    return reduce(add, (reduce(add, row) for row in np.split(np.asarray(parts, np.float32), rows)))
