"""What passes between the stages of the vector unit's pipeline. Declarations only.

A *step* is what the card does in a cycle: at most one instruction for each of its five sub-units.
"""

from amaranth.lib import data, enum

from ..tiles import LANES, WORD_BITS
from .isa import ADDRESS_BITS, DEFAULT_CONSTANTS, GENERAL_REGISTERS, Format, Register
from .ports import THREADS, VECTOR_ADDRESS

IMMEDIATE = Register.STAGING + 1
"""The source that stands for a control's own `immediate`."""
SOURCE = range(IMMEDIATE + 1)
"""An operand: a register's number, or `IMMEDIATE`."""
WRITABLE = (*range(GENERAL_REGISTERS), Register.STAGING)
"""The registers that a lane holds. A mask of registers has a bit for each."""
MASK = len(WRITABLE)

WORD = data.StructLayout({"word": WORD_BITS, "thread": range(THREADS)})
"""A thread's instruction. That of a load or a store has its whole address."""

SLOT = data.StructLayout(
    {
        "valid": 1,
        "word": WORD_BITS,
        "scheduled": 1,  # It comes from a load macro, and the fields below apply.
        "loaded": range(GENERAL_REGISTERS),
        "staging": 1,
        "as_b": 1,
    }
)
ACCESS = data.StructLayout({"address": ADDRESS_BITS, "thread": range(THREADS), "format": Format})
STEP = data.StructLayout(
    {
        "load": data.StructLayout({"valid": 1, "word": WORD_BITS, "thread": range(THREADS)}),
        "simple": SLOT,
        "mad": SLOT,
        "round": SLOT,
        "store": data.StructLayout({"valid": 1, "source": SOURCE, "access": ACCESS}),
    }
)
"""A step before it is decoded."""


class Simple(enum.Enum, shape=5):
    """What the simple sub-unit computes from its operands `c` and `b`."""

    XOR = 0
    AND = 1
    OR = 2
    ADD = 3
    SUBTRACT = 4
    SHIFT = 5
    SHIFT_ARITHMETIC = 6
    SET_SIGN = 7
    COPY_EXPONENT = 8
    SET_EXPONENT = 9
    """From the low bits of `b`."""
    ADD_EXPONENT = 10
    SET_FRACTION = 11
    EXPONENT = 12
    """Plus `b`."""
    FRACTION = 13
    """Under `b`'s hidden bit."""
    LEADING_ZEROS = 14
    """Of `c & b`."""
    FLOAT_ABSOLUTE = 15
    ABSOLUTE = 16
    SIGN_MAGNITUDE = 17
    RECIPROCAL = 18
    RECIPROCAL_IF_NEGATIVE = 19
    EXPONENTIAL = 20
    COMPARE = 21
    SWAP = 22
    SORT = 23
    TRANSPOSE = 24
    RANDOM = 25
    LANE_CONFIG = 26
    TO_FLOAT = 27
    """`b` masks the sign. It takes a second cycle."""


class Condition(enum.Enum, shape=3):
    """What an enabled lane's flag becomes, before it is inverted."""

    FLAG = 0
    FALSE = 1
    NEGATIVE = 2
    """Of the result."""
    NONZERO = 3
    """Of `c & b`."""
    GREATER = 4


class Stack(enum.Enum, shape=3):
    """What every lane does with its flags and their stack, whether it is enabled or not."""

    NONE = 0
    PUSH = 1
    """Or, by its `mod`, changes the top."""
    POP = 2
    """Or, by its `mod`, changes the flags."""
    COMPLEMENT = 3
    ENABLE = 4
    AND_TOP = 5
    """With `Condition.GREATER`, or its inverse."""
    OR_TOP = 6


