"""The fused four-term dot product that the matrix engine is built from."""

from functools import reduce
from operator import add

from amaranth import C, Cat, Elaboratable, EnableInserter, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..formats import FORMATS, Format, fields

TERMS = 4
"""Products that a lane adds at once."""

STAGES = 4
"""Stages of a lane. The last ends in its user's register, so a sum can come round every fourth cycle."""

WINDOW = 30
"""Bits that every term keeps below the largest exponent."""

BF16 = fields(FORMATS[Format.BFLOAT16])
FP32 = fields(FORMATS[Format.FLOAT32])

_BIAS = FORMATS[Format.FLOAT32].bias
_SCALE_BITS = 9  # A scale is an exponent with twice the bias, as a sum of two exponent fields has.
_TERM_BITS = WINDOW + 2  # A product of two significands is below 4.
_CARRY_BITS = 3  # Five terms add up to less than 32.
_SUM_BITS = _TERM_BITS + _CARRY_BITS
_INFINITY, _QUIET_NAN = FORMATS[Format.FLOAT32].infinity_code, FORMATS[Format.FLOAT32].nan_code


def _wire(m: Module, name: str, value: Value, width: int | None = None) -> Signal:
    signal = Signal(width or len(value), name=name)
    m.d.comb += signal.eq(value)
    return signal


def _register(m: Module, name: str, value: Value, width: int | None = None) -> Signal:
    signal = Signal(width or len(value), name=name, reset_less=True)
    m.d.sync += signal.eq(value)
    return signal


def _any(bits: list[Value]) -> Value:
    return reduce(lambda x, y: x | y, bits)


class _Number:
    """The parts of a BF16 or FP32 value. A subnormal has exponent 1 and no leading one."""

    def __init__(self, m: Module, name: str, layout: data.StructLayout, bits: Value) -> None:
        parts = data.View(layout, bits)
        normal = _wire(m, f"{name}_normal", parts.exponent.any())
        self.sign: Value = parts.sign
        self.exponent = _wire(m, f"{name}_exponent", parts.exponent | ~normal)
        self.significand = _wire(m, f"{name}_significand", Cat(parts.fraction, normal))
        self.zero = _wire(m, f"{name}_zero", self.significand == 0)
        self.special = _wire(m, f"{name}_special", parts.exponent.all())
        self.nan: Value = self.special & parts.fraction.any()


