"""Runs a kernel in C on numpy arrays: python examples/saxpy.py"""

from pathlib import Path

import numpy as np

from dojix.sim import d1

x = np.arange(1000, dtype=np.float32)
y = np.ones_like(x)

with d1.Device() as device:
    run = device.run(Path(__file__).with_suffix(".c"), x, y, len(x), 2.5)

assert np.array_equal(y, 2.5 * x + 1)
print(run)
