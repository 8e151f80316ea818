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
    high = value[PC_BITS:]
    return high.any() & ~high.all()


def sum_is_below(base: Value, offset: Value, line: Value) -> Value:
    """Whether `base` + `offset`, if that is in the SRAM, is below a line.

    A three-input sum beside the address's adder is shallower than a comparison after it.
    """
    bits = PC_BITS + 1
    return (base[:bits] + offset - (line << LINE_SHIFT))[bits - 1]


def sum_is_outside(base: Value, offset: Value, size: int) -> Value:
    """Whether `base` + `offset` is outside an SRAM of `size` bytes, with no carry through the high bits.

    `offset` has at most 21 bits, so a base that is far from 0 cannot come back.
    """
    bits = PC_BITS + 2
    total = base[:bits] + offset
    return _is_far(base) | total[bits - 1] | ~(total - size)[bits - 1]


class StackCheck(wiring.Component):
    """Faults an addition or a subtraction that would take sp below `limit`, unless that is 0. Combinational.

    Checking sp, and not each access, catches a frame of any size before any unit can use it. An
    operand that is far from any address faults too, which keeps the sum short.
    """

    op: data.View
    operands: data.View
    """As the integer unit gets them, with any immediate in `b`."""
    result: Signal
    """The integer unit's, which is the fault's value."""
    limit: Signal
    fault: data.View

    def __init__(self) -> None:
        inputs = {"op": In(ISSUED), "operands": In(OPERANDS), "result": In(XLEN), "limit": In(PC_BITS)}
        super().__init__({**inputs, "fault": Out(FAULT)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        entry, operands = self.op.entry, self.operands
        function = Alu(entry.control.function)
        subtracts = function == Alu.SUB
        writes_sp = self.op.valid & (entry.instruction.rd == STACK_POINTER)
        checked = writes_sp & ((function == Alu.ADD) | subtracts) & ~entry.control.word & self.limit.any()

        headroom = Signal(PC_BITS + 3)
        a, b = operands.a[: len(headroom)], operands.b[: len(headroom)]
        far = _is_far(operands.a) | _is_far(operands.b)
        m.d.comb += [
            headroom.eq(a + Mux(subtracts, ~b, b) + subtracts - self.limit),
            self.fault.value.eq(self.result),
        ]
        raise_first(m, self.fault, {Cause.STACK_OVERFLOW: checked & (headroom[-1] | far)})
        return m
