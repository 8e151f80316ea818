"""Plans a `Gather`: the firmware reads each index, and pulls its item from DRAM."""

from collections.abc import Mapping

from .....hw.d1.dma.packets import Kind
from ..steps import Gather
from ..tasks import Lookup, Role, Transfer
from ..views import Stored
from .boxes import extents, tiles
from .maps import share
from .memory import Scope
from .operands import Operand, transfer_cycles
from .planner import Planner, Tile, dense_strides
from .results import Destination

_MOST_INDICES = 256


def plan_gather(planner: Planner, step: Gather, wanted: Mapping[Stored, bool]) -> None:
    shape = step.result.shape
    size = step.table.storage.size
    blocks = share(planner, shape, (1, 1, None), (), work=size / 64)
    destination = Destination(planner, step.result, shape, blocks, in_dram=wanted[step.result])
    region = planner.region(step.table)
    is_computed = planner.is_created(step.table)
    table = [Tile.across(planner.pieces_in(planner.locations(step.table)))] if is_computed else []
    outer_stride, item_stride, _ = dense_strides(step.table_shape, size)
    with Scope() as step_scope:
        operand = Operand(planner, step.indices, step_scope)
        for node, block in blocks.items():
            most = min(planner.scratch_bytes // 8 // size, _MOST_INDICES * shape[2])
            for box in tiles(block, max(1, most), (1, 1, 1)):
                with Scope() as scope:
                    outer, count, inner = extents(box)
                    indices = operand.fetch(node, box[1:2], scope, consecutive=(0,))
                    tile = destination.open(node, box, scope)
                    offset = box[0].start * outer_stride + box[2].start * size
                    first = Transfer(
                        Kind.PULL,
                        region,
                        offset,
                        tile.address,
                        inner * size,
                        outer,
                        outer_stride,
                        tile.strides[0],
                    )
                    lookup = Lookup(
                        first, indices.address, count, step.table_shape[1], item_stride, tile.strides[1]
                    )
                    cycles = transfer_cycles([first] * count)
                    task = planner.add(
                        node, Role.MOVE, [lookup], cycles, reads=[indices, *table], writes=[tile]
                    )
                    destination.close(box, tile, task)
