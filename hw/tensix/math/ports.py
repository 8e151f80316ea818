"""What the math and pack processors ask of the `tensix_math` block. Declarations only."""

from typing import Protocol

from amaranth import Signal
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface
from ..faults import Cause
from ..tiles import FACES, WORD_BITS, Cut

HALF_TILES = 8
"""The tiles in half of Dst at 16 bits. At 32 it holds half as many."""


class MathOp(enum.Enum, shape=3):
    """The math processor's calls. `a` and `b` are a call's two words."""

    CONFIGURE = 0
    """Waits until both sides' commands have finished, and takes `DST_MODE` from `a`.

    It blanks Dst and frees both halves, whoever holds them. Src and the vector unit are left as they are.
    """
    ACQUIRE = 1
    """Waits for a free half of Dst."""
    COMMIT = 2
    """Hands that half to the packer, once it is written."""
    TILES = 3
    """Checks that the kernel has the Dst tiles `a` and `b`, and holds a half. Vector functions start so."""
    MATRIX = 4
    """Runs the `MATRIX_INSTRUCTION` in `b` on Dst tile `a`."""
    VECTOR = 5
    """Passes the instruction in `a` to the vector unit."""


class DrainOp(enum.Enum, shape=3):
    """The pack processor's calls. Code 3 is the packer's."""

    WAIT = 0
    """Waits for a committed half of Dst."""
    SEND = 1
    """Sends its tile `a` to `o`."""
    RELEASE = 2
    """Blanks the half, and frees it."""
    TILES = 4
    """As the math processor's."""
    VECTOR = 5
    """As the math processor's, but on the half that is being drained."""


FREE = data.StructLayout({"a": 1, "b": 1})
"""A bit for each of Src A and Src B."""


class MatrixOp(enum.Enum, shape=4):
    """What the matrix unit does to a tile of Dst. docs/blocks/tensix_math.md defines each."""

    PRODUCT = 0
    """Dst += Src B · Src A: Blackhole's MVMUL."""
    ADD = 1
    """Dst += Src A + Src B: ELWADD."""
    SUBTRACT = 2
    """Dst += Src A − Src B: ELWSUB."""
    MULTIPLY = 3
    """Dst += Src A × Src B, element by element: ELWMUL."""
    POOL_SUM = 4
    """Adds the weighted sums of each face's columns: GAPOOL."""
    POOL_MAX = 5
    """Takes in the scaled maxima of each face's columns: GMPOOL."""
    MOVE = 6
    """Dst = Src A: MOVA2D."""
    MIRROR = 7
    """Row 0 of each face of Src A goes to both row 0 and column 0 of that face of Dst."""
    STASH_A = 8
    """Copies Dst to the stash of Src A: MOVD2A."""
    STASH_B = 9
    """Copies Dst to the stash of Src B: MOVD2B."""
    BLANK = 10
    """Makes Dst blank: ZEROACC."""


class Pooling(enum.Enum, shape=2):
    """Which faces of Src A a pool takes, and which face of Dst each goes into."""

    COLUMNS = 0
    """0 and then 2 go into 0. 1 and then 3 go into 1."""
    ROWS = 1
    """0 and then 1 go into 0. 2 and then 3 go into 2."""
    ALL = 2
    """0, 1, 2 and then 3 go into 3."""
    LAST = 3
    """3 goes into 0."""


MATRIX_INSTRUCTION = data.StructLayout(
    {
        "op": MatrixOp,
        "free": FREE,  # The Srcs whose oldest tile is discarded afterwards.
        "last_phase": 2,  # Products run the fidelity phases from 0 to this: LoFi is 0, and HiFi4 is 3.
        "skipped_faces": FACES,  # A bit for each face of Dst that is left alone.
        "overwrite": 1,  # The first step into each face takes Dst as blank.
        "integer": 1,  # The operands and Dst are sign-magnitude integers.
        "stashed": FREE,  # The Srcs whose stash is read, in place of the oldest tile.
        "transpose": 1,  # Each face of Src A is transposed where it stands.
        "exchange": 1,  # Faces 1 and 2 of Src A change places.
        "pooling": Pooling,
        "first_weights": 1,  # A pool weighs every face by face 0 of Src B, and not by its own.
        "cut": Cut,  # Of the words that MOVE, MIRROR or a stash copies.
        "flush": 1,  # Those also make +0 of a word whose exponent field is 0.
        "no_nan": 1,  # They also make an infinity of a NaN. With `flush`, that is what adding zero does.
    }
)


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
    room: Signal
    """A VECTOR would be taken. Unlike `ready`, it does not depend on the call."""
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
            "room": In(1),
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
