"""Predecodes a vector instruction as it is dispatched, into all that the scheduler will ask about it."""

from amaranth import Cat, Module, Mux, Shape, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import ADDRESS_BITS
from ...config import SRAM_SIZES
from ...numeric.formats import Format, Rounding
from .. import isa
from ..isa import LANES, REGISTERS, VECTOR_BYTES, Load, Matrix, Query, Setting, Simd, Store
from ..scalar.ports import DISPATCH, PC_BITS, XLEN, Cause
from .ports import FORMAT_ENTRY, SHAPE

OFFSET_BITS = (VECTOR_BYTES - 1).bit_length()
ADDRESS = data.StructLayout({"offset": OFFSET_BITS, "line": ADDRESS_BITS - OFFSET_BITS})
"""A byte address, as a 64-byte line and an offset in it."""

_SRAM_BITS = (SRAM_SIZES[-1] - 1).bit_length()
_SPAN_BITS = _SRAM_BITS - OFFSET_BITS + LANES.bit_length()  # Room for the rows of any `mstore`.
SPAN = data.StructLayout({"first": _SPAN_BITS, "last": _SPAN_BITS})
"""A range of lines that includes all those which an access may touch, for memory disambiguation."""

UNITS = data.StructLayout({"simd": 1, "load_0": 1, "load_1": 1, "store": 1, "matrix": 1})
"""A bit for each execution unit."""


class Kind(enum.Enum, shape=3):
    """The class of an instruction's function."""

    ILLEGAL = 0
    SIMD = 1
    LOAD = 2
    STORE = 3
    MATRIX = 4
    SETTING = 5  # It changes the thread's state, and needs no unit.
    QUERY = 6  # It gives a value to a scalar register.


_KINDS: dict[type, Kind] = {
    Simd: Kind.SIMD,
    Load: Kind.LOAD,
    Store: Kind.STORE,
    Matrix: Kind.MATRIX,
    Setting: Kind.SETTING,
    Query: Kind.QUERY,
}

CONTROL = data.StructLayout(
    {
        "function": 6,  # A member of the enum that `kind` stands for.
        "kind": Kind,
        # Whether the instruction has each of these operands, which are named as in `isa.FIELDS`.
        **dict.fromkeys(("vd", "vs", "va", "vb", "amount", "lines", "set", "masked", "format"), 1),
        "product": 1,  # It is `mma`, `mma_m` or `mmul`.
        "reduction": 1,
        "reads_vd": 1,  # Even when it is not masked.
    }
)
"""The control word for one row of the instruction table."""

DECODED = data.StructLayout(
    {
        "scalar": XLEN,  # rs1, with `lines` added; or `amount`; or a fault's value.
        "rs2": XLEN,
        "instruction": 32,
        "control": CONTROL,
        "units": UNITS,  # Those that it issues to. An `mstore` needs two.
        "cause": Cause,  # If not `NONE`, it faults when its turn comes.
        "pc": PC_BITS,
        "span": SPAN,
    }
)
"""A decoded instruction."""

REGISTER_MASKS = data.StructLayout(
    {
        "uses": REGISTERS,  # A bit for each register that it reads or writes.
        "writes": REGISTERS,  # A bit for the one that it writes.
    }
)
"""An instruction's registers as bit masks, so that a check for hazards is one AND."""

_IDENTIFIED = data.StructLayout({"instruction": 32, "control": CONTROL})
"""The part of `DECODED` that `field` and `is_op` need."""


def field(op: data.View, name: str) -> Value:
    """A field of a `DECODED` instruction's word, by its name in `isa.FIELDS`."""
    return op.instruction[isa.FIELDS[name].bits]


def is_op(op: data.View, function: isa.Function) -> Value:
    """Whether a `DECODED` instruction does `function`."""
    return (op.control.kind == _KINDS[type(function)]) & (op.control.function == function.value)


def has_function(op: data.View, function: isa.Function) -> Value:
    """The same, for an instruction that is known to be of `function`'s kind."""
    return op.control.function[: Shape.cast(type(function)).width] == function.value


def is_masked(op: data.View) -> Value:
    """Whether a `DECODED` instruction obeys the thread's mask."""
    return op.control.masked & field(op, "masked")


def register_masks(m: Module, op: data.View) -> data.View:
    """The `REGISTER_MASKS` of a `DECODED` instruction."""
    control = op.control
    masks = Signal(REGISTER_MASKS)
    sources = Signal(REGISTERS)
    stored = control.vs << field(op, "vs")
    # Whether an operand of a product takes the next register too depends on the format table, which may
    # change before it issues. So it is assumed to.
    next_registers = Mux(control.product, sources.rotate_left(1), 0)
    written = Signal(REGISTERS)
    m.d.comb += [
        sources.eq((control.va << field(op, "va")) | (control.vb << field(op, "vb"))),
        written.eq(control.vd << field(op, "vd")),
        masks.writes.eq(written),
        masks.uses.eq(written | stored | sources | next_registers),
    ]
    return masks


