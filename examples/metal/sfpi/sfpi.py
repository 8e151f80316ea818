"""A kernel's own vector function, in SFPI: python examples/metal/sfpi/sfpi.py"""

from pathlib import Path

import numpy as np

from dojix.sim import metal

HERE = Path(__file__).parent
COMMON = HERE.parent / "common"


def huber(device: metal.Device, x: metal.Tensor) -> tuple[metal.Tensor, metal.Run]:
    out = device.empty(x.shape, x.format)
    program, core = metal.Program(), (0, 0)
    buffers = {"in": 0, "out": 16}
    for index in buffers.values():
        program.circular_buffer(core, index, pages=2, format=x.format)
    program.reader(
        COMMON / "read.cpp", core, compile_args=[0, *x.accessor_args], runtime_args=[x, 0, x.pages]
    )
    program.compute(HERE / "huber.cpp", core, buffers=buffers, runtime_args={"count": x.pages})
    program.writer(
        COMMON / "write.cpp", core, compile_args=[16, *out.accessor_args], runtime_args=[out, 0, out.pages]
    )
    return out, device.run(program)


if __name__ == "__main__":
    x = np.random.default_rng(0).normal(size=(64, 64))
    with metal.Device(grid=(1, 1)) as device:
        out, run = huber(device, device.tensor(x, "bfloat16"))
        assert np.allclose(out.numpy(), np.where(abs(x) > 1.5, 1.5 * (abs(x) - 0.75), x * x / 2), rtol=0.02)
    print(run)
