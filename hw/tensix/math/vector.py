"""The vector unit: runs an instruction over a face, a beat a cycle."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.register_file import RegisterFile
from ...common.shared import shared
from ...common.stage import Stage
from ...numeric.formats import FP32
from ...numeric.fp32.fma import LATENCY
from ..tiles import BEAT, FACE, FACE_BEATS, LANES, WORD_BITS
from .calls import MATH_JOB
from .dst import DST_ADDRESS, DST_READ, DST_WRITE, HALVES, DstReadInterface
from .lanes import Lanes
from .ports import FREE, INSTRUCTION, REGISTERS, Keep, MathOp, Source
from .src import SRC_PORT, SrcInterface

_OPERANDS = ("a", "b", "c")
_LANE_BITS = exact_log2(LANES)
_REGISTER_ROWS = REGISTERS * FACE_BEATS
_REGISTER_ADDRESS_BITS = exact_log2(_REGISTER_ROWS)
_WRITEBACK_STAGE = LATENCY + 3
_ONE = FP32.bias << FP32.fraction_bits
_SIGN = 1 << FP32.magnitude_bits

WRITEBACK_CONTROL = data.StructLayout(
    {
        "keep_rows": 2,  # A bit for each of the beat's rows. The results in the others become 0.
        "column_0_only": 1,  # So do those in every other column.
        "register_address": _REGISTER_ADDRESS_BITS,
        "to_register": 1,
        "dst_address": DST_ADDRESS,
        "to_dst": 1,
        "commits": HALVES,  # For a COMMIT, which has no results: the bit of its half.
    }
)
"""What to do with a beat's results. It goes down the pipeline beside them."""


