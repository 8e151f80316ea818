"""The matrix unit: its sequencer, its interlocks, and the array of lanes between Src and Dst."""

from collections.abc import Sequence

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.stage import Stage
from ..math.calls import MATH_JOB
from ..math.dst import HALVES, DstReadInterface, dst_read, dst_write
from ..math.ports import FREE
from ..math.rows import words_of
from ..math.src import SrcInterface, src_port
from ..tiles import DST_MODE, FACE, WORD_BITS
from .column import Column
from .formats import CONTROL
from .operand import OperandDecoder, drive, fields_of
from .sequencer import WRITEBACK, Sequencer

_DST_READ_STAGE = 3
_WRITE_STAGE = 10
_POOLED_ROWS = 4


class MatrixUnit(wiring.Component):
    """Runs a step on `rows` rows of a face in every cycle, in a pipeline that never stalls after stage 0.

    Stage 0 reads Src, stage 1 unpacks it, and stages 2 to 9 are the lanes. Dst is read in stage 3 and written
    in stage 10, so a block can be added to every eighth cycle. That is how often a tile's eight blocks come
    round, so there is no forwarding.
    """

    i: stream.Interface
    """Of `MATH_JOB`: a MATRIX or a COMMIT."""
    mode: data.View
    """The `DST_MODE`."""
    a: SrcInterface
    """Src A, read a face at a time."""
    b: SrcInterface
    """Src B, read `rows` rows at a time."""
    read: DstReadInterface
    write: stream.Interface
    """The ports of Dst."""
    commits: Signal
    """Pulses a half's bit when its COMMIT has followed the earlier steps down the pipeline."""
    needs: data.View
    """The Srcs that the next step waits for, as a `FREE`."""
    working: Signal
    """An instruction is under way, and has its operands."""
    finished: Signal
    """Every job that was taken has left the pipeline."""
    idle: Signal
    """No state changes until a Src fills or, if it `needs` none, until a job is offered."""

    def __init__(self, *, rows: int) -> None:
        self._rows = rows
        super().__init__(
            {
                "i": In(stream.Signature(MATH_JOB)),
                "mode": In(DST_MODE),
                "a": Out(src_port(read_rows=FACE, stash_rows=rows)),
                "b": Out(src_port(read_rows=rows, stash_rows=rows)),
                "read": Out(dst_read(rows)),
                "write": Out(dst_write(rows)),
                "commits": Out(HALVES),
                "needs": Out(FREE),
                "working": Out(1),
                "finished": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.sequencer = sequencer = Sequencer(rows=self._rows)
        wiring.connect(m, wiring.flipped(self.i), sequencer.i)
        steps = sequencer.o
        issues = Signal()
        m.d.comb += issues.eq(steps.valid & steps.ready)

        stages = [Stage(m, issues, 0)]
        writebacks = [steps.payload.writeback]
        for _ in range(_WRITE_STAGE):
            writebacks.append(WRITEBACK(stages[-1].register("writeback", writebacks[-1].as_value())))
            stages.append(stages[-1].next())
        works = [stage.valid & writeback.works for stage, writeback in zip(stages, writebacks, strict=True)]

        self._interlock(m, steps, works, writebacks)
        self._read_srcs(m, steps.payload, issues)
        results = self._add_array(m, stages[0], stages[1], works[1], steps.payload)
        reading = writebacks[_DST_READ_STAGE]
        m.d.comb += [
            self.read.valid.eq(works[_DST_READ_STAGE] & reading.reads_dst),
            self.read.row.eq(reading.row),
        ]
        self._write_back(m, works[-1], writebacks[-1], results)

        in_flight = Cat(stage.valid for stage in stages[1:]).any()
        is_commit = steps.payload.writeback.commits.any()
        m.d.comb += [
            self.commits.eq(Mux(stages[-1].valid, writebacks[-1].commits, 0)),
            self.working.eq(steps.valid & ~is_commit & ~self.needs.as_value().any()),
            self.finished.eq(~steps.valid & ~in_flight),
            self.idle.eq(~in_flight & (~steps.valid | self.needs.as_value().any())),
        ]
        return m

    def _interlock(
        self, m: Module, steps: stream.Interface, works: Sequence[Value], writebacks: Sequence[data.View]
    ) -> None:
        """Stage 0: a step waits for its Srcs, and for earlier steps that write what it reads."""
        step = steps.payload
        row = step.writeback.row
        earlier = list(zip(works, writebacks, strict=True))[1:]
        same_block = Cat(
            valid & (other.row.block == row.block) & (other.row.tile == row.tile)
            for valid, other in earlier[: _WRITE_STAGE - _DST_READ_STAGE]
        )
        # A block's later rows follow its first without a gap.
        dst_hazard = step.writeback.works & (row.row == 0) & same_block.any()
        stashing = Cat(valid & other.stashes.as_value().any() for valid, other in earlier).any()
        stash_hazard = step.stashed.as_value().any() & stashing
        m.d.comb += [
            self.needs.a.eq(steps.valid & step.needs.a & ~self.a.present),
            self.needs.b.eq(steps.valid & step.needs.b & ~self.b.present),
            steps.ready.eq(~self.needs.as_value().any() & ~dst_hazard & ~stash_hazard),
        ]

    def _read_srcs(self, m: Module, step: data.View, issues: Value) -> None:
        """Stage 0. A face of Src A is read even for a step that is skipped, as the next may use it."""
        m.d.comb += [
            self.a.read.eq(issues & step.reads.a & step.new_face),
            self.a.read_row.face.eq(step.a_face),
            self.b.read.eq(issues & step.reads.b & step.writeback.works),
            self.b.read_row.face.eq(step.b_face),
            self.b.read_row.row.eq(step.control.row),
        ]
        for name, src in (("a", self.a), ("b", self.b)):
            m.d.comb += [src.from_stash.eq(step.stashed[name]), src.free.eq(issues & step.free[name])]

    def _add_array(self, m: Module, s0: Stage, s1: Stage, works: Value, step: data.View) -> list[Value]:
        """Stages 1 to 9. Returns each row of results, in stage 10."""
        control = CONTROL(s0.register("control", step.control.as_value()))
        takes_operands = control.computes | control.pools_max
        new_face = s1.valid & s0.register("new_face", step.new_face) & takes_operands
        face = _view(
            s1, self.a.data, s0.register("transpose", step.transpose), s0.register("mirror", step.mirror)
        )

        b = [[OperandDecoder("b") for _ in range(FACE)] for _ in range(self._rows)]
        b_words = _words(self.b.data)
        for row, decoders in enumerate(b):
            for k, decoder in enumerate(decoders):
                m.submodules[f"b_{row}_{k}"] = shared(decoder)
                m.d.comb += [
                    decoder.valid.eq(works & takes_operands),
                    decoder.word.eq(b_words[row][k]),
                    decoder.control.eq(control),
                    decoder.enable.eq(1),
                ]

        columns = [Column(rows=self._rows) for _ in range(FACE)]
        dst = _words(self.read.data)
        for n, column in enumerate(columns):
            m.submodules[f"column_{n}"] = shared(column)
            m.d.comb += [
                column.valid.eq(works),
                column.control.eq(control),
                column.new_face.eq(new_face),
                column.mode.eq(self.mode),
                column.blank.eq(self.read.blank),
            ]
            m.d.comb += [port.eq(words[n]) for port, words in zip(column.a, face, strict=True)]
            for row, decoders in enumerate(b):
                m.d.comb += column.dst[row].eq(dst[row][n])
                drive(m, column.own_b[row], fields_of(decoders[n].o))
                for port, decoder in zip(column.b[row], decoders, strict=True):
                    drive(m, port, fields_of(decoder.o))
        return [Cat(column.o[row] for column in columns) for row in range(self._rows)]

    def _write_back(self, m: Module, works: Value, writeback: data.View, results: Sequence[Value]) -> None:
        """Stage 10: to Dst, or to a stash."""
        write = self.write.payload
        first = writeback.row
        kept = [~writeback.pools | ((first.row | row) < _POOLED_ROWS) for row in range(self._rows)]
        m.d.comb += [
            self.write.valid.eq(works & (writeback.writes_dst | writeback.blanks)),
            write.row.eq(first),
            write.blanks.eq(writeback.blanks),
            write.elements.eq(Cat(each.replicate(FACE) for each in kept)),
            write.data.eq(Cat(Mux(each, row, 0) for each, row in zip(kept, results, strict=True))),
        ]
        for name, src in (("a", self.a), ("b", self.b)):
            m.d.comb += [
                src.stash.eq(works & writeback.stashes[name]),
                src.stash_row.eq(Cat(first.row, first.block)),
                src.stash_data.eq(Cat(results)),
            ]


def _words(rows: Value) -> list[list[Value]]:
    """Some rows of a face, by row and column."""
    words = words_of(rows)
    return [words[first : first + FACE] for first in range(0, len(words), FACE)]


def _view(s1: Stage, face: Value, transpose: Value, mirror: Value) -> list[list[Value]]:
    """A face of Src A, as an instruction reads it."""
    transposed = Cat(Cat(column) for column in zip(*_words(face), strict=True))
    face = s1.wire("turned_face", Mux(transpose, transposed, face))
    top = _words(face)[0]
    mirrored = Cat(*top, *(Cat(word, C(0, (FACE - 1) * WORD_BITS)) for word in top[1:]))
    return _words(s1.wire("face", Mux(mirror, mirrored, face)))
