"""Runs tile products on the matrix engine, and moves its accumulators from and to Dst."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import MatmulConfig
from ...numeric.formats import Format
from ...numeric.matmul import Matmul
from ...numeric.matmul.ports import Op
from ..tiles import BEAT, FACE, FACES, TILE_BEATS
from .calls import MATH_JOB
from .dst import DST_READ, DST_TILE, DST_WRITE, HALVES
from .ports import FREE, MathOp
from .reader import TileReader
from .src import SRC_PORT
from .stepper import Stepper

_ROW_BITS = BEAT.size // 2


class _Slots:
    """The two tiles of accumulators. Each serves a run: consecutive products into one Dst tile.

    A flag has a bit for each slot. A run is `open`, then `closed` until the engine has its drain commands,
    and then `unwritten` until it is all in Dst. The slot's next run can open by then. That one is `unloaded`
    until the engine has its load commands, and `unread` until it has all been read from Dst.
    """

    def __init__(self) -> None:
        self.newer = Signal(name="newer")
        self.open = Signal(name="newer_is_open")
        self.closed = Signal(2, name="closed")
        self.unwritten = Signal(2, name="unwritten")
        self.unloaded = Signal(name="newer_is_unloaded")
        self.unread = Signal(2, name="unread")
        run = data.StructLayout({"tile": DST_TILE, "commits": HALVES})
        self.runs = Signal(data.ArrayLayout(run, 2), name="runs")
        self.drained = Signal(data.ArrayLayout(run, 2), name="drained_runs")

    def first(self, flag: Signal) -> Value:
        """The older slot if it has `flag`, and otherwise the newer."""
        return self.newer ^ flag.bit_select(~self.newer, 1)


class MatrixUnit(wiring.Component):
    """While one slot multiplies, the other is drained to Dst and then loaded with the next tile, row by row.

    `i` takes a MULTIPLY, and a COMMIT while `has_run`. Any other job ends the run, and is never taken.
    `commits` has the half's bit once the run is in Dst. `drop` forgets the run, and needs `finished`.
    """

    i: stream.Interface
    a: Any
    b: Any
    dst: Any
    write: stream.Interface
    drop: Signal
    commits: Signal
    needs: data.View
    has_run: Signal
    working: Signal
    finished: Signal
    idle: Signal

    def __init__(self, config: MatmulConfig) -> None:
        self._config = config
        ports = {"a": Out(SRC_PORT), "b": Out(SRC_PORT), "dst": Out(DST_READ), "write": Out(DST_WRITE)}
        flags = dict.fromkeys(("has_run", "working", "finished", "idle"), Out(1))
        control = {"i": In(stream.Signature(MATH_JOB)), "drop": In(1), "commits": Out(HALVES)}
        super().__init__({**control, **ports, "needs": Out(FREE), **flags})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.engine = engine = Matmul(self._config)
        m.submodules.stepper = stepper = Stepper()
        m.submodules.reader = reader = TileReader()
        wiring.connect(m, stepper.a, wiring.flipped(self.a))
        wiring.connect(m, stepper.b, wiring.flipped(self.b))
        wiring.connect(m, reader.dst, wiring.flipped(self.dst))

        slots = _Slots()
        turns = self._plan(m, slots, stepper)
        moves = self._command(m, slots, stepper, engine)
        beats_written = self._write(m, slots, engine)
        self._load(m, slots, reader, engine, beats_written)

        is_still = engine.idle & ~moves & ~self.write.valid
        m.d.comb += [
            self.needs.eq(stepper.needs),
            self.has_run.eq(slots.open),
            self.working.eq(stepper.busy & ~stepper.needs.as_value().any()),
            self.finished.eq(is_still & ~stepper.busy),
            self.idle.eq(is_still & reader.idle & ~self.working & ~turns),
        ]
        return m

    def _plan(self, m: Module, slots: _Slots, stepper: Stepper) -> Value:
        """Opens and closes runs, a product ahead of the stepper. Returns whether it does so now."""
        job, run, older = self.i.payload, slots.runs[slots.newer], ~slots.newer
        multiplies, commits = job.op == MathOp.MULTIPLY, job.op == MathOp.COMMIT
        continues = slots.open & multiplies & (job.target == run.tile)
        closes = self.i.valid & slots.open & ~continues
        opens = self.i.valid & ~slots.open & multiplies & ~slots.closed.bit_select(older, 1)
        m.d.comb += [
            stepper.i.valid.eq(self.i.valid & continues & ~slots.unloaded),
            stepper.i.payload.slot.eq(slots.newer),
            stepper.i.payload.free.eq(job.instruction.free),
            self.i.ready.eq((slots.open & commits) | (stepper.i.valid & stepper.i.ready)),
        ]
        with m.If(self.drop):
            m.d.sync += slots.open.eq(0)
        with m.If(closes):
            m.d.sync += [
                slots.open.eq(0),
                slots.closed.bit_select(slots.newer, 1).eq(1),
                run.commits.eq(commits << job.target.half),
            ]
        with m.If(opens):
            m.d.sync += [
                slots.newer.eq(older),
                slots.open.eq(1),
                slots.unloaded.eq(1),
                slots.unread.bit_select(older, 1).eq(1),
                slots.runs[older].tile.eq(job.target),
            ]
        return closes | opens

    def _command(self, m: Module, slots: _Slots, stepper: Stepper, engine: Matmul) -> Value:
        """Gives the engine the steps, with drains and loads between. Returns whether one of those waits."""
        command, step = engine.i.payload, stepper.o.payload
        drain_face = Signal(range(FACES))
        load_face = Signal(range(FACES))
        slot = slots.first(slots.closed)
        drains = slots.closed.any() & ~(stepper.busy & (stepper.product.slot == slot))
        moves = drains | slots.unloaded
        m.d.comb += [
            engine.i.valid.eq(stepper.o.valid | moves),
            stepper.o.ready.eq(engine.i.ready),
            stepper.pause.eq(moves & ~stepper.o.valid & ~engine.i.ready),
            command.rows.eq(2**FACE - 1),
            command.a_format.eq(Format.BFLOAT16),
            command.b_format.eq(Format.BFLOAT16),
            command.a.eq(step.a),
            command.b.eq(step.b),
        ]
        with m.If(stepper.o.valid):
            m.d.comb += [command.op.eq(Op.MULTIPLY_ADD), command.set.eq(Cat(step.face, stepper.product.slot))]
        with m.Elif(drains):
            m.d.comb += [command.op.eq(Op.DRAIN), command.set.eq(Cat(drain_face, slot))]
            m.d.sync += drain_face.eq(drain_face + engine.i.ready)
            with m.If(engine.i.ready & (drain_face == 0)):
                m.d.sync += slots.drained[slot].eq(slots.runs[slot])
            with m.If(engine.i.ready & (drain_face == FACES - 1)):
                m.d.sync += [
                    slots.closed.bit_select(slot, 1).eq(0),
                    slots.unwritten.bit_select(slot, 1).eq(1),
                ]
        with m.Elif(slots.unloaded):
            m.d.comb += [command.op.eq(Op.LOAD), command.set.eq(Cat(load_face, slots.newer))]
            m.d.sync += load_face.eq(load_face + engine.i.ready)
            with m.If(engine.i.ready & (load_face == FACES - 1)):
                m.d.sync += slots.unloaded.eq(0)
        return moves

    def _write(self, m: Module, slots: _Slots, engine: Matmul) -> Signal:
        """Pairs drained rows into beats. Returns how many of the oldest unwritten run are in Dst."""
        row, beat = engine.o.payload, Signal(range(TILE_BEATS))
        slot = Signal()
        rows = Signal(data.ArrayLayout(_ROW_BITS, 2), reset_less=True)
        m.d.comb += [
            engine.o.ready.eq(1),
            self.write.payload.at.tile.eq(slots.drained[slot].tile),
            self.write.payload.at.beat.eq(beat),
            self.write.payload.data.eq(rows),
        ]
        m.d.sync += [self.write.valid.eq(engine.o.valid & row.row[0]), beat.eq(beat + self.write.valid)]
        for parity in range(2):
            with m.If(engine.o.valid & (row.row[0] == parity)):
                m.d.sync += [rows[parity].eq(row.data), slot.eq(row.set[-1])]
        with m.If(self.write.valid & (beat == TILE_BEATS - 1)):
            m.d.sync += slots.unwritten.bit_select(slot, 1).eq(0)
            m.d.comb += self.commits.eq(slots.drained[slot].commits)
        return beat

    def _load(self, m: Module, slots: _Slots, reader: TileReader, engine: Matmul, written: Signal) -> None:
        """Stays behind the writing of the slot's last run, which may be the same tile."""
        slot, second = slots.first(slots.unread), Signal(name="loads_second_row")
        is_safe = ~slots.unwritten.bit_select(slot, 1) | (reader.beat < written)
        beat = reader.o.payload.data
        m.d.comb += [
            reader.i.valid.eq(slots.unread.any() & is_safe),
            reader.i.payload.eq(slots.runs[slot].tile),
            engine.load.valid.eq(reader.o.valid),
            engine.load.payload.data.eq(Mux(second, beat[_ROW_BITS:], beat[:_ROW_BITS])),
            reader.o.ready.eq(engine.load.ready & second),
        ]
        m.d.sync += second.eq(second ^ (engine.load.valid & engine.load.ready))
        with m.If(reader.i.ready):
            m.d.sync += slots.unread.bit_select(slot, 1).eq(0)
