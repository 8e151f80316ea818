"""The SIMD unit's integer addition, comparison, logic and shifts."""

from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....common.select import one_hot_select
from ....common.shared import shared
from ....common.stage import Stage
from ...isa import Simd
from ..ports import SIZE_BITS
from .elements import (
    WORD,
    FunctionalUnit,
    bits_of_bytes,
    elements,
    for_each_byte,
    in_each_element,
    is_one_of,
    mux_by_size,
)

_AMOUNT_BITS = (WORD - 1).bit_length()
_CONSTANT_SHIFTS = (Simd.SLLI, Simd.SRLI, Simd.SRAI)

_ORDERS = (Simd.MIN, Simd.MINU, Simd.MAX, Simd.MAXU)
_RELATIONS = (Simd.EQ, Simd.LT, Simd.LTU)
_EARLY_SHIFT_STEPS = 4
"""The shifter's other steps follow the pipeline register."""

_RESULTS = {
    "sum": (Simd.ADD,),
    "difference": (Simd.SUB,),
    "selected": (Simd.SELECT,),
    "both_set": (Simd.AND, Simd.OR, Simd.MOVE, *_ORDERS),
    "only_a_set": (Simd.OR, Simd.XOR, Simd.ANDN, Simd.MOVE),
    "only_b_set": (Simd.OR, Simd.XOR, *_ORDERS),
    "shifted": (Simd.SLL, Simd.SRL, Simd.SRA, *_CONSTANT_SHIFTS),
}
"""The values that a lane ORs into its register, and the functions that take each."""

_MODES = {
    "orders": _ORDERS,
    "relates": _RELATIONS,
    "signed": (Simd.MIN, Simd.MAX, Simd.LT, Simd.SRA, Simd.SRAI),
    "equality": (Simd.EQ,),
    "maximum": (Simd.MAX, Simd.MAXU),
    "left": (Simd.SLL, Simd.SLLI),
    "constant": _CONSTANT_SHIFTS,
}

_CONTROL = data.StructLayout(
    {
        **dict.fromkeys(_RESULTS | _MODES, 1),
        "size": SIZE_BITS,  # Elements have 8 << size bits.
        "amount": _AMOUNT_BITS,  # The distance of a shift by a constant.
    }
)
"""A decoded operation."""


class _Shift(NamedTuple):
    """How the elements of a word are shifted."""

    left: Value
    size: Value
    signs: Value
    """For each byte, the bit that fills its element."""
    moves: list[Value]
    """For each step of the shifter, a bit for each byte that takes it."""


def _shift(stage: Stage, value: Value, shift: _Shift, *, first_step: int) -> Value:
    """Steps of one logarithmic shifter for the whole word. A bit that would enter another element is lost."""
    fill = stage.wire("fill", bits_of_bytes(shift.signs))
    for step, moving_bytes in enumerate(shift.moves, start=first_step):
        distance = 1 << step
        moves = stage.wire(f"moves_{distance}", bits_of_bytes(moving_bytes))
        # The bits of each element that a shift leaves empty. No shift is as long as its element.
        lowest = in_each_element(shift.size, lambda width, n=distance: (1 << n % width) - 1)
        highest = in_each_element(
            shift.size, lambda width, n=distance: (1 << width) - (1 << width - n % width)
        )
        empty = stage.wire(f"empty_{distance}", Mux(shift.left, lowest, highest))
        moved = Mux(shift.left, value[:-distance].shift_left(distance), value[distance:])
        filled = (moved & ~empty) | (fill & empty)
        value = stage.wire(f"shifted_{distance}", (filled & moves) | (value & ~moves))
    return value


