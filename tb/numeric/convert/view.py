"""What the waves of `convert` open on."""

from ....hw.config import ConvertConfig
from ....hw.numeric.formats import FP32, Format
from ...kit.view import (
    Section,
    fp32,
    handshake,
    hexadecimal,
    in_format,
    lane,
    name_in,
    row,
    set_bits,
    signals,
)

LANES_SHOWN = 3
WIDEST_CODE = 16


def _result(word: int) -> str:
    """`o` does not say what its format is, but only FP32 needs more than the low half of a lane."""
    return fp32(word) if word >> WIDEST_CODE else hexadecimal(word)


def view(config: ConvertConfig) -> list[Section]:
    shown = range(min(config.lanes, LANES_SHOWN))
    operands = [
        row(f"i_data lane {n}", "i_source", "i_source_bias", lane("i_data", n, FP32.bits), text=in_format)
        for n in shown
    ]
    results = [row(f"o_data lane {n}", lane("o_data", n, FP32.bits), text=_result) for n in shown]
    flags = [
        row(f"lanes with {flag}", f"o_{flag}", text=set_bits)
        for flag in ("invalid", "denormal", "overflow", "underflow")
    ]
    pipeline = [
        *signals("advance", "align_valid"),
        row("align target", "encoder0.format", text=name_in(Format), when="align_valid"),
        row("align lane 0", "encoder0.value", text=fp32, when="align_valid"),
        *signals("round_valid"),
        row("round lane 0", "encoder0.code", text=_result, when="round_valid"),
    ]
    return [
        ("Operands", [*handshake("i"), *signals("i_source", "i_target", "i_rounding"), *operands]),
        ("Results", [*handshake("o"), *results, *flags]),
        ("Pipeline", pipeline),
    ]
