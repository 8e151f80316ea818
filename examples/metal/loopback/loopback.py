"""Copies raw bytes from DRAM to DRAM with one kernel: python examples/metal/loopback/loopback.py"""

from pathlib import Path

import numpy as np

from dojix.sim import metal

HERE = Path(__file__).parent


def loopback(device: metal.Device, data: bytes, page_size: int = 2048) -> tuple[bytes, metal.Run]:
    source, target = device.buffer(data, page_size), device.buffer(len(data), page_size)
    program = metal.Program()
    program.reader(
        HERE / "loopback.cpp",
        (0, 0),
        tensors={"source": source, "target": target},
        scratchpads={"staging": page_size},
        named_args={"page_size": page_size},
        runtime_args={"pages": source.pages},
    )
    run = device.run(program)
    return target.read().tobytes(), run


if __name__ == "__main__":
    data = np.random.default_rng(0).bytes(32 * 1024)
    with metal.Device(grid=(1, 1)) as device:
        copy, run = loopback(device, data)
    assert copy == data
    print(run)
