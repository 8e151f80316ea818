"""Runs tile products on the matrix engine, and moves its accumulators from and to Dst."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...config import MatmulConfig
from ...numeric.formats import Format
from ...numeric.matmul import Matmul
from ...numeric.matmul.ports import Op
from ..tiles import BEAT, FACE, FACES, TILE_BEATS
from .calls import MATH_JOB
from .dst import DST_READ, DST_TILE, DST_WRITE, HALVES, DstReadInterface
from .ports import FREE, MathOp
from .reader import TileReader
from .sequencer import ProductSequencer
from .src import SRC_PORT, SrcInterface

SLOTS = 2
"""Tiles of accumulators. Each is four of the engine's sets, one for each face."""

_ROW_BITS = BEAT.size // 2
_RUN = data.StructLayout(
    {
        "tile": DST_TILE,
        "commits": HALVES,  # The bit of the half to commit once the run is in Dst, if a COMMIT closed it.
    }
)
"""A run: consecutive products into one Dst tile, which stay in one slot's accumulators."""


class _Scoreboard:
    """The state of the two slots, which runs use in turn.

    A run's tile is loaded from Dst, added to, and drained back. Each move has two parts, the commands to the
    engine and then the data, with a flag for each. A slot's next run can open while the data of its last is
    still being written.
    """

    def __init__(self) -> None:
        self.newer = Signal(name="newer_slot")
        """The slot of the latest run."""
        self.open = Signal(name="run_open")
        """More products may join that run."""
        self.needs_load = Signal(name="needs_load")
        """The engine has yet to take that run's LOAD commands."""
        self.needs_read = Signal(SLOTS, name="needs_read")
        """For each slot: its run's tile has yet to be read in full from Dst."""
        self.needs_drain = Signal(SLOTS, name="needs_drain")
        """For each slot: its run is closed, and the engine has yet to take the DRAIN commands."""
        self.needs_write = Signal(SLOTS, name="needs_write")
        """For each slot: the engine has those commands, but the run is not yet all in Dst."""
        self.runs = Signal(data.ArrayLayout(_RUN, SLOTS), name="runs")
        """Each slot's latest run."""
        self.draining = Signal(data.ArrayLayout(_RUN, SLOTS), name="draining_runs")
        """A copy for the writeback, as the slot's next run may replace the original first."""

    def oldest_with(self, flags: Signal) -> Value:
        """The older slot if its bit of `flags` is set, and otherwise the newer."""
        return self.newer ^ flags.bit_select(~self.newer, 1)


