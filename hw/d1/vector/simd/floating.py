"""The SIMD unit's FP32 arithmetic and comparisons."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value

from ....common.shared import shared
from ....common.stage import Stage
from ....numeric.formats import FP32
from ....numeric.fp32 import fma
from ....numeric.fp32.compare import Compare, Comparison
from ....numeric.fp32.fields import raised
from ...isa import LANES, REDUCTION_STEPS, REDUCTIONS, Simd
from .elements import Part, among, choose, elements, pick

_ONE = FP32.bias << FP32.fraction_bits
_SIGN = 1 << FP32.magnitude_bits
_COMPARISONS = {
    (Simd.FMIN, Simd.FREDMIN): Comparison.MINIMUM,
    (Simd.FMAX, Simd.FREDMAX): Comparison.MAXIMUM,
    (Simd.FEQ,): Comparison.EQUAL,
    (Simd.FLT,): Comparison.LESS,
    (Simd.FLE,): Comparison.LESS_EQUAL,
}


def _second_operands(stage: Stage, part: Part) -> list[Value]:
    """b's elements, or in a reduction those of a that this step pairs with its own."""
    a = elements(part.a, FP32.bits)
    reduces = stage.wire("reduces", among(part.operation.function, *REDUCTIONS))
    step = stage.wire("step", part.operation.step)
    return [
        Mux(reduces, pick(step, [a[lane ^ LANES // 2 >> each] for each in range(REDUCTION_STEPS)]), b)
        for lane, b in enumerate(elements(part.b, FP32.bits))
    ]


class Arithmetic(Part):
    """Sixteen fused multiply-adds. A sum multiplies by 1, and a product adds −0."""

    FUNCTIONS = (Simd.FADD, Simd.FSUB, Simd.FMUL, Simd.FMADD, Simd.FNMADD, Simd.FHORNER, Simd.FREDSUM)
    LATENCY = fma.LATENCY

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Stage(m, self.valid)

        def decode(name: str, *functions: Simd) -> Signal:
            return stage.wire(name, among(self.operation.function, *functions))

        sums = decode("sums", Simd.FADD, Simd.FSUB, Simd.FREDSUM)
        multiplies, horner = decode("multiplies", Simd.FMUL), decode("horner", Simd.FHORNER)
        accumulates = decode("accumulates", Simd.FMADD, Simd.FNMADD)
        negates_a, negates_b = decode("negates_a", Simd.FNMADD), decode("negates_b", Simd.FSUB)

        lanes = [fma.Fma() for _ in range(LANES)]
        for n, (lane, second) in enumerate(zip(lanes, _second_operands(stage, self), strict=True)):
            m.submodules[f"lane{n}"] = shared(lane)
            a, b, d = (elements(operand, FP32.bits)[n] for operand in (self.a, self.b, self.d))
            addend = second ^ negates_b.shift_left(FP32.magnitude_bits)
            m.d.comb += [
                lane.valid.eq(self.valid & self.operation.mask[n]),
                lane.a.eq(a ^ negates_a.shift_left(FP32.magnitude_bits)),
                lane.b.eq(Mux(sums, _ONE, Mux(horner, d, b))),
                lane.c.eq(Mux(multiplies, _SIGN, Mux(accumulates, d, addend))),
            ]
        m.d.comb += [
            self.result.eq(Cat(lane.o for lane in lanes)),
            self.flags.eq(reduce(or_, (Mux(lane.done, lane.flags, 0) for lane in lanes))),
        ]
        return m


class Comparisons(Part):
    """Sixteen comparators."""

    FUNCTIONS = tuple(function for functions in _COMPARISONS for function in functions)
    LATENCY = 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Stage(m, self.valid)
        comparison = stage.wire("comparison", choose(self.operation.function, _COMPARISONS, 0))
        lanes = [Compare() for _ in range(LANES)]
        operands = zip(lanes, elements(self.a, FP32.bits), _second_operands(stage, self), strict=True)
        for n, (lane, a, b) in enumerate(operands):
            m.submodules[f"lane{n}"] = shared(lane)
            m.d.comb += [lane.valid.eq(self.valid), lane.a.eq(a), lane.b.eq(b)]
            m.d.comb += Value.cast(lane.comparison).eq(comparison)
        invalid = Cat(lane.invalid for lane in lanes) & stage.keep("mask", self.operation.mask[:LANES])
        m.d.comb += [
            self.result.eq(Cat(lane.o for lane in lanes)),
            self.flags.eq(raised(invalid=invalid.any())),
        ]
        return m
