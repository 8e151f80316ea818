"""What the Metalium host API refuses before anything runs."""

import re
from pathlib import Path

import numpy as np
import pytest

from dojix.sim import metal
from dojix.sim.metal import CoreRange, Device, Sharding

KERNEL = Path(__file__).parents[1] / "fixtures/metal/host/wait.cpp"
CORE, ALL = (0, 0), CoreRange((0, 0), (1, 1))


@pytest.fixture
def device(metal_device):
    with metal_device(ALL.grid) as device:
        yield device


def refused(message):
    return pytest.raises(metal.DeviceError, match=re.escape(message))


def freed(buffer):
    buffer.free()
    return buffer


def cases(table):
    return pytest.mark.parametrize(("message", "call"), table.items(), ids=list(table))


@cases(
    {
        "columns must be 1 to 14, not 15": lambda: Device((15, 1)),
        "a grid is (columns, rows), not 4": lambda: Device(4),
        "unknown preset 'wormhole'": lambda: Device(preset="wormhole"),
        "not both": lambda: Device(preset="tiny", config=metal.TensixGridConfig()),
        "config must be a TensixGridConfig": lambda: Device(config={}),
        "l1_size must exceed": lambda: Device(config=metal.TensixGridConfig(l1_size=4096)),
        "dram_latency must be": lambda: Device(dram_latency=0),
        "dram_bandwidth must be": lambda: Device(dram_bandwidth=float("nan")),
        "threads must be": lambda: Device(threads=0),
        "left of or above": lambda: CoreRange((1, 1), (0, 1)),
        "a core is (x, y), each 0 to 63, not (0, -1)": lambda: CoreRange((0, -1)),
        "no cores": lambda: metal.split_work([], 4),
        "needs a rectangle": lambda: Sharding("block", [(0, 0), (1, 1)]),
        "unknown sharding 'depth'": lambda: Sharding("depth", ALL),
    }
)
def test_a_wrong_device_or_set_of_cores(message, call):
    with refused(message):
        call()


@cases(
    {
        "unknown format 'fp8'; choose from float32": lambda d: d.empty(1, "fp8"),
        "unknown layout 'rows'": lambda d: d.empty(1, layout="rows"),
        "unknown memory 'l2'": lambda d: d.empty(1, memory="l2"),
        "bfp8 exists only in tiles": lambda d: d.empty(32, "bfp8", layout="row_major"),
        "at least one element": lambda d: d.empty((0, 32)),
        "real numbers, not complex128": lambda d: d.tensor([1j], "float32"),
        "UInt8 cannot hold 256": lambda d: d.tensor([256], "uint8", memory="l1"),
        "Int32 cannot hold 0.5": lambda d: d.tensor([0.5], "int32"),
        "needs 2,097,152 bytes of each core's L1": lambda d: d.empty((2048, 2048), memory="l1"),
        "of each DRAM bank": lambda d: d.empty((1 << 20, 1 << 20)),
        "multiples of 32, not (16, 32)": lambda d: d.empty(32, sharding=Sharding("height", ALL, (16, 32))),
        "at least 64×32": lambda d: d.empty((160, 32), sharding=Sharding("height", ALL, (32, 32))),
        "core (2,0) is outside the grid": lambda d: d.empty(32, sharding=Sharding("width", (2, 0))),
        "has shape (2, 3), not (3, 2)": lambda d: d.empty((2, 3)).write(np.ones((3, 2))),
        "holds 8 bytes, not 3": lambda d: d.buffer(8).write(b"abc"),
        "6 bytes cannot be read as": lambda d: d.buffer(6).read(np.uint32),
        "has been freed": lambda d: freed(d.empty(1)).numpy(),
        "run past the end of L1": lambda d: d.write_l1(CORE, d.config.l1_size - 2, b"abc"),
        "a list holds 32-bit words": lambda d: d.write_l1(CORE, 0, [1 << 32]),
        "bank must be an integer from 0 to 3": lambda d: d.read_dram(4, 0, 4),
    }
)
def test_a_wrong_tensor_or_access(device, message, call):
    free = device.free_l1
    with refused(message):
        call(device)
    assert device.free_l1 == free


