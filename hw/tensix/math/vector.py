"""The vector unit: runs an instruction over a face, a beat a cycle."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.register_file import RegisterFile
from ...common.shared import shared
from ...common.stage import Stage
from ...numeric.formats import FP32
from ...numeric.fp32.fma import LATENCY
from ..tiles import BEAT, FACE, FACE_BEATS, LANES, WORD_BITS
from .calls import MATH_JOB
from .dst import DST_BEAT, DST_READ, DST_WRITE, HALVES
from .lanes import Lanes
from .ports import FREE, REGISTERS, Keep, MathOp, Source
from .src import SRC_PORT

_LANE_BITS = (LANES - 1).bit_length()
_ROWS = REGISTERS * FACE_BEATS
_ROW_BITS = (_ROWS - 1).bit_length()
_ONE = FP32.bias << FP32.fraction_bits
_SIGN = 1 << FP32.magnitude_bits

_FATE = data.StructLayout(
    {
        "keeps": 2,
        "left_only": 1,
        "row": _ROW_BITS,
        "to_register": 1,
        "at": DST_BEAT,
        "to_dst": 1,
        "commits": HALVES,
    }
)
"""What becomes of a beat's results. `keeps` has a bit for each row, and `left_only` keeps column 0."""


def _everywhere(word: int) -> Value:
    return Const(word, WORD_BITS).replicate(LANES)


