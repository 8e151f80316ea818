"""Checks a whole transfer before it starts, so that a bad one has no effect."""

from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import ADDRESS_BITS
from ...config import LINE_BYTES, SRAM_SIZES
from ...noc.link.flit import RECTANGLE
from ..guard import GUARD, in_null_page
from ..node_ports import MESH
from ..scalar.ports import PC_BITS, Cause
from .packets import DRAM_ROWS, MOST_ROWS, NO_SEMAPHORE, ROW_BITS, TRANSFER, Kind

FAULT_REPORT = data.StructLayout({"cause": Cause, "value": ADDRESS_BITS})
"""A fault, unless `cause` is `NONE`. docs/blocks/d1_node.md gives the `value` of each cause."""

STRIDE_BITS = (SRAM_SIZES[-1] - 1).bit_length()
"""A longer stride takes the second row out of any SRAM."""
OFFSET_BITS = (LINE_BYTES - 1).bit_length()
"""The width of a byte's offset in its line."""

_VIOLATIONS = data.StructLayout({"out_of_range": 1, "null": 1, "read_only": 1})
"""What one end of a transfer runs into: the end of its memory, the null page, or the read-only region."""


class _Check(NamedTuple):
    fails: Value
    cause: ValueLike
    value: ValueLike


def other_nodes(transfer: data.View) -> Value:
    """The `RECTANGLE` at the far end of a transfer. That of a push or a pull is its first corner."""
    nodes = transfer.nodes
    return Mux(transfer.kind == Kind.MULTICAST, nodes, Cat(nodes.x0, nodes.y0, nodes.x0, nodes.y0))


def named_port(transfer: data.View) -> Value:
    """A bit for each row, which is set if the transfer names that row's DRAM port."""
    return Cat(transfer.dram == row + 1 for row in range(DRAM_ROWS))


def is_fetched(transfer: data.View) -> Value:
    """Whether `remote` is the source and `local` the destination: a pull, or a multicast from DRAM."""
    return (transfer.kind == Kind.PULL) | ((transfer.kind == Kind.MULTICAST) & transfer.dram.any())


def is_bad_list_address(address: Value, sram_size: int) -> Value:
    """Whether a descriptor's address is misaligned, or beyond the SRAM."""
    return address[:OFFSET_BITS].any() | (address >= sram_size)


