"""Passes a tensor from core to core, with semaphores: python examples/metal/transfer/transfer.py"""

from pathlib import Path

import numpy as np

from dojix.sim import metal

HERE = Path(__file__).parent
COMMON = HERE.parent / "common"


def transfer(device: metal.Device, x: metal.Tensor) -> tuple[metal.Tensor, metal.Run]:
    out, count = device.empty(x.shape, x.format), x.pages
    program, sender, receiver = metal.Program(), device.cores.start, device.cores.end
    pages = program.circular_buffer([sender, receiver], index=0, pages=2, format=x.format)
    semaphores = {name: program.semaphore([sender, receiver]) for name in ("room", "arrived")}

    program.reader(
        COMMON / "read.cpp", sender, compile_args=[0, *x.accessor_args], runtime_args=[x, 0, count]
    )
    for add, file, core, other in (
        (program.writer, "send.cpp", sender, receiver),
        (program.reader, "receive.cpp", receiver, sender),
    ):
        place = device.noc_coordinates(other)
        arguments = {"x": place.x, "y": place.y, "count": count}
        add(HERE / file, core, buffers={"pages": pages}, semaphores=semaphores, runtime_args=arguments)
    program.writer(
        COMMON / "write.cpp", receiver, compile_args=[0, *out.accessor_args], runtime_args=[out, 0, count]
    )
    return out, device.run(program)


if __name__ == "__main__":
    with metal.Device(grid=(2, 2)) as device:
        x = device.tensor(np.random.default_rng(0).normal(size=(96, 96)), "bfloat16")
        out, run = transfer(device, x)
        assert np.array_equal(out.numpy(), x.numpy())
    print(run)
