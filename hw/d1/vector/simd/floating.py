"""The SIMD unit's FP32 arithmetic and comparisons."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.utils import exact_log2

from ....common.shared import shared
from ....common.stage import Stage
from ....numeric.formats import FP32
from ....numeric.fp32 import fma
from ....numeric.fp32.compare import Compare, Comparison
from ....numeric.fp32.fields import raised
from ...isa import LANES, REDUCTION_STEPS, REDUCTIONS, Simd
from .elements import FunctionalUnit, elements, is_one_of, mux4, mux_by_function

_ONE = FP32.bias << FP32.fraction_bits
_NEGATIVE_ZERO = 1 << FP32.magnitude_bits
_COMPARISONS: dict[tuple[Simd, ...], Comparison] = {
    (Simd.FMIN, Simd.FREDMIN): Comparison.MINIMUM,
    (Simd.FMAX, Simd.FREDMAX): Comparison.MAXIMUM,
    (Simd.FEQ,): Comparison.EQUAL,
    (Simd.FLT,): Comparison.LESS,
    (Simd.FLE,): Comparison.LESS_EQUAL,
}


def _second_operands(decode: Stage, unit: FunctionalUnit) -> list[Value]:
    """b's elements, or in a reduction those of a that this step pairs with its own.

    A reduction is a butterfly: each step pairs lanes half as far apart, and every lane ends with the total.
    """
    a = elements(unit.a, FP32.bits)
    reduces = decode.register("reduces", is_one_of(unit.operation.function, *REDUCTIONS))
    step = decode.register("step", unit.operation.step, exact_log2(REDUCTION_STEPS))
    distances = [(LANES // 2) >> each for each in range(REDUCTION_STEPS)]
    operands = []
    for lane, b in enumerate(elements(unit.b, FP32.bits)):
        partner = mux4(step, [a[lane ^ distance] for distance in distances])
        operands.append(Mux(reduces, partner, b))
    return operands


class FmaUnit(FunctionalUnit):
    """Sixteen fused multiply-add lanes, which do all the FP32 arithmetic.

    A sum multiplies by 1. A product adds −0, which leaves the sign of a zero product as it is.
    """

    FUNCTIONS = (Simd.FADD, Simd.FSUB, Simd.FMUL, Simd.FMADD, Simd.FNMADD, Simd.FHORNER, Simd.FREDSUM)
    LATENCY = fma.LATENCY

    def elaborate(self, platform: object) -> Module:
        m = Module()
        decode = Stage(m, self.valid, number=0)

        def decoded(name: str, *functions: Simd) -> Signal:
            return decode.register(name, is_one_of(self.operation.function, *functions))

        sums = decoded("sums", Simd.FADD, Simd.FSUB, Simd.FREDSUM)
        multiplies = decoded("multiplies", Simd.FMUL)
        horner = decoded("horner", Simd.FHORNER)  # a × d + b, a step of Horner's rule.
        accumulates = decoded("accumulates", Simd.FMADD, Simd.FNMADD)
        negates_a = decoded("negates_a", Simd.FNMADD)
        negates_b = decoded("negates_b", Simd.FSUB)
        mask = decode.register("mask", self.operation.mask[:LANES])
        stage = decode.next()

        lanes = [fma.Fma() for _ in range(LANES)]
        for n, (lane, second) in enumerate(zip(lanes, _second_operands(decode, self), strict=True)):
            m.submodules[f"lane_{n}"] = shared(lane)
            a = elements(self.a, FP32.bits)[n]
            b = elements(self.b, FP32.bits)[n]
            d = elements(self.d, FP32.bits)[n]
            addend = second ^ negates_b.shift_left(FP32.magnitude_bits)
            m.d.comb += [
                # A masked lane does not start, and so raises no flag.
                lane.valid.eq(stage.valid & mask[n]),
                lane.a.eq(a ^ negates_a.shift_left(FP32.magnitude_bits)),
                lane.b.eq(Mux(sums, _ONE, Mux(horner, d, b))),
                lane.c.eq(Mux(multiplies, _NEGATIVE_ZERO, Mux(accumulates, d, addend))),
            ]
        m.d.comb += [
            self.result.eq(Cat(lane.o for lane in lanes)),
            self.flags.eq(reduce(or_, (Mux(lane.done, lane.flags, 0) for lane in lanes))),
        ]
        return m


class CompareUnit(FunctionalUnit):
    """Sixteen FP32 comparators, which give minima and maxima too."""

    FUNCTIONS = tuple(function for functions in _COMPARISONS for function in functions)
    LATENCY = 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        decode = Stage(m, self.valid, number=0)
        comparison = decode.register("comparison", mux_by_function(self.operation.function, _COMPARISONS, 0))
        mask = decode.register("mask", self.operation.mask[:LANES])
        stage = decode.next()
        lanes = [Compare() for _ in range(LANES)]
        operands = zip(lanes, elements(self.a, FP32.bits), _second_operands(decode, self), strict=True)
        for n, (lane, a, b) in enumerate(operands):
            m.submodules[f"lane_{n}"] = shared(lane)
            m.d.comb += [
                lane.valid.eq(stage.valid),
                lane.a.eq(a),
                lane.b.eq(b),
                Value.cast(lane.comparison).eq(comparison),
            ]
        invalid = Cat(lane.invalid for lane in lanes) & stage.register("mask", mask)
        m.d.comb += [
            self.result.eq(Cat(lane.o for lane in lanes)),
            self.flags.eq(raised(invalid=invalid.any())),
        ]
        return m
