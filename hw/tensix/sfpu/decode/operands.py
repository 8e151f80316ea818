"""The registers that an instruction names, once a load macro has had its say."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data

from .. import isa
from ..controls import MASK, WRITABLE
from ..macros import destination


def mask_of(source: Value) -> Value:
    """A register's bit. A constant or an immediate has none."""
    return Cat(source == register for register in WRITABLE)


class Operands:
    """The fields of a `SLOT`. An instruction that has no field for `vb` or `vc` reads `vd` in its place."""

    def __init__(
        self, m: Module, slot: data.View, name: str, *, has_vb: ValueLike = 1, has_vc: ValueLike = 1
    ) -> None:
        fields = isa.REGISTERS(slot.word)
        named = destination(slot.word)
        self.opcode: Value = fields.opcode
        self.mod: Value = fields.mod
        self.imm12: Value = isa.IMMEDIATE(slot.word).imm12.as_signed()
        self.imm16: Value = isa.LONG_IMMEDIATE(slot.word).imm16
        self.staging: Value = slot.scheduled & slot.staging
        self.vb = Signal(4, name=f"{name}_vb")
        self.vc = Signal(4, name=f"{name}_vc")
        self.vd = Signal(4, name=f"{name}_vd")
        self.target = Signal(MASK, name=f"{name}_target")
        m.d.comb += [
            self.vb.eq(Mux(slot.scheduled & slot.as_b, slot.loaded, Mux(has_vb, fields.vb, named))),
            self.vc.eq(Mux(slot.scheduled & ~slot.as_b, slot.loaded, Mux(has_vc, fields.vc, named))),
            self.vd.eq(Mux(slot.scheduled, slot.loaded, named)),
            self.target.eq(mask_of(Mux(self.staging, isa.Register.STAGING, self.vd))),
        ]