class MatrixUnit(wiring.Component):
    """The matrix engine, with its accumulators double-buffered.

    While one slot multiplies, the other is drained to Dst and then loaded with the next tile, row by row.
    So products into different tiles follow each other without a gap.
    """

    i: stream.Interface
    """Of `MATH_JOB`. Takes a MULTIPLY, and a COMMIT while `has_run`. Other jobs close the run, and wait."""
    a: SrcInterface
    """Src A."""
    b: SrcInterface
    """Src B."""
    dst: DstReadInterface
    """Reads the tile that a run adds to."""
    write: stream.Interface
    """`DST_WRITE`: the results of a closed run."""
    drop: Signal
    """Forgets the open run. Allowed only while `finished`."""
    commits: Signal
    """Pulses a half's bit when the run that a COMMIT closed is in Dst."""
    needs: data.View
    """The Srcs that the product under way waits for, as a `FREE`."""
    has_run: Signal
    """A run is open."""
    working: Signal
    """A product is under way, and has its operands."""
    finished: Signal
    """Every product is complete, and every closed run is in Dst."""
    idle: Signal
    """No state changes until an input does."""

    def __init__(self, config: MatmulConfig) -> None:
        self._config = config
        super().__init__(
            {
                "i": In(stream.Signature(MATH_JOB)),
                "drop": In(1),
                "commits": Out(HALVES),
                "a": Out(SRC_PORT),
                "b": Out(SRC_PORT),
                "dst": Out(DST_READ),
                "write": Out(DST_WRITE),
                "needs": Out(FREE),
                "has_run": Out(1),
                "working": Out(1),
                "finished": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        engine = Matmul(self._config)
        m.submodules.engine = shared(engine)
        m.submodules.sequencer = sequencer = ProductSequencer()
        m.submodules.reader = reader = TileReader()
        wiring.connect(m, sequencer.a, wiring.flipped(self.a))
        wiring.connect(m, sequencer.b, wiring.flipped(self.b))
        wiring.connect(m, reader.dst, wiring.flipped(self.dst))

        slots = _Scoreboard()
        changes_run = self._track_runs(m, slots, sequencer)
        move_pending = self._issue_commands(m, slots, sequencer, engine)
        beats_written = self._write_back(m, slots, engine)
        self._load(m, slots, reader, engine, beats_written)

        engine_done = engine.idle & ~move_pending & ~self.write.valid
        m.d.comb += [
            self.needs.eq(sequencer.needs),
            self.has_run.eq(slots.open),
            self.working.eq(sequencer.busy & ~sequencer.needs.as_value().any()),
            self.finished.eq(engine_done & ~sequencer.busy),
            self.idle.eq(engine_done & reader.idle & ~self.working & ~changes_run),
        ]
        return m

    def _track_runs(self, m: Module, slots: _Scoreboard, sequencer: ProductSequencer) -> Value:
        """Opens and closes runs, a product ahead of the sequencer. Returns whether it does so now."""
        job = self.i.payload
        run = slots.runs[slots.newer]
        older = ~slots.newer
        is_multiply = job.op == MathOp.MULTIPLY
        is_commit = job.op == MathOp.COMMIT
        # A MULTIPLY into another tile stays on `i` while it closes the run, opens the next, and joins that.
        continues = slots.open & is_multiply & (job.target == run.tile)
        closes = self.i.valid & slots.open & ~continues
        opens = self.i.valid & ~slots.open & is_multiply & ~slots.needs_drain.bit_select(older, 1)
        m.d.comb += [
            sequencer.i.valid.eq(self.i.valid & continues & ~slots.needs_load),
            sequencer.i.payload.slot.eq(slots.newer),
            sequencer.i.payload.free.eq(job.instruction.free),
            self.i.ready.eq((slots.open & is_commit) | (sequencer.i.valid & sequencer.i.ready)),
        ]
        with m.If(self.drop):
            m.d.sync += slots.open.eq(0)
        with m.If(closes):
            m.d.sync += [
                slots.open.eq(0),
                slots.needs_drain.bit_select(slots.newer, 1).eq(1),
                run.commits.eq(is_commit << job.target.half),
            ]
        with m.If(opens):
            m.d.sync += [
                slots.newer.eq(older),
                slots.open.eq(1),
                slots.needs_load.eq(1),
                slots.needs_read.bit_select(older, 1).eq(1),
                slots.runs[older].tile.eq(job.target),
            ]
        return closes | opens

    def _issue_commands(
        self, m: Module, slots: _Scoreboard, sequencer: ProductSequencer, engine: Matmul
    ) -> Value:
        """Shares the engine's port by fixed priority: steps, then drains, then loads.

        Returns whether a drain or a load is waiting for it.
        """
        command = engine.i.payload
        step = sequencer.o.payload
        drain_face = Signal(range(FACES))
        load_face = Signal(range(FACES))
        drain_slot = slots.oldest_with(slots.needs_drain)
        # A run closes while its last product is still under way, and the drain must follow that.
        still_multiplying = sequencer.busy & (sequencer.product.slot == drain_slot)
        drains = slots.needs_drain.any() & ~still_multiplying
        move_pending = drains | slots.needs_load
        m.d.comb += [
            engine.i.valid.eq(sequencer.o.valid | move_pending),
            sequencer.o.ready.eq(engine.i.ready),
            # Keeps the next step from displacing a drain or a load that the engine has yet to take.
            sequencer.pause.eq(move_pending & ~sequencer.o.valid & ~engine.i.ready),
            command.rows.eq(2**FACE - 1),
            command.a_format.eq(Format.BFLOAT16),
            command.b_format.eq(Format.BFLOAT16),
            command.a.eq(step.a),
            command.b.eq(step.b),
        ]
        with m.If(sequencer.o.valid):
            m.d.comb += [
                command.op.eq(Op.MULTIPLY_ADD),
                command.set.eq(Cat(step.face, sequencer.product.slot)),
            ]
        with m.Elif(drains):
            m.d.comb += [command.op.eq(Op.DRAIN), command.set.eq(Cat(drain_face, drain_slot))]
            m.d.sync += drain_face.eq(drain_face + engine.i.ready)
            with m.If(engine.i.ready & (drain_face == 0)):
                m.d.sync += slots.draining[drain_slot].eq(slots.runs[drain_slot])
            with m.If(engine.i.ready & (drain_face == FACES - 1)):
                m.d.sync += [
                    slots.needs_drain.bit_select(drain_slot, 1).eq(0),
                    slots.needs_write.bit_select(drain_slot, 1).eq(1),
                ]
        with m.Elif(slots.needs_load):
            m.d.comb += [command.op.eq(Op.LOAD), command.set.eq(Cat(load_face, slots.newer))]
            m.d.sync += load_face.eq(load_face + engine.i.ready)
            with m.If(engine.i.ready & (load_face == FACES - 1)):
                m.d.sync += slots.needs_load.eq(0)
        return move_pending

    def _write_back(self, m: Module, slots: _Scoreboard, engine: Matmul) -> Signal:
        """Pairs drained rows into beats. Returns how many beats of the oldest draining run are in Dst."""
        drained = engine.o.payload
        row_parity = drained.row[0]
        write_beat = Signal(range(TILE_BEATS))
        write_slot = Signal()
        rows = Signal(data.ArrayLayout(_ROW_BITS, 2), reset_less=True)
        m.d.comb += [
            engine.o.ready.eq(1),
            self.write.payload.address.tile.eq(slots.draining[write_slot].tile),
            self.write.payload.address.beat.eq(write_beat),
            self.write.payload.data.eq(rows),
        ]
        m.d.sync += [
            self.write.valid.eq(engine.o.valid & row_parity),
            write_beat.eq(write_beat + self.write.valid),
        ]
        for parity in range(2):
            with m.If(engine.o.valid & (row_parity == parity)):
                m.d.sync += [rows[parity].eq(drained.data), write_slot.eq(drained.set[-1])]
        with m.If(self.write.valid & (write_beat == TILE_BEATS - 1)):
            m.d.sync += slots.needs_write.bit_select(write_slot, 1).eq(0)
            m.d.comb += self.commits.eq(slots.draining[write_slot].commits)
        return write_beat

    def _load(
        self, m: Module, slots: _Scoreboard, reader: TileReader, engine: Matmul, beats_written: Signal
    ) -> None:
        """Reads a new run's tile from Dst, and splits its beats into rows for the engine."""
        slot = slots.oldest_with(slots.needs_read)
        # A read-after-write interlock: the slot's last run may be the same tile, so reads trail its writes.
        may_read = ~slots.needs_write.bit_select(slot, 1) | (reader.beat < beats_written)
        loads_second_row = Signal()
        beat = reader.o.payload.data
        m.d.comb += [
            reader.i.valid.eq(slots.needs_read.any() & may_read),
            reader.i.payload.eq(slots.runs[slot].tile),
            engine.load.valid.eq(reader.o.valid),
            engine.load.payload.data.eq(Mux(loads_second_row, beat[_ROW_BITS:], beat[:_ROW_BITS])),
            reader.o.ready.eq(engine.load.ready & loads_second_row),
        ]
        m.d.sync += loads_second_row.eq(loads_second_row ^ (engine.load.valid & engine.load.ready))
        with m.If(reader.i.ready):
            m.d.sync += slots.needs_read.bit_select(slot, 1).eq(0)
