"""The matrix engine that the D1 node and the Tensix core share."""

from collections.abc import Sequence

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.shared import shared
from ...config import MatmulConfig
from ..formats import BIAS_BITS, Format
from .control import MatmulControl
from .dot_lane import BF16, STAGES, TERMS
from .ports import OPERAND_FORMATS, UNIT, Geometry, Op
from .unit import VECTOR, MatmulUnit
from .widen import Widen

_UNIT_ROW_BITS = (UNIT - 1).bit_length()
_CODE_BITS = BF16.size // 2
"""Of a CFloat8 element."""

_Units = dict[tuple[int, int], MatmulUnit]
"""The array of units, by the row and the column that each has in it."""


class Matmul(wiring.Component):
    """Multiplies BF16 or CFloat8 matrices into sets of FP32 accumulators.

    The dataflow is output-stationary: the sums stay in the units while operands arrive with each command.
    Commands act as if each finished before the next began, though loads and drains run beside the
    multiplications. No output depends combinationally on an input. docs/blocks/matmul.md has the timing.
    """

    i: stream.Interface
    """Of `Geometry.command`. It stalls while the last command waits for the lanes or for a hazard."""
    load: stream.Interface
    """Of `Geometry.loaded`: the rows that `LOAD` commands ask for, in order."""
    o: stream.Interface
    """Of `Geometry.drained`: the rows that `DRAIN` commands give, in order."""
    refused: Signal
    """High for one cycle, the one after `i` took an illegal command, which does nothing."""
    idle: Signal
    """Every command taken has finished."""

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
        for unit_row in range(self._geometry.rows // UNIT):
            for unit_column in range(self._geometry.columns // UNIT):
                units[unit_row, unit_column] = unit = MatmulUnit(self._config)
                m.submodules[f"unit{unit_row}_{unit_column}"] = shared(unit)

        command = self._accept(m, control)
        issue = Signal()
        m.d.comb += issue.eq(control.i.valid & control.i.ready & self._is_multiply(command))
        self._feed_a(m, control, units, command, issue)
        self._feed_b(m, units, command, issue)
        self._run_lanes(m, control, units)
        self._load(m, control, units)
        self._drain(m, control, units)
        return m

    def _is_multiply(self, command: data.View) -> Value:
        return command.op.as_value().matches(*self._geometry.products)

    def _accept(self, m: Module, control: MatmulControl) -> data.View:
        """The input register, which holds a command until it issues, and drops an illegal one."""
        command = Signal(self._geometry.command, reset_less=True)
        command_valid = Signal()  # It holds a legal command.
        offered = self.i.payload
        a_format_legal = offered.a_format.as_value().matches(*OPERAND_FORMATS)
        b_format_legal = offered.b_format.as_value().matches(*OPERAND_FORMATS)
        legal_multiply = self._is_multiply(offered) & (a_format_legal & b_format_legal)
        is_row_command = offered.op.as_value().matches(Op.CLEAR, Op.LOAD, Op.DRAIN)
        legal = (offered.set < self._config.sets) & (is_row_command | legal_multiply)
        m.d.sync += self.refused.eq(self.i.valid & self.i.ready & ~legal)
        with m.If(self.i.ready):
            m.d.sync += command_valid.eq(self.i.valid & legal)
            with m.If(self.i.valid):
                m.d.sync += command.eq(offered)

        for name in ("op", "set", "rows"):
            held = Value.cast(command[name])
            m.d.comb += [
                Value.cast(control.i.payload[name]).eq(held),
                Value.cast(control.following[name]).eq(Mux(self.i.ready, offered[name], held)),
            ]
        m.d.comb += [
            control.i.valid.eq(command_valid),
            self.i.ready.eq(~command_valid | control.i.ready),
            self.idle.eq(~command_valid & ~self.refused & control.idle & ~self.o.valid),
        ]
        return command

    def _feed_a(
        self, m: Module, control: MatmulControl, units: _Units, command: data.View, issue: Signal
    ) -> None:
        """Widens the rows of A for the next beat, into a register for each row of units.

        The first beat's come from the command, and the others' from a copy of its operand.
        """
        step = self._config.rows_per_cycle
        unit_rows = range(self._geometry.rows // UNIT)
        operand = data.StructLayout({"bits": len(command.a), "format": Format, "bias": BIAS_BITS})
        fresh = operand(Cat(command.a, command.a_format, command.a_bias))
        copy = Signal(operand, name="a_copy", reset_less=True)
        with m.If(issue):
            m.d.sync += copy.eq(fresh)

        beat = control.next.row[exact_log2(step) :]
        sources = [fresh, *[copy] * (self._geometry.beats - 1)]

        def next_beat(name: str, element_bits: int) -> Signal:
            beat_bits = step * TERMS * element_bits
            choices = [
                Cat(source.bits.word_select(row * len(sources) + n, beat_bits) for row in unit_rows)
                for n, source in enumerate(sources)
            ]
            chosen = Signal(len(choices[0]), name=name)
            m.d.comb += chosen.eq(Array(choices)[beat])
            return chosen

        a_format = Signal(Format)
        a_bias = Signal(BIAS_BITS)
        m.d.comb += [
            a_format.eq(Mux(beat.any(), copy.format, fresh.format)),
            a_bias.eq(Mux(beat.any(), copy.bias, fresh.bias)),
        ]
        words = next_beat("a_words", BF16.size)
        codes = next_beat("a_codes", _CODE_BITS)
        elements = Cat(_widen(m, "a", words, codes, a_format.as_value(), a_bias))

        for unit_row in unit_rows:
            a = Signal(step * VECTOR.size, name=f"a_rows{unit_row}", reset_less=True)
            later_blank = Signal(UNIT, name=f"later_blank_rows{unit_row}", reset_less=True)
            blank = Signal(UNIT, name=f"blank_rows{unit_row}")  # From the next beat's rows on.
            m.d.comb += blank.eq(Mux(beat.any(), later_blank, control.blank.word_select(unit_row, UNIT)))
            with m.If(issue | beat.any()):
                m.d.sync += [a.eq(elements.word_select(unit_row, len(a))), later_blank.eq(blank[step:])]
            for unit_column in range(self._geometry.columns // UNIT):
                unit = units[unit_row, unit_column]
                m.d.comb += [unit.a.eq(a), unit.next_blank.eq(blank)]

    def _feed_b(self, m: Module, units: _Units, command: data.View, issue: Signal) -> None:
        """Loads B into a register for each column of units, where it stays for all of the command's beats."""
        elements = _widen(m, "b", command.b, command.b, command.b_format, command.b_bias)
        # B arrives row-major, and a lane needs a column.
        width = self._geometry.columns
        columns = [Cat(elements[column::width]) for column in range(width)]
        for unit_column in range(width // UNIT):
            b = Signal(UNIT * VECTOR.size, name=f"b_columns{unit_column}", reset_less=True)
            first = unit_column * UNIT
            with m.If(issue):
                m.d.sync += b.eq(Cat(columns[first : first + UNIT]))
            for unit_row in range(self._geometry.rows // UNIT):
                m.d.comb += units[unit_row, unit_column].b.eq(b)

    def _run_lanes(self, m: Module, control: MatmulControl, units: _Units) -> None:
        """Tells every unit which accumulators to read and write back. The units run in lockstep."""
        for (unit_row, _), unit in units.items():
            finish = control.finish.valid
            if self._config.masked_products:
                finish = control.finish_rows.word_select(unit_row, len(unit.finish))
            m.d.comb += [
                unit.next_address.eq(_address(control.next)),
                unit.finish_address.eq(_address(control.finish)),
                unit.finish.eq(finish),
            ]
        if self._config.gated:
            # The lanes need a clock while a beat is in any stage but the last, which ends in the bank.
            middle_stages_valid = Signal(STAGES - 2)
            lanes_enable = Signal()
            m.d.sync += middle_stages_valid.eq(Cat(control.start.valid, middle_stages_valid[:-1]))
            m.d.comb += lanes_enable.eq(control.start.valid | middle_stages_valid.any())
            m.d.comb += [unit.enable.eq(lanes_enable) for unit in units.values()]

    def _load(self, m: Module, control: MatmulControl, units: _Units) -> None:
        """Joins each row on `load` with the next place in the load queue, and writes it there."""
        target = control.load.payload
        m.d.comb += [self.load.ready.eq(control.load.valid), control.load.ready.eq(self.load.valid)]
        for (unit_row, unit_column), unit in units.items():
            m.d.comb += [
                unit.load.eq(self.load.valid & self.load.ready & (_unit_row(target) == unit_row)),
                unit.load_address.eq(_address(target)),
                unit.load_data.eq(self.load.payload.data.word_select(unit_column, len(unit.load_data))),
            ]

    def _drain(self, m: Module, control: MatmulControl, units: _Units) -> None:
        """Reads the next row in the drain queue into the output register. A blank row reads as +0."""
        source = control.drain.payload
        drain_row = Signal.like(self.o.payload.data)
        for (unit_row, unit_column), unit in units.items():
            m.d.comb += unit.drain_address.eq(_address(source))
            with m.If(~source.blank & (_unit_row(source) == unit_row)):
                m.d.comb += drain_row.word_select(unit_column, len(unit.drain_data)).eq(unit.drain_data)

        drained = Signal(self._geometry.drained, reset_less=True)
        m.d.comb += [control.drain.ready.eq(~self.o.valid | self.o.ready), self.o.payload.eq(drained)]
        with m.If(control.drain.ready):
            m.d.sync += self.o.valid.eq(control.drain.valid)
            with m.If(control.drain.valid):
                m.d.sync += [
                    drained.set.eq(source.set),
                    drained.row.eq(source.row),
                    drained.last.eq(source.last),
                    drained.data.eq(drain_row),
                ]


def _address(location: data.View) -> Value:
    """The address within its unit of a `row` of a `set`."""
    return Cat(location.row[:_UNIT_ROW_BITS], location.set)


def _unit_row(location: data.View) -> Value:
    """The row of units that holds a `row`."""
    return location.row[_UNIT_ROW_BITS:]


def _widen(m: Module, name: str, words: Value, codes: Value, format: Value, bias: Value) -> Sequence[Value]:
    """Elements as BF16: `words` as they stand, or else widened from as many CFloat8 `codes`."""
    elements = []
    for index in range(len(words) // BF16.size):
        widen = Widen()
        m.submodules[f"widen_{name}{index}"] = shared(widen)
        m.d.comb += [
            widen.code.eq(codes.word_select(index, _CODE_BITS)),
            widen.format.eq(format),
            widen.bias.eq(bias),
        ]
        elements.append(Mux(format == Format.BFLOAT16, words.word_select(index, BF16.size), widen.o))
    return elements
