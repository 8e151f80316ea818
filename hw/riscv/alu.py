"""The single-cycle arithmetic: the ALU, branch conditions, and the byte lanes of loads and stores."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from .isa import Alu, Branch

WORD_BITS = 32
"""RISC-V's word: the width that RV64's `w` instructions work at."""


def extend_word(value: Value, word: Value, *, signed: Value | int = 1) -> Value:
    """`value`, or if `word`, its low 32 bits extended to its width."""
    sign = value[WORD_BITS - 1] & signed
    return Mux(word, Cat(value[:WORD_BITS], sign.replicate(len(value) - WORD_BITS)), value)


class IntegerUnit(wiring.Component):
    """The ALU of RV32I or RV64I. Combinational."""

    operation: enum.EnumView
    """An `Alu` function."""
    word: Signal
    """One of RV64's 32-bit forms, such as `addw`: the result is sign-extended from 32 bits."""
    a: Signal
    """rs1, or the PC for `ADD_PC`."""
    b: Signal
    """rs2 or the immediate."""
    result: Signal
    """The value for rd."""

    def __init__(self, *, xlen: int) -> None:
        super().__init__(
            {"operation": In(Alu), "word": In(1), "a": In(xlen), "b": In(xlen), "result": Out(xlen)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        a = self.a
        b = self.b
        xlen = len(a)
        shift_amount = Signal(exact_log2(xlen))
        shifted_right = Signal(xlen)
        # A right shift of a word must bring in zeros or its sign, and not the upper half of `a`.
        operand_bits = Mux(self.word, (1 << WORD_BITS) - 1, (1 << xlen) - 1)
        negative = (self.operation == Alu.SRA) & Mux(self.word, a[WORD_BITS - 1], a[-1])
        m.d.comb += [
            shift_amount.eq(Mux(self.word, b[: exact_log2(WORD_BITS)], b[: len(shift_amount)])),
            shifted_right.eq(
                ((a & operand_bits) >> shift_amount) | Mux(negative, ~(operand_bits >> shift_amount), 0)
            ),
        ]
        results = {
            (Alu.ADD, Alu.ADD_PC): a + b,
            (Alu.SUB,): a - b,
            (Alu.SLT,): a.as_signed() < b.as_signed(),
            (Alu.SLTU,): a < b,
            (Alu.XOR,): a ^ b,
            (Alu.OR,): a | b,
            (Alu.AND,): a & b,
            (Alu.SLL,): a << shift_amount,
            (Alu.SRL, Alu.SRA): shifted_right,
        }
        full_result = Signal(xlen)
        with m.Switch(self.operation):
            for functions, result in results.items():
                with m.Case(*functions):
                    m.d.comb += full_result.eq(result[:xlen])
        m.d.comb += self.result.eq(extend_word(full_result, self.word))
        return m


def is_taken(function: ValueLike, a: Value, b: Value) -> Value:
    """Whether a branch or jump, with this `Branch` function and these operands, goes to its target."""
    equal = a == b
    less = a.as_signed() < b.as_signed()
    less_unsigned = a < b
    conditions = {
        Branch.EQ: equal,
        Branch.NE: ~equal,
        Branch.LT: less,
        Branch.GE: ~less,
        Branch.LTU: less_unsigned,
        Branch.GEU: ~less_unsigned,
        Branch.JAL: Const(1),
        Branch.JALR: Const(1),
    }
    return Cat((Value.cast(function) == kind) & condition for kind, condition in conditions.items()).any()


def store_lanes(value: Value, offset: Value, log_size: Value) -> tuple[Value, Value]:
    """The data and byte mask that write the low 2^`log_size` bytes of `value` at an aligned `offset`.

    The bytes are repeated across all the lanes, so only the mask needs a shifter.
    """
    lanes = len(value) // 8
    data = value
    mask = Const((1 << lanes) - 1)
    for log in range(exact_log2(lanes)):
        size = 1 << log
        data = Mux(log_size == log, value[: 8 * size].replicate(lanes // size), data)
        mask = Mux(log_size == log, (1 << size) - 1, mask)
    return data, (mask << offset)[:lanes]


def load_lanes(m: Module, word: Value, offset: Value, log_size: Value, signed: Value) -> Value:
    """The 2^`log_size` bytes of `word` at an aligned `offset`, sign- or zero-extended to its width."""
    lanes = len(word) // 8
    # As the offset is aligned, each of its bits moves only the bytes of the smaller sizes.
    moved = word
    for log in reversed(range(exact_log2(lanes))):
        bits = 8 << log
        stage = Signal(len(word), name=f"load_low_{bits}")
        m.d.comb += stage.eq(Cat(Mux(offset[log], moved[bits : 2 * bits], moved[:bits]), moved[bits:]))
        moved = stage

    # The sign is picked from the word itself, beside that shifter, as it then fans out widely.
    load_top_lane = Signal(lanes)
    load_negative = Signal()
    load_mask = Signal(len(word))
    m.d.comb += [
        load_top_lane.eq(signed << (offset | ((1 << log_size) - 1))[: len(offset)]),
        load_negative.eq((load_top_lane & word[7::8]).any()),
        load_mask.eq(Cat(Const(0xFF), *(Mux(log_size >= n.bit_length(), 0xFF, 0) for n in range(1, lanes)))),
    ]
    return (moved & load_mask) | Mux(load_negative, ~load_mask, 0)
