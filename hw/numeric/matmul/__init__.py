"""The matrix engine that the D1 node and the Tensix core share."""

from itertools import product

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...config import MatmulConfig
from ..formats import Format
from .control import MatmulControl
from .dot_lane import BF16, STAGES, TERMS
from .ports import OPERAND_FORMATS, UNIT, Geometry, Op
from .unit import VECTOR, MatmulUnit
from .widen import Widen

_UNIT_ROW_BITS = (UNIT - 1).bit_length()

_Units = dict[tuple[int, int], MatmulUnit]
"""Units by how far down and how far across they sit."""


class Matmul(wiring.Component):
    """Multiplies BF16 or CFloat8 matrices into sets of FP32 accumulators.

    Commands on `i` act as if each finished before the next began, though loads from `load` and
    drains to `o` run beside the multiplications. No output depends combinationally on an input.
    `refused` is high for one cycle, the one after `i` took an illegal command, which does nothing.
    `idle` says that every command taken has finished. docs/blocks/matmul.md has the timing.
    """

    i: stream.Interface
    load: stream.Interface
    o: stream.Interface
    refused: Signal
    idle: Signal

    def __init__(self, config: MatmulConfig) -> None:
        self._config = config
        self._geometry = geometry = Geometry(config)
        super().__init__(
            {
                "i": In(stream.Signature(geometry.command)),
                "load": In(stream.Signature(geometry.loaded)),
                "o": Out(stream.Signature(geometry.drained)),
                "refused": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.control = control = MatmulControl(self._config)
        units: _Units = {}
        for down, across in product(
            range(self._geometry.rows // UNIT), range(self._geometry.columns // UNIT)
        ):
            units[down, across] = unit = MatmulUnit(self._config)
            m.submodules[f"unit{down}_{across}"] = shared(unit)

        command = self._accept(m, control)
        self._multiply(m, control, units, command)
        self._load(m, control, units)
        self._drain(m, control, units)
        return m

    def _accept(self, m: Module, control: MatmulControl) -> data.View:
        """Holds a command until it issues."""
        command = Signal(self._geometry.command, reset_less=True)
        held = Signal()
        with m.If(self.i.ready):
            m.d.sync += held.eq(self.i.valid)
            with m.If(self.i.valid):
                m.d.sync += command.eq(self.i.payload)

        formats = command.a_format.as_value().matches(*OPERAND_FORMATS)
        formats &= command.b_format.as_value().matches(*OPERAND_FORMATS)
        moves = command.op.as_value().matches(Op.CLEAR, Op.LOAD, Op.DRAIN)
        legal = (command.set < self._config.sets) & (moves | (_multiplies(command) & formats))
        m.d.comb += [
            self.refused.eq(held & ~legal),
            control.i.valid.eq(held & legal),
            control.i.payload.op.eq(command.op),
            control.i.payload.set.eq(command.set),
            control.i.payload.rows.eq(command.rows),
            self.i.ready.eq(~control.i.valid | control.i.ready),
            self.idle.eq(~held & control.idle & ~self.o.valid),
        ]
        return command

    def _multiply(self, m: Module, control: MatmulControl, units: _Units, command: data.View) -> None:
        """Holds B still while the rows of A shift past it, a beat at a time."""
        rows, columns, step = self._geometry.rows, self._geometry.columns, self._config.rows_per_cycle
        wide_a = _widen(m, "a", command.a, command.a_format, command.a_bias)
        wide_b = _widen(m, "b", command.b, command.b_format, command.b_bias)
        issue = Signal()
        m.d.comb += issue.eq(control.i.valid & control.i.ready & _multiplies(command))

        for across in range(columns // UNIT):
            b = Signal(UNIT * VECTOR.size, name=f"b_columns{across}", reset_less=True)
            with m.If(issue):
                m.d.sync += b.eq(Cat(Cat(wide_b[across * UNIT + n :: columns]) for n in range(UNIT)))
            m.d.comb += [units[down, across].b.eq(b) for down in range(rows // UNIT)]

        for down in range(rows // UNIT):
            a = Signal(UNIT * VECTOR.size, name=f"a_rows{down}", reset_less=True)
            blank = Signal(UNIT, name=f"blank_rows{down}", reset_less=True)
            first = down * UNIT * TERMS
            m.d.sync += [
                a.eq(
                    Mux(issue, Cat(wide_a[first : first + UNIT * TERMS]), a.shift_right(step * VECTOR.size))
                ),
                blank.eq(Mux(issue, control.blank.word_select(down, UNIT), blank.shift_right(step))),
            ]
            for across in range(columns // UNIT):
                m.d.comb += [units[down, across].a.eq(a), units[down, across].blank.eq(blank)]

        for unit in units.values():
            m.d.comb += [
                unit.start_address.eq(_address(control.start)),
                unit.finish_address.eq(_address(control.finish)),
                unit.finish.eq(control.finish.valid),
            ]
        if self._config.gated:
            recent = Signal(STAGES - 2)
            moving = Signal()
            m.d.sync += recent.eq(Cat(control.start.valid, recent[:-1]))
            m.d.comb += moving.eq(control.start.valid | recent.any())
            m.d.comb += [unit.enable.eq(moving) for unit in units.values()]

    def _load(self, m: Module, control: MatmulControl, units: _Units) -> None:
        target = control.load.payload
        m.d.comb += [self.load.ready.eq(control.load.valid), control.load.ready.eq(self.load.valid)]
        for (down, across), unit in units.items():
            m.d.comb += [
                unit.load.eq(self.load.valid & self.load.ready & (_down(target) == down)),
                unit.load_address.eq(_address(target)),
                unit.load_data.eq(self.load.payload.data.word_select(across, len(unit.load_data))),
            ]

    def _drain(self, m: Module, control: MatmulControl, units: _Units) -> None:
        source, row = control.drain.payload, Signal.like(self.o.payload.data, name="drained_row")
        for (down, across), unit in units.items():
            m.d.comb += unit.drain_address.eq(_address(source))
            with m.If(~source.blank & (_down(source) == down)):
                m.d.comb += row.word_select(across, len(unit.drain_data)).eq(unit.drain_data)

        drained = Signal(self._geometry.drained, reset_less=True)
        m.d.comb += [control.drain.ready.eq(~self.o.valid | self.o.ready), self.o.payload.eq(drained)]
        with m.If(control.drain.ready):
            m.d.sync += self.o.valid.eq(control.drain.valid)
            with m.If(control.drain.valid):
                m.d.sync += [
                    drained.set.eq(source.set),
                    drained.row.eq(source.row),
                    drained.last.eq(source.last),
                    drained.data.eq(row),
                ]


def _multiplies(command: data.View) -> Value:
    return command.op.as_value().matches(Op.MULTIPLY_ADD, Op.MULTIPLY)


def _address(place: data.View) -> Value:
    """Where a `row` of a `set` is within its unit."""
    return Cat(place.row[:_UNIT_ROW_BITS], place.set)


def _down(place: data.View) -> Value:
    """How far down the units that hold a `row` sit."""
    return place.row[_UNIT_ROW_BITS:]


def _widen(m: Module, name: str, operand: Value, format: Value, bias: Value) -> list[Value]:
    """An operand's elements as BF16."""
    elements = []
    for index in range(len(operand) // BF16.size):
        widen = Widen()
        m.submodules[f"widen_{name}{index}"] = shared(widen)
        m.d.comb += [
            widen.code.eq(operand.word_select(index, len(widen.code))),
            widen.format.eq(format),
            widen.bias.eq(bias),
        ]
        elements.append(Mux(format == Format.BFLOAT16, operand.word_select(index, BF16.size), widen.o))
    return elements
