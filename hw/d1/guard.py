"""Memory protection: a null page that nothing may touch, a read-only region, and a limit for each stack.

These are plain bounds registers, as in a microcontroller's memory protection unit. All are 0, which guards
nothing, until a program writes their CSRs. So a program with start-up code of its own has the whole SRAM.
"""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ..config import LINE_BYTES
from ..riscv.isa import Alu
from .scalar.pipeline import FAULT, ISSUED, OPERANDS, raise_first
from .scalar.ports import PC_BITS, XLEN, Cause

STACK_POINTER = 2
"""The number of the register sp."""
LINE_SHIFT = exact_log2(LINE_BYTES)
LINE_BITS = PC_BITS - LINE_SHIFT

GUARD = data.StructLayout(dict.fromkeys(("null_end", "read_only_start", "read_only_end"), LINE_BITS))
"""A node's bounds, as line numbers. An end is the first line beyond its region."""


def in_null_page(guard: data.View, line: Value) -> Value:
    return line < guard.null_end


def is_read_only(guard: data.View, line: Value) -> Value:
    return (line >= guard.read_only_start) & (line < guard.read_only_end)


def _is_far(value: Value) -> Value:
    """Whether a signed number is beyond ±2^`PC_BITS`, which is twice the largest SRAM."""
    high = value[PC_BITS:]  # In a small number these are all copies of the sign.
    return high.any() & ~high.all()


def sum_is_below(base: Value, offset: Value, line: Value) -> Value:
    """Whether `base` + `offset`, if that is in the SRAM, is below a line.

    This is a fused add-compare: the sign of a three-input sum, beside the address's adder, is shallower
    than a comparison after it.
    """
    bits = PC_BITS + 1
    difference = base[:bits] + offset - (line << LINE_SHIFT)
    return difference[bits - 1]


def sum_is_outside(base: Value, offset: Value, size: int) -> Value:
    """Whether `base` + `offset` is outside an SRAM of `size` bytes, with no carry through the high bits.

    `offset` has at most 21 bits, so a base that is far from 0 cannot come back.
    """
    bits = PC_BITS + 2
    total = base[:bits] + offset
    negative = total[bits - 1]
    below_size = (total - size)[bits - 1]
    return _is_far(base) | negative | ~below_size


class StackCheck(wiring.Component):
    """Faults an addition or a subtraction that would take sp below `limit`, unless that is 0. Combinational.

    Checking sp, and not each access, catches a frame of any size before any unit can use it. An
    operand that is far from any address faults too, which keeps the sum short.
    """

    op: data.View
    """The `ISSUED` instruction in the integer unit."""
    operands: data.View
    """Its `OPERANDS`, as the integer unit gets them, with any immediate in `b`."""
    result: Signal
    """The integer unit's, which is the fault's value."""
    limit: Signal
    """The least that the thread's sp may be."""
    fault: data.View
    """A `FAULT`, whose cause is `STACK_OVERFLOW` or none."""

    def __init__(self) -> None:
        super().__init__(
            {
                "op": In(ISSUED),
                "operands": In(OPERANDS),
                "result": In(XLEN),
                "limit": In(PC_BITS),
                "fault": Out(FAULT),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        entry = self.op.entry
        operands = self.operands
        function = Alu(entry.control.function)
        subtracts = function == Alu.SUB
        writes_sp = self.op.valid & (entry.instruction.rd == STACK_POINTER)
        adds_or_subtracts = (function == Alu.ADD) | subtracts
        checked = writes_sp & adds_or_subtracts & ~entry.control.word & self.limit.any()

        # The new sp less the limit, from the operands, so that it need not wait for the unit's adder.
        headroom = Signal(PC_BITS + 3)
        a = operands.a[: len(headroom)]
        b = operands.b[: len(headroom)]
        far = _is_far(operands.a) | _is_far(operands.b)
        m.d.comb += [
            headroom.eq(a + Mux(subtracts, ~b, b) + subtracts - self.limit),
            self.fault.value.eq(self.result),
        ]
        below_limit = headroom[-1]
        raise_first(m, self.fault, {Cause.STACK_OVERFLOW: checked & (below_limit | far)})
        return m
