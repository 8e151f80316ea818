"""The matrix engine's interlocks, and the queues that run its loads and drains in the background."""

from itertools import pairwise

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import encode_one_hot
from ...config import MatmulConfig
from .dot_lane import STAGES
from .ports import UNIT, Geometry, Op


class RowQueue(wiring.Component):
    """Queues commands that each name some rows of a set, and gives their rows one a cycle, lowest first.

    A command reaches `o`, which comes from registers, a cycle after `i` takes it. `i` stalls while `sets`
    commands are queued.
    """

    i: stream.Interface
    """A `set`, a mask of its `rows` that is not empty, and a mask of which are `blank`. No row may be in
    the queue twice at once."""
    o: stream.Interface
    """A `set`, one `row`, whether that is `blank`, and whether it is its command's `last`."""
    pending: data.View
    """The scoreboard: for each set, a mask of the rows that are queued."""
    next_pending: data.View
    """What `pending` is in the next cycle."""
    next_full: Signal
    """`i` is not ready in the next cycle."""

    def __init__(self, *, sets: int, rows: int) -> None:
        self._sets = sets
        self._rows = rows
        self._entry = data.StructLayout({"set": range(sets), "rows": rows, "blank": rows})
        one_row = data.StructLayout({"set": range(sets), "row": range(rows), "blank": 1, "last": 1})
        super().__init__(
            {
                "i": In(stream.Signature(self._entry)),
                "o": Out(stream.Signature(one_row)),
                "pending": Out(data.ArrayLayout(rows, sets)),
                "next_pending": Out(data.ArrayLayout(rows, sets)),
                "next_full": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # The oldest command is in registers, and the FIFO holds the others.
        m.submodules.queue = queue = fifo.SyncFIFO(width=self._entry.size, depth=self._sets - 1)
        oldest = Signal(self._entry, reset_less=True)  # Its `rows` are those after the one on `o`.
        row = Signal(range(self._rows), reset_less=True)
        continues = Signal()
        advance = Signal()
        fills = ~queue.w_rdy | (queue.w_en & (queue.w_level == queue.depth - 1))
        m.d.comb += [
            continues.eq(self.o.valid & oldest.rows.any()),
            advance.eq(~self.o.valid | self.o.ready),
            queue.w_data.eq(self.i.payload),
            queue.w_en.eq(self.i.valid & (queue.r_rdy | continues | ~advance)),
            queue.r_en.eq(advance & ~continues),
            self.i.ready.eq(queue.w_rdy),
            self.next_full.eq(fills & ~(queue.r_en & queue.r_rdy)),
            self.o.payload.eq(Cat(oldest.set, row, oldest.blank.bit_select(row, 1), ~oldest.rows.any())),
        ]

        following = Signal(self._entry)
        next_row = Signal(self._rows)  # One-hot.
        next_row_number = Signal.like(row)
        m.d.comb += [
            following.eq(Mux(continues, oldest, Mux(queue.r_rdy, queue.r_data, self.i.payload))),
            next_row.eq(following.rows & -following.rows),  # The lowest bit that is set.
        ]
        encode_one_hot(m, next_row, index=next_row_number)
        any_follows = continues | queue.r_rdy | self.i.valid
        with m.If(advance):
            m.d.sync += self.o.valid.eq(any_follows)
            with m.If(any_follows):
                m.d.sync += [
                    oldest.eq(Cat(following.set, following.rows & ~next_row, following.blank)),
                    row.eq(next_row_number),
                ]

        taken = self.o.valid & self.o.ready
        accepted = self.i.valid & self.i.ready
        for index in range(self._sets):
            added = Mux(accepted & (self.i.payload.set == index), self.i.payload.rows, 0)
            removed = Mux(taken & (oldest.set == index), 1 << row, 0)
            m.d.comb += self.next_pending[index].eq((self.pending[index] & ~removed) | added)
        m.d.sync += self.pending.eq(self.next_pending)
        return m


class MatmulControl(wiring.Component):
    """Issues commands in order, each once it has no hazard with an earlier one.

    A multiplication goes through the lanes as beats, one a cycle, of `rows_per_cycle` rows each. A masked
    one ends with the last beat that has one of its rows. Loads and drains wait in queues, whose scoreboards
    hold back any later command that conflicts with them.

    Clearing is lazy: it only marks rows as blank, which every reader takes as +0. So it never waits, and
    a reset clears every set without writing the accumulators.
    """

    i: stream.Interface
    """A legal command's `op`, `set` and mask of `rows`. The handshake is its issue."""
    following: data.View
    """The command that `i` has in the next cycle, if it has any. Its hazards are found a cycle ahead."""
    blank: Signal
    """A mask of the rows that the command on `i` must take as +0."""
    start: data.View
    """The `Geometry.beat` that enters the lanes."""
    next: data.View
    """The `set` and `row` of the next beat to start. `row` is 0 unless the same multiplication goes on."""
    finish: data.View
    """The same for the beat whose sums leave the lanes."""
    finish_rows: Signal
    """Only with `masked_products`: which of that beat's rows to write back, for each row of units in turn."""
    load: stream.Interface
    """The next row to load, as `RowQueue` gives it, once it is safe to write."""
    drain: stream.Interface
    """The next row to drain, as `RowQueue` gives it, once it is safe to read."""
    idle: Signal
    """No beat is in the lanes, and no row is queued."""

    def __init__(self, config: MatmulConfig) -> None:
        self._config = config
        self._geometry = geometry = Geometry(config)
        rows = geometry.rows
        self._loads = RowQueue(sets=config.sets, rows=rows)
        self._drains = RowQueue(sets=config.sets, rows=rows)
        command = data.StructLayout({"op": Op, "set": range(config.sets), "rows": rows})
        super().__init__(
            {
                "i": In(stream.Signature(command)),
                "following": In(command),
                "blank": Out(rows),
                "start": Out(geometry.beat),
                "next": Out(data.StructLayout({"set": range(config.sets), "row": range(UNIT)})),
                "finish": Out(geometry.beat),
                **({"finish_rows": Out(rows // geometry.beats)} if config.masked_products else {}),
                "load": Out(self._loads.o.signature),
                "drain": Out(self._drains.o.signature),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.loads = loads = self._loads
        m.submodules.drains = drains = self._drains

        # A shift register that follows each beat through the lanes' pipeline.
        middle_stages = [Signal.like(self.start, name=f"stage{number}") for number in range(2, STAGES)]
        stages = [self.start, *middle_stages, self.finish]
        m.d.sync += [later.eq(earlier) for earlier, later in pairwise(stages)]

        self._issue(m, stages)
        self._mark_blank_rows(m)

        def in_lanes(set_index: Value) -> Value:
            return Cat(stage.valid & (stage.set == set_index) for stage in stages).any()

        # A queued row waits for the sums into its set, and a load also for a drain of the same row. Those
        # are always older than it, as a younger command that touches the row cannot have issued.
        load = loads.o.payload
        drain = drains.o.payload
        awaits_drain = drains.pending[load.set].bit_select(load.row, 1)
        self._connect(m, loads.o, self.load, stall=in_lanes(load.set) | awaits_drain)
        self._connect(m, drains.o, self.drain, stall=in_lanes(drain.set))

        busy = Cat(loads.o.valid, drains.o.valid, *(stage.valid for stage in stages)).any()
        m.d.comb += self.idle.eq(~busy)
        return m

    def _issue(self, m: Module, stages: list[data.View]) -> None:
        """Starts the beats of the command on `i`, or queues its rows, once it has no hazard."""
        command = self.i.payload
        queues = {Op.LOAD: self._loads, Op.DRAIN: self._drains}
        shares_rows = self._shares_queued_rows(m)
        lanes_will_be_busy = self._start_beats(m, stages)
        no_room = Cat((self.following.op == op) & queue.next_full for op, queue in queues.items()).any()
        lacks_resource = Signal()  # The command on `i` must wait for the lanes, or for room in its queue.
        m.d.sync += lacks_resource.eq(lanes_will_be_busy | no_room)
        m.d.comb += self.i.ready.eq(~shares_rows & ~lacks_resource)
        for op, queue in queues.items():
            m.d.comb += [
                # A command that names no row is accepted and dropped.
                queue.i.valid.eq(self.i.valid & (command.op == op) & command.rows.any() & ~shares_rows),
                queue.i.payload.set.eq(command.set),
                queue.i.payload.rows.eq(command.rows),
            ]
        # A drain takes the marks with it, so a later clear need not wait for it.
        m.d.comb += self._drains.i.payload.blank.eq(self.blank)

    def _is_product(self, command: data.View) -> Value:
        return command.op.as_value().matches(*self._geometry.products)

    def _shares_queued_rows(self, m: Module) -> Value:
        """Whether the command on `i` must wait for a row that is queued to load or drain."""
        following = self.following
        loading = self._loads.next_pending[following.set]
        draining = self._drains.next_pending[following.set]
        awaited_rows = Signal.like(following.rows)
        with m.Switch(following.op):
            with m.Case(*self._geometry.products):
                m.d.comb += awaited_rows.eq(loading | draining)
            with m.Case(Op.LOAD):
                m.d.comb += awaited_rows.eq(loading & following.rows)
            with m.Case(Op.DRAIN):
                m.d.comb += awaited_rows.eq((loading | draining) & following.rows)
        shares_rows = Signal()
        m.d.sync += shares_rows.eq(awaited_rows.any())
        return shares_rows

    def _start_beats(self, m: Module, stages: list[data.View]) -> Value:
        """Drives `start` and `next`. Gives whether `following` is a product that will have to wait."""
        command = self.i.payload
        step = self._config.rows_per_cycle
        issue = Signal()
        more_beats = Signal()  # The product in the lanes has more to start.
        m.d.comb += [
            issue.eq(self.i.valid & self.i.ready & self._is_product(command)),
            self.next.set.eq(Mux(more_beats, self.start.set, command.set)),
            self.next.row.eq(Mux(more_beats, self.start.row + step, 0)),
        ]
        if self._config.masked_products:
            any_beats, still_more = self._follow_row_mask(m, issue)
        else:
            any_beats = 1
            still_more = (issue | more_beats) & (self.next.row != UNIT - step)
        next_start = Signal.like(self.start, name="next_start")
        m.d.comb += next_start.eq(Cat(more_beats | (issue & any_beats), self.next))

        # There is no forwarding, so a beat must not read accumulators whose sums are still in the lanes.
        # Beats keep their spacing: if the first is clear of the last product's first, all are clear.
        raw_hazard = Cat(
            stage.valid & (stage.set == self.following.set) & (stage.row == 0)
            for stage in (next_start, *stages[:-2])
        ).any()
        m.d.sync += [self.start.eq(next_start), more_beats.eq(still_more)]
        return self._is_product(self.following) & (still_more | raw_hazard)

    def _follow_row_mask(self, m: Module, issue: Value) -> tuple[Value, Value]:
        """Shifts a product's mask of rows through the lanes beside its beats, to end as `finish_rows`.

        Gives whether the product on `i` has any beat, and whether any follows the one that starts next.
        """
        command = self.i.payload
        step = self._config.rows_per_cycle
        width = len(self.finish_rows)

        # The rows of units run in lockstep, so each beat takes `step` rows from every one of them.
        in_beat_order = Cat(
            command.rows[first + row : first + row + step]
            for row in range(0, UNIT, step)
            for first in range(0, len(command.rows), UNIT)
        )
        new_rows = Signal.like(command.rows)
        rows_left = Signal.like(command.rows)  # The lowest are those of `start`.
        m.d.comb += new_rows.eq(Mux(command.op == Op.MULTIPLY_ADD_MASKED, in_beat_order, -1))
        next_rows = Mux(issue, new_rows, rows_left.shift_right(width))
        m.d.sync += rows_left.eq(next_rows)

        middle_stages = [Signal(width, name=f"stage{number}_rows") for number in range(2, STAGES)]
        stages = [rows_left[:width], *middle_stages, self.finish_rows]
        m.d.sync += [later.eq(earlier) for earlier, later in pairwise(stages)]
        return new_rows.any(), next_rows[width:].any()

    def _mark_blank_rows(self, m: Module) -> None:
        """Keeps a mask for each set of the rows that count as +0, as of the last command to issue."""
        command = self.i.payload
        sets = self._config.sets
        every_row = 2 ** len(command.rows) - 1
        blank_rows = Signal(data.ArrayLayout(len(command.rows), sets), init=[every_row] * sets)
        m.d.comb += self.blank.eq(Mux(command.op == Op.MULTIPLY, every_row, blank_rows[command.set]))
        masked = (Op.MULTIPLY_ADD_MASKED,) if self._config.masked_products else ()
        for index in range(sets):
            with m.If(self.i.valid & self.i.ready & (command.set == index)), m.Switch(command.op):
                with m.Case(Op.MULTIPLY_ADD, Op.MULTIPLY):
                    m.d.sync += blank_rows[index].eq(0)
                with m.Case(Op.CLEAR):
                    m.d.sync += blank_rows[index].eq(blank_rows[index] | command.rows)
                with m.Case(Op.LOAD, *masked):
                    m.d.sync += blank_rows[index].eq(blank_rows[index] & ~command.rows)

    @staticmethod
    def _connect(m: Module, source: stream.Interface, sink: stream.Interface, *, stall: Value) -> None:
        """Connects two streams, with no transfer while `stall`."""
        m.d.comb += [
            sink.payload.eq(source.payload),
            sink.valid.eq(source.valid & ~stall),
            source.ready.eq(sink.ready & ~stall),
        ]
