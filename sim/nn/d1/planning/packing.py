"""Gets a product's operands into strips, which is how the matrix units read them.

A strip has 16 rows of A or 16 columns of B, as one step of `mma` after another. Weights are in strips in
DRAM. Everything else is packed on the vector thread, while the matrix thread multiplies what came before.
"""

from collections.abc import Iterator, Sequence
from math import prod

from .....hw.d1.dma.packets import Kind
from .....hw.d1.isa import LANES
from .....hw.numeric.matmul.dot_lane import TERMS
from ....runtime.sizes import ceil_div, round_up
from ..steps import Product, Weights
from ..tasks import Call, PackColumns, PackRows, Receive, Region, Role, Transfer, TransposeSteps
from ..views import Windows
from .boxes import Box, cut_within, length
from .maps import TASK_CYCLES
from .memory import Scope
from .operands import TRANSFER_CYCLES, Operand
from .planner import Planner, Tile
from .product_shapes import PACK_CYCLES, PAIR, Depth

STEP_BYTES = LANES * TERMS * 2
"""Those of one step of a strip of BF16."""
_STEPS_TRANSPOSED_AT_ONCE = 4
_ROW_CYCLES = 8


def _pack_cycles(rows: int, depth: Depth) -> float:
    elements = round_up(rows, LANES // 2) * length(depth.runs) * round_up(length(depth.part), PAIR)
    return TASK_CYCLES + elements * PACK_CYCLES + rows * _ROW_CYCLES


class LeftOperand:
    """A, whose rows are those of a matrix, or else the windows of an image."""

    def __init__(self, planner: Planner, step: Product, scope: Scope) -> None:
        self._planner = planner
        self._windows = step.a if isinstance(step.a, Windows) else None
        self._operand = Operand(planner, step.a, scope)

    def blocks(self, rows: slice, most: int) -> list[slice]:
        """Cuts a node's rows into blocks, each of which needs only so much of the image."""
        if not self._windows:
            return cut_within(rows, most, LANES)
        limit = self._planner.scratch_bytes // 4
        for size in range(most, 0, -LANES):
            blocks = cut_within(rows, size, LANES)
            if all(self._patch_bytes(block) <= limit for block in blocks):
                return blocks
        # The image is so wide that a block must keep to one of its lines.
        width = self._windows.shape[2]
        starts = range(rows.start // width * width, rows.stop, width)
        lines = [slice(max(start, rows.start), min(start + width, rows.stop)) for start in starts]
        size = max(1, min(most, LANES * limit // self._patch_bytes(slice(0, min(LANES, width)))))
        return [block for line in lines for block in cut_within(line, size, LANES if size >= LANES else 1)]

    def fetch_patch(self, node: int, item: int, rows: slice, scope: Scope) -> tuple[Box, Tile] | None:
        """The part of the image that a block needs, for all of K."""
        if not self._windows:
            return None
        box = self._patch_box(item, rows)
        return box, self._operand.fetch(node, box, scope, consecutive=(4, 5))

    def pack(
        self, node: int, item: int, rows: slice, depth: Depth, patch: tuple[Box, Tile] | None, strips: Tile
    ) -> Tile:
        planner = self._planner
        count = length(rows)
        with Scope() as staging:
            if patch:
                box, source = patch
                assert self._windows
                width = length(box[2])
                line, column = divmod(rows.start, self._windows.shape[2])
                _, line_stride, column_stride, run_stride, *_ = source.strides
                corner = source.address + (line - box[1].start) * line_stride
                address = corner + depth.runs.start * run_stride + 2 * depth.part.start
                grid = (column - box[2].start, width, column_stride, line_stride)
            else:
                source = self._operand.fetch(
                    node, (slice(item, item + 1), rows, depth.part), staging, consecutive=(2,)
                )
                address, grid, run_stride = source.address, (0, count, source.strides[1], 0), 0
            runs = length(depth.runs), run_stride, length(depth.part)
            call = PackRows(address, strips.address, count, *grid, *runs)
            task = planner.add(
                node, Role.VECTOR, [call], _pack_cycles(count, depth), reads=[source], writes=[strips]
            )
        return strips.written_by(task)

    def _patch_box(self, item: int, rows: slice) -> Box:
        assert self._windows
        _, _, width, *rest = self._windows.shape
        (first, start), (last, end) = divmod(rows.start, width), divmod(rows.stop - 1, width)
        columns = slice(start, end + 1) if first == last else slice(0, width)
        return slice(item, item + 1), slice(first, last + 1), columns, *(slice(0, size) for size in rest)

    def _patch_bytes(self, rows: slice) -> int:
        assert self._windows
        _, lines, columns, *_, channels = self._patch_box(0, rows)
        sides = zip((lines, columns), self._windows.strides, self._windows.spans, strict=True)
        return 2 * length(channels) * prod((length(part) - 1) * stride + span for part, stride, span in sides)


class PackedOperand:
    """A B that is computed at run time. Each node that needs a part packs its own copy."""

    def __init__(self, planner: Planner, operand: Operand) -> None:
        self._planner = planner
        self._operand = operand

    def fetch(
        self, nodes: Sequence[int], item: int, depth: Depth, columns: slice, scope: Scope
    ) -> dict[int, Tile]:
        return {node: self._pack(node, item, depth, columns, scope) for node in nodes}

    def _pack(self, node: int, item: int, depth: Depth, columns: slice, scope: Scope) -> Tile:
        planner, operand = self._planner, self._operand
        part = slice(depth.start, min(depth.start + depth.padded, operand.locations.shape[1]))
        count = length(columns)
        steps = round_up(ceil_div(count, LANES) * depth.steps, _STEPS_TRANSPOSED_AT_ONCE)
        buffer = scope.take(planner.scratch[node], steps * STEP_BYTES)
        strips = Tile.filling(buffer, (), 2)
        is_transposed = operand.is_consecutive(1) and not operand.is_consecutive(2)
        with Scope() as staging:
            box = slice(item, item + 1), part, columns
            source = operand.fetch(node, box, staging, consecutive=(1 if is_transposed else 2,))
            calls: list[Call] = [
                PackColumns(source.address, buffer.address, count, length(part), source.strides[1])
            ]
            if is_transposed:
                rows = PackRows(
                    source.address, buffer.address, count, 0, count, source.strides[2], 0, 1, 0, length(part)
                )
                calls = [rows, TransposeSteps(buffer.address, steps)]
            cycles = _pack_cycles(count, depth) * (1 + is_transposed / 2)
            return strips.written_by(
                planner.add(node, Role.VECTOR, calls, cycles, reads=[source], writes=[strips])
            )


class StreamedOperand:
    """Weights. Nodes that form a rectangle get them by one multicast, so that DRAM is read only once."""

    def __init__(self, planner: Planner, weights: Weights, matrices: Sequence[int]) -> None:
        self._planner = planner
        self._weights = weights
        self._matrices = matrices
        count, depth, columns = weights.codes.shape
        self._strips = ceil_div(columns, LANES)
        self._row_bytes = LANES * weights.codes.itemsize
        self._strip_bytes = depth * self._row_bytes
        ports = planner.machine.ports
        for port in range(min(ports, count * self._strips)):
            nbytes = len(range(port, count * self._strips, ports)) * self._strip_bytes
            planner.regions.setdefault((weights, port), Region(weights, port, nbytes))

    def fetch(
        self, nodes: Sequence[int], item: int, depth: Depth, columns: slice, scope: Scope
    ) -> dict[int, Tile]:
        planner = self._planner
        nbytes = ceil_div(length(columns), LANES) * depth.padded * self._row_bytes
        corners = planner.machine.corners(list(nodes)) if len(nodes) > 1 else None
        arenas = [planner.stream[node] for node in nodes]
        buffers = scope.take_together(arenas, nbytes) if corners else None
        tiles = {
            node: Tile.filling(buffer, (), 1)
            for node, buffer in zip(
                nodes, buffers or [scope.take(arena, nbytes) for arena in arenas], strict=True
            )
        }
        if not buffers:
            pulls = {
                node: list(self._pulls(item, depth, columns, tile.address)) for node, tile in tiles.items()
            }
            return {
                node: tile.written_by(
                    planner.add(node, Role.STREAM, pulls[node], TRANSFER_CYCLES, writes=[tile])
                )
                for node, tile in tiles.items()
            }
        leader, *others = nodes
        pulls = self._pulls(item, depth, columns, tiles[leader].address)
        multicasts = [pull._replace(kind=Kind.MULTICAST, corners=corners) for pull in pulls]
        # Each of the others first says that its buffer is free, and that it is about to listen.
        ready = [planner.add(node, Role.STREAM, [], 0, writes=[tiles[node]]) for node in others]
        request = planner.add(leader, Role.STREAM, multicasts, TRANSFER_CYCLES, writes=[tiles[leader]])
        request.after.update(ready)
        written = {leader: tiles[leader].written_by(request)}
        for node in others:
            receipt = planner.add(node, Role.STREAM, [Receive(len(multicasts))], 0, writes=[tiles[node]])
            receipt.behind.append(request)
            written[node] = tiles[node].written_by(receipt)
        return written

    def _pulls(self, item: int, depth: Depth, columns: slice, address: int) -> Iterator[Transfer]:
        """One for each port that has some of the strips."""
        ports = self._planner.machine.ports
        first = self._matrices[item] * self._strips + columns.start // LANES
        count = ceil_div(length(columns), LANES)
        nbytes = depth.padded * self._row_bytes
        for strip in range(min(ports, count)):
            number, port = divmod(first + strip, ports)
            remote = number * self._strip_bytes + depth.start * self._row_bytes
            region = self._planner.regions[self._weights, port]
            rows = len(range(strip, count, ports))
            yield Transfer(
                Kind.PULL,
                region,
                remote,
                address + strip * nbytes,
                nbytes,
                rows,
                self._strip_bytes,
                ports * nbytes,
            )
