"""Decodes a vector instruction as it is dispatched, into all that the scheduler will ask about it."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import ADDRESS_BITS
from ...config import SRAM_SIZES
from ...numeric.formats import Format, Rounding
from .. import isa
from ..isa import LANES, REGISTERS, VECTOR_BYTES, Load, Matrix, Query, Setting, Simd, Store
from ..scalar.ports import DISPATCH, PC_BITS, XLEN, Cause
from .ports import ENTRY, SHAPE

OFFSET_BITS = (VECTOR_BYTES - 1).bit_length()
ADDRESS = data.StructLayout({"offset": OFFSET_BITS, "line": ADDRESS_BITS - OFFSET_BITS})
_SRAM_BITS = (SRAM_SIZES[-1] - 1).bit_length()
_SPAN_BITS = _SRAM_BITS - OFFSET_BITS + LANES.bit_length()  # Room for the rows of any `mstore`.

SPAN = data.StructLayout({"first": _SPAN_BITS, "last": _SPAN_BITS})
"""Lines that include all those which an access may touch."""

UNITS = data.StructLayout({"simd": 1, "load_0": 1, "load_1": 1, "store": 1, "matrix": 1})


class Kind(enum.Enum, shape=3):
    ILLEGAL, SIMD, LOAD, STORE, MATRIX, SETTING, QUERY = range(7)


_KINDS: dict[type, Kind] = dict(zip((Simd, Load, Store, Matrix, Setting, Query), list(Kind)[1:], strict=True))

CONTROL = data.StructLayout(
    {
        "function": 6,
        "kind": Kind,
        **dict.fromkeys(("vd", "vs", "va", "vb", "amount", "lines", "set", "masked", "format"), 1),
        **dict.fromkeys(("product", "reduction", "reads_vd"), 1),
    }
)
"""A row of the table. Most of it says which operands the instruction has."""

DECODED = data.StructLayout(
    {
        "scalar": XLEN,  # rs1, with `lines` added; or `amount`; or a fault's value.
        "rs2": XLEN,
        "instruction": 32,
        "uses": REGISTERS,  # Those that it reads or writes.
        "writes": REGISTERS,
        "control": CONTROL,
        "units": UNITS,
        "cause": Cause,
        "pc": PC_BITS,
        "span": SPAN,
    }
)


def field(op: Any, name: str) -> Value:
    """An operand of the instruction in `op`."""
    return op.instruction[isa.FIELDS[name].bits]


def does(op: Any, function: isa.Function) -> Value:
    return (op.control.kind == _KINDS[type(function)]) & (op.control.function == function.value)


def _control(row: isa.Instruction) -> data.Const:
    return CONTROL.const(
        {
            "function": row.function.value,
            "kind": _KINDS[type(row.function)],
            **{name: 1 for name in row.operands if name in CONTROL.members},
            "product": row.function in (Matrix.MULTIPLY_ADD, Matrix.MULTIPLY),
            "reduction": row.function in isa.REDUCTIONS,
            "reads_vd": row.function in isa.READS_VD,
        }
    )


class InstructionDecoder(wiring.Component):
    """Combinational. An instruction with a `cause` faults when its turn comes."""

    i: data.View
    o: data.View

    def __init__(self, *, sets: int) -> None:
        self._sets = sets
        super().__init__({"i": In(DISPATCH), "o": Out(DECODED)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self.control = control = Signal(CONTROL)
        self.instruction = word = self.i.instruction
        with m.Switch(word):
            for row in isa.VECTOR_TABLE:
                with m.Case(row.pattern):
                    m.d.comb += control.eq(_control(row))
        m.d.comb += [self.o.instruction.eq(word), self.o.pc.eq(self.i.pc), self.o.control.eq(control)]
        self._registers(m)
        self._units(m)
        self._operands(m)
        return m

    def _registers(self, m: Module) -> None:
        control = self.control
        written = Signal(REGISTERS)
        sources = Signal(REGISTERS)
        m.d.comb += [
            written.eq(control.vd << field(self, "vd")),
            sources.eq(control.va << field(self, "va") | control.vb << field(self, "vb")),
            self.o.writes.eq(written),
            # Whether an operand of a product takes the next register too depends on the format table.
            self.o.uses.eq(
                written
                | control.vs << field(self, "vs")
                | sources
                | Mux(control.product, sources.rotate_left(1), 0)
            ),
        ]

    def _units(self, m: Module) -> None:
        kind, units = self.control.kind, self.o.units
        second_port = does(self, Load.PLAIN) & ~self.control.format & field(self, "vd")[0]
        m.d.comb += [
            units.simd.eq((kind == Kind.SIMD) | (kind == Kind.QUERY)),
            units.load_0.eq((kind == Kind.LOAD) & ~second_port),
            units.load_1.eq(second_port),
            units.store.eq(kind == Kind.STORE),
            units.matrix.eq((kind == Kind.MATRIX) | does(self, Store.MATRIX)),
        ]

    def _operands(self, m: Module) -> None:
        control, rs1, o = self.control, self.i.rs1, self.o
        address = Signal(ADDRESS)
        shape = SHAPE(self.i.rs2)
        m.d.comb += [
            address.eq(rs1[:ADDRESS_BITS] + Mux(control.lines, field(self, "lines") << OFFSET_BITS, 0)),
            o.scalar.eq(Mux(control.amount, field(self, "amount"), Cat(address, rs1[ADDRESS_BITS:]))),
            o.rs2.eq(self.i.rs2),
            o.span.first.eq(address.line),
            o.span.last.eq(address.line[:_SPAN_BITS] + address.offset.any()),
        ]
        with m.If(does(self, Store.MATRIX)):
            # A store of no rows becomes one of no columns, so that every `mstore` drains something.
            rows = Mux(shape.rows > LANES, LANES, shape.rows | ~shape.rows.any())
            columns = Mux(shape.rows.any(), Mux(shape.columns > LANES, LANES, shape.columns), 0)
            reach = shape.stride[:_SRAM_BITS] * LANES >> OFFSET_BITS
            m.d.comb += [SHAPE(o.rs2).rows.eq(rows), SHAPE(o.rs2).columns.eq(columns)]
            m.d.comb += o.span.last.eq(rs1[OFFSET_BITS:_SRAM_BITS] + reach + 2)
        scattered = does(self, Load.STRIDED) | does(self, Load.GATHER)
        wraps = (
            rs1[_SRAM_BITS:ADDRESS_BITS].any() | does(self, Store.MATRIX) & shape.stride[_SRAM_BITS:].any()
        )
        with m.If(scattered | wraps):
            m.d.comb += [o.span.first.eq(0), o.span.last.eq(-1)]

        entry = ENTRY(rs1[: ENTRY.size])
        known = entry.type.as_value().matches(*Format) & entry.rounding.as_value().matches(*Rounding)
        with m.If(
            (control.kind == Kind.ILLEGAL) | control.set & field(self, "set").matches(*range(self._sets, 8))
        ):
            m.d.comb += [o.cause.eq(Cause.ILLEGAL_INSTRUCTION), o.scalar.eq(self.instruction)]
        with m.Elif(does(self, Setting.FORMAT) & ~known):
            m.d.comb += [o.cause.eq(Cause.BAD_FORMAT), o.scalar.eq(entry)]