class IntegerLane(wiring.Component):
    """A partitioned 64-bit ALU, for elements of any size. It takes one cycle, and never stalls.

    The pipeline register comes before the last steps: a long shift, and what depends on a comparison.
    """

    valid: Signal
    """An operation starts."""
    control: data.View
    """Its `_CONTROL`."""
    a: Signal
    b: Signal
    d: Signal
    """For `vselect`: its set bits choose a, and its clear bits b."""
    o: Signal
    """The result, in the cycle after `valid`."""

    def __init__(self) -> None:
        operands = dict.fromkeys("abd", In(WORD))
        super().__init__({"valid": In(1), "control": In(_CONTROL), **operands, "o": Out(WORD)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Stage(m, self.valid)
        a = self.a
        b = self.b
        control = self.control
        total, holds = self._add_and_compare(stage)
        shift = self._plan_shift(stage)
        early_shift = shift._replace(moves=shift.moves[:_EARLY_SHIFT_STEPS])
        values = {
            "sum": total,
            "difference": ~total,
            "selected": (a & self.d) | (b & ~self.d),
            "both_set": a & b,
            "only_a_set": a & ~b,
            "only_b_set": ~a & b,
            "shifted": _shift(stage, a, early_shift, first_step=0),
        }
        value = stage.register("value", one_hot_select((control[name] for name in values), values.values()))
        # Where a comparison holds, these bits flip: a relation's 0 into all ones, or b into a.
        flips = stage.register("flips", one_hot_select((control.relates, control.orders), (-1, a ^ b)), WORD)
        holds = stage.register("holds", holds)
        late_moves = Mux(control.shifted, Cat(shift.moves[_EARLY_SHIFT_STEPS:]), 0)
        late_shift = _Shift(
            left=stage.register("left", shift.left),
            size=stage.register("size", shift.size),
            signs=stage.register("signs", shift.signs),
            moves=elements(stage.register("moves", late_moves), len(holds)),
        )
        shifted = _shift(Stage(m, Const(1), number=2), value, late_shift, first_step=_EARLY_SHIFT_STEPS)
        m.d.comb += self.o.eq(shifted ^ (flips & bits_of_bytes(holds)))
        return m

    def _add_and_compare(self, stage: Stage) -> tuple[Value, Value]:
        """Gives a + b, or else ~(a − b), and for each byte whether the comparison of its element holds.

        One adder serves every size, as in SWAR (SIMD within a register). a − b is ~(~a + b).
        """
        a = self.a
        b = self.b
        control = self.control
        # With each element's top bit cleared, no carry reaches the next. An XOR then adds the top bits.
        msbs = stage.wire("msbs", in_each_element(control.size, lambda width: 1 << (width - 1)))
        augend = stage.wire("augend", Mux(control.sum, a, ~a))
        low_sum = stage.wire("low_sum", (augend & ~msbs)[:-1] + (b & ~msbs)[:-1])
        total = stage.wire("total", low_sum ^ ((augend ^ b) & msbs))

        # An order is worked out in each element's top bit. If the top bits differ they decide, and
        # otherwise the carry into them does.
        differs = stage.wire("differs", a ^ b)
        less_in_msb = stage.wire("less_in_msb", (differs & Mux(control.signed, a, b)) | (~differs & low_sum))
        less = stage.wire("less", for_each_byte(control.size, less_in_msb, lambda element: element[-1]))
        equal = stage.wire("equal", for_each_byte(control.size, differs, lambda element: ~element.any()))
        return total, Mux(control.equality, equal, Mux(control.maximum, ~less, less))

    def _plan_shift(self, stage: Stage) -> _Shift:
        control = self.control
        size = control.size
        own_amounts = for_each_byte(size, self.b, lambda element: element[:_AMOUNT_BITS])
        requested = Mux(control.constant, control.amount.replicate(WORD // 8), own_amounts)
        amount_mask = mux_by_size(size, lambda width: width - 1)
        amounts = stage.wire("amounts", requested & amount_mask.replicate(WORD // 8))
        signs = Mux(control.signed, for_each_byte(size, self.a, lambda element: element[-1]), 0)
        moves: list[Value] = [amounts[step::_AMOUNT_BITS] for step in range(_AMOUNT_BITS)]
        return _Shift(control.left, size, stage.wire("signs", signs), moves)


class IntegerUnit(FunctionalUnit):
    """Eight 64-bit lanes. No element crosses from one to the next."""

    FUNCTIONS = tuple(
        dict.fromkeys(function for functions in (_RESULTS | _MODES).values() for function in functions)
    )
    LATENCY = 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        decode = Stage(m, self.valid, number=0)
        operation = self.operation
        decoded = (is_one_of(operation.function, *functions) for functions in (_RESULTS | _MODES).values())
        control = decode.register("control", Cat(*decoded, operation.size, operation.scalar[:_AMOUNT_BITS]))
        stage = decode.next()

        words = zip(elements(self.a, WORD), elements(self.b, WORD), elements(self.d, WORD), strict=True)
        results = []
        for n, (a, b, d) in enumerate(words):
            lane = IntegerLane()
            m.submodules[f"lane_{n}"] = shared(lane)
            m.d.comb += [
                lane.valid.eq(stage.valid),
                lane.control.eq(control),
                lane.a.eq(a),
                lane.b.eq(b),
                lane.d.eq(d),
            ]
            results.append(lane.o)
        m.d.comb += self.result.eq(Cat(results))
        return m
