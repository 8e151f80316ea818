"""A lane's load and store sub-units, which convert between its registers and the words of Dst."""

from amaranth import C, Cat, Mux, Signal, Value
from amaranth.lib import data

from ....common.stage import delayed
from ....numeric.formats import FP32
from ...tiles import WORD_BITS
from ..isa import Format, Register
from .bits import FP16_BIAS_GAP, as_float
from .context import Context
from .registers import Write

_HALF = WORD_BITS // 2
_FP16_LOW = 13
"""The bits of FP32's fraction that FP16 lacks."""
_GREATEST_FP16 = (FP16_BIAS_GAP + 31 << 10 | 0x3FF) << _FP16_LOW


def _signed(magnitude: Value, sign: Value) -> Value:
    return Cat(magnitude, C(0, WORD_BITS - 1 - len(magnitude)), sign)


def _convert(
    lane: Context, name: str, format: Value, cases: dict[tuple[Format, ...], Value], word: Value
) -> Signal:
    """`word`, unless the format has a case."""
    m = lane.m
    converted = Signal(WORD_BITS, name=name)
    with m.Switch(format):
        for formats, value in cases.items():
            with m.Case(*formats):
                m.d.comb += converted.eq(value)
        with m.Default():
            m.d.comb += converted.eq(word)
    return converted


def load(lane: Context, control: data.View, loaded: Value) -> list[Write]:
    """`loaded` is Dst's word, which comes with `control`, but late in the cycle."""
    word = delayed(lane.m, loaded, 1, name="load_word", enable=control.valid & control.from_dst)
    x = lane.hold("load", control)
    config = lane.config
    sign = word[-1]
    top = word[_HALF:]
    byte = Mux(x.wide, word[:10], top[:10])
    fp16 = word[_FP16_LOW:-1].shift_left(_FP16_LOW)
    cases = {
        (Format.FP16,): Cat(
            Mux(config.fp16_infinity & (fp16 == _GREATEST_FP16), FP32.infinity_code, fp16), sign
        ),
        (Format.BF16, Format.HI16): top.shift_left(_HALF),
        (Format.UINT16, Format.LO16, Format.LO16_ONLY): top,
        (Format.INT8,): _signed(byte[:8], sign),
        (Format.INT8_COMP,): _signed(byte, sign),
        (Format.INT16,): _signed(top[:-1], sign),
        (Format.ZERO,): C(0),
    }
    value = Signal(WORD_BITS, name="load_result")
    loads = Signal()
    reads = (lane.enabled | (x.format == Format.INT32_ALL)) & ~config.block_load
    lane.m.d.comb += [
        value.eq(Mux(x.from_dst, _convert(lane, "load_converted", x.format, cases, word), x.immediate)),
        loads.eq(Mux(x.from_dst, reads, lane.enabled)),
    ]
    address = x.address
    index = Cat(address.odd, lane.number, address.quad, address.tile, C(0, 18))
    captures = loads & config.track_index & config.capture_index
    return [
        Write.of(x.valid & x.from_dst, x.target[:4].shift_left(4), captures, index),
        Write.of(x.valid & x.halves[0], x.target, loads, value, slice(0, _HALF)),
        Write.of(x.valid & x.halves[1], x.target, loads, value, slice(_HALF, WORD_BITS)),
    ]


def store(lane: Context, control: data.View, *, stored: Signal, stores: Signal) -> None:
    """Loads `stored` with the word for Dst, and `stores` with whether this lane writes it."""
    x = lane.hold("store", control)
    value = lane.file.read(
        "store_value", control.valid, control.source, {Register.STAGING: lane.file.held[-1]}
    )
    parts = as_float(value)
    sign = parts.sign
    low = value[:_HALF]
    flushed = Cat(Mux(parts.exponent.any(), parts.fraction, 0), parts.exponent, sign)
    fp16 = Mux(parts.exponent > FP16_BIAS_GAP + 31, _GREATEST_FP16, value[_FP16_LOW:-1].shift_left(_FP16_LOW))
    cases = {
        (Format.FP16,): Cat(Mux(parts.exponent > FP16_BIAS_GAP, fp16, 0), sign),
        (Format.BF16,): flushed[_HALF:].shift_left(_HALF),
        (Format.FP32,): flushed,
        (Format.HI16_ONLY,): value[_HALF:].shift_left(_HALF),
        (Format.UINT16, Format.LO16_ONLY): low.shift_left(_HALF),
        (Format.LO16,): value.rotate_left(_HALF),
        (Format.INT8, Format.INT8_COMP): _signed(Mux(x.wide, low[:10], low[:10].shift_left(_HALF)), sign),
        (Format.INT16,): _signed(low[:-1].shift_left(_HALF), sign),
        (Format.ZERO,): C(0),
    }
    converted = _convert(lane, "store_converted", x.format, cases, value)
    with lane.m.If(x.valid):
        lane.m.d.sync += [
            stored.eq(converted),
            stores.eq((lane.enabled | (x.format == Format.INT32_ALL)) & ~lane.config.block_store),
        ]
