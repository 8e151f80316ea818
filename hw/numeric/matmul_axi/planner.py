"""The loop nest of a tiled matrix product."""

from amaranth import Elaboratable, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import MatmulAxiConfig
from ..formats import Format
from .ports import Tiling


class _Loop:
    """Counts down the whole steps of one dimension. Its last step has what is left over."""

    def __init__(self, m: Module, name: str, last: Value, step_bits: int) -> None:
        self._steps = last[step_bits:]
        self._left = Signal(len(self._steps), name=f"{name}_left", reset_less=True)
        self.more = Signal(name=f"more_{name}")
        self.last = Mux(self.more, (1 << step_bits) - 1, last[:step_bits])
        """The size of this step, less one."""
        m.d.comb += self.more.eq(self._left.any())

    def restart(self, m: Module) -> None:
        m.d.sync += self._left.eq(self._steps)

    def advance(self, m: Module) -> None:
        m.d.sync += self._left.eq(self._left - 1)


class Planner(wiring.Component):
    """Gives a job's chunks: those of a block in rising K, and the blocks in row-major order."""

    clear: Signal
    """Goes back to the first chunk of `job`."""
    job: data.View
    """Of `Tiling.job`."""
    o: stream.Interface
    """Of `Tiling.chunk`. It is valid from when `clear` falls until the last is taken."""

    def __init__(self, config: MatmulAxiConfig) -> None:
        self._tiling = tiling = Tiling(config)
        super().__init__({"clear": In(1), "job": In(tiling.job), "o": Out(stream.Signature(tiling.chunk))})

    def elaborate(self, platform: object) -> Elaboratable:
        m = Module()
        job = self.job
        tiling = self._tiling
        rows = _Loop(m, "rows", job.last_row, tiling.row_bits)
        columns = _Loop(m, "columns", job.last_column, tiling.column_bits)
        terms = _Loop(m, "terms", job.last_term, tiling.term_bits)

        def address(name: str) -> Signal:
            return Signal(tiling.config.address_bits, name=name, reset_less=True)

        a, b, c = map(address, "abc")
        # Where the present row of blocks starts in A and in C, and the present column of blocks in B.
        a_start, b_start, c_start = (address(f"{name}_start") for name in "abc")
        opens = Signal(init=1)
        finished = Signal()
        chunk = self.o.payload
        m.d.comb += [
            self.o.valid.eq(~finished),
            chunk.a.eq(a),
            chunk.b.eq(b),
            chunk.c.eq(c),
            chunk.sizes.last_row.eq(rows.last),
            chunk.sizes.last_column.eq(columns.last),
            chunk.sizes.last_term.eq(terms.last),
            chunk.sizes.opens.eq(opens),
            chunk.sizes.closes.eq(~terms.more),
        ]

        def line_of(format: Value) -> Value:
            """The bytes of an operand that one of its lines holds."""
            return Mux(format == Format.BFLOAT16, tiling.line_bytes, tiling.line_bytes // 2)

        def begin(present: Signal, start: Signal, value: Value) -> None:
            m.d.sync += [present.eq(value), start.eq(value)]

        with m.If(self.clear):
            for loop in (rows, columns, terms):
                loop.restart(m)
            begin(a, a_start, job.a.address)
            begin(b, b_start, job.b.address)
            begin(c, c_start, job.c.address)
        with m.Elif(self.o.ready):
            m.d.sync += opens.eq(~terms.more)
            with m.If(terms.more):
                terms.advance(m)
                m.d.sync += [
                    a.eq(a + line_of(job.mode.a_format)),
                    b.eq(b + job.b.stride.shift_left(tiling.term_bits)),
                ]
            with m.Elif(columns.more):
                terms.restart(m)
                columns.advance(m)
                m.d.sync += [a.eq(a_start), c.eq(c + 2 * tiling.line_bytes)]
                begin(b, b_start, b_start + line_of(job.mode.b_format))
            with m.Elif(rows.more):
                terms.restart(m)
                columns.restart(m)
                rows.advance(m)
                begin(a, a_start, a_start + job.a.stride.shift_left(tiling.row_bits))
                begin(b, b_start, job.b.address)
                begin(c, c_start, c_start + job.c.stride.shift_left(tiling.row_bits))
            with m.Else():
                m.d.sync += finished.eq(1)
        return ResetInserter(self.clear)(m)
