"""Decodes the simple sub-unit's instructions."""

from amaranth import Array, Cat, Module, Mux, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data

from .. import isa
from ..controls import IMMEDIATE, Condition, Simple, Stack
from ..isa import Opcode, Place, Register
from .operands import Operands, mask_of

_SIGN = 1 << 31
_HIDDEN = 1 << 23
_BIAS = 127
_MINIMUM_ROWS = (0, 0b1111, 0b0011, 0b0101, 0b1001, 0b0001, 0b0010, 0b0100, 0b1000)
"""By the mode of SFPSWAP. Any higher mode has none."""
_STACK = {
    Opcode.SFPPUSHC: Stack.PUSH,
    Opcode.SFPPOPC: Stack.POP,
    Opcode.SFPCOMPC: Stack.COMPLEMENT,
    Opcode.SFPENCC: Stack.ENABLE,
}


class SimpleDecoder:
    """Drives a `SIMPLE` and a `CONFIGURE` from a `SLOT`. `macro_words` are what SFPMOV can read, by `Place`.

    An operand that is not used is a constant or the immediate, so that nothing waits for it.
    """

    def __init__(self, m: Module, slot: data.View, control: data.View, macro_words: list[Value]) -> None:
        self._m = m
        self._slot = slot
        self._control = control
        self._macro_words = macro_words
        word = isa.IMMEDIATE(slot.word)
        names_vb = (word.opcode == Opcode.SFPARECIP) | (
            word.opcode.matches(Opcode.SFPAND, Opcode.SFPOR) & word.mod[0]
        )
        self._operands = Operands(m, slot, "simple", has_vb=names_vb)

    def decode(self, configure: data.View) -> None:
        m = self._m
        control = self._control
        operands = self._operands
        m.d.comb += [
            control.valid.eq(self._slot.valid & operands.opcode.matches(*isa.UNIT_OPCODES[isa.Unit.SIMPLE])),
            control.b.eq(IMMEDIATE),
            control.c.eq(operands.vc),
            control.target.eq(operands.target),
            control.flags.mod.eq(operands.mod),
            control.flags.immediate.eq(operands.imm12),
            configure.valid.eq(self._slot.valid & (operands.opcode == Opcode.SFPCONFIG)),
            configure.place.eq(operands.vd),
            configure.mod.eq(operands.mod),
            configure.immediate.eq(operands.imm16),
        ]
        with m.Switch(operands.opcode):
            self._integers()
            self._fields()
            self._conversions()
            self._moves()
            self._flags()

    def _compute(self, function: Simple, immediate: ValueLike = 0, *, uses_b: ValueLike = 0) -> None:
        self._m.d.comb += [
            self._control.function.eq(function),
            self._control.immediate.eq(immediate),
            self._control.b.eq(Mux(uses_b, self._operands.vb, IMMEDIATE)),
        ]

    def _instead(self, function: Simple, condition: Value) -> None:
        with self._m.If(condition):
            self._m.d.comb += self._control.function.eq(function)

    def _test_result(self, condition: Condition, tests: Value) -> None:
        """Sets the flags, or with bit 3 of the mode inverts them, unless the result is thrown away."""
        flags = self._control.flags
        self._m.d.comb += [
            flags.sets.eq(self._operands.vd < isa.GENERAL_REGISTERS),
            flags.condition.eq(Mux(tests, condition, Condition.FLAG)),
            flags.invert.eq(self._operands.mod[3]),
        ]

    def _integers(self) -> None:
        m = self._m
        operands = self._operands
        mod = operands.mod
        for opcode, function in {
            Opcode.SFPAND: Simple.AND,
            Opcode.SFPOR: Simple.OR,
            Opcode.SFPXOR: Simple.XOR,
        }.items():
            with m.Case(opcode):
                self._compute(function, uses_b=1)
        with m.Case(Opcode.SFPNOT):
            self._compute(Simple.XOR, -1)
        with m.Case(Opcode.SFPIADD):
            self._compute(Simple.ADD, operands.imm12, uses_b=~mod[0])
            self._instead(Simple.SUBTRACT, mod[1] & ~mod[0])
            self._test_result(Condition.NEGATIVE, ~mod[2])
        with m.Case(Opcode.SFPSHFT):  # The lane shifts `c` by `b`, so the two change places.
            self._compute(Simple.SHIFT, operands.imm12)
            self._instead(Simple.SHIFT_ARITHMETIC, mod[1])
            m.d.comb += self._control.b.eq(Mux(mod[0], IMMEDIATE, operands.vc))
            m.d.comb += self._control.c.eq(Mux(mod[0] & mod[2], operands.vc, operands.vb))
        with m.Case(Opcode.SFPLZ):
            self._compute(Simple.LEADING_ZEROS, Mux(mod[2], _SIGN - 1, -1))
            self._test_result(Condition.NONZERO, mod[1])
        with m.Case(Opcode.SFPABS):
            self._compute(Simple.ABSOLUTE)
            self._instead(Simple.FLOAT_ABSOLUTE, mod[0])

    def _fields(self) -> None:
        m = self._m
        mod = self._operands.mod
        imm12 = self._operands.imm12
        with m.Case(Opcode.SFPDIVP2):
            self._compute(Simple.SET_EXPONENT, imm12)
            self._instead(Simple.ADD_EXPONENT, mod[0])
        with m.Case(Opcode.SFPSETEXP):
            self._compute(Simple.SET_EXPONENT, imm12, uses_b=~mod[0])
            self._instead(Simple.COPY_EXPONENT, mod[1] & ~mod[0])
        with m.Case(Opcode.SFPSETMAN):
            self._compute(Simple.SET_FRACTION, imm12.shift_left(11), uses_b=~mod[0])
        with m.Case(Opcode.SFPSETSGN):
            self._compute(Simple.SET_SIGN, imm12.shift_left(31), uses_b=~mod[0])
        with m.Case(Opcode.SFPEXEXP):
            self._compute(Simple.EXPONENT, Mux(mod[0], 0, -_BIAS))
            self._test_result(Condition.NEGATIVE, mod[1])
        with m.Case(Opcode.SFPEXMAN):
            self._compute(Simple.FRACTION, Mux(mod[0], 0, _HIDDEN))

    def _conversions(self) -> None:
        m = self._m
        mod = self._operands.mod
        with m.Case(Opcode.SFPCAST):
            self._compute(Simple.TO_FLOAT, _SIGN - 1)
            self._instead(Simple.ABSOLUTE, mod[:2] == 2)
            self._instead(Simple.SIGN_MAGNITUDE, mod[:2] == 3)
            m.d.comb += self._control.draws.eq(mod[:2] == 1)
        with m.Case(Opcode.SFPARECIP):
            self._compute(Simple.EXPONENTIAL, uses_b=mod == 1)
            self._instead(Simple.RECIPROCAL, mod == 0)
            self._instead(Simple.RECIPROCAL_IF_NEGATIVE, mod == 1)

    def _moves(self) -> None:
        m = self._m
        control = self._control
        operands = self._operands
        mod = operands.mod
        with m.Case(Opcode.SFPMOV):
            with m.If(mod[3]):
                special = Mux(operands.vc < len(self._macro_words), Array(self._macro_words)[operands.vc], 0)
                self._compute(Simple.XOR, special)
                self._instead(Simple.RANDOM, operands.vc == Place.RANDOM)
                self._instead(Simple.LANE_CONFIG, operands.vc == Place.LANE_CONFIG)
                m.d.comb += [control.c.eq(Register.ZERO), control.draws.eq(operands.vc == Place.RANDOM)]
            with m.Else():
                self._compute(Simple.XOR, Mux(mod[0], _SIGN, 0))
                m.d.comb += control.all_lanes.eq(mod == 2)
        with m.Case(Opcode.SFPSWAP):
            self._compute(Simple.SORT, uses_b=1)
            self._instead(Simple.SWAP, mod == 0)
            rows = (
                mod.matches(*(mode for mode, each in enumerate(_MINIMUM_ROWS) if each >> row & 1))
                for row in range(4)
            )
            m.d.comb += [
                control.second.eq(mask_of(operands.vc)),
                control.minimum_rows.eq(Cat(rows)),
                control.index_c.eq(operands.vc),
                control.index_d.eq(operands.vd),
                control.writes_index_d.eq(operands.vd < isa.GENERAL_REGISTERS),
            ]
        with m.Case(Opcode.SFPTRANSP):
            self._compute(Simple.TRANSPOSE)
            m.d.comb += control.target.eq(0)
        with m.Case(Opcode.SFPCONFIG):  # `Settings` does the work, from register 0.
            m.d.comb += [control.c.eq(0), control.target.eq(0)]

    def _flags(self) -> None:
        m = self._m
        control = self._control
        flags = control.flags
        operands = self._operands
        mod = operands.mod
        for opcode, stack in _STACK.items():
            with m.Case(opcode):
                m.d.comb += [flags.stack.eq(stack), control.c.eq(Register.ZERO), control.target.eq(0)]
        with m.Case(Opcode.SFPSETCC):
            self._compute(Simple.AND, -1)
            m.d.comb += [flags.sets.eq(1), flags.if_predicated.eq(1), control.target.eq(0)]
            with m.If(mod[3] | mod[0]):
                m.d.comb += [
                    flags.condition.eq(Condition.FALSE),
                    flags.invert.eq(~mod[3] & operands.imm12[0]),
                ]
            with m.Else():
                m.d.comb += flags.condition.eq(Mux(mod[1], Condition.NONZERO, Condition.NEGATIVE))
                m.d.comb += flags.invert.eq(mod[2])
        with m.Case(Opcode.SFPGT, Opcode.SFPLE):
            self._compute(Simple.COMPARE, uses_b=1)
            m.d.comb += [
                control.target.eq(Mux(mod[3], operands.target, 0)),
                flags.sets.eq(mod[0]),
                flags.condition.eq(Condition.GREATER),
                flags.invert.eq(operands.opcode == Opcode.SFPLE),
                flags.stack.eq(Mux(mod[1], Mux(mod[2], Stack.OR_TOP, Stack.AND_TOP), Stack.NONE)),
            ]