class TransferCheck(wiring.Component):
    """Checks a transfer's fields, and the bounds of both its ends. It takes one cycle, for a multiply."""

    mesh: data.View
    """The `MESH`."""
    guard: data.View
    """This node's `GUARD`, which stands for the other's too, as all run the same program."""
    transfer: data.View
    """A `TRANSFER`. Hold it steady from `start` until `fault` has been used."""
    start: Signal
    fault: data.View
    """The `FAULT_REPORT` of the first check that fails, from the cycle after `start`."""

    def __init__(self, *, sram_size: int, semaphores: int) -> None:
        self._sram_size = sram_size
        self._semaphores = semaphores
        super().__init__(
            {
                "mesh": In(MESH),
                "guard": In(GUARD),
                "transfer": In(TRANSFER),
                "start": In(1),
                "fault": Out(FAULT_REPORT),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        transfer = self.transfer
        nodes = Signal(RECTANGLE)
        m.d.comb += nodes.eq(other_nodes(transfer))
        corners_swapped = (nodes.x0 > nodes.x1) | (nodes.y0 > nodes.y1)
        outside = corners_swapped | (nodes.x1 >= self.mesh.columns) | (nodes.y1 >= self.mesh.rows)
        with_dram = transfer.dram.any()
        names_nodes = ~with_dram | (transfer.kind == Kind.MULTICAST)
        port_exists = (named_port(transfer) & self.mesh.dram_ports).any() & (transfer.dram <= self.mesh.rows)
        remote_size = Mux(with_dram, 1 << ADDRESS_BITS, self._sram_size)
        local = self._check_bounds(m, "local", self._sram_size, STRIDE_BITS)
        remote = self._check_bounds(m, "remote", remote_size, ADDRESS_BITS)
        beyond_remote = Mux(with_dram, Cause.DRAM_OUT_OF_RANGE, Cause.REMOTE_OUT_OF_RANGE)
        writes_local = is_fetched(transfer)
        checks = [
            _Check(~transfer.kind.matches(*Kind), Cause.BAD_DESCRIPTOR, transfer.kind),
            _Check(transfer.rows > MOST_ROWS, Cause.BAD_DESCRIPTOR, transfer.rows),
            _Check(outside & names_nodes, Cause.OUTSIDE_MESH, nodes),
            _Check(with_dram & ~port_exists, Cause.NO_DRAM_PORT, transfer.dram - 1),
            _Check(self._is_bad_semaphore(transfer.arrived), Cause.BAD_SEMAPHORE, transfer.arrived),
            _Check(self._is_bad_semaphore(transfer.sent), Cause.BAD_SEMAPHORE, transfer.sent),
            _Check(local.out_of_range, Cause.LOCAL_OUT_OF_RANGE, transfer.local),
            _Check(remote.out_of_range, beyond_remote, transfer.remote),
            _Check(local.null, Cause.NULL_POINTER, transfer.local),
            _Check(remote.null & ~with_dram, Cause.NULL_POINTER, transfer.remote),
            # Only the destination is written.
            _Check(local.read_only & writes_local, Cause.READ_ONLY, transfer.local),
            _Check(remote.read_only & ~writes_local & ~with_dram, Cause.READ_ONLY, transfer.remote),
        ]
        for check in reversed(checks):  # The last assignment wins, so the first check has priority.
            with m.If(check.fails):
                m.d.comb += [self.fault.cause.eq(check.cause), self.fault.value.eq(check.value)]
        return m

    def _is_bad_semaphore(self, number: Value) -> Value:
        return (number >= self._semaphores) & (number != NO_SEMAPHORE)

    def _check_bounds(self, m: Module, end: str, size: Value | int, stride_bits: int) -> data.View:
        """The `_VIOLATIONS` of one end, from the start of its first row to the end of its last.

        Its memory has `size` bytes, which a stride of more than `stride_bits` bits is sure to leave.
        The last row ends at address + bytes + (rows − 1) × stride. Both sides of each comparison have a
        stride added, to save the decrement.
        """
        transfer = self.transfer
        guard = self.guard
        address = transfer[end]
        stride = transfer[f"{end}_stride"]
        short_stride = stride[:stride_bits]

        span = Signal(ROW_BITS + stride_bits, name=f"{end}_span")
        first_row_end = Signal(ADDRESS_BITS + 1, name=f"{end}_first_row_end")
        limit = Signal(stride_bits + 1, name=f"{end}_limit")
        read_only_limit = Signal(max(PC_BITS, stride_bits) + 1, name=f"{end}_read_only_limit")
        with m.If(self.start):
            m.d.sync += [
                span.eq(transfer.rows[:ROW_BITS] * short_stride),
                first_row_end.eq(address + transfer.bytes),
                limit.eq(short_stride + size),
                read_only_limit.eq(short_stride + (guard.read_only_start << OFFSET_BITS)),
            ]

        # A span that has more bits than the limit is beyond it, which keeps the sum short.
        too_long = ((transfer.rows > 1) & stride[stride_bits:].any()) | span[len(limit) :].any()
        first_line = address[OFFSET_BITS:]
        end_plus_stride = first_row_end + span[: len(limit)]
        has_read_only = guard.read_only_start < guard.read_only_end
        starts_below_its_end = first_line < guard.read_only_end
        ends_above_its_start = end_plus_stride > read_only_limit
        violations = Signal(_VIOLATIONS, name=f"{end}_violations")
        with m.If(transfer.rows.any() & transfer.bytes.any()):  # An empty transfer touches nothing.
            m.d.comb += [
                violations.out_of_range.eq(too_long | (end_plus_stride > limit)),
                violations.null.eq(in_null_page(guard, first_line)),
                violations.read_only.eq(has_read_only & starts_below_its_end & ends_above_its_start),
            ]
        return violations
