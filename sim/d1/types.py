"""The type aliases that the D1's host code shares."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Place = tuple[int, int]
"""A node's (x, y) in the mesh."""
Beats = Sequence[NDArray[Any]]
"""For each node, a record array of the beats that the engine recorded from its streams."""
Floats = NDArray[np.float32]
