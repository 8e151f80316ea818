"""Which setups suit which operations, and what messages call them."""

from functools import cache
from typing import NamedTuple

from .....hw.tensix.isa import Processor
from ...build.setups import SETUP, Routine, Startup

BY_PRODUCT = 3
"""The variant of REDUCE that swaps the tile and the scaler."""

_OF_ROWS = 0
_TALL = 1
_ONLY_MAXIMA = 4
_WITHIN_FACES = 2
_BOTH_TRANSPOSES = 3
_ARITHMETIC = ("mul", "div", "add", "sub")
_BROADCASTS = ("", "cols", "rows", "scalar")
_BROADCAST_TYPES = ("NONE", "COL", "ROW", "SCALAR")
_REUSES = ("NONE", "DEST_TO_SRCA", "DEST_TO_SRCB")
_REDUCTIONS = ("of rows", "of columns", "of a whole tile", "that sums rows")
_MOVES = (Routine.COPY, Routine.TRANSPOSE, Routine.UNTILIZE)
"""The math unit has one program for all of these."""
_NAMES = {
    Routine.COPY: ("copy_tile", "copy_init"),
    Routine.TRANSPOSE: ("transpose_tile", "transpose_init"),
    Routine.BLOCK_MAX: ("reduce_block_max_row", "reduce_block_max_row_init"),
    Routine.TILIZE: ("tilize_block", "tilize_init"),
    Routine.FAST_TILIZE: ("fast_tilize_block", "fast_tilize_init"),
    Routine.TILIZE_TO_REDUCE: ("unpack_tilizeA_B_block", "tilizeA_B_reduce_init"),
    Routine.UNTILIZE: ("untilize_block", "untilize_init"),
    Routine.FAST_UNTILIZE: ("fast_untilize_block", "fast_untilize_init"),
    Routine.PACK_TILES: ("pack_tile", "pack_init"),
}
_UNINITS = {
    Routine.BLOCK_MAX: "reduce_block_max_row_uninit",
    Routine.TILIZE: "tilize_uninit",
    Routine.FAST_TILIZE: "fast_tilize_uninit",
    Routine.TILIZE_TO_REDUCE: "unpack_tilizeA_B_uninit",
    Routine.UNTILIZE: "untilize_uninit",
}


class Names(NamedTuple):
    """As v0.81 spells them."""

    operation: str
    init: str


class Setup(NamedTuple):
    """The fields of a `SETUP`."""

    routine: Routine
    variant: int
    through_b: bool
    startup: Startup

    def suits(self, needed: "Setup", unit: Processor) -> bool:
        """Whether a unit that has this setup does its part of the operation that `needed` is from."""
        on_math = unit is Processor.MATH
        if on_math and needed.routine in _MOVES:
            return self.routine in _MOVES
        if needed.routine is Routine.TRANSPOSE and self.routine is Routine.COPY:
            return self.variant == _BOTH_TRANSPOSES
        if self.routine is not needed.routine:
            return False
        match needed.routine:
            case Routine.COPY:
                return True
            case Routine.MATMUL:
                return on_math or self.variant & _TALL == needed.variant & _TALL
            case Routine.BINARY | Routine.REUSE_DST if not on_math:
                # The unpacker does not know the arithmetic.
                return self.variant % 4 == needed.variant % 4
            case Routine.REDUCE:
                # A maximum needs nothing that a sum's init lacks, and the unpacker is the same for both.
                lacks_sums = on_math and self.variant & ~needed.variant & _ONLY_MAXIMA
                return self.variant % 4 == needed.variant % 4 and not lacks_sums
            case _:
                return self.variant == needed.variant

    @property
    def transposes(self) -> bool:
        """Whether it has the unpacker transpose each face, which a start-up turns off."""
        if self.routine in (Routine.COPY, Routine.MATMUL):
            return bool(self.variant & _WITHIN_FACES)
        if self.routine is Routine.REDUCE:
            return self.variant in (_OF_ROWS, BY_PRODUCT)
        return self.routine in (Routine.TRANSPOSE, Routine.BLOCK_MAX)

    @property
    def is_recorded(self) -> bool:
        """Whether the math unit keeps its program in the upper half of the replay buffer."""
        sums_rows = self.routine is Routine.REDUCE and self.variant == BY_PRODUCT
        return sums_rows or self.routine in (Routine.MATMUL, Routine.TRANSPOSE_DST)

    @property
    def names(self) -> Names:
        arithmetic, kind = divmod(self.variant, 4)
        match self.routine:
            case Routine.BINARY if kind:
                op, part = _ARITHMETIC[arithmetic], _BROADCASTS[kind]
                return Names(f"{op}_tiles_bcast_{part}", f"{op}_bcast_{part}_init")
            case Routine.BINARY:
                return Names(f"{_ARITHMETIC[arithmetic]}_tiles", f"{_ARITHMETIC[arithmetic]}_init")
            case Routine.REUSE_DST:
                stem = f"{_ARITHMETIC[arithmetic]}_reuse_dest"
                return Names(f"{stem}_tiles<{_REUSES[kind]}>", f"{stem}_init<{_REUSES[kind]}>")
            case Routine.UNARY_BCAST:
                type = _BROADCAST_TYPES[kind]
                return Names(f"unary_bcast<{type}>", f"unary_bcast_init<{type}>")
            case Routine.MATMUL if self.variant & _TALL:
                return Names("a matmul_block with rt_dim > ct_dim", "matmul_block_init with those dimensions")
            case Routine.MATMUL:
                return Names("a matmul", "matmul_init or matmul_block_init")
            case Routine.REDUCE:
                name = "a reduce_tile<MAX>" if self.variant & _ONLY_MAXIMA else "a reduce_tile"
                return Names(f"{name} {_REDUCTIONS[kind]}", "reduce_init with the same template arguments")
            case Routine.TRANSPOSE_DST:
                width = "<true>" if self.variant else ""
                return Names(f"transpose_dest{width}", f"transpose_dest_init{width}")
            case Routine.PACK_ROWS:
                width, block = divmod(self.variant, 32)
                if not block:
                    return Names(f"fast_untilize_block<{width}>", f"fast_untilize_init<{width}>")
                shape = f"<{block}, {width}>"
                return Names(f"pack_untilize{shape}", f"pack_untilize_init{shape} or pack_untilize_dest_init")
            case _:
                return Names(*_NAMES[self.routine])

    @property
    def uninit(self) -> str | None:
        """The call that must end it before its units do anything else."""
        if self.routine is Routine.PACK_ROWS:
            return "pack_untilize_uninit" if self.variant % 32 else "fast_untilize_uninit"
        return _UNINITS.get(self.routine)


@cache
def read_setup(bits: int) -> Setup:
    fields = SETUP.from_bits(bits)
    return Setup(fields["routine"], fields["variant"], bool(fields["through_b"]), fields["startup"])