class VectorUnit(wiring.Component):
    """Issues a VECTOR as eight beats into a pipeline that never stalls, so all interlocks are at issue.

    Stage 0 reads the operands, stage 1 selects them, stages 2 to 5 are the lanes, stage 6 masks the results
    and stage 7 writes them.

    A beat is written seven cycles after its read, so the next instruction, eight cycles behind, needs no
    forwarding. Instructions start an even number of cycles apart, so reads and writes of Dst always fall in
    different banks.
    """

    i: stream.Interface
    """Of `MATH_JOB`: VECTORs and COMMITs. The next is taken as the last beat of the one before issues."""
    a: SrcInterface
    """Src A."""
    b: SrcInterface
    """Src B."""
    dst: DstReadInterface
    """Reads the job's `source` tile. Its `ready` is not looked at, as no read meets a bank conflict."""
    write: stream.Interface
    """`DST_WRITE`, to the job's `target` tile."""
    commits: Signal
    """Pulses a half's bit when its COMMIT has followed the earlier results down the pipeline."""
    needs: data.View
    """The Srcs that the instruction at issue waits for, as a `FREE`."""
    working: Signal
    """A beat of a VECTOR issues in this cycle."""
    finished: Signal
    """Every job that was taken has left the pipeline."""
    idle: Signal
    """No state changes until an input does."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(MATH_JOB)),
                "a": Out(SRC_PORT),
                "b": Out(SRC_PORT),
                "dst": Out(DST_READ),
                "write": Out(DST_WRITE),
                "commits": Out(HALVES),
                "needs": Out(FREE),
                "working": Out(1),
                "finished": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        registers = RegisterFile(
            rows=_REGISTER_ROWS, address_bits=_REGISTER_ADDRESS_BITS, width=BEAT.size, reads=3, writes=1
        )
        m.submodules.registers = shared(registers)
        m.submodules.lanes = lanes = Lanes()
        job = Signal(MATH_JOB)  # The one at issue.
        beat = Signal(range(FACE_BEATS))
        in_flight = Signal()  # Some stage after issue is valid.

        issues = self._issue(m, job, beat, in_flight)
        stages = [Stage(m, issues, 0)]
        for _ in range(_WRITEBACK_STAGE):
            stages.append(stages[-1].next())
        m.d.comb += in_flight.eq(Cat(stage.valid for stage in stages[1:]).any())

        self._read_operands(m, job, beat, registers)
        self._select_operands(m, job, beat, registers, lanes)
        control = self._decode_writeback(m, job, beat)
        self._write_back(m, stages, control, registers, lanes)
        return m

    def _issue(self, m: Module, job: data.View, beat: Signal, in_flight: Signal) -> Signal:
        """Stage 0: the interlocks, and the reads of Src. Returns whether a beat or a COMMIT issues."""
        job_valid = Signal()
        odd_cycle = Signal()  # Counted from the start of the last instruction.
        issues = Signal()
        instruction = job.instruction
        is_vector = job.op == MathOp.VECTOR
        ends = issues & (~is_vector | (beat == FACE_BEATS - 1))
        for src, source, frees, needs in (
            (self.a, Source.SRC_A, instruction.free.a, self.needs.a),
            (self.b, Source.SRC_B, instruction.free.b, self.needs.b),
        ):
            is_operand = Cat(instruction[name] == source for name in _OPERANDS).any()
            m.d.comb += [
                needs.eq(job_valid & is_vector & (is_operand | frees) & ~src.present),
                src.read.eq(self.working & is_operand),
                src.quad.eq(Cat(beat[1:], instruction.face)),
                src.free.eq(ends & is_vector & frees),
            ]

        # A swap between beats reads them out of order, so it must wait until the pipeline is empty.
        swaps_beats = instruction.swaps & (instruction.swap_bit >= _LANE_BITS)
        would_start = is_vector & (beat == 0)
        hazard = would_start & in_flight & (odd_cycle | swaps_beats)
        m.d.comb += [
            issues.eq(job_valid & ~self.needs.as_value().any() & ~hazard),
            self.working.eq(issues & is_vector),
            self.i.ready.eq(~job_valid | ends),
            self.finished.eq(~job_valid & ~in_flight),
            self.idle.eq(~issues & ~in_flight),
        ]
        with m.If(self.working):
            m.d.sync += [beat.eq(beat + 1), odd_cycle.eq(~beat[0])]
        with m.Elif(in_flight):
            m.d.sync += odd_cycle.eq(~odd_cycle)
        with m.If(self.i.ready):
            m.d.sync += job_valid.eq(self.i.valid)
            with m.If(self.i.valid):
                m.d.sync += job.eq(self.i.payload)
        return issues

    def _read_operands(self, m: Module, job: data.View, beat: Signal, registers: RegisterFile) -> None:
        """Stage 0: the reads of the registers and of Dst."""
        instruction = job.instruction
        sources = [instruction[name].as_value() for name in _OPERANDS]
        # An element's number is its beat above its lane, so a swap on a high bit only changes a's address.
        beat_flips = (instruction.swaps << instruction.swap_bit)[_LANE_BITS:]
        beats = (beat ^ beat_flips, beat, beat)
        for port, source, source_beat in zip(registers.reads, sources, beats, strict=True):
            m.d.comb += [
                port.enable.eq(self.working & (source < REGISTERS)),
                port.address.eq(Cat(source_beat[: len(beat)], source)),
            ]
        reads_dst = Cat(source.matches(Source.DST, Source.DST_OR_LEAST) for source in sources).any()
        m.d.comb += [
            self.dst.valid.eq(self.working & reads_dst),
            self.dst.address.tile.eq(job.source),
            self.dst.address.beat.eq(Cat(beat, instruction.face)),
        ]

    def _select_operands(
        self, m: Module, job: data.View, beat: Signal, registers: RegisterFile, lanes: Lanes
    ) -> None:
        """Stage 1: chooses each operand among what was read, negates it, and registers it for the lanes."""
        s0 = Stage(m, self.working, 0)
        instruction = data.View(INSTRUCTION, s0.register("instruction", job.instruction.as_value()))
        scalar = s0.register("scalar", job.scalar)
        odd_beat = s0.register("odd_beat", beat[0])
        # These stages have a valid bit of their own, which a COMMIT leaves low.
        s1 = Stage(m, Signal(name="s1_computes"))
        m.d.sync += [s1.valid.eq(self.working), lanes.valid.eq(s1.valid)]
        s1.load(lanes.op, instruction.op)

        # ZERO has no entry, as it is the multiplexer's default.
        other_sources = {
            Source.SCALAR: scalar.replicate(LANES),
            Source.ONE: _splat(_ONE),
            Source.SRC_A: s1.wire("src_a", _beat_of_quad(self.a.data, odd_beat)),
            Source.SRC_B: s1.wire("src_b", _beat_of_quad(self.b.data, odd_beat)),
            Source.DST: self.dst.data,
            Source.DST_OR_LEAST: Mux(self.dst.blank, _splat(_SIGN | FP32.infinity_code), self.dst.data),
        }
        port_a, port_b, port_c = registers.reads
        swapped = s1.wire("swapped", _swap_lanes(port_a.data, instruction))
        for name, lane_input, register_data, negates in (
            ("a", lanes.a, swapped, instruction.negate_a),
            ("b", lanes.b, port_b.data, 0),
            ("c", lanes.c, port_c.data, instruction.negate_c),
        ):
            selected = Signal(BEAT.size, name=f"s1_{name}")
            with m.Switch(instruction[name]):
                with m.Case(*list(Source)[:REGISTERS]):
                    m.d.comb += selected.eq(register_data)
                for source, value in other_sources.items():
                    with m.Case(source):
                        m.d.comb += selected.eq(value)
            operand = Signal(BEAT.size, name=f"s2_{name}", reset_less=True)
            s1.load(operand, selected ^ Mux(negates, _splat(_SIGN), 0))
            m.d.comb += lane_input.eq(operand)

    def _decode_writeback(self, m: Module, job: data.View, beat: Signal) -> data.View:
        """Stage 0: the `WRITEBACK_CONTROL` of what issues."""
        instruction = job.instruction
        keep = instruction.keep.as_value()
        row_0_only = keep.matches(Keep.ROW, Keep.FIRST)
        control = Signal(WRITEBACK_CONTROL, name="s0_writeback")
        m.d.comb += [
            control.keep_rows.eq(Mux(row_0_only, beat == 0, 0b11)),
            control.column_0_only.eq(keep.matches(Keep.COLUMN, Keep.FIRST)),
            control.register_address.eq(Cat(beat, instruction.register)),
            control.to_register.eq(self.working & ~instruction.to_dst),
            control.dst_address.tile.eq(job.target),
            control.dst_address.beat.eq(Cat(beat, instruction.face)),
            control.to_dst.eq(self.working & instruction.to_dst),
            # What issues without `working` is a COMMIT.
            control.commits.eq(~self.working << job.target.half),
        ]
        return control

    def _write_back(
        self, m: Module, stages: list[Stage], control: data.View, registers: RegisterFile, lanes: Lanes
    ) -> None:
        """Carries `control` to stage 6, which masks the results, and to stage 7, which writes them."""
        *earlier, masking, writing = stages
        for stage in earlier:
            control = data.View(WRITEBACK_CONTROL, stage.register("writeback", control.as_value()))
        results = masking.register("results", _mask_results(data.View(BEAT, lanes.o), control))
        control = data.View(WRITEBACK_CONTROL, masking.register("writeback", control.as_value()))

        port = registers.writes[0]
        m.d.comb += [
            port.enable.eq(writing.valid & control.to_register),
            port.address.eq(control.register_address),
            port.data.eq(results),
            self.write.valid.eq(writing.valid & control.to_dst),
            self.write.payload.address.eq(control.dst_address),
            self.write.payload.data.eq(results),
            self.commits.eq(Mux(writing.valid, control.commits, 0)),
        ]


def _splat(word: int) -> Value:
    """A beat with `word` in every lane."""
    return Const(word, WORD_BITS).replicate(LANES)


def _beat_of_quad(quad: Value, odd_beat: Value) -> Value:
    return Mux(odd_beat, quad[BEAT.size :], quad[: BEAT.size])


def _swap_lanes(beat: Value, instruction: data.View) -> Value:
    """The butterfly exchange within a beat, for a `swap_bit` that is a bit of the lane's number."""
    words = data.View(BEAT, beat)
    for bit in range(_LANE_BITS):
        swapped = Cat(words[lane ^ (1 << bit)] for lane in range(LANES))
        beat = Mux(instruction.swaps & (instruction.swap_bit == bit), swapped, beat)
    return beat


def _mask_results(words: data.View, control: data.View) -> Value:
    """Zeroes the results that the instruction does not `Keep`."""
    masked = []
    for lane in range(LANES):
        row, column = divmod(lane, FACE)
        keeps_column = 1 if column == 0 else ~control.column_0_only
        masked.append(Mux(control.keep_rows[row] & keeps_column, words[lane], 0))
    return Cat(masked)