def _control_word(row: isa.Instruction) -> data.Const:
    return CONTROL.const(
        {
            "function": row.function.value,
            "kind": _KINDS[type(row.function)],
            **{name: 1 for name in row.operands if name in CONTROL.members},
            "product": row.function in isa.PRODUCTS,
            "reduction": row.function in isa.REDUCTIONS,
            "reads_vd": row.function in isa.READS_VD,
        }
    )


class InstructionDecoder(wiring.Component):
    """Decodes one instruction by the table in `isa`. Combinational."""

    i: data.View
    """A `DISPATCH`."""
    o: data.View
    """The same instruction, `DECODED`."""

    def __init__(self, *, sets: int) -> None:
        self._sets = sets
        super().__init__({"i": In(DISPATCH), "o": Out(DECODED)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word = self.i.instruction
        control = Signal(CONTROL)  # A word that matches no row leaves it 0, which is `Kind.ILLEGAL`.
        with m.Switch(word):
            for row in isa.VECTOR_TABLE:
                with m.Case(row.pattern):
                    m.d.comb += control.eq(_control_word(row))
        m.d.comb += [
            self.o.instruction.eq(word),
            self.o.pc.eq(self.i.pc),
            self.o.control.eq(control),
        ]
        op = Signal(_IDENTIFIED)
        m.d.comb += op.eq(Cat(word, control))
        self._units(m, op)
        self._operands(m, op)
        self._faults(m, op)
        return m

    def _units(self, m: Module, op: data.View) -> None:
        kind = op.control.kind
        units = self.o.units
        # Load port 1 does only `vload`, and takes those whose register is odd.
        second_port = is_op(op, Load.PLAIN) & ~op.control.format & field(op, "vd")[0]
        m.d.comb += [
            units.simd.eq((kind == Kind.SIMD) | (kind == Kind.QUERY)),
            units.load_0.eq((kind == Kind.LOAD) & ~second_port),
            units.load_1.eq(second_port),
            units.store.eq(kind == Kind.STORE),
            units.matrix.eq((kind == Kind.MATRIX) | is_op(op, Store.MATRIX)),
        ]

    def _operands(self, m: Module, op: data.View) -> None:
        """The scalar operands, and the span of lines that they address."""
        o = self.o
        rs1 = self.i.rs1
        shape = SHAPE(self.i.rs2)
        is_mstore = is_op(op, Store.MATRIX)
        base = ADDRESS(rs1[:ADDRESS_BITS])
        address = Signal(ADDRESS)
        # The adders work beside the decoder, which chooses among their sums.
        lines = field(op, "lines")
        unaligned = base.offset.any()
        last_line = Mux(
            op.control.lines, base.line[:_SPAN_BITS] + lines + unaligned, base.line[:_SPAN_BITS] + unaligned
        )
        m.d.comb += [
            address.eq(Cat(base.offset, Mux(op.control.lines, base.line + lines, base.line))),
            o.scalar.eq(Mux(op.control.amount, field(op, "amount"), Cat(address, rs1[ADDRESS_BITS:]))),
            o.rs2.eq(self.i.rs2),
            o.span.first.eq(address.line),
            # An unaligned access may reach the next line.
            o.span.last.eq(last_line),
        ]
        with m.If(is_mstore):
            # A store of no rows becomes one of no columns, so that every `mstore` drains something.
            rows = Mux(shape.rows > LANES, LANES, shape.rows | ~shape.rows.any())
            columns = Mux(shape.rows.any(), Mux(shape.columns > LANES, LANES, shape.columns), 0)
            stride_lines = (shape.stride[:_SRAM_BITS] * LANES) >> OFFSET_BITS
            m.d.comb += [
                SHAPE(o.rs2).rows.eq(rows),
                SHAPE(o.rs2).columns.eq(columns),
                # One more line for the two offsets that are dropped here, and one for the last row's length.
                o.span.last.eq(rs1[OFFSET_BITS:_SRAM_BITS] + stride_lines + 2),
            ]

        # An access whose lines are not known, or whose addresses could wrap round, spans everything.
        scattered = is_op(op, Load.STRIDED) | is_op(op, Load.GATHER)
        wraps = rs1[_SRAM_BITS:ADDRESS_BITS].any() | (is_mstore & shape.stride[_SRAM_BITS:].any())
        with m.If(scattered | wraps):
            m.d.comb += [o.span.first.eq(0), o.span.last.eq(-1)]

    def _faults(self, m: Module, op: data.View) -> None:
        """The faults that the instruction and its operands alone decide."""
        set_index = field(op, "set")
        no_such_set = op.control.set & set_index.matches(*range(self._sets, 1 << len(set_index)))
        entry = FORMAT_ENTRY(self.i.rs1[: FORMAT_ENTRY.size])
        known_type = entry.type.as_value().matches(*Format)
        known_rounding = entry.rounding.as_value().matches(*Rounding)
        with m.If((op.control.kind == Kind.ILLEGAL) | no_such_set):
            m.d.comb += [
                self.o.cause.eq(Cause.ILLEGAL_INSTRUCTION),
                self.o.scalar.eq(op.instruction),
            ]
        with m.Elif(is_op(op, Setting.FORMAT) & ~(known_type & known_rounding)):
            m.d.comb += [
                self.o.cause.eq(Cause.BAD_FORMAT),
                self.o.scalar.eq(entry),
            ]
