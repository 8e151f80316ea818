"""Memory protection: a null page that nothing may touch, a read-only region, and a limit for each stack.

These are plain bounds registers, as in a microcontroller's memory protection unit. All are 0, which guards
nothing, until a program writes their CSRs. So a program with start-up code of its own has the whole SRAM.
"""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ..config import LINE_BYTES
from ..riscv.isa import Alu
from .scalar.pipeline import ISSUED, OPERANDS
from .scalar.ports import PC_BITS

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


def _is_less(a: Value, b: Value, limit: Value, *, bits: int, carry: Value | int = 0) -> Value:
    """Whether `a` + `b` + `carry` < `limit`, where the difference fits a signed number of `bits`.

    This is a fused add-compare: the sign of a three-input sum, through a carry-save adder, is shallower than
    a comparison after an addition.
    """
    x, y, z = ((each | Const(0, bits))[:bits] for each in (a, b, limit))
    z = ~z  # The 1 that completes the negation takes the carries' empty place.
    return ((x ^ y ^ z) + Cat(1, (x & y) | (z & (x | y))) + carry)[bits - 1]


def sum_is_below(base: Value, offset: Value, line: Value) -> Value:
    """Whether `base` + `offset`, if that is in the SRAM, is below a line."""
    return _is_less(base, offset, line << LINE_SHIFT, bits=PC_BITS + 1)


def sum_is_outside(base: Value, offset: Value, size: int) -> Value:
    """Whether `base` + `offset` is outside an SRAM of `size` bytes, with no carry through the high bits.

    `offset` has at most 21 bits, so a base that is far from 0 cannot come back.
    """
    bits = PC_BITS + 2
    negative = (base[:bits] + offset)[bits - 1]
    return _is_far(base) | negative | ~_is_less(base, offset, Const(size), bits=bits)


class StackCheck(wiring.Component):
    """Finds an addition or a subtraction that would take sp below `limit`, unless that is 0. Combinational.

    Checking sp, and not each access, catches a frame of any size before any unit can use it. An
    operand that is far from any address faults too, which keeps the sum short.
    """

    op: data.View
    """The `ISSUED` instruction in the integer unit."""
    operands: data.View
    """Its `OPERANDS`, as the integer unit gets them, with any immediate in `b`."""
    limit: Signal
    """The least that the thread's sp may be."""
    overflows: Signal
    """The instruction must fault."""

    def __init__(self) -> None:
        super().__init__(
            {"op": In(ISSUED), "operands": In(OPERANDS), "limit": In(PC_BITS), "overflows": Out(1)}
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

        # The comparison is made from the operands, so that it need not wait for the unit's adder.
        addend = Signal(PC_BITS + 3)
        below_limit = _is_less(operands.a, addend, self.limit, bits=len(addend), carry=subtracts)
        far = _is_far(operands.a) | _is_far(operands.b)
        m.d.comb += [
            addend.eq(Mux(subtracts, ~operands.b, operands.b)),
            self.overflows.eq(checked & (below_limit | far)),
        ]
        return m
