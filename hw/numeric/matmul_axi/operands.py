"""The buffers of A and B, which take rows from memory and give the engine its operands."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.shared import shared
from ...common.sram.two_port import TwoPortRam
from ..matmul.dot_lane import BF16, TERMS
from .ports import Matrix, Tiling, pulse
from .shifts import rotate_right

_QUAD_BITS = TERMS * BF16.size
"""A *quad* is the four terms of one row of A that a multiplication takes."""
_CODE_BITS = 8


def fetch_layout(tiling: Tiling) -> data.StructLayout:
    """One of the four reads that bring the operands of a row of tiles, for four terms."""
    return data.StructLayout(
        {
            "slot": range(tiling.config.chunks),
            "lower": 1,  # Which row of tiles.
            "quad": tiling.term_bits - exact_log2(TERMS),
            "term": range(TERMS),  # Within the quad. It counts the reads.
            "padding": 1,  # That term is past K, so its row of B is zeros.
        }
    )


class OperandBuffer(wiring.Component):
    """Holds `chunks` chunks in a ring of slots, and stages two multiplications that share their A.

    A comes by rows and is needed by columns, so its storage is skewed: quad q of row r is in bank r + q.
    A whole row, or one quad of as many rows, then touches each bank once. In the RAMs, every element has
    16 bits, whatever its format.
    """

    a_is_wide: Signal
    """A is BF16, and not CFloat8."""
    b_is_wide: Signal
    """Likewise B."""
    lines: stream.Interface
    """Of `Tiling.line`. Those of C are ignored."""
    filled: Signal
    """The last line of a slot is being written."""
    fetch: stream.Interface
    """Of `fetch_layout`. `a` and `b` are ready two cycles after the fourth."""
    right: Signal
    """Which of the two tiles `b` is for."""
    a: Signal
    """As the engine's command has it."""
    b: Signal
    """Likewise."""

    def __init__(self, tiling: Tiling) -> None:
        self._tiling = tiling
        command = tiling.tile.command
        super().__init__(
            {
                "a_is_wide": In(1),
                "b_is_wide": In(1),
                "lines": In(pulse(tiling.line)),
                "filled": Out(1),
                "fetch": In(pulse(fetch_layout(tiling))),
                "right": In(1),
                "a": Out(command["a"].width),
                "b": Out(command["b"].width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        line = self.lines.payload
        write_slot = Signal(range(self._tiling.config.chunks))
        write_row = Signal(self._tiling.panel["last_row"].width)
        m.d.comb += self.filled.eq(self.lines.valid & (line.matrix == Matrix.B) & line.ends_panel)
        with m.If(self.lines.valid):
            m.d.sync += write_row.eq(Mux(line.ends_panel, 0, write_row + 1))
        with m.If(self.filled):
            m.d.sync += write_slot.eq(write_slot + 1)

        # The read whose data is at the RAMs' outputs.
        fetched_valid = Signal()
        fetched = Signal.like(self.fetch.payload, reset_less=True)
        m.d.sync += [fetched_valid.eq(self.fetch.valid), fetched.eq(self.fetch.payload)]
        self._buffer_a(m, Cat(write_row[: self._tiling.row_bits], write_slot), fetched_valid, fetched)
        self._buffer_b(m, Cat(write_row[: self._tiling.term_bits], write_slot), fetched_valid, fetched)
        return m

    def _buffer_a(self, m: Module, write_row: Value, fetched_valid: Value, fetched: data.View) -> None:
        fetch = self.fetch.payload
        bank_bits = len(fetch.quad)
        banks = 1 << bank_bits
        groups = self._tiling.tile.rows // banks  # A read brings a quad from each row of one group.
        group = fetch.term[: exact_log2(groups)]
        line = _spread(m, "a_line", self.lines.payload.data, self.a_is_wide)
        skewed = rotate_right(m, "a_skewed", line, write_row[:bank_bits], unit=-_QUAD_BITS)
        quads = []
        for number in range(banks):
            bank = TwoPortRam(rows=1 << len(write_row), width=_QUAD_BITS, purpose="a_ram")
            m.submodules[f"a_bank_{number}"] = shared(bank)
            m.d.comb += [
                bank.write_enable.eq(self.lines.valid & (self.lines.payload.matrix == Matrix.A)),
                bank.write_row.eq(write_row),
                bank.mask.eq(1),
                bank.write_data.eq(skewed.word_select(number, _QUAD_BITS)),
                bank.read_enable.eq(self.fetch.valid & (fetch.term < groups)),
                bank.read_row.eq(Cat((number - fetch.quad)[:bank_bits], group, fetch.lower, fetch.slot)),
            ]
            quads.append(bank.read_data)

        in_row_order = rotate_right(m, "a_unskewed", Cat(quads), fetched.quad, unit=_QUAD_BITS)
        staged = [Signal(len(line), name=f"a_group_{number}", reset_less=True) for number in range(groups)]
        for number, rows in enumerate(staged):
            with m.If(fetched_valid & (fetched.term == number)):
                m.d.sync += rows.eq(in_row_order)
        m.d.comb += self.a.eq(_pack(Cat(staged), self.a_is_wide))

    def _buffer_b(self, m: Module, write_row: Value, fetched_valid: Value, fetched: data.View) -> None:
        fetch = self.fetch.payload
        line = _spread(m, "b_line", self.lines.payload.data, self.b_is_wide)
        ram = TwoPortRam(rows=1 << len(write_row), width=len(line), purpose="b_ram")
        m.submodules.b_ram = shared(ram)
        m.d.comb += [
            ram.write_enable.eq(self.lines.valid & (self.lines.payload.matrix == Matrix.B)),
            ram.write_row.eq(write_row),
            ram.mask.eq(1),
            ram.write_data.eq(line),
            ram.read_enable.eq(self.fetch.valid),
            ram.read_row.eq(Cat(fetch.term, fetch.quad, fetch.slot)),
        ]
        staged = [Signal(len(line), name=f"b_row_{term}", reset_less=True) for term in range(TERMS)]
        for term, row in enumerate(staged):
            with m.If(fetched_valid & (fetched.term == term)):
                m.d.sync += row.eq(Mux(fetched.padding, 0, ram.read_data))
        half = len(line) // 2
        chosen = Signal.like(self.b, name="b_tile")
        m.d.comb += [
            chosen.eq(Cat(Mux(self.right, row[half:], row[:half]) for row in staged)),
            self.b.eq(_pack(chosen, self.b_is_wide)),
        ]


def _spread(m: Module, name: str, line: Value, is_wide: Value) -> Signal:
    """A line with 16 bits for each element. A CFloat8 code is in the low 8, and the others mean nothing."""
    spread = Signal(len(line), name=name)
    elements = range(len(line) // BF16.size)
    codes = (Cat(line.word_select(n, _CODE_BITS), line.word_select(2 * n + 1, _CODE_BITS)) for n in elements)
    m.d.comb += spread.eq(Mux(is_wide, line, Cat(codes)))
    return spread


def _pack(elements: Value, is_wide: Value) -> Value:
    """Undoes `_spread`, as the engine takes CFloat8 codes in the low half of an operand."""
    half = len(elements) // 2
    codes = Cat(elements.word_select(2 * n, _CODE_BITS) for n in range(half // _CODE_BITS))
    return Cat(Mux(is_wide, elements[:half], codes), elements[half:])
