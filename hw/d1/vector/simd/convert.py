"""The SIMD unit's conversions between integers and FP32."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value

from ....common.shared import shared
from ....common.stage import Stage
from ....numeric.formats import FP32
from ....numeric.fp32.integers import FloatToInteger, IntegerToFloat
from ...isa import LANES, Simd
from ..ports import VECTOR_BITS
from .elements import WIDTHS, FunctionalUnit, elements, is_one_of, mux_by_size

_WIDEST = WIDTHS[-1]
_WIDE_LANES = VECTOR_BITS // _WIDEST
_LANE_WIDTHS = [_WIDEST] * _WIDE_LANES + [FP32.bits] * (LANES - _WIDE_LANES)
"""A register holds only eight of the widest integers, so the other lanes are narrower."""


def _flags(lanes: list[FloatToInteger] | list[IntegerToFloat], widest: Value) -> Value:
    """The OR of the lanes' flags. The narrow lanes take no part when the integers are the `widest`."""
    flags = [lane.flags for lane in lanes]
    return reduce(or_, flags[:_WIDE_LANES]) | Mux(widest, 0, reduce(or_, flags[_WIDE_LANES:]))


class IntToFloatUnit(FunctionalUnit):
    """Sign- or zero-extends each integer to its lane's width, and rounds it to FP32."""

    FUNCTIONS = (Simd.ITOF, Simd.UTOF)
    LATENCY = 3

    def elaborate(self, platform: object) -> Module:
        m = Module()
        decode = Stage(m, self.valid, number=0)
        is_signed = decode.register("is_signed", is_one_of(self.operation.function, Simd.ITOF))
        size = decode.register("size", self.operation.size)
        stage = decode.next()
        lanes = [IntegerToFloat(width=width) for width in _LANE_WIDTHS]
        for n, lane in enumerate(lanes):
            m.submodules[f"lane_{n}"] = shared(lane)
            m.d.comb += [
                lane.valid.eq(stage.valid),
                lane.is_signed.eq(is_signed),
                lane.i.eq(self._extended(n, size, is_signed)),
            ]

        # Whether the integers have 64 bits is delayed, to arrive with the results.
        widest: Value = size.all()
        for _ in range(self.LATENCY):
            widest = stage.register("widest", widest)
            stage = stage.next()
        results = [lane.o for lane in lanes]
        m.d.comb += [
            self.result.eq(Cat(*results[:_WIDE_LANES], Mux(widest, 0, Cat(results[_WIDE_LANES:])))),
            self.flags.eq(_flags(lanes, widest)),
        ]
        return m

    def _extended(self, lane: int, size: Value, is_signed: Signal) -> Value:
        """A lane's integer, whose position in a depends on `size`."""
        bits = _LANE_WIDTHS[lane]

        def extended(width: int) -> Value:
            element = elements(self.a, min(width, bits))[lane]
            upper_bits = (1 << bits) - (1 << len(element))
            return element | Mux(is_signed & element[-1], upper_bits, 0)

        return mux_by_size(size, extended)


class FloatToIntUnit(FunctionalUnit):
    """Rounds each FP32 value to an integer, with saturation, and packs the integers from the bottom."""

    FUNCTIONS = (Simd.FTOI, Simd.FTOU, Simd.FTOIZ, Simd.FTOUZ)
    LATENCY = 2

    def elaborate(self, platform: object) -> Module:
        m = Module()
        decode = Stage(m, self.valid, number=0)
        is_signed = decode.register("is_signed", is_one_of(self.operation.function, Simd.FTOI, Simd.FTOIZ))
        truncate = decode.register("truncate", is_one_of(self.operation.function, Simd.FTOIZ, Simd.FTOUZ))
        size = decode.register("size", self.operation.size)
        stage = decode.next()
        lanes = [FloatToInteger(width=width) for width in _LANE_WIDTHS]
        for n, (lane, value) in enumerate(zip(lanes, elements(self.a, FP32.bits), strict=True)):
            m.submodules[f"lane_{n}"] = shared(lane)
            m.d.comb += [
                lane.valid.eq(stage.valid),
                lane.i.eq(value),
                lane.size.eq(size),
                lane.is_signed.eq(is_signed),
                lane.truncate.eq(truncate),
            ]

        # The size is delayed, to arrive with the results.
        size = stage.register("size", size)
        size = stage.next().register("size", size)

        def packed(width: int) -> Value:
            return Cat(lane.o[:width] for lane in lanes[: VECTOR_BITS // width])

        m.d.comb += [
            self.result.eq(mux_by_size(size, packed)),
            self.flags.eq(_flags(lanes, size.all())),
        ]
        return m
