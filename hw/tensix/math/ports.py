"""What the math and pack processors ask of the `tensix_math` block. Declarations only."""

from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ..faults import Cause
from ..tiles import FACES, WORD_BITS

HALF_TILES = 8
"""The tiles in half of Dst at 16 bits. At 32 it holds half as many."""
REGISTERS = 8
"""The vector unit's registers, each of one face."""


class MathOp(enum.Enum, shape=3):
    """`a` and `b` are the command's two words.

    CONFIGURE waits until both sides' commands have finished, and takes `DST_MODE` from `a`. It blanks Dst,
    drops any product not yet written, and frees both halves, whoever holds them. Src is left as it is.
    ACQUIRE waits for a free half of Dst, and COMMIT hands it to the packer once it is written.
    TILES chooses the Dst tiles that later VECTORs read, `a`, and write, `b`.
    MULTIPLY adds (Src A)ᵀ·(Src B) to Dst tile `a`, and then frees the Srcs that `FREE`, in `b`, names.
    VECTOR runs the `INSTRUCTION` in `a`, whose SCALAR is `b`.
    """

    CONFIGURE, ACQUIRE, COMMIT, TILES, MULTIPLY, VECTOR = range(6)


class DrainOp(enum.Enum, shape=2):
    """WAIT waits for a committed half. SEND sends its tile `a` to `o`. RELEASE blanks and frees it."""

    WAIT, SEND, RELEASE = range(3)


DST_MODE = data.StructLayout({"wide": 1, "whole": 1})
"""Metalium's `fp32_dest_acc_en` and `dst_full_sync_en`. With `whole`, the two halves are held as one."""

FREE = data.StructLayout({"a": 1, "b": 1})


class VectorOp(enum.Enum, shape=4):
    """On each element of `a`, `b` and `c`.

    FMA is a × b + c, rounded once. The next five are those of `numeric.compare`, on a and b: a relation
    gives all ones or 0. SELECT takes each bit from a where c has a 1, and otherwise from b. The rest treat
    a and b as 32-bit integers. LESS_INT is signed, and a shift is by the low five bits of b.
    """

    FMA, MINIMUM, MAXIMUM, EQUAL, LESS, LESS_EQUAL, SELECT, AND, OR, XOR = range(10)
    ADD_INT, SUBTRACT_INT, LESS_INT, SHIFT_LEFT, SHIFT_RIGHT, SHIFT_RIGHT_SIGNED = range(10, 16)


class Source(enum.Enum, shape=4):
    """ONE is 1.0. DST_OR_LEAST is DST, but −Inf where Dst is blank. The sixteenth code acts as ZERO."""

    R0, R1, R2, R3, R4, R5, R6, R7 = range(REGISTERS)
    SCALAR, ZERO, ONE, SRC_A, SRC_B, DST, DST_OR_LEAST = range(REGISTERS, 15)


class Keep(enum.Enum, shape=2):
    """The results that are kept: all, the face's column 0, its row 0, or its first. The others become 0."""

    ALL, COLUMN, ROW, FIRST = range(4)


INSTRUCTION = data.StructLayout(
    {
        "face": range(FACES),
        "op": VectorOp,
        "a": Source,
        "b": Source,
        "c": Source,
        "negate_a": 1,
        "negate_c": 1,
        "swaps": 1,
        "swap_bit": 3,
        "keep": Keep,
        "register": range(REGISTERS),
        "to_dst": 1,
        "free": FREE,
    }
)
"""Works on the 256 elements of one face, which is `face` in Src A, Src B and both Dst tiles.

`negate_a` and `negate_c` flip the top bit. If `swaps` and `a` is a register, element 16 × row + column of
it is read from the element whose number differs in `swap_bit`. The result goes to `register`, or to Dst if
`to_dst`. The instruction waits for each Src that any of its three sources or `free` names.
"""


def call_signature(op: type[enum.Enum]) -> wiring.Signature:
    """As the caller sees it. A call stays unchanged from `valid` until `ready`, when `cause` is its fault or
    warning. It acts either way."""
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
    {"needs": FREE, "multiplying": 1, "vectoring": 1, "finished": 1, "drained": 1}
)
"""`needs` has the Srcs that the oldest command waits for. `multiplying` and `vectoring` say that a unit is at
work. `finished` says that every math command has had its effect, though an uncommitted product may still be
in the accumulators, and `drained` the same of the drain commands."""
