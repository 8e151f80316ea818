"""What the hosts of ttnn's operators share. Their kernels come from the pinned wheel, unchanged."""

from functools import cache, partialmethod
from math import prod
from typing import NamedTuple

import numpy as np

from dojix.sim import metal
from dojix.tb.ttnn import wheel

# The greatest relative error of one step. In BF16 that is a rounding. In FP32, a vector function may be
# wrong by a few units in the last place.
BF16_ERROR, FP32_ERROR = 2.0**-8, 2.0**-22
TF32_ERROR = 2.0**-10  # Of a truncation.
# The matrix unit truncates FP32 operands: a product keeps 9 bits of one's fraction, and 10 of the other's. A
# sum keeps 10 of each, and then rounds the lesser term at the greater's tenth.
MATRIX_ERROR = 3 * TF32_ERROR
BF16, FP32, BFP8 = metal.DataFormat.Float16_b, metal.DataFormat.Float32, metal.DataFormat.Bfp8_b

sources = cache(wheel.fetch)


class Tiles(NamedTuple):
    batch: int
    height: int
    width: int


def tiles(tensor):
    *batch, height, width = tensor.padded_shape
    return Tiles(prod(batch), height // 32, width // 32)


def round_up(count, step):
    return count + -count % step


def dst_format(fp32):
    return FP32 if fp32 else BF16


def assert_within(actual, exact, bound):
    error = np.abs(actual - exact)
    wrong = np.argwhere(~(error <= bound))
    assert not len(wrong), (
        f"{len(wrong)} of {error.size} are out of bounds. At {(first := tuple(wrong[0].tolist()))}, "
        f"{actual[first]} should be within {bound[first]} of {exact[first]}"
    )


class Operator:
    """A program whose `units` of work are split over the cores.

    Every kernel is given all the buffers and semaphores, by their names.
    """

    def __init__(self, device, units):
        self.device, self.program = device, metal.Program()
        self.work = metal.split_work(device.cores, units)
        self.cores = list(self.work)
        self.named_buffers, self.named_semaphores = {}, {}

    def buffers(self, format, /, share=None, **pages):
        for name, count in pages.items():
            self.named_buffers[name] = self.program.circular_buffer(
                self.cores, pages=count, format=format, share=self.named_buffers.get(share)
            )

    def semaphores(self, *names):
        self.named_semaphores |= {name: self.program.semaphore(self.cores) for name in names}

    def _add(self, role, file, constants, share=None, *, cores=None, tensors=None, aliases=None, **options):
        """`constants` are compile-time arguments. `share` turns a core's range of units into run-time ones.

        `aliases` gives the kernel's own names for some buffers.
        """
        options["named_args" if isinstance(constants, dict) else "compile_args"] = constants
        renamed = {alias: self.named_buffers[name] for alias, name in (aliases or {}).items()}
        getattr(self.program, role)(
            sources().library / file,
            cores or self.cores,
            includes=sources().include_dirs,
            runtime_args=lambda core: share(self.work[core]) if share else [],
            buffers=self.named_buffers | renamed,
            semaphores=self.named_semaphores,
            tensors={name: tensor for name, tensor in (tensors or {}).items() if tensor},
            **options,
        )

    reader = partialmethod(_add, "reader")
    compute = partialmethod(_add, "compute")
    writer = partialmethod(_add, "writer")

    def write_pages(self, out, pages_per_unit=1):
        """Adds the writer that most operators use, which empties the buffer `out` into the tensor."""
        self.writer(
            "operations/eltwise/unary/device/kernels/dataflow/writer_unary_interleaved_start_id_metal2.cpp",
            {},
            lambda units: {
                "num_pages": len(units) * pages_per_unit,
                "start_id": units.start * pages_per_unit,
            },
            tensors={"dst": out},
        )

    def write_rows(self, out, block):
        """Adds the norms' writer, whose unit of work is a row of tiles, and which takes `block` at a time."""
        width = tiles(out).width
        self.writer(
            "operations/normalization/layernorm/device/kernels/dataflow/"
            "writer_unary_interleaved_start_id_blocked.cpp",
            {"block_size": block},
            lambda rows: {"Wt": width, "num_tile_rows": len(rows), "writer_start": rows.start * width},
            tensors={"dst": out},
        )

    def run(self):
        return self.device.run(self.program, strict=True)
