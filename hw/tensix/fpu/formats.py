"""The matrix unit's number formats, and the control word that goes down its pipeline. Declarations only."""

from amaranth.lib import data

from ..tiles import FACE, Cut

WORD = data.StructLayout({"fraction": 23, "exponent": 8, "sign": 1})
"""A float in Src or in Dst."""
TF32 = data.StructLayout({"ignored": 13, "fraction": 10, "exponent": 8, "sign": 1})
"""A word of Src, as the arithmetic reads it."""
INTEGER = data.StructLayout({"magnitude": 31, "sign": 1})
BIAS = 127
FP16_REBIAS = 112
"""What is added to an FP16 exponent, to make a word's."""
FP16_EXPONENTS = range(FP16_REBIAS + 1, FP16_REBIAS + 32)

A_BITS = 5
B_BITS = 7
"""A multiplier is 5×7 bits."""
INTEGER_LOW_BITS = {"a": 5, "b": 4}
"""The bits of each integer operand that its later phase takes."""
SIGNIFICAND_BITS = TF32["fraction"].width + 1
OPERAND_EXPONENT = data.StructLayout({"field": WORD["exponent"].width, "nonzero": 1})
"""With `nonzero` on top, the sum of two of these is greater for any product than for a product of zero."""

TERMS = FACE // 2
"""The products that are aligned to one exponent."""
SUM_BITS = 16
"""Of their sum, in two's complement with 10 bits of fraction."""
SUM_EXPONENT_BITS = 9

PHASE = data.StructLayout({"low_a": 1, "low_b": 1})
"""A fidelity phase: whether it takes the later bits of each operand."""

CONTROL = data.StructLayout(
    {
        "computes": 1,  # It goes through the multipliers and the accumulator.
        "elementwise": 1,  # Each lane takes the one element of each Src that is at its own place.
        "whole_operands": 1,  # The significands are not cut into phases: for a sum or a maximum.
        "subtracts": 1,
        "integer": 1,
        "phase": PHASE,
        "pools_max": 1,
        "moves": 1,  # The result is Src A's word. With none of the three kinds, it is Dst's own.
        "cut": Cut,
        "flush": 1,
        "no_nan": 1,
        "row": range(FACE),  # In its face: the first of the step's rows.
    }
)
"""What the lanes do in one step."""
