"""A host for ttnn's multicast matmul.

Each core makes a rectangle of the result. The first core of each row reads A and multicasts it along the row,
and the first of each column does the same for B and the bias. Sizes are in tiles, as (height, width).
"""

from dataclasses import dataclass
from math import prod

from ttnn_programs import Operator, dst_format, tiles

KERNELS = "operations/matmul/device/kernels"
SEMAPHORES = [f"in{operand}_mcast_{role}" for operand in (0, 1) for role in ("sender", "receiver")]


@dataclass(frozen=True)
class Blocking:
    per_core: tuple[int, int]
    block: tuple[int, int]
    """What a core finishes at a time. It divides `per_core`."""
    subblock: tuple[int, int]
    """What Dst holds at a time. It divides `block`."""
    depth: int
    """The tiles of K in one multicast."""


@dataclass(frozen=True)
class Edge:
    """Along one axis, how much of a core's last block is inside the matrix."""

    blocks: int
    tiles: int
    subblocks: int
    last_subblock: int

    @classmethod
    def of(cls, blocking, axis, size, position):
        own = min(blocking.per_core[axis], size - position * blocking.per_core[axis])
        blocks, last = divmod(own - 1, blocking.block[axis])
        subblocks, rest = divmod(last, blocking.subblock[axis])
        return cls(blocks + 1, last + 1, subblocks + 1, rest + 1)


