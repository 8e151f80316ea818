"""Decodes the instructions of the load, MAD, round and store sub-units."""

from amaranth import C, Cat, Module, Mux, Value
from amaranth.lib import data

from .. import isa
from ..controls import IMMEDIATE, Factor, Round
from ..isa import Format, Opcode, Register
from ..lane.bits import widen_fp16
from .operands import Operands, mask_of

_LOW_HALF = 0b01
_HIGH_HALF = 0b10


def _access(m: Module, control: data.View, address: Value, format: Value, mode: data.View) -> None:
    """`address` is a `VECTOR_ADDRESS`. The default format is that of Dst."""
    default = Mux(mode.wide, Format.FP32, Mux(mode.fp16, Format.FP16, Format.BF16))
    m.d.comb += [
        control.address.eq(address),
        control.format.eq(Mux(format == Format.DEFAULT, default, format)),
        control.wide.eq(mode.wide),
    ]


def decode_store(m: Module, store: data.View, control: data.View, *, mode: data.View, odd: Value) -> None:
    access = store.access
    _access(m, control, Cat(access.address[1] | odd, access.address[2:], access.thread), access.format, mode)
    m.d.comb += [control.valid.eq(store.valid), control.source.eq(store.source)]


def decode_load(m: Module, load: data.View, control: data.View, *, mode: data.View, odd: Value) -> None:
    word = isa.MEMORY(load.word)
    immediate = isa.LOAD_IMMEDIATE(load.word).imm16
    _access(m, control, Cat(word.address[1] | odd, word.address[2:], load.thread), word.mod, mode)
    m.d.comb += [
        control.valid.eq(load.valid & (word.vd < isa.GENERAL_REGISTERS)),
        control.target.eq(mask_of(word.vd)),
    ]
    with m.If(word.opcode == Opcode.SFPLOAD):
        m.d.comb += control.from_dst.eq(1)
        m.d.comb += control.halves.eq(Cat(word.mod != Format.HI16_ONLY, word.mod != Format.LO16_ONLY))
    with m.Else(), m.Switch(word.mod):
        modes = {
            0: (immediate.shift_left(16), _LOW_HALF | _HIGH_HALF),
            1: (widen_fp16(immediate), _LOW_HALF | _HIGH_HALF),
            2: (immediate, _LOW_HALF | _HIGH_HALF),
            4: (immediate.as_signed(), _LOW_HALF | _HIGH_HALF),
            8: (immediate.shift_left(16), _HIGH_HALF),
            10: (immediate, _LOW_HALF),
        }
        for mod, (value, halves) in modes.items():
            with m.Case(mod):
                m.d.comb += [control.immediate.eq(value), control.halves.eq(halves)]


def decode_mad(m: Module, slot: data.View, control: data.View) -> None:
    opcode = isa.REGISTERS(slot.word).opcode
    operands = Operands(m, slot, "mad", has_vc=~opcode.matches(Opcode.SFPADDI, Opcode.SFPMULI))
    mod = Mux(opcode == Opcode.SFPLUT, isa.LOAD_IMMEDIATE(slot.word).mod, operands.mod)
    m.d.comb += [
        control.valid.eq(slot.valid & opcode.matches(*isa.UNIT_OPCODES[isa.Unit.MAD])),
        control.a.eq(IMMEDIATE),
        control.b.eq(operands.vb),
        control.c.eq(Register.ZERO),
        control.immediate.eq(operands.imm16),
        control.target.eq(operands.target),
        control.indirect.eq(mod[3] & ~operands.staging),
    ]
    with m.Switch(opcode):
        with m.Case(Opcode.SFPADDI):
            m.d.comb += [
                control.b.eq(Register.ONE),
                control.c.eq(operands.vc),
                control.negate_addend.eq(mod[1]),
            ]
        with m.Case(Opcode.SFPMULI):
            m.d.comb += [control.b.eq(operands.vc), control.negate_product.eq(mod[1])]
        with m.Case(Opcode.SFPLUT, Opcode.SFPLUTFP32):
            six = Mux(mod[0], Factor.SIX_ENTRIES_TO_4, Factor.SIX_ENTRIES_TO_3)
            wide = Mux(mod[1], Mux(mod[3], Factor.FP16_TABLE, six), Factor.FP32_TABLE)
            m.d.comb += control.factor.eq(Mux(opcode == Opcode.SFPLUT, Factor.FP8_TABLE, wide))
            m.d.comb += [control.b.eq(3), control.keep_sign.eq(mod[2])]
        with m.Default():
            m.d.comb += control.a.eq(isa.REGISTERS(slot.word).va)
            m.d.comb += control.factor.eq(Mux(mod[2], Factor.INDIRECT, Factor.DIRECT))
            with m.If(opcode == Opcode.SFPMUL24):
                m.d.comb += [control.integer.eq(1), control.upper.eq(mod[0])]
            with m.Else():
                m.d.comb += [control.c.eq(operands.vc), control.negate_product.eq(mod[0])]
                m.d.comb += control.negate_addend.eq(mod[1])


def decode_round(m: Module, slot: data.View, control: data.View) -> None:
    operands = Operands(m, slot, "round")
    mod = operands.mod
    m.d.comb += [
        control.valid.eq(slot.valid & operands.opcode.matches(*isa.UNIT_OPCODES[isa.Unit.ROUND])),
        control.b.eq(IMMEDIATE),
        control.c.eq(operands.vc),
        control.target.eq(operands.target),
    ]
    with m.If(operands.opcode == Opcode.SFPSTOCHRND):
        word = isa.ROUNDING(slot.word)
        m.d.comb += [
            control.draws.eq(1),
            control.rounding.eq(word.rounding),
            control.immediate.eq(word.shift),
        ]
        m.d.comb += [control.signed.eq(mod[0]), control.long.eq(mod[1] & mod[2])]
        with m.If(mod[1]):
            m.d.comb += control.function.eq(Round.FLOAT_TO_INTEGER)
        with m.Elif(mod[2]):
            m.d.comb += [
                control.function.eq(Round.NARROW_INTEGER),
                control.b.eq(Mux(mod[3], IMMEDIATE, operands.vb)),
            ]
        with m.Else():
            m.d.comb += control.function.eq(Mux(mod[0], Round.TO_BF16, Round.TO_FP16))
    with m.Else():
        m.d.comb += control.immediate.eq(operands.imm12)
        with m.If(mod.matches(0, 1, 2)):
            m.d.comb += [control.copies.eq(1), control.target.eq(mask_of(C(3)))]
        with m.Switch(mod):
            with m.Case(0, 1):
                m.d.comb += control.function.eq(Mux(mod[0], Round.FROM_BELOW, Round.SHIFT))
                m.d.comb += control.c.eq(Register.ZERO)
            with m.Case(2, 3):
                m.d.comb += control.function.eq(Round.ROTATE_LANES)
            with m.Case(4):
                m.d.comb += control.function.eq(Round.SHIFT_LANES)
            with m.Default():  # The lane shifts `c` by `b`, so the two change places.
                m.d.comb += [control.c.eq(operands.vb), control.b.eq(Mux(mod == 6, IMMEDIATE, operands.vc))]
