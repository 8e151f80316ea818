"""A lane's MAD sub-unit: it finds a multiply-add's operands, by name or from a table."""

from amaranth import Array, C, Cat, Mux, Signal, Value
from amaranth.lib import data

from ....common.stage import Stage
from ....numeric.formats import FP32
from ...tiles import WORD_BITS
from ..controls import IMMEDIATE, MASK, Factor
from ..isa import GENERAL_REGISTERS
from .bits import as_float, widen_fp16
from .context import Context
from .fma import OPERATION, Fma
from .registers import Write

_HALF = WORD_BITS // 2


def _table_fp16(half: Value) -> Value:
    """The greatest exponent stands for zero."""
    return Mux(half[10:15].all(), half[15].shift_left(WORD_BITS - 1), widen_fp16(half))


def _table_fp8(byte: Value) -> Value:
    """A sign, 3 bits of negated exponent and 4 of fraction. All ones stand for zero."""
    return Mux(byte.all(), 0, Cat(C(0, 19), byte[:4], ~byte[4:7], C(FP32.bias >> 3, 5), byte[7]))


def multiply_add(lane: Context, control: data.View, *, always_staged: bool) -> Write:
    """Takes three cycles, or four if the operands are *staged*: registered, in a cycle of their own.

    Those from a table or from an indirect register always are.
    """
    m = lane.m
    m.submodules.fma = fma = Fma()
    file = lane.file
    x = lane.hold("mad", control)
    a = file.read("mad_a", control.valid, control.a, {IMMEDIATE: x.immediate.shift_left(_HALF)})
    b = file.read("mad_b", control.valid, control.b)
    named_c = file.read("mad_c", control.valid, control.c)

    written = Signal(MASK, name="mad_written", reset_less=True)
    candidates = Signal(MASK, name="mad_candidates", reset_less=True)  # Those that any lane may write.
    writes = Signal(name="mad_writes")
    # The addend is not needed until the second stage, so it can be the result that is now being written.
    forwards = writes & (x.c < GENERAL_REGISTERS) & written[:GENERAL_REGISTERS].bit_select(x.c[:3], 1)
    c = Mux(forwards, fma.o, named_c)

    direct = Signal(OPERATION, name="mad_direct")
    m.d.comb += [
        direct.a.eq(Cat(a[:-1], a[-1] ^ x.negate_product)),
        direct.b.eq(b),
        direct.c.eq(Cat(c[:-1], c[-1] ^ x.negate_addend)),
        direct.integer.eq(x.integer),
        direct.upper.eq(x.upper),
    ]
    selector = file.general[-1][:4]
    named = Cat(selector == number for number in range(GENERAL_REGISTERS))
    targets = (
        (written, Mux(lane.enabled, Mux(x.indirect, named, x.target), 0)),
        (candidates, Mux(x.indirect, (1 << GENERAL_REGISTERS) - 1, x.target)),
    )

    is_staged = (x.factor != Factor.DIRECT) | always_staged
    s0 = Stage(m, x.valid & is_staged, 0)
    from_stage = s0.next().valid
    staged = s0.register("mad_operation", _look_up(lane, x, direct, selector))
    uses_stage = C(1) if always_staged else from_stage
    m.d.comb += [fma.valid.eq(from_stage | (x.valid & ~is_staged)), fma.i.eq(Mux(uses_stage, staged, direct))]

    s1 = Stage(m, fma.valid)
    s2 = s1.next()
    for last, mask in targets:
        s2.load(last, s1.register(last.name, Mux(uses_stage, s0.register(last.name, mask), mask)))
    m.d.sync += writes.eq(s2.valid)
    return Write(writes, candidates, list(written), [fma.o] * MASK)


def _look_up(lane: Context, x: data.View, direct: data.View, selector: Value) -> Value:
    """The `OPERATION`, for any `Factor`. A table's is slope × |register 3| + intercept."""
    m = lane.m
    registers = lane.file.general
    parts = as_float(registers[3])
    exponent = parts.exponent
    # The three entries start at 0, 1 and 2. Their second halves start at 0.5, 1.5, and 3 or 4.
    from_1 = exponent == FP32.bias
    from_2 = exponent > FP32.bias
    from_3 = (x.factor == Factor.SIX_ENTRIES_TO_3) & parts.fraction[-1]
    last_half = (exponent != FP32.bias + 1) | from_3
    is_upper = Mux(from_2, last_half, Mux(from_1, parts.fraction[-1], exponent == FP32.bias - 1))
    first = Signal(WORD_BITS, name="table_first")
    second = Signal(WORD_BITS, name="table_second")
    for entry, base in ((first, 0), (second, 4)):
        m.d.comb += entry.eq(
            Mux(from_2, registers[base + 2], Mux(from_1, registers[base + 1], registers[base]))
        )

    operation = Signal(OPERATION, name="mad_looked_up")
    m.d.comb += [operation.eq(direct), operation.forces_sign.eq(x.keep_sign), operation.sign.eq(parts.sign)]

    def use(slope: Value, intercept: Value) -> None:
        m.d.comb += [operation.a.eq(slope), operation.b[-1].eq(0), operation.c.eq(intercept)]

    with m.Switch(x.factor):
        with m.Case(Factor.INDIRECT):
            a = Array(lane.file.named)[selector]
            m.d.comb += operation.a.eq(a ^ x.negate_product.shift_left(WORD_BITS - 1))
        with m.Case(Factor.FP8_TABLE):
            use(_table_fp8(first[8:16]), _table_fp8(first[:8]))
        with m.Case(Factor.FP32_TABLE):
            use(first, second)
        with m.Case(Factor.FP16_TABLE):
            use(_table_fp16(first[_HALF:]), _table_fp16(first[:_HALF]))
        with m.Case(Factor.SIX_ENTRIES_TO_3, Factor.SIX_ENTRIES_TO_4):
            use(*(_table_fp16(Mux(is_upper, entry[_HALF:], entry[:_HALF])) for entry in (first, second)))
    return operation.as_value()