class VectorUnit(wiring.Component):
    """Takes VECTORs, and COMMITs, which follow them down the pipeline to `commits`.

    A beat is written seven cycles after its read, so the next instruction, eight cycles behind, needs no
    forwarding. Instructions start an even number of cycles apart, so reads and writes of Dst always fall in
    different banks. Nothing stalls once it has started.
    """

    i: stream.Interface
    a: Any
    b: Any
    dst: Any
    write: stream.Interface
    commits: Signal
    needs: data.View
    working: Signal
    finished: Signal
    idle: Signal

    def __init__(self) -> None:
        ports = {"a": Out(SRC_PORT), "b": Out(SRC_PORT), "dst": Out(DST_READ), "write": Out(DST_WRITE)}
        flags = dict.fromkeys(("working", "finished", "idle"), Out(1))
        status = {"commits": Out(HALVES), "needs": Out(FREE), **flags}
        super().__init__({"i": In(stream.Signature(MATH_JOB)), **ports, **status})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        registers = RegisterFile(rows=_ROWS, address_bits=_ROW_BITS, width=BEAT.size, reads=3, writes=1)
        m.submodules.registers = shared(registers)
        m.submodules.lanes = lanes = Lanes()
        job = Signal(MATH_JOB)
        beat = Signal(range(FACE_BEATS))
        in_flight = Signal()

        stages = [Stage(m, self._issue(m, job, beat, in_flight), 0)]
        for _ in range(LATENCY + 3):
            stages.append(stages[-1].next())
        m.d.comb += in_flight.eq(Cat(stage.valid for stage in stages[1:]).any())

        self._read(m, job, beat, registers)
        self._choose_operands(stages[0], job, beat, registers, lanes)
        self._write(stages, job, beat, registers, lanes)
        return m

    def _issue(self, m: Module, job: Any, beat: Signal, in_flight: Signal) -> Signal:
        held = Signal()
        odd_cycle = Signal()
        issues = Signal()
        instruction, is_vector = job.instruction, job.op == MathOp.VECTOR
        ends = issues & (~is_vector | (beat == FACE_BEATS - 1))
        for src, source, free, needs in (
            (self.a, Source.SRC_A, instruction.free.a, self.needs.a),
            (self.b, Source.SRC_B, instruction.free.b, self.needs.b),
        ):
            is_named = Cat(instruction[name] == source for name in "abc").any()
            m.d.comb += [
                needs.eq(held & is_vector & (is_named | free) & ~src.present),
                src.read.eq(self.working & is_named),
                src.quad.eq(Cat(beat[1:], instruction.face)),
                src.free.eq(ends & is_vector & free),
            ]
        crosses_beats = instruction.swaps & (instruction.swap_bit >= _LANE_BITS)
        is_early = is_vector & (beat == 0) & in_flight & (odd_cycle | crosses_beats)
        m.d.comb += [
            issues.eq(held & ~self.needs.as_value().any() & ~is_early),
            self.working.eq(issues & is_vector),
            self.i.ready.eq(~held | ends),
            self.finished.eq(~held & ~in_flight),
            self.idle.eq(~issues & ~in_flight),
        ]
        with m.If(self.working):
            m.d.sync += [beat.eq(beat + 1), odd_cycle.eq(~beat[0])]
        with m.Elif(in_flight):
            m.d.sync += odd_cycle.eq(~odd_cycle)
        with m.If(self.i.ready):
            m.d.sync += held.eq(self.i.valid)
            with m.If(self.i.valid):
                m.d.sync += job.eq(self.i.payload)
        return issues

    def _read(self, m: Module, job: Any, beat: Signal, registers: RegisterFile) -> None:
        instruction = job.instruction
        sources = [instruction[name].as_value() for name in "abc"]
        flips = (instruction.swaps << instruction.swap_bit)[_LANE_BITS:]
        for port, source, its_beat in zip(registers.reads, sources, (beat ^ flips, beat, beat), strict=True):
            m.d.comb += [
                port.enable.eq(self.working & (source < REGISTERS)),
                port.address.eq(Cat(its_beat[: len(beat)], source)),
            ]
        names_dst = Cat(source.matches(Source.DST, Source.DST_OR_LEAST) for source in sources).any()
        m.d.comb += [
            self.dst.valid.eq(self.working & names_dst),
            self.dst.at.tile.eq(job.source),
            self.dst.at.beat.eq(Cat(beat, instruction.face)),
        ]

    def _choose_operands(
        self, issue: Stage, job: Any, beat: Signal, registers: RegisterFile, lanes: Lanes
    ) -> None:
        m, reading = issue.m, Stage(issue.m, self.working, 0)
        instruction = data.View(
            job.instruction.shape(), reading.keep("instruction", job.instruction.as_value())
        )
        scalar, is_odd = reading.keep("scalar", job.scalar), reading.keep("is_odd", beat[0])
        s1 = Stage(m, Signal(name="s1_computes"))
        m.d.sync += [s1.valid.eq(self.working), lanes.valid.eq(s1.valid)]
        s1.load(lanes.op, instruction.op)

        others = {
            Source.SCALAR: scalar.replicate(LANES),
            Source.ONE: _everywhere(_ONE),
            Source.SRC_A: s1.wire("src_a", Mux(is_odd, self.a.data[BEAT.size :], self.a.data[: BEAT.size])),
            Source.SRC_B: s1.wire("src_b", Mux(is_odd, self.b.data[BEAT.size :], self.b.data[: BEAT.size])),
            Source.DST: self.dst.data,
            Source.DST_OR_LEAST: Mux(self.dst.blank, _everywhere(_SIGN | FP32.infinity_code), self.dst.data),
        }
        rows = [_swap_lanes(s1, registers.reads[0].data, instruction), *(p.data for p in registers.reads[1:])]
        negations = (instruction.negate_a, 0, instruction.negate_c)
        for name, row, negates in zip("abc", rows, negations, strict=True):
            chosen, operand = (
                Signal(BEAT.size, name=f"s1_{name}"),
                Signal(BEAT.size, name=f"s2_{name}", reset_less=True),
            )
            with m.Switch(instruction[name]):
                with m.Case(*list(Source)[:REGISTERS]):
                    m.d.comb += chosen.eq(row)
                for source, value in others.items():
                    with m.Case(source):
                        m.d.comb += chosen.eq(value)
            s1.load(operand, chosen ^ Mux(negates, _everywhere(_SIGN), 0))
            m.d.comb += getattr(lanes, name).eq(operand)

    def _write(
        self, stages: list[Stage], job: Any, beat: Signal, registers: RegisterFile, lanes: Lanes
    ) -> None:
        m, instruction, first = stages[0].m, job.instruction, Signal(_FATE, name="s0_fate")
        top_only = instruction.keep.as_value().matches(Keep.ROW, Keep.FIRST)
        m.d.comb += [
            first.keeps.eq(Mux(top_only, beat == 0, 0b11)),
            first.left_only.eq(instruction.keep.as_value().matches(Keep.COLUMN, Keep.FIRST)),
            first.row.eq(Cat(beat, instruction.register)),
            first.to_register.eq(self.working & ~instruction.to_dst),
            first.at.tile.eq(job.target),
            first.at.beat.eq(Cat(beat, instruction.face)),
            first.to_dst.eq(self.working & instruction.to_dst),
            first.commits.eq(~self.working << job.target.half),
        ]
        fates = [first]
        for stage in stages[:-1]:
            fates.append(data.View(_FATE, stage.keep("fate", fates[-1].as_value())))

        fate, words = fates[-2], data.View(BEAT, lanes.o)
        kept = (
            Mux(fate.keeps[lane // FACE] & (~fate.left_only if lane % FACE else 1), words[lane], 0)
            for lane in range(LANES)
        )
        results = stages[-2].keep("results", Cat(kept))
        fate, valid, port = fates[-1], stages[-1].valid, registers.writes[0]
        m.d.comb += [
            port.enable.eq(valid & fate.to_register),
            port.address.eq(fate.row),
            port.data.eq(results),
            self.write.valid.eq(valid & fate.to_dst),
            self.write.payload.at.eq(fate.at),
            self.write.payload.data.eq(results),
            self.commits.eq(Mux(valid, fate.commits, 0)),
        ]


def _swap_lanes(stage: Stage, beat: Value, instruction: Any) -> Signal:
    words = data.View(BEAT, beat)
    for bit in range(_LANE_BITS):
        swapped = Cat(words[lane ^ 1 << bit] for lane in range(LANES))
        beat = Mux(instruction.swaps & (instruction.swap_bit == bit), swapped, beat)
    return stage.wire("swapped", beat)