class DotLane(wiring.Component):
    """`o` = `c` + Σ `a[k]` × `b[k]`, with BF16 `a` and `b`, FP32 `c` and `o`, and one rounding.

    Takes new inputs every cycle and never stalls. `o` shows the result three cycles later, straight
    from the rounder. docs/blocks/matmul.md specifies the arithmetic. A signal's prefix, `s1` to `s4`,
    is the stage that reads it. If `gated`, only the cycles in which `enable` is high count.
    """

    a: data.View
    b: data.View
    c: Signal
    o: Signal
    enable: Signal

    def __init__(self, *, gated: bool = False) -> None:
        self._gated = gated
        operands = data.ArrayLayout(BF16.size, TERMS)
        ports = {"a": In(operands), "b": In(operands), "c": In(FP32.size), "o": Out(FP32.size)}
        super().__init__(ports | ({"enable": In(1)} if gated else {}))

    def elaborate(self, platform: object) -> Elaboratable:
        m = Module()
        a = [_Number(m, f"s1_a{k}", BF16, self.a[k]) for k in range(TERMS)]
        b = [_Number(m, f"s1_b{k}", BF16, self.b[k]) for k in range(TERMS)]
        c = _Number(m, "s1_c", FP32, self.c)
        signs = [_wire(m, f"s1_sign{k}", a[k].sign ^ b[k].sign) for k in range(TERMS)] + [c.sign]

        rises, falls = self._find_specials(m, a, b, c, signs)
        significands, scales, anchor = self._multiply(m, a, b, c)
        s2_signs = _register(m, "s2_signs", Cat(signs))
        partial_sums = self._align(m, significands, scales, anchor, s2_signs)
        s3_all_negative = _register(m, "s3_all_negative", s2_signs.all())
        sign, magnitude = self._add(m, partial_sums, s3_all_negative)
        headroom = _register(m, "s3_headroom", anchor - (_BIAS + 1) + (_SUM_BITS - 1 - WINDOW), _SCALE_BITS)
        shift = self._count_zeros(m, magnitude, headroom)
        finite, overflow = self._round(
            m,
            _register(m, "s4_magnitude", magnitude),
            _register(m, "s4_shift", shift),
            _register(m, "s4_headroom", headroom),
        )

        s4_sign = _register(m, "s4_sign", sign)
        special = Mux(rises & falls, _QUIET_NAN, Cat(C(_INFINITY, FP32.size - 1), falls))
        m.d.comb += self.o.eq(Mux(rises | falls, special, Cat(Mux(overflow, _INFINITY, finite), s4_sign)))
        return EnableInserter(self.enable)(m) if self._gated else m

    @staticmethod
    def _find_specials(
        m: Module, a: list[_Number], b: list[_Number], c: _Number, signs: list[Value]
    ) -> tuple[Value, Value]:
        """Whether the sum holds +Inf and whether it holds −Inf, delayed to stage 4. A NaN is both."""
        pairs = list(zip(a, b, strict=True))
        invalid = [x.nan | y.nan | (x.special & y.zero) | (x.zero & y.special) for x, y in pairs]
        nan = _wire(m, "s1_nan", _any([*invalid, c.nan]))
        infinite = _wire(m, "s1_infinite", Cat(*(x.special | y.special for x, y in pairs), c.special))
        specials = Cat(nan | (infinite & ~Cat(signs)).any(), nan | (infinite & Cat(signs)).any())
        for stage in range(2, STAGES + 1):
            specials = _register(m, f"s{stage}_specials", specials)
        return specials[0], specials[1]

    @staticmethod
    def _multiply(
        m: Module, a: list[_Number], b: list[_Number], c: _Number
    ) -> tuple[list[Value], list[Value], Value]:
        """Stage 1: each term's significand, with two integer bits, its scale, and the largest scale."""
        significands = [x.significand * y.significand for x, y in zip(a, b, strict=True)]
        significands.append(Cat(c.significand, C(0, 1)))
        scales = [
            _wire(m, f"s1_scale{k}", Mux(a[k].zero | b[k].zero, 0, a[k].exponent + b[k].exponent))
            for k in range(TERMS)
        ]
        # Even a zero `c` counts, so the window never sinks below FP32's and no result shifts right.
        scales.append(_wire(m, f"s1_scale{TERMS}", c.exponent + _BIAS))

        def larger(name: str, x: Value, y: Value) -> Value:
            return _wire(m, f"s1_{name}", Mux(x > y, x, y))

        # The last three are compared side by side, which saves a round.
        x, y, z = larger("larger01", *scales[:2]), larger("larger23", *scales[2:TERMS]), scales[TERMS]
        anchor = Mux((z > x) & (z > y), z, larger("largest", x, y))
        return (
            [_register(m, f"s2_significand{k}", value) for k, value in enumerate(significands)],
            [_register(m, f"s2_scale{k}", value) for k, value in enumerate(scales)],
            _register(m, "s2_anchor", anchor),
        )

    @staticmethod
    def _align(
        m: Module, significands: list[Value], scales: list[Value], anchor: Value, signs: Value
    ) -> tuple[Value, Value, Value]:
        """Stage 2: two words whose sum is that of the terms' ones' complements, and the negatives' count."""
        terms: list[Value] = []
        for k, (significand, scale) in enumerate(zip(significands, scales, strict=True)):
            distance = _wire(m, f"s2_distance{k}", anchor - scale, _SCALE_BITS)
            near, far = distance[: (_TERM_BITS - 1).bit_length()], distance >= _TERM_BITS
            kept = _wire(m, f"s2_kept{k}", Mux(far, 0, significand))
            aligned = _wire(m, f"s2_aligned{k}", kept.shift_left(_TERM_BITS - len(kept)) >> near)
            terms.append(_wire(m, f"s2_term{k}", Mux(signs[k], ~aligned, aligned)))

        for level in range(TERMS - 1):
            x, y, z, *rest = terms
            odd = _wire(m, f"s2_odd{level}", x ^ y)
            parity = _wire(m, f"s2_parity{level}", odd ^ z)
            carry = _wire(m, f"s2_carry{level}", ((x & y) | (odd & z)).shift_left(1))
            terms = [*rest, parity, carry]
        return (
            _register(m, "s3_parity", terms[0]),
            _register(m, "s3_carry", terms[1]),
            _register(m, "s3_negatives", reduce(add, signs), len(signs).bit_length()),
        )

    @staticmethod
    def _add(m: Module, partial_sums: tuple[Value, Value, Value], all_negative: Value) -> tuple[Value, Value]:
        """Stage 3: the sum's sign and magnitude."""
        parity, carry, negatives = partial_sums
        # A ones' complement exceeds the negative number that it stands for by 2^_TERM_BITS − 1.
        correction = Cat(negatives, C(0, _TERM_BITS - len(negatives)), -negatives)
        total = _wire(m, "s3_total", parity + carry + correction, _SUM_BITS + 1)
        negative = total[-1]
        magnitude = _wire(m, "s3_magnitude", Mux(negative, ~total, total) + negative, _SUM_BITS)
        return negative | all_negative, magnitude

    @staticmethod
    def _count_zeros(m: Module, magnitude: Value, headroom: Value) -> Value:
        """Stage 3: the magnitude's leading zeros, up to `headroom`, where the result turns subnormal."""
        steps = (_SUM_BITS - 1).bit_length()
        floor = Mux(headroom[steps:].any(), 0, C(1 << (_SUM_BITS - 1)) >> headroom[:steps])
        bounded = _wire(m, "s3_bounded", magnitude | floor).shift_left(-_SUM_BITS % 8)
        # Whole bytes are tested side by side, and only the first that is not zero is searched by halves.
        octets = [bounded[low : low + 8] for low in range(0, len(bounded), 8)]
        choices = [Cat(octet, C(above, steps - 3)) for above, octet in enumerate(reversed(octets))]
        first = reduce(lambda lower, upper: Mux(upper[:8].any(), upper, lower), reversed(choices))
        rest, count = (first := _wire(m, "s3_first_byte", first))[:8], [first[8:]]
        for half in (4, 2, 1):
            lower, upper = rest[:half], rest[half:]
            count.insert(0, _wire(m, f"s3_skip{half}", upper == 0))
            if half > 1:
                rest = _wire(m, f"s3_rest{half}", Mux(count[0], lower, upper))
        return Cat(count)

    @staticmethod
    def _round(m: Module, magnitude: Value, shift: Value, headroom: Value) -> tuple[Value, Value]:
        """Stage 4: the exponent and fraction, to nearest even, and whether they overflow."""
        normalised = magnitude
        for step in reversed(range(len(shift))):  # In steps, so that no word grows past 64 bits.
            moved = normalised[: -(2**step)].shift_left(2**step)
            normalised = _wire(m, f"s4_shifted{2**step}", Mux(shift[step], moved, normalised))
        dropped = _SUM_BITS - 1 - FP32["fraction"].width
        below, fraction, normal = normalised[:dropped], normalised[dropped:-1], normalised[-1]
        round_up = _wire(m, "s4_round_up", below[-1] & (below[:-1].any() | fraction[0]))
        exponent = _wire(m, "s4_exponent", Mux(normal, headroom - shift + 1, 0), _SCALE_BITS)
        # A carry out of the fraction moves to the next binade, or from the last one to infinity.
        finite = _wire(m, "s4_finite", Cat(fraction, exponent) + round_up, FP32.size - 1)
        return finite, exponent >= 2 * _BIAS + 1
