"""Checks a whole transfer before it starts, so that a bad one has no effect."""

from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import ADDRESS_BITS
from ...config import LINE_BYTES
from ...noc.link.flit import RECTANGLE
from ..guard import GUARD, in_null_page
from ..node_ports import MESH
from ..scalar.ports import Cause
from .packets import DRAM_ROWS, MOST_ROWS, NO_SEMAPHORE, ROW_BITS, TRANSFER, Kind

FAULT_REPORT = data.StructLayout({"cause": Cause, "value": ADDRESS_BITS})
"""A fault, unless `cause` is `NONE`. docs/blocks/d1_node.md gives the `value` of each cause."""

OFFSET_BITS = (LINE_BYTES - 1).bit_length()
"""The width of a byte's offset in its line."""

_DIGIT_BITS = 2
"""The bits of a transfer's number of rows that are multiplied in each cycle."""


class _Violations(NamedTuple):
    """What one end of a transfer runs into: the end of its memory, the null page, or the read-only region."""

    out_of_range: Value
    null: Value
    read_only: Value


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
    """Checks a transfer's fields, and the bounds of both its ends.

    An end's last row finishes at address + bytes + (rows − 1) × stride, which a radix-4 shift-and-add
    multiplier finds. So `passed` comes in the cycle after `start` for one row, and a cycle later for each
    base-4 digit of rows − 1. `failed` takes one cycle more than `passed` would.
    """

    mesh: data.View
    """The `MESH`."""
    guard: data.View
    """This node's `GUARD`, which stands for the other's too, as all run the same program."""
    transfer: data.View
    """A `TRANSFER`. Hold it steady from `start` until it has `passed` or `failed`."""
    start: Signal
    """Begins a check. The one before must have ended."""
    passed: Signal
    """A pulse: the transfer is legal."""
    failed: Signal
    """A pulse: it is not."""
    fault: data.View
    """With `failed`, the `FAULT_REPORT` of the first check that fails."""

    def __init__(self, *, sram_size: int, semaphores: int) -> None:
        self._sram_size = sram_size
        self._semaphores = semaphores
        super().__init__(
            {
                "mesh": In(MESH),
                "guard": In(GUARD),
                "transfer": In(TRANSFER),
                "start": In(1),
                "passed": Out(1),
                "failed": Out(1),
                "fault": Out(FAULT_REPORT),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        rows = self.transfer.rows[:ROW_BITS]
        running = Signal()
        multiplier = Signal(ROW_BITS)  # The digits of rows − 1 that are still to be multiplied.
        with m.If(self.start):
            m.d.sync += [running.eq(1), multiplier.eq(Mux(rows.any(), rows - 1, 0))]
        with m.Elif(running):
            m.d.sync += [running.eq(multiplier.any()), multiplier.eq(multiplier >> _DIGIT_BITS)]

        checks = self._checks(m, multiplier)
        finishing = running & ~multiplier.any()
        failing = Signal(len(checks))
        failures = Signal(len(checks))
        m.d.sync += failures.eq(Mux(finishing, failing, 0))
        m.d.comb += [
            failing.eq(Cat(check.fails for check in checks)),
            self.passed.eq(finishing & ~failing.any()),
            self.failed.eq(failures.any()),
        ]
        for index, check in reversed(list(enumerate(checks))):  # The last assignment wins.
            with m.If(failures[index]):
                m.d.comb += [self.fault.cause.eq(check.cause), self.fault.value.eq(check.value)]
        return m

    def _at_start(self, m: Module, name: str, condition: Value) -> Signal:
        """`condition`, as a register that holds it from the cycle after `start`."""
        register = Signal(name=name, reset_less=True)
        with m.If(self.start):
            m.d.sync += register.eq(condition)
        return register

    def _checks(self, m: Module, multiplier: Signal) -> list[_Check]:
        """Every check, in order of priority. They hold once `multiplier` has run down to 0."""
        transfer = self.transfer
        nodes = Signal(RECTANGLE)
        m.d.comb += nodes.eq(other_nodes(transfer))
        corners_swapped = (nodes.x0 > nodes.x1) | (nodes.y0 > nodes.y1)
        outside = corners_swapped | (nodes.x1 >= self.mesh.columns) | (nodes.y1 >= self.mesh.rows)
        with_dram = self._at_start(m, "with_dram", transfer.dram.any())
        names_nodes = ~transfer.dram.any() | (transfer.kind == Kind.MULTICAST)
        port_exists = (named_port(transfer) & self.mesh.dram_ports).any() & (transfer.dram <= self.mesh.rows)
        of_fields = {
            "bad_kind": _Check(~transfer.kind.matches(*Kind), Cause.BAD_DESCRIPTOR, transfer.kind),
            "too_many_rows": _Check(transfer.rows > MOST_ROWS, Cause.BAD_DESCRIPTOR, transfer.rows),
            "outside_mesh": _Check(outside & names_nodes, Cause.OUTSIDE_MESH, nodes),
            "no_port": _Check(transfer.dram.any() & ~port_exists, Cause.NO_DRAM_PORT, transfer.dram - 1),
            "bad_arrived": _Check(self._is_bad(transfer.arrived), Cause.BAD_SEMAPHORE, transfer.arrived),
            "bad_sent": _Check(self._is_bad(transfer.sent), Cause.BAD_SEMAPHORE, transfer.sent),
        }
        local = self._check_bounds(m, "local", multiplier, Const(self._sram_size))
        remote_size = Mux(with_dram, 1 << ADDRESS_BITS, self._sram_size)
        remote = self._check_bounds(m, "remote", multiplier, remote_size)
        beyond_remote = Mux(with_dram, Cause.DRAM_OUT_OF_RANGE, Cause.REMOTE_OUT_OF_RANGE)
        writes_local = self._at_start(m, "writes_local", is_fetched(transfer))
        return [
            *(each._replace(fails=self._at_start(m, name, each.fails)) for name, each in of_fields.items()),
            _Check(local.out_of_range, Cause.LOCAL_OUT_OF_RANGE, transfer.local),
            _Check(remote.out_of_range, beyond_remote, transfer.remote),
            _Check(local.null, Cause.NULL_POINTER, transfer.local),
            _Check(remote.null & ~with_dram, Cause.NULL_POINTER, transfer.remote),
            # Only the destination is written.
            _Check(local.read_only & writes_local, Cause.READ_ONLY, transfer.local),
            _Check(remote.read_only & ~writes_local & ~with_dram, Cause.READ_ONLY, transfer.remote),
        ]

    def _is_bad(self, semaphore: Value) -> Value:
        return (semaphore >= self._semaphores) & (semaphore != NO_SEMAPHORE)

    def _check_bounds(self, m: Module, end: str, multiplier: Signal, size: Value) -> _Violations:
        """Checks one end, from the start of its first row to the end of its last, in `size` bytes."""
        transfer = self.transfer
        guard = self.guard
        first_line = transfer[end][OFFSET_BITS:]
        last_row_end, overflowed = self._find_last_row_end(m, end, multiplier, len(size))
        has_read_only = guard.read_only_start < guard.read_only_end
        starts_below_its_end = has_read_only & (first_line < guard.read_only_end)
        may_overlap = self._at_start(m, f"{end}_may_overlap", starts_below_its_end)
        null = self._at_start(m, f"{end}_null", in_null_page(guard, first_line))
        touched = self._at_start(m, f"{end}_touched", transfer.rows.any() & transfer.bytes.any())
        return _Violations(
            out_of_range=touched & (overflowed | (last_row_end > size)),
            null=touched & null,
            read_only=touched & may_overlap & (last_row_end > guard.read_only_start << OFFSET_BITS),
        )

    def _find_last_row_end(self, m: Module, end: str, multiplier: Signal, bits: int) -> tuple[Signal, Signal]:
        """The address after one end's last byte, in `bits` bits, and whether it has more bits than that."""
        address = self.transfer[end]
        length = self.transfer.bytes
        stride = self.transfer[f"{end}_stride"]
        total = Signal(bits, name=f"{end}_total", reset_less=True)
        overflowed = Signal(name=f"{end}_overflowed", reset_less=True)
        multiplicand = Signal(bits, name=f"{end}_multiplicand", reset_less=True)
        truncated = Signal(name=f"{end}_truncated", reset_less=True)  # The multiplicand has lost a high bit.
        first_row_end = Signal(bits + 1, name=f"{end}_first_row_end")
        next_total = Signal(bits + _DIGIT_BITS, name=f"{end}_next_total")
        m.d.comb += [
            first_row_end.eq(address[:bits] + length[:bits]),
            next_total.eq(total + multiplicand * multiplier[:_DIGIT_BITS]),
        ]
        with m.If(self.start):
            m.d.sync += [
                total.eq(first_row_end),
                overflowed.eq(Cat(first_row_end[bits:], address[bits:], length[bits:]).any()),
                multiplicand.eq(stride),
                truncated.eq(stride >> bits != 0),
            ]
        with m.Elif(multiplier.any()):  # So this digit or a later one adds what was truncated.
            m.d.sync += [
                total.eq(next_total),
                overflowed.eq(overflowed | truncated | next_total[bits:].any()),
                multiplicand.eq(multiplicand << _DIGIT_BITS),
                truncated.eq(truncated | multiplicand[-_DIGIT_BITS:].any()),
            ]
        return total, overflowed
