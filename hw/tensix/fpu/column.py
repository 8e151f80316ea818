"""One column of the matrix unit: the lanes that share a column of Src A."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.shared import shared
from ...common.stage import Stage
from ..tiles import DST_MODE, FACE, WORD_BITS
from .formats import CONTROL
from .lane import Lane
from .maximum import pool_maximum
from .operand import ONE, OPERAND, Operand, OperandDecoder, drive, fields_of


class Column(wiring.Component):
    """Stages 1 to 9 for one column of `rows` rows of Dst. It never stalls.

    Src A is stationary: its column is unpacked once, and held for all the steps that use that face. In an
    element-wise step those operands are zero, and each lane's first two terms take the lane's own elements.
    """

    valid: Signal
    """In stage 1, as are the next three."""
    control: data.View
    """The step's `CONTROL`."""
    new_face: Signal
    """`a` or the phase is not that of the last step. It may come without `valid`."""
    a: list[Signal]
    """The column's 16 words of Src A."""
    mode: data.View
    """The `DST_MODE`."""
    b: list[list[object]]
    """For each lane, its row of Src B: 16 `OPERAND`s, which go to every column."""
    own_b: list[object]
    """For each lane, the `OPERAND` of that row which is in this column."""
    dst: list[Signal]
    """In stage 4: each lane's element of Dst."""
    blank: Signal
    """In stage 4: those are blank."""
    o: list[Signal]
    """Each lane's result, for stage 10."""

    def __init__(self, *, rows: int) -> None:
        self._rows = rows
        super().__init__(
            {
                "valid": In(1),
                "control": In(CONTROL),
                "new_face": In(1),
                "a": In(WORD_BITS).array(FACE),
                "mode": In(DST_MODE),
                "b": In(OPERAND).array(rows, FACE),
                "own_b": In(OPERAND).array(rows),
                "dst": In(WORD_BITS).array(rows),
                "blank": In(1),
                "o": Out(WORD_BITS).array(rows),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stages = {1: Stage(m, self.valid)}
        control = {1: self.control}
        for n in range(1, 5):
            stages[n + 1] = stages[n].next()
            control[n + 1] = CONTROL(stages[n].register("control", control[n].as_value()))
        mode = DST_MODE(stages[1].register("mode", self.mode.as_value()))
        shared_a = [
            self._decode(m, f"a_{k}", word, valid=self.new_face, enable=~self.control.elementwise)
            for k, word in enumerate(self.a)
        ]

        lanes = [Lane() for _ in range(self._rows)]
        for row, lane in enumerate(lanes):
            m.submodules[f"lane_{row}"] = shared(lane)
            own_word = Signal(WORD_BITS, name=f"s1_own_a_{row}")
            choices = Cat(self.a[row :: self._rows])
            m.d.comb += own_word.eq(
                choices.word_select(self.control.row[exact_log2(self._rows) :], WORD_BITS)
            )
            own_a = self._decode(m, f"own_a_{row}", own_word, valid=self.valid & self.control.elementwise)
            b = [fields_of(port) for port in self.b[row]]
            terms = _terms(shared_a, b, own_a, fields_of(self.own_b[row]), control)
            for k, (x, y) in enumerate(terms):
                drive(m, lane.a[k], x)
                drive(m, lane.b[k], y)

            moved: Value = own_word
            for n in (1, 2, 3):
                moved = Stage(m, stages[n].valid & control[n].moves, n).register(f"moved_{row}", moved)
            m.d.comb += [
                lane.valid.eq(stages[2].valid),
                lane.control.eq(control[2]),
                lane.mode.eq(mode),
                lane.word.eq(stages[4].register(f"word_{row}", Mux(control[4].moves, moved, self.dst[row]))),
                self.o[row].eq(lane.o),
            ]

        maximum = pool_maximum(
            Stage(m, stages[2].wire("pools_max", stages[2].valid & control[2].pools_max), 2),
            shared_a,
            [fields_of(port) for port in self.b[0]],
            dst=lanes[0].word,
            blank=stages[4].register("blank", self.blank),
            fp16=mode.fp16 & ~mode.wide,
        )
        m.d.comb += lanes[0].maximum.eq(Mux(control[5].row == 0, maximum, 0))
        return m

    def _decode(self, m: Module, name: str, word: Value, *, valid: Value, enable: Value | int = 1) -> Operand:
        m.submodules[name] = decoder = OperandDecoder("a")
        m.d.comb += [
            decoder.valid.eq(valid),
            decoder.word.eq(word),
            decoder.control.eq(self.control),
            decoder.enable.eq(enable),
        ]
        return fields_of(decoder.o)


def _terms(
    a: Sequence[Operand], b: Sequence[Operand], own_a: Operand, own_b: Operand, control: dict[int, data.View]
) -> list[tuple[Operand, Operand]]:
    """A lane's 16 pairs of factors. An element-wise product is A × B, and a sum is A × 1 + 1 × B."""

    def choose(flag: str, if_set: Operand, otherwise: Operand) -> Operand:
        stage_of = Operand(exponent=control[2][flag], significand=control[3][flag], sign=control[3][flag])
        return Operand(*map(Mux, stage_of, if_set, otherwise))

    first = (
        choose("elementwise", own_a, a[0]),
        choose("whole_operands", ONE, choose("elementwise", own_b, b[0])),
    )
    second = choose("whole_operands", ONE, a[1]), choose("whole_operands", own_b, b[1])
    return [first, second, *zip(a[2:], b[2:], strict=True)]
