"""What the math and pack processors ask of the `tensix_math` block. Declarations only."""

from typing import Protocol

from amaranth import Signal
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface
from ..faults import Cause
from ..tiles import FACES, WORD_BITS, Keep

HALF_TILES = 8
"""The tiles in half of Dst at 16 bits. At 32 it holds half as many."""
REGISTERS = 8
"""The vector unit's registers, each of one face."""


class MathOp(enum.Enum, shape=3):
    """The math processor's calls. `a` and `b` are a call's two words."""

    CONFIGURE = 0
    """Waits until both sides' commands have finished, and takes `DST_MODE` from `a`.

    It blanks Dst, drops any product not yet written, and frees both halves, whoever holds them. Src is left
    as it is.
    """
    ACQUIRE = 1
    """Waits for a free half of Dst."""
    COMMIT = 2
    """Hands that half to the packer, once it is written."""
    TILES = 3
    """Chooses the Dst tile that later VECTORs read, `a`, and the one that they write, `b`."""
    MULTIPLY = 4
    """Adds (Src A)ᵀ·(Src B) to Dst tile `a`, and then frees the Srcs that `FREE`, in `b`, names."""
    VECTOR = 5
    """Runs the `INSTRUCTION` in `a`, whose SCALAR is `b`."""


class DrainOp(enum.Enum, shape=2):
    """The pack processor's calls."""

    WAIT = 0
    """Waits for a committed half of Dst."""
    SEND = 1
    """Sends its tile `a` to `o`."""
    RELEASE = 2
    """Blanks the half, and frees it."""


DST_MODE = data.StructLayout(
    {
        "wide": 1,  # Metalium's `fp32_dest_acc_en`: Dst holds FP32, and not BF16.
        "whole": 1,  # Metalium's `dst_full_sync_en`: the two halves are held as one.
    }
)

FREE = data.StructLayout({"a": 1, "b": 1})
"""A bit for each of Src A and Src B."""


class VectorOp(enum.Enum, shape=4):
    """What the vector unit does with each element of `a`, `b` and `c`."""

    FMA = 0
    """a × b + c, rounded once."""

    # The comparisons of `numeric.fp32.compare`, on a and b. A relation gives all ones or 0.
    MINIMUM = 1
    MAXIMUM = 2
    EQUAL = 3
    LESS = 4
    LESS_EQUAL = 5

    SELECT = 6
    """Takes each bit from a where c has a 1, and otherwise from b."""

    # On a and b as 32-bit integers. LESS_INT is signed, and a shift is by the low five bits of b.
    AND = 7
    OR = 8
    XOR = 9
    ADD_INT = 10
    SUBTRACT_INT = 11
    LESS_INT = 12
    SHIFT_LEFT = 13
    SHIFT_RIGHT = 14
    SHIFT_RIGHT_SIGNED = 15


class Source(enum.Enum, shape=4):
    """Where a vector operand comes from. The sixteenth code acts as ZERO."""

    R0, R1, R2, R3, R4, R5, R6, R7 = range(REGISTERS)
    SCALAR = 8
    """The call's `b`, in every element."""
    ZERO = 9
    ONE = 10
    """1.0."""
    SRC_A = 11
    SRC_B = 12
    DST = 13
    DST_OR_LEAST = 14
    """As DST, but −Inf where Dst is blank."""


INSTRUCTION = data.StructLayout(
    {
        "face": range(FACES),  # In Src A, Src B and both Dst tiles.
        "op": VectorOp,
        "a": Source,
        "b": Source,
        "c": Source,
        "negate_a": 1,  # Flips the top bit of a.
        "negate_c": 1,  # Flips the top bit of c.
        "swaps": 1,
        "swap_bit": 3,
        "keep": Keep,
        "register": range(REGISTERS),  # Takes the result, unless `to_dst`.
        "to_dst": 1,
        "free": FREE,  # The Srcs to free afterwards.
    }
)
"""Works on the 256 elements of one face. It waits for each Src that any of its sources or `free` names.

If `swaps` and `a` is a register, element 16 × row + column of it is read from the element whose number
differs in `swap_bit`: a butterfly exchange.
"""


class CallInterface(Interface, Protocol):
    """A port for one side's calls. A call stays unchanged from `valid` until `ready`."""

    valid: Signal
    """From the caller, as are `op`, `a` and `b`."""
    op: enum.EnumView
    """A `MathOp` or a `DrainOp`."""
    a: Signal
    b: Signal
    ready: Signal
    """The call is taken."""
    cause: enum.EnumView
    """With `ready`, the `Cause` of the call's fault or warning, if it has one. It acts either way."""


def call_signature(op: type[enum.Enum]) -> wiring.Signature:
    """A `CallInterface`, as the caller sees it."""
    return wiring.Signature(
        {
            "valid": Out(1),
            "op": Out(op),
            "a": Out(WORD_BITS),
            "b": Out(WORD_BITS),
            "ready": In(1),
            "cause": In(Cause),
        }
    )


MATH_STATUS = data.StructLayout(
    {
        "needs": FREE,  # The Srcs that the oldest command waits for.
        "multiplying": 1,  # The matrix unit is at work.
        "vectoring": 1,  # The vector unit is at work.
        "finished": 1,  # Every math command has had its effect.
        "drained": 1,  # Every drain command has had its effect.
    }
)
"""While `finished`, an uncommitted product may still be in the accumulators."""
