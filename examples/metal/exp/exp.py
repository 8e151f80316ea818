"""The tutorial's reader, compute kernel and writer on one core: python examples/metal/exp/exp.py"""

from pathlib import Path

import numpy as np

from dojix.sim import metal

HERE = Path(__file__).parent


def exp(device: metal.Device, x: metal.Tensor) -> tuple[metal.Tensor, metal.Run]:
    out = device.empty(x.shape, x.format)
    program, core = metal.Program(), (0, 0)
    for index in (0, 16):
        program.circular_buffer(core, index, pages=2, format=x.format)
    program.reader(HERE / "read.cpp", core, compile_args=x.accessor_args, runtime_args=[x, x.pages])
    program.compute(HERE / "exp.cpp", core, runtime_args=[x.pages])
    program.writer(HERE / "write.cpp", core, compile_args=out.accessor_args, runtime_args=[out, out.pages])
    return out, device.run(program)


if __name__ == "__main__":
    x = np.random.default_rng(0).normal(size=(64, 128))
    with metal.Device(grid=(1, 1)) as device:
        out, run = exp(device, device.tensor(x, "bfloat16"))
        assert np.allclose(out.numpy(), np.exp(x), rtol=0.02)
    print(run)