@cases(
    {
        "cb 0 is declared twice on (0,0)": lambda d, p: p.circular_buffer(ALL, 0, 1),
        "index must be an integer from 0 to 63": lambda d, p: p.circular_buffer(CORE, 64, 1),
        "pages must be an integer from 1 to 65,535": lambda d, p: p.circular_buffer(CORE, 1, 0),
        "needs pages= or size=": lambda d, p: p.circular_buffer(CORE, 1),
        "not a whole number of pages of 2,048": lambda d, p: p.circular_buffer(CORE, 1, size=3000),
        "cb 1 does not fit L1": lambda d, p: p.circular_buffer(CORE, 1, d.free_l1 // 2048),
        "cb 0 collides with the tensors in L1": lambda d, p: d.buffer(d.free_l1 - 1984, memory="l1"),
        "it needs a tensor in L1": lambda d, p: p.circular_buffer(CORE, 1, tensor=d.empty(1)),
        "needs 4,096 bytes": lambda d, p: p.circular_buffer(CORE, 1, 2, share=p.buffers[0]),
        "on (0,1), where there is no cb 0": lambda d, p: p.circular_buffer(ALL, 1, share=p.buffers[0]),
        "multiple of 64, not 32": lambda d, p: p.circular_buffer(CORE, 1, share=p.buffers[0], offset=32),
        "which has been freed": lambda d, p: p.circular_buffer(
            CORE, 1, tensor=d.empty(1, memory="l1")
        ).tensor.free(),
        "a core has 16 semaphores": lambda d, p: [p.semaphore(ALL) for _ in range(17)],
        "semaphore 0 is on (0,2), but the grid is (0,0) to (1,1)": lambda d, p: p.semaphore((0, 2)),
        "are both on NCRISC of (0,0)": lambda d, p: p.writer(KERNEL, ALL, processor="ncrisc"),
        "wait.cpp is on (2,0), but": lambda d, p: p.writer(KERNEL, CoreRange((0, 0), (2, 0))),
        "the set of cores is empty": lambda d, p: p.writer(KERNEL, []),
        "there is no kernel file": lambda d, p: p.writer("missing.cpp", CORE),
        "there is no include folder": lambda d, p: p.writer(KERNEL, CORE, includes=KERNEL),
        "noc must be": lambda d, p: p.writer(KERNEL, CORE, noc=2),
        "unknown processor 'math'": lambda d, p: p.writer(KERNEL, CORE, processor="math"),
        "unknown option 'args'": lambda d, p: p.writer(KERNEL, CORE, args=[]),
        "unknown math_fidelity": lambda d, p: p.compute(KERNEL, CORE, math_fidelity="HiFi5"),
        "must be True or False, not 'no'": lambda d, p: p.compute(KERNEL, CORE, fp32_dest_acc_en="no"),
        "must be one line": lambda d, p: p.writer(KERNEL, CORE, defines={"A": "1\nint b;"}),
        "must be NAME or NAME=VALUE": lambda d, p: p.writer(KERNEL, CORE, defines={"a b": 1}),
        "compile_args[1] must be a number": lambda d, p: p.writer(KERNEL, CORE, compile_args=[0, [2]]),
        "is 4294967296, which does not fit": lambda d, p: p.kernels[0].set_runtime_args([1 << 32]),
        "does not fit a float": lambda d, p: p.kernels[0].set_runtime_args([1e39]),
        "must be a list of numbers, not 3": lambda d, p: p.kernels[0].set_runtime_args(lambda core: 3),
        "for (1,1), where it does not run": lambda d, p: p.kernels[0].set_runtime_args({(1, 1): []}),
        "1,025 run-time arguments": lambda d, p: p.kernels[0].set_common_runtime_args(range(1024)),
        "the device is closed": lambda d, p: d.close(),
    }
)
def test_a_wrong_program(device, message, call):
    program = metal.Program()
    program.circular_buffer(CORE, 0, 1)
    program.reader(KERNEL, CORE, runtime_args=[0])
    with refused(message):
        call(device, program)
        device.run(program)


def test_a_wrong_run(device, metal_device):
    program = metal.Program()
    with refused("no kernels"):
        device.run(program)
    program.reader(KERNEL, CORE)
    with refused("the cycle limit must be"):
        device.run(program, max_cycles=0)
    with refused("would overwrite"):
        device.run(program, timeline=KERNEL)
    with metal_device() as other:
        program.writer(KERNEL, CORE, runtime_args=[tensor := other.empty(1)])
    with refused("is another device's"):
        device.run(program)
    with refused("the device is closed"):
        tensor.numpy()
