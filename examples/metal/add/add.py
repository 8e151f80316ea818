"""Adds two tensors, with their tiles shared among all cores: python examples/metal/add/add.py"""

from pathlib import Path

import numpy as np

from dojix.sim import metal

HERE = Path(__file__).parent


def add(device: metal.Device, a: metal.Tensor, b: metal.Tensor) -> tuple[metal.Tensor, metal.Run]:
    out = device.empty(a.shape, a.format)
    work = metal.split_work(device.cores, a.pages)
    program, cores = metal.Program(), list(work)
    buffers = {
        name: program.circular_buffer(cores, pages=2, format=tensor.format)
        for name, tensor in {"a": a, "b": b, "out": out}.items()
    }
    program.reader(
        HERE / "read_pair.cpp",
        cores,
        tensors={"a": a, "b": b},
        buffers={"a": buffers["a"], "b": buffers["b"]},
        runtime_args={core: {"first": tiles.start, "count": len(tiles)} for core, tiles in work.items()},
    )
    program.compute(
        HERE / "add.cpp", cores, buffers=buffers, runtime_args=lambda core: {"count": len(work[core])}
    )
    program.writer(
        HERE / "../common/write.cpp",
        cores,
        compile_args=[buffers["out"].index, *out.accessor_args],
        runtime_args={core: [out.address, tiles.start, len(tiles)] for core, tiles in work.items()},
    )
    return out, device.run(program)


if __name__ == "__main__":
    x, y = np.random.default_rng(0).normal(size=(2, 100, 150))
    with metal.Device(grid=(2, 2)) as device:
        out, run = add(device, device.tensor(x, "bfloat16"), device.tensor(y, "bfloat16"))
        assert np.allclose(out.numpy(), x + y, atol=0.05)
    print(run)
