"""Refuses a bad transfer before any of it happens."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import ADDRESS_BITS
from ...config import LINE_BYTES, SRAM_SIZES
from ...noc.link.flit import RECTANGLE
from ..guard import GUARD, in_null_page
from ..node_ports import MESH_SIZE
from ..scalar.ports import PC_BITS, Cause
from .packets import MOST_ROWS, NO_SEMAPHORE, ROW_BITS, TRANSFER, Kind

VERDICT = data.StructLayout({"cause": Cause, "value": ADDRESS_BITS})
_HAZARDS = data.StructLayout({"overruns": 1, "null": 1, "read_only": 1})
STRIDE_BITS = (SRAM_SIZES[-1] - 1).bit_length()
"""A longer stride takes the second row out of any SRAM."""
OFFSET_BITS = (LINE_BYTES - 1).bit_length()


def other_nodes(transfer: Any) -> Value:
    """The transfer's rectangle. That of a push or a pull is its first corner."""
    nodes = transfer.nodes
    return Mux(transfer.kind == Kind.MULTICAST, nodes, Cat(nodes.x0, nodes.y0, nodes.x0, nodes.y0))


def is_bad_list_address(address: Value, sram_size: int) -> Value:
    return address[:OFFSET_BITS].any() | (address >= sram_size)


class TransferCheck(wiring.Component):
    """Gives the `verdict` on a `transfer` that is held steady, from the cycle after `load`."""

    mesh: data.View
    guard: data.View
    """This node's, which stands for the other's too, as all run the same program."""
    transfer: data.View
    load: Signal
    verdict: data.View

    def __init__(self, *, sram_size: int, semaphores: int) -> None:
        self._size, self._semaphores = sram_size, semaphores
        inputs = {"mesh": In(MESH_SIZE), "guard": In(GUARD), "transfer": In(TRANSFER), "load": In(1)}
        super().__init__({**inputs, "verdict": Out(VERDICT)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        transfer = self.transfer
        nodes = Signal(RECTANGLE)
        m.d.comb += nodes.eq(other_nodes(transfer))
        swapped = (nodes.x0 > nodes.x1) | (nodes.y0 > nodes.y1)
        outside = swapped | (nodes.x1 >= self.mesh.columns) | (nodes.y1 >= self.mesh.rows)
        local, remote = (self._judge_end(m, end) for end in ("local", "remote"))
        pulls = transfer.kind == Kind.PULL
        checks = [
            (~transfer.kind.matches(*Kind), Cause.BAD_DESCRIPTOR, transfer.kind),
            (transfer.rows > MOST_ROWS, Cause.BAD_DESCRIPTOR, transfer.rows),
            (outside, Cause.OUTSIDE_MESH, nodes),
            *(
                ((number >= self._semaphores) & (number != NO_SEMAPHORE), Cause.BAD_SEMAPHORE, number)
                for number in (transfer.arrived, transfer.sent)
            ),
            (local.overruns, Cause.LOCAL_OUT_OF_RANGE, transfer.local),
            (remote.overruns, Cause.REMOTE_OUT_OF_RANGE, transfer.remote),
            (local.null, Cause.NULL_POINTER, transfer.local),
            (remote.null, Cause.NULL_POINTER, transfer.remote),
            (local.read_only & pulls, Cause.READ_ONLY, transfer.local),
            (remote.read_only & ~pulls, Cause.READ_ONLY, transfer.remote),
        ]
        for applies, cause, value in reversed(checks):
            with m.If(applies):
                m.d.comb += [self.verdict.cause.eq(cause), self.verdict.value.eq(value)]
        return m

    def _judge_end(self, m: Module, end: str) -> data.View:
        """What the bytes from the start of the first row to the end of the last run into, as `_HAZARDS`.

        Both sides of each comparison have a stride added, to save a decrement.
        """
        transfer, stride, guard = self.transfer, self.transfer[f"{end}_stride"], self.guard
        span = Signal(ROW_BITS + STRIDE_BITS, name=f"{end}_span")
        first_end = Signal(ADDRESS_BITS + 1, name=f"{end}_first_end")
        limit = Signal(STRIDE_BITS + 1, name=f"{end}_limit")
        read_only_limit = Signal(PC_BITS + 1, name=f"{end}_read_only_limit")
        with m.If(self.load):
            m.d.sync += [
                span.eq(transfer.rows[:ROW_BITS] * stride[:STRIDE_BITS]),
                first_end.eq(transfer[end] + transfer.bytes),
                limit.eq(stride[:STRIDE_BITS] + self._size),
                read_only_limit.eq(stride[:STRIDE_BITS] + (guard.read_only_start << OFFSET_BITS)),
            ]
        leaps = (transfer.rows > 1) & stride[STRIDE_BITS:].any()
        first_line, beyond = transfer[end][OFFSET_BITS:], first_end + span
        guarded = guard.read_only_start < guard.read_only_end
        hazards = Signal(_HAZARDS, name=f"{end}_hazards")
        with m.If(transfer.rows.any() & transfer.bytes.any()):
            m.d.comb += [
                hazards.overruns.eq(leaps | (beyond > limit)),
                hazards.null.eq(in_null_page(guard, first_line)),
                hazards.read_only.eq(
                    guarded & (first_line < guard.read_only_end) & (beyond > read_only_limit)
                ),
            ]
        return hazards
