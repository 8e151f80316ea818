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
    for index, pages in ((0, 2 * width), (16, 2), (24, width), (25, 1), (26, 1)):
        program.circular_buffer(cores, index, pages, x.format)

    def tiles_of(tensor: metal.Tensor) -> dict[metal.CoreCoord, list[int]]:
        return {core: [tensor.address, rows.start * width, len(rows) * width] for core, rows in work.items()}

    program.reader(COMMON / "read.cpp", cores, compile_args=[0, *x.accessor_args], runtime_args=tiles_of(x))
    program.compute(HERE / "softmax.cpp", cores, compile_args=[width], runtime_args=lambda c: [len(work[c])])
    program.writer(
        COMMON / "write.cpp", cores, compile_args=[16, *out.accessor_args], runtime_args=tiles_of(out)
    )
    # A reduction scales by a tile. Each core has one of ones, as its shard of a tensor.
    with device.tensor(
        np.ones((32 * len(cores), 32)), x.format, sharding=metal.Sharding("height", cores)
    ) as ones:
        program.circular_buffer(cores, 1, tensor=ones, filled=True)
        return out, device.run(program)


if __name__ == "__main__":
    x = np.random.default_rng(0).normal(size=(128, 80))
    with metal.Device(grid=(2, 2)) as device:
        out, run = softmax(device, device.tensor(x, "bfloat16", pad=-np.inf))
        assert np.allclose(out.numpy(), np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), rtol=0.05)
    print(run)