FLAGS = data.StructLayout(
    {
        "sets": 1,
        "condition": Condition,
        "invert": 1,
        "if_predicated": 1,  # The flag is cleared in a lane that it does not enable.
        "stack": Stack,
        "mod": 4,
        "immediate": 2,
    }
)
SIMPLE = data.StructLayout(
    {
        "valid": 1,
        "function": Simple,
        "b": SOURCE,
        "c": SOURCE,
        "immediate": WORD_BITS,
        "target": MASK,
        "all_lanes": 1,
        "draws": 1,  # It uses random bits.
        "flags": FLAGS,
        "second": GENERAL_REGISTERS,  # A swap's other target.
        "minimum_rows": 4,  # The rows of lanes in which a sort's `target` gets the lesser value.
        "index_c": 2,  # With `track_index`, a swap exchanges the registers that are 4 above these two.
        "index_d": 2,
        "writes_index_d": 1,
    }
)


class Factor(enum.Enum, shape=3):
    """Where a multiply-add's first factor comes from. A table gives the addend too."""

    DIRECT = 0
    INDIRECT = 1
    """The register that register 7 names."""
    FP8_TABLE = 2
    FP32_TABLE = 3
    FP16_TABLE = 4
    SIX_ENTRIES_TO_3 = 5
    SIX_ENTRIES_TO_4 = 6


MAD = data.StructLayout(
    {
        "valid": 1,
        "factor": Factor,
        "a": SOURCE,
        "b": SOURCE,
        "c": SOURCE,
        "immediate": WORD_BITS // 2,  # BF16.
        "negate_product": 1,
        "negate_addend": 1,
        "keep_sign": 1,  # The result has the sign of `b`.
        "integer": 1,
        "upper": 1,  # An integer product's upper half.
        "target": MASK,
        "indirect": 1,  # The target is the register that register 7 names.
    }
)


class Round(enum.Enum, shape=3):
    """What the round sub-unit makes of its operand `c`. The last four take a second cycle."""

    SHIFT = 0
    """By `b`."""
    FROM_BELOW = 1
    """Register 0 of the lane in the next row."""
    TO_FP16 = 2
    TO_BF16 = 3
    FLOAT_TO_INTEGER = 4
    NARROW_INTEGER = 5
    """After a shift right by `b`."""
    ROTATE_LANES = 6
    SHIFT_LANES = 7


SLOW_ROUNDS = (Round.FLOAT_TO_INTEGER, Round.NARROW_INTEGER, Round.ROTATE_LANES, Round.SHIFT_LANES)
ROUND = data.StructLayout(
    {
        "valid": 1,
        "function": Round,
        "b": SOURCE,
        "c": SOURCE,
        "immediate": 12,  # Signed.
        "target": MASK,
        "copies": 1,  # Registers 0 to 2 each take the next one's value.
        "draws": 1,
        "rounding": 2,  # 0 is to nearest, 2 is towards zero, and the others are stochastic.
        "signed": 1,
        "long": 1,  # The integer has 16 bits, and not 8.
    }
)

LOAD = data.StructLayout(
    {
        "valid": 1,
        "from_dst": 1,
        "address": VECTOR_ADDRESS,
        "format": Format,
        "wide": 1,
        "immediate": WORD_BITS,
        "halves": 2,  # Those of the register that are written.
        "target": GENERAL_REGISTERS,
    }
)
STORE = data.StructLayout(
    {"valid": 1, "source": SOURCE, "address": VECTOR_ADDRESS, "format": Format, "wide": 1}
)
CONFIGURE = data.StructLayout({"valid": 1, "place": 4, "mod": 4, "immediate": 16})

CONTROLS = data.StructLayout({"load": LOAD, "simple": SIMPLE, "mad": MAD, "round": ROUND, "store": STORE})
"""What every lane does in a step."""

DECODED = data.StructLayout(
    {
        "controls": CONTROLS,
        "configure": CONFIGURE,
        "uses": MASK,  # The registers that must be settled, but for the MAD's addend and target.
        "addend": MASK,
        "slow_targets": MASK,  # Those written in a second cycle.
        "mad_targets": MASK,
    }
)

CONSTANT = data.StructLayout({"valid": 1, "number": range(len(DEFAULT_CONSTANTS)), "to_default": 1})
"""Sets one of the programmable constants, in this cycle."""
SEED = data.StructLayout({"valid": 1, "lane": range(LANES), "state": WORD_BITS})
"""Sets one lane's random number generator."""
