"""The single-cycle arithmetic: the integer unit, branch conditions, and the lanes of loads and stores."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from .isa import Alu, Branch


def extend_word(value: Value, word: Value, *, signed: Value | int = 1) -> Value:
    """`value`, or if `word`, its low 32 bits extended to its width."""
    return Mux(word, Cat(value[:32], (value[31] & signed).replicate(len(value) - 32)), value)


class IntegerUnit(wiring.Component):
    """Combinational. For `ADD_PC`, give the PC as `a`."""

    operation: enum.EnumView
    word: Signal
    a: Signal
    b: Signal
    result: Signal

    def __init__(self, *, xlen: int) -> None:
        super().__init__(
            {"operation": In(Alu), "word": In(1), "a": In(xlen), "b": In(xlen), "result": Out(xlen)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        a, b, xlen = self.a, self.b, len(self.a)
        amount = Signal(exact_log2(xlen))
        shifted_in = Signal(xlen)
        full = Signal(xlen)
        arithmetic = self.operation == Alu.SRA
        m.d.comb += [
            amount.eq(Mux(self.word, b[:5], b[: len(amount)])),
            shifted_in.eq(extend_word(a, self.word, signed=arithmetic)),
        ]
        # Inverting a negative number before and after makes one right shifter serve for both kinds.
        sign = (arithmetic & shifted_in[-1]).replicate(xlen)
        results = {
            (Alu.ADD, Alu.ADD_PC): a + b,
            (Alu.SUB,): a - b,
            (Alu.SLT,): a.as_signed() < b.as_signed(),
            (Alu.SLTU,): a < b,
            (Alu.XOR,): a ^ b,
            (Alu.OR,): a | b,
            (Alu.AND,): a & b,
            (Alu.SLL,): a << amount,
            (Alu.SRL, Alu.SRA): (shifted_in ^ sign) >> amount ^ sign,
        }
        with m.Switch(self.operation):
            for functions, result in results.items():
                with m.Case(*functions):
                    m.d.comb += full.eq(result[:xlen])
        m.d.comb += self.result.eq(extend_word(full, self.word))
        return m


def is_taken(function: Any, a: Value, b: Value) -> Value:
    """Whether a branch or jump goes to its target."""
    equal, less, below = a == b, a.as_signed() < b.as_signed(), a < b
    conditions = (equal, ~equal, less, ~less, below, ~below, Const(1), Const(1))
    return Cat((function == kind) & holds for kind, holds in zip(Branch, conditions, strict=True)).any()


def store_lanes(value: Value, offset: Value, log_size: Value) -> tuple[Value, Value]:
    """The data and byte mask that write the low 2^`log_size` bytes of `value` at an aligned `offset`."""
    lanes = len(value) // 8
    data, mask = value, Const((1 << lanes) - 1)
    for log in range(exact_log2(lanes)):
        data = Mux(log_size == log, value[: 8 << log].replicate(lanes >> log), data)
        mask = Mux(log_size == log, (1 << (1 << log)) - 1, mask)
    return data, (mask << offset)[:lanes]


def load_lanes(m: Module, word: Value, offset: Value, log_size: Value, signed: Value) -> Value:
    """The 2^`log_size` bytes of `word` at an aligned `offset`, extended."""
    shifted = value = Signal(len(word), name="shifted")
    m.d.comb += shifted.eq(word >> Cat(Const(0, 3), offset))
    for log in range(exact_log2(len(word) // 8)):
        part = shifted[: 8 << log]
        value = Mux(log_size == log, Cat(part, (part[-1] & signed).replicate(len(word) - len(part))), value)
    return value