class Matmul:
    def __init__(self, device, a, b, out, blocking, *, bias=None, fp32=False, defines=()):
        self.device, self.blocking, self.out, self.fp32 = device, blocking, out, fp32
        self.tensors = {"in0": a, "in1": b, "bias": bias, "out": out}
        self.defines = dict.fromkeys([*defines, *["FUSE_BIAS"] * bool(bias), *["FP32_DEST_ACC_EN"] * fp32], 1)
        (self.batch, self.m, self.k), self.n = tiles(a), tiles(b).width
        self.op = Operator(device, len(device.cores))

    def run(self):
        op, constants = self.op, self._constants()
        self._declare_buffers()
        op.semaphores(*SEMAPHORES)
        op.compute(
            f"{KERNELS}/compute/bmm_large_block_zm_fused_bias_activation_metal2.cpp",
            constants,
            defines=self.defines,
            fp32_dest_acc_en=self.fp32,
        )
        columns, rows = self.device.grid
        for core in self.device.cores:
            x, y = core
            # As in ttnn, receivers in the right half swap their NoCs, to spread the writes.
            noc = int(x > columns // 2 and y > 0)
            first = "in0_receiver" if x else "in0_sender_padding"
            second = f"in1_{'receiver' if y else 'sender'}_writer_padding"
            for add, name, alone, own_noc in (
                (op.reader, first, columns == 1, 1 - noc),
                (op.writer, second, rows == 1, noc),
            ):
                add(
                    f"{KERNELS}/dataflow/reader_bmm_tile_layout_{name}_metal2.cpp",
                    constants,
                    lambda _, core=core: self._routes(*core) | self._share(*core),
                    cores=[core],
                    tensors=self.tensors,
                    defines=self.defines | ({"SKIP_MCAST": 1} if alone else {}),
                    noc=own_noc,
                )
        return op.run()

    def _declare_buffers(self):
        op, (height, width), depth = self.op, self.blocking.block, self.blocking.depth
        for name, pages in (("in0", 2 * height * depth), ("in1", 2 * depth * width), ("bias", width)):
            if tensor := self.tensors[name]:
                op.buffers(tensor.format, **{name: pages})
        op.buffers(self.out.format, out=height * width)
        partial = dst_format(self.fp32)
        # Nothing stops a second block's partial sums from overwriting results that are still to be written.
        once = self.batch == 1 and self.blocking.block == self.blocking.per_core
        op.buffers(
            partial, share="out" if once and partial == self.out.format else None, intermed0=height * width
        )

    def _constants(self):
        """The five kernels agree on their names, so all get the one set."""
        blocking, (columns, rows), k, n = self.blocking, self.device.grid, self.k, self.n
        (height, width), (sub_height, sub_width), depth = blocking.block, blocking.subblock, blocking.depth
        unused = "in0_last_ktile_h in0_reuse_in_dfb batchB get_batch_from_reader num_active"
        return dict.fromkeys([*unused.split(), "compact_output", "untilize_out"], 0) | {
            **dict.fromkeys(["batch", "in0_B", "in1_B"], self.batch),
            **dict.fromkeys(["in0_block_w", "in1_block_h", "in0_tensor_next_inner_dim_block_stride"], depth),
            **dict.fromkeys(["in1_block_w", "in3_block_w", "bias_ntiles"], width),
            **dict.fromkeys([f"{name}_tensor_stride_w" for name in ("in0", "in1", "in3", "out")], 1),
            **dict.fromkeys(["in0_mcast_num_dests", "in0_mcast_num_cores"], columns - 1),
            **dict.fromkeys(["in1_mcast_num_dests", "in1_mcast_num_cores"], rows - 1),
            **dict.fromkeys(["out_subblock_num_tiles", "out_subblock_tile_count"], prod(blocking.subblock)),
            "num_blocks_inner_dim": k // depth,
            "num_blocks_h_dim": blocking.per_core[0] // height,
            "num_blocks_w_dim": blocking.per_core[1] // width,
            "MtKt": self.m * k,
            "KtNt": k * n,
            "MtNt": self.m * n,
            "bcast_A": 1,
            "bcast_B": int(tiles(self.tensors["in1"]).batch == 1),
            "row_broadcast_bias": 1,
            "in0_last_ktile_w": self.tensors["in0"].shape[-1] % 32,
            "in0_block_h": height,
            "in0_block_num_tiles": height * depth,
            "in0_num_subblocks": height // sub_height,
            "in0_subblock_num_tiles": sub_height * depth,
            "in0_tensor_stride_h": k,
            "in0_tensor_next_h_dim_block_stride": height * k,
            "in1_block_num_tiles": depth * width,
            "in1_num_subblocks": width // sub_width,
            "in1_tensor_stride_h": n,
            "in1_tensor_next_block_stride": depth * n,
            "in1_tensor_next_w_dim_block_stride": width,
            "out_block_num_tiles": height * width,
            "out_subblock_h": sub_height,
            "out_subblock_w": sub_width,
            "out_tensor_stride_h": n,
            "out_tensor_next_subblock_stride_h": sub_height * n,
            "out_tensor_next_subblock_stride_w": sub_width,
            "out_tensor_next_h_dim_block_stride": height * n,
            "out_tensor_next_w_dim_block_stride": width,
        }

    def _routes(self, x, y):
        """A goes on NoC 1, so its rectangle starts at the far corner. A lone core's rectangle is unused."""
        right, bottom = (size - 1 for size in self.device.grid)
        places = {
            "in0_mcast_sender_noc": (0, y),
            "in0_mcast_dest_noc_start": (right, y),
            "in0_mcast_dest_noc_end": (min(1, right), y),
            "in1_mcast_sender_noc": (x, 0),
            "in1_mcast_dest_noc_start": (x, min(1, bottom)),
            "in1_mcast_dest_noc_end": (x, bottom),
        }
        return {
            f"{name}_{axis}": value
            for name, core in places.items()
            for axis, value in zip("xy", self.device.noc_coordinates(core), strict=True)
        }

    def _share(self, x, y):
        blocking = self.blocking
        (height, width), (sub_height, sub_width) = blocking.block, blocking.subblock
        row, column = y * blocking.per_core[0], x * blocking.per_core[1]
        down, across = Edge.of(blocking, 0, self.m, y), Edge.of(blocking, 1, self.n, x)
        return {
            "in0_tensor_start_tile_id": row * self.k,
            "in1_tensor_start_tile_id": column,
            "in3_tensor_start_tile_id": column,
            "out_tensor_start_tile_id": row * self.n + column,
            "last_block_h": down.tiles,
            "last_block_w": across.tiles,
            "last_num_blocks_h_dim": down.blocks,
            "last_num_blocks_w_dim": across.blocks,
            "out_num_nonzero_subblocks_h": height // sub_height,
            "out_num_nonzero_subblocks_w": width // sub_width,
            "out_last_num_nonzero_subblocks_h": down.subblocks,
            "out_last_num_nonzero_subblocks_w": across.subblocks,
            "out_last_subblock_h": down.last_subblock,
            "out_last_subblock_w": across.last_subblock,
            "padded_subblock_tiles_addr_skip": (sub_width - across.last_subblock) * self.out.page_size,
            "padded_block_tiles_h_skip": (height - down.subblocks * sub_height) * width,
            "padded_block_tiles_w_skip": (width - across.subblocks * sub_width) * sub_height,
        }
