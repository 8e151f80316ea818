"""What the waves of `tensix_math` open on."""

from ....hw.config import TensixMathConfig
from ...kit.view import Section, handshake, row, signals
from ..view import fp32_lanes


def view(config: TensixMathConfig) -> list[Section]:
    calls = [
        *handshake("math"),
        row("math_op", "math_op", hold=True),
        *handshake("drain"),
        row("drain_op", "drain_op", hold=True),
    ]
    operands = [*signals("a_valid"), *fp32_lanes("a", 2), *signals("b_valid"), *fp32_lanes("b", 1)]
    state = [
        row("tiles in Src A", "src_a.level"),
        row("tiles in Src B", "src_b.level"),
        *signals("status_multiplying", "status_vectoring"),
        row("free halves of Dst", "math_calls_tokens", text=int.bit_count),
        row("math holds a half", "math_calls_holding"),
        row("drain holds a half", "drain_calls_holding"),
        *signals("idle"),
    ]
    return [
        ("Calls", calls),
        ("Tiles in", operands),
        ("Tile out", [*handshake("o"), *fp32_lanes("o", 2)]),
        ("State", state),
    ]
