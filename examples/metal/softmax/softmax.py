"""Softmax of each row, with the rows shared among all cores: python examples/metal/softmax/softmax.py"""

from pathlib import Path

import numpy as np

from dojix.sim import metal

HERE = Path(__file__).parent
COMMON = HERE.parent / "common"


def softmax(device: metal.Device, x: metal.Tensor) -> tuple[metal.Tensor, metal.Run]:
    """`x` is in bfloat16, and padded with -inf."""
    out, width = device.empty(x.shape, x.format), x.padded_shape[-1] // 32
    work = metal.split_work(device.cores, x.pages // width)
    program, cores = metal.Program(), list(work)
    buffers = {
        name: program.circular_buffer(cores, pages=pages, format=x.format)
        for name, pages in {"in": 2 * width, "out": 2, "powers": width, "max": 1, "scale": 1}.items()
    }
    for add, file, name, tensor in (
        (program.reader, "read.cpp", "in", x),
        (program.writer, "write.cpp", "out", out),
    ):
        add(
            COMMON / file,
            cores,
            compile_args=[buffers[name].index, *tensor.accessor_args],
            runtime_args={
                core: [tensor, rows.start * width, len(rows) * width] for core, rows in work.items()
            },
        )
    # A reduction scales by a tile. Each core has one of ones, as its shard of a tensor.
    with device.tensor(
        np.ones((32 * len(cores), 32)), x.format, sharding=metal.Sharding("height", cores)
    ) as ones:
        buffers["ones"] = program.circular_buffer(cores, tensor=ones, filled=True)
        program.compute(
            HERE / "softmax.cpp",
            cores,
            buffers=buffers,
            named_args={"width": width},
            runtime_args=lambda core: {"height": len(work[core])},
        )
        return out, device.run(program)


if __name__ == "__main__":
    x = np.random.default_rng(0).normal(size=(128, 80))
    with metal.Device(grid=(2, 2)) as device:
        out, run = softmax(device, device.tensor(x, "bfloat16", pad=-np.inf))
        assert np.allclose(out.numpy(), np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), rtol=0.05)
    print(run)
