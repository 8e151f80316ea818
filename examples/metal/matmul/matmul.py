"""One product three ways, in two formats: python examples/metal/matmul/matmul.py

The programs are in sim/metal/matmul.py, and their kernels in sw/metal/kernels.
"""

import numpy as np

from dojix.sim import metal
from dojix.sim.metal import matmul

if __name__ == "__main__":
    x, y = np.random.default_rng(0).normal(size=(2, 128, 128))
    with metal.Device(grid=(2, 2)) as device:
        for format in ("bfloat16", "bfp8"):
            a, b, out = device.tensor(x, format), device.tensor(y, format), device.empty((128, 128), format)
            for name, program in {
                "one core": matmul.tile_at_a_time(a, b, out),
                "four cores": matmul.tile_at_a_time(a, b, out, device.cores),
                "multicast blocks": matmul.multicast(device, a, b, out),
            }.items():
                out.clear()
                run = device.run(program)
                assert np.linalg.norm(out.numpy() - x @ y) < 0.02 * np.linalg.norm(x @ y)
                print(f"{format}, {name}: {run}")
