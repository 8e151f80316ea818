"""Three programs for `out` = `a` · `b`, made of ordinary Metalium kernels. Each takes a `math_fidelity`."""

import math
from collections.abc import Sequence
from pathlib import Path

from ...hw.tensix.grid.floorplan import Place
from ...hw.tensix.tiles import TILE
from ..runtime.errors import DeviceError
from .api.device import Device
from .api.program import Program
from .api.tensor import Tensor
from .cores import CoreRange, Cores, split_work

KERNELS = Path(__file__).parents[2] / "sw/metal/kernels"
CB_A = 0
CB_B = 1
CB_OUT = 16
_BUFFERS = {"a": CB_A, "b": CB_B, "out": CB_OUT}


def _tile_counts(a: Tensor, b: Tensor, out: Tensor) -> tuple[int, int, int]:
    """The product's height, depth and width in tiles."""
    if not all(isinstance(x, Tensor) and x.layout == "tile" and len(x.shape) == 2 for x in (a, b, out)):
        raise DeviceError("a, b and out must be tiled tensors with two axes")
    if a.shape[1] != b.shape[0] or out.shape != (a.shape[0], b.shape[1]):
        raise DeviceError(f"the product of shapes {a.shape} and {b.shape} cannot have shape {out.shape}")
    return a.padded_shape[0] // TILE, a.padded_shape[1] // TILE, b.padded_shape[1] // TILE


def tile_at_a_time(
    a: Tensor, b: Tensor, out: Tensor, cores: Cores = (0, 0), *, math_fidelity: str = "HiFi4"
) -> Program:
    """Deals the output tiles to `cores`. Nothing is reused: every product fetches both of its tiles."""
    height, depth, width = _tile_counts(a, b, out)
    work = split_work(cores, height * width)
    program = Program()
    busy = list(work)
    sizes = {"depth": depth, "width": width}
    for index, tensor in ((CB_A, a), (CB_B, b), (CB_OUT, out)):
        program.circular_buffer(busy, index, pages=2, format=tensor.format)
    shares = {core: {"first": tiles.start, "count": len(tiles)} for core, tiles in work.items()}
    program.reader(
        KERNELS / "tiles/read.cpp",
        busy,
        tensors={"a": a, "b": b},
        buffers={"a": CB_A, "b": CB_B},
        named_args=sizes,
        runtime_args=shares,
    )
    program.compute(
        KERNELS / "tiles/multiply.cpp",
        busy,
        math_fidelity=math_fidelity,
        buffers=_BUFFERS,
        named_args=sizes,
        runtime_args=shares,
    )
    program.writer(
        KERNELS / "tiles/write.cpp", busy, tensors={"out": out}, buffers={"out": CB_OUT}, runtime_args=shares
    )
    return program


def resident(a: Tensor, b: Tensor, out: Tensor, *, math_fidelity: str = "HiFi4") -> Program:
    """Multiplies tensors that are each one shard in the same core's L1. It needs no reader and no writer."""
    sizes = _block_sizes(a, b, out)
    if not all(x.memory == "l1" and x.sharded and list(x.cores) == list(a.cores)[:1] for x in (a, b, out)):
        raise DeviceError("a, b and out must each be one shard in the L1 of the same core")
    program = Program()
    for index, tensor in ((CB_A, a), (CB_B, b), (CB_OUT, out)):
        program.circular_buffer(a.cores, index, tensor=tensor)
    program.compute(
        KERNELS / "resident/multiply.cpp",
        a.cores,
        math_fidelity=math_fidelity,
        fp32_dest_acc_en=True,
        buffers=_BUFFERS,
        named_args=sizes,
    )
    return program


def multicast(device: Device, a: Tensor, b: Tensor, out: Tensor, *, math_fidelity: str = "HiFi4") -> Program:
    """Gives each core a rectangle of the product, and reads every tile of `a` and `b` once.

    The first core of each row multicasts blocks of `a` along it, and the first of each column blocks of `b`.
    A core's columns of `b` must fit in its L1, beside two blocks of `a`.
    """
    sizes = _block_sizes(a, b, out)
    height, depth, width, block_height, block_width = sizes.values()
    rows = _shares(height, block_height, device.grid[1])
    columns = _shares(width, block_width, device.grid[0])
    program = Program()
    cores = CoreRange((0, 0), (len(columns) - 1, len(rows) - 1))
    program.circular_buffer(cores, CB_A, pages=2 * block_height * depth, format=a.format)
    program.circular_buffer(cores, CB_B, pages=depth * len(columns[0]) * block_width, format=b.format)
    program.circular_buffer(cores, CB_OUT, pages=2 * block_height * block_width, format=out.format)
    a_flags, b_flags = (
        {"ready": program.semaphore(cores, 0), "arrived": program.semaphore(cores, 1)} for _ in range(2)
    )

    def along_row(core: Place) -> dict[str, int]:
        x, y = core
        line = _line(device, [(n, y) for n in range(len(columns))], x, noc=0)
        return line | {"top": rows[y].start, "bottom": rows[y].stop}

    def along_column(core: Place) -> dict[str, int]:
        x, y = core
        line = _line(device, [(x, n) for n in range(len(rows))], y, noc=1)
        line |= {"top": rows[y].start, "bottom": rows[y].stop}
        return line | {"left": columns[x].start, "right": columns[x].stop}

    program.reader(
        KERNELS / "blocks/share_a.cpp",
        cores,
        tensors={"a": a},
        buffers={"a": CB_A},
        semaphores=a_flags,
        named_args=sizes,
        runtime_args=along_row,
    )
    program.writer(
        KERNELS / "blocks/share_b_and_write.cpp",
        cores,
        tensors={"b": b, "out": out},
        buffers={"b": CB_B, "out": CB_OUT},
        semaphores=b_flags,
        named_args=sizes,
        runtime_args=along_column,
    )
    program.compute(
        KERNELS / "blocks/multiply.cpp",
        cores,
        math_fidelity=math_fidelity,
        fp32_dest_acc_en=True,
        buffers=_BUFFERS,
        named_args=sizes,
        runtime_args=lambda core: {"a_blocks": len(rows[core.y]), "b_blocks": len(columns[core.x])},
    )
    return program


def _block_sizes(a: Tensor, b: Tensor, out: Tensor) -> dict[str, int]:
    """In tiles. A block of the product is up to 2×2, which is a half of a 32-bit Dst."""
    height, depth, width = _tile_counts(a, b, out)
    sizes = {"height": height, "depth": depth, "width": width}
    return sizes | {"block_height": math.gcd(height, 2), "block_width": math.gcd(width, 2)}


def _shares(tiles: int, block: int, cores: int) -> list[range]:
    """Where each core's blocks start. The first has the most, and no core has none."""
    work = split_work([(n, 0) for n in range(cores)], tiles // block)
    return [range(part.start * block, part.stop * block, block) for part in work.values()]


def _line(device: Device, cores: Sequence[Place], position: int, *, noc: int) -> dict[str, int]:
    """The arguments of a kernel's `Line`. NoC 1 runs the other way, so it meets the far corner first."""
    sender, *receivers = map(device.noc_coordinates, cores)
    near, far = (receivers[0], receivers[-1]) if receivers else (sender, sender)
    places = {"sender": sender, "start": far if noc else near, "end": near if noc else far}
    coordinates = {f"{name}_{axis}": getattr(place, axis) for name, place in places.items() for axis in "xy"}
    return {"is_sender": int(position == 0), "receivers": len(receivers), **coordinates}
