"""Decides when the matrix engine's commands may start, and runs loads and drains in the background."""

from itertools import pairwise

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import MatmulConfig
from .dot_lane import STAGES
from .ports import UNIT, Geometry, Op


class RowQueue(wiring.Component):
    """Queues commands that each name some rows of a set, and gives their rows one a cycle, lowest first.

    A command reaches `o` a cycle after `i` takes it, and must name a row. `pending` has, for each set,
    the rows that are queued; no row may be queued twice at once. `blank` only rides along.
    """

    i: stream.Interface
    o: stream.Interface
    pending: data.View

    def __init__(self, *, sets: int, rows: int) -> None:
        self._sets, self._rows = sets, rows
        self._entry = data.StructLayout({"set": range(sets), "rows": rows, "blank": rows})
        step = data.StructLayout({"set": range(sets), "row": range(rows), "blank": 1, "last": 1})
        super().__init__(
            {
                "i": In(stream.Signature(self._entry)),
                "o": Out(stream.Signature(step)),
                "pending": Out(data.ArrayLayout(rows, sets)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.queue = queue = fifo.SyncFIFO(width=self._entry.size, depth=self._sets)
        head = data.View(self._entry, queue.r_data)
        done = Signal(self._rows)
        left = Signal(self._rows)
        lowest = Signal(self._rows)
        step, taken = self.o.payload, self.o.valid & self.o.ready
        m.d.comb += [
            queue.w_data.eq(self.i.payload),
            queue.w_en.eq(self.i.valid),
            self.i.ready.eq(queue.w_rdy),
            left.eq(head.rows & ~done),
            lowest.eq(left & -left),
            self.o.valid.eq(queue.r_rdy),
            step.set.eq(head.set),
            step.blank.eq((head.blank & lowest).any()),
            step.last.eq(left == lowest),
            queue.r_en.eq(taken & step.last),
        ]
        for bit in range(len(step.row)):
            rows_with_bit = sum(1 << row for row in range(self._rows) if row >> bit & 1)
            m.d.comb += step.row[bit].eq((lowest & rows_with_bit).any())

        with m.If(taken):
            m.d.sync += done.eq(Mux(step.last, 0, done | lowest))
        for index in range(self._sets):
            added = Mux(self.i.valid & self.i.ready & (self.i.payload.set == index), self.i.payload.rows, 0)
            removed = Mux(taken & (head.set == index), lowest, 0)
            m.d.sync += self.pending[index].eq(self.pending[index] & ~removed | added)
        return m


class MatmulControl(wiring.Component):
    """Issues legal commands in order, each once the earlier ones can no longer disturb it.

    A multiplication then holds `start` for one beat a cycle, and each beat comes out on `finish` as
    its sums do. `load` and `drain` offer each row at a time when it is safe to write or to read.
    Clearing only marks rows as blank, which every reader takes as +0. So it never waits, and reset
    clears everything. `blank` has the marks that the command on `i` must honour.
    """

    i: stream.Interface
    blank: Signal
    start: data.View
    finish: data.View
    load: stream.Interface
    drain: stream.Interface
    idle: Signal

    def __init__(self, config: MatmulConfig) -> None:
        self._config, rows = config, Geometry(config).rows
        self._loads = RowQueue(sets=config.sets, rows=rows)
        self._drains = RowQueue(sets=config.sets, rows=rows)
        command = data.StructLayout({"op": Op, "set": range(config.sets), "rows": rows})
        beat = data.StructLayout({"valid": 1, "set": range(config.sets), "row": range(UNIT)})
        super().__init__(
            {
                "i": In(stream.Signature(command)),
                "blank": Out(rows),
                "start": Out(beat),
                "finish": Out(beat),
                "load": Out(self._loads.o.signature),
                "drain": Out(self._drains.o.signature),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.loads, m.submodules.drains = loads, drains = self._loads, self._drains
        stages = [self.start, *(Signal.like(self.start, name=f"stage{n}") for n in range(2, STAGES))]
        stages.append(self.finish)
        m.d.sync += [later.eq(earlier) for earlier, later in pairwise(stages)]

        self._issue(m, stages)
        self._mark_blank_rows(m)

        # Whatever a queued row waits for is older: younger commands that touch it have not issued.
        def computing(set_index: Value) -> Value:
            return Cat(stage.valid & (stage.set == set_index) for stage in stages).any()

        load, drain = loads.o.payload, drains.o.payload
        undrained = drains.pending[load.set].bit_select(load.row, 1)
        self._offer(m, loads.o, self.load, unless=computing(load.set) | undrained)
        self._offer(m, drains.o, self.drain, unless=computing(drain.set))
        m.d.comb += self.idle.eq(~Cat(loads.o.valid, drains.o.valid, *(s.valid for s in stages)).any())
        return m

    def _issue(self, m: Module, stages: list[data.View]) -> None:
        command, loads, drains = self.i.payload, self._loads, self._drains
        loading = Signal.like(command.rows)
        draining = Signal.like(command.rows)
        m.d.comb += [loading.eq(loads.pending[command.set]), draining.eq(drains.pending[command.set])]
        for queue in loads, drains:
            m.d.comb += [queue.i.payload.set.eq(command.set), queue.i.payload.rows.eq(command.rows)]
        m.d.comb += drains.i.payload.blank.eq(self.blank)

        step = self._config.rows_per_cycle
        more_beats = self.start.valid & (self.start.row != UNIT - step)
        m.d.sync += [
            self.start.valid.eq(more_beats),
            self.start.row.eq(Mux(more_beats, self.start.row + step, 0)),
        ]
        # Beats keep their spacing, so if the first is clear of the last product's first, all are clear.
        too_soon = Cat(s.valid & (s.set == command.set) & (s.row == 0) for s in stages[:-1]).any()

        with m.Switch(command.op):
            with m.Case(Op.MULTIPLY_ADD, Op.MULTIPLY):
                m.d.comb += self.i.ready.eq(~(more_beats | too_soon | loading.any() | draining.any()))
                with m.If(self.i.valid & self.i.ready):
                    m.d.sync += [self.start.valid.eq(1), self.start.set.eq(command.set)]
            with m.Case(Op.LOAD):
                self._enqueue(m, loads, unless=(loading & command.rows).any())
            with m.Case(Op.DRAIN):
                self._enqueue(m, drains, unless=((loading | draining) & command.rows).any())
            with m.Default():
                m.d.comb += self.i.ready.eq(1)

    def _enqueue(self, m: Module, queue: RowQueue, *, unless: Value) -> None:
        m.d.comb += [
            queue.i.valid.eq(self.i.valid & self.i.payload.rows.any() & ~unless),
            self.i.ready.eq(queue.i.ready & ~unless),
        ]

    def _mark_blank_rows(self, m: Module) -> None:
        command, sets = self.i.payload, self._config.sets
        every_row = 2 ** len(command.rows) - 1
        marks = Signal(data.ArrayLayout(len(command.rows), sets), init=[every_row] * sets)
        m.d.comb += self.blank.eq(Mux(command.op == Op.MULTIPLY, every_row, marks[command.set]))
        for index in range(sets):
            with m.If(self.i.valid & self.i.ready & (command.set == index)), m.Switch(command.op):
                with m.Case(Op.MULTIPLY_ADD, Op.MULTIPLY):
                    m.d.sync += marks[index].eq(0)
                with m.Case(Op.CLEAR):
                    m.d.sync += marks[index].eq(marks[index] | command.rows)
                with m.Case(Op.LOAD):
                    m.d.sync += marks[index].eq(marks[index] & ~command.rows)

    @staticmethod
    def _offer(m: Module, source: stream.Interface, sink: stream.Interface, *, unless: Value) -> None:
        m.d.comb += [
            sink.payload.eq(source.payload),
            sink.valid.eq(source.valid & ~unless),
            source.ready.eq(sink.ready & ~unless),
        ]
