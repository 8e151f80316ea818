"""A Hsiao (72, 64) SECDED code, which corrects one flipped bit and detects two.

Every column of a Hsiao code's parity-check matrix has an odd weight, so the syndrome's parity tells one
error from two. A codeword is the data with its check bits above. Zero is a codeword.
"""

from collections.abc import Iterable
from itertools import combinations

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

DATA_BITS = 64
CHECK_BITS = 8
CODE_BITS = DATA_BITS + CHECK_BITS


def _bit_mask(positions: Iterable[int]) -> int:
    return sum(1 << position for position in positions)


def _rotated_run(first: int, length: int) -> int:
    """`length` check bits in a row, starting at `first` and wrapping round."""
    return _bit_mask((first + step) % CHECK_BITS for step in range(length))


def _row(check: int) -> int:
    return _bit_mask(bit for bit, column in enumerate(COLUMNS) if column >> check & 1)


COLUMNS = (
    *(_bit_mask(checks) for checks in combinations(range(CHECK_BITS), 3)),
    *(_rotated_run(first, 5) for first in range(CHECK_BITS)),
)
"""The parity-check matrix by columns: the check bits that each data bit feeds.

They are all 56 of weight three, and then 8 of weight five, so every check bit covers as many data bits.
"""

_ROWS = tuple(_row(check) for check in range(CHECK_BITS))
"""The same matrix by rows: the data bits that each check bit is the parity of."""


def _check_bits(data: Value) -> Value:
    return Cat((data & row).xor() for row in _ROWS)


class EccEncoder(wiring.Component):
    """Gives the `check` bits of `data`. Combinational."""

    data: Signal
    """The word to protect."""
    check: Signal
    """What is stored above it."""

    def __init__(self) -> None:
        super().__init__({"data": In(DATA_BITS), "check": Out(CHECK_BITS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.check.eq(_check_bits(self.data))
        return m


class EccDecoder(wiring.Component):
    """Recovers `data` from `code` by syndrome decoding. Combinational."""

    code: Signal
    """A codeword, as it was read."""
    data: Signal
    """The corrected word. If `uncorrectable`, it is as it was stored."""
    error_mask: Signal
    """One-hot: the data bit that was corrected. Zero if there is none."""
    syndrome: Signal
    """Zero if there is no error. For one error in the data, it is that bit's column."""
    corrected: Signal
    """There was one error, in the data or in the check bits."""
    uncorrectable: Signal
    """There were two errors."""

    def __init__(self) -> None:
        super().__init__(
            {
                "code": In(CODE_BITS),
                "data": Out(DATA_BITS),
                "error_mask": Out(DATA_BITS),
                "syndrome": Out(CHECK_BITS),
                "corrected": Out(1),
                "uncorrectable": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stored_data = self.code[:DATA_BITS]
        stored_check = self.code[DATA_BITS:]
        syndrome = self.syndrome
        m.d.comb += syndrome.eq(_check_bits(stored_data) ^ stored_check)

        # The bit in error is the one whose column equals the syndrome. All 64 columns are compared at once,
        # a row at a time, and a tree ANDs the rows. Those are word operations, which simulate quickly.
        matches = [
            Mux(syndrome[check], Const(row, DATA_BITS), Const(~row % 2**DATA_BITS, DATA_BITS))
            for check, row in enumerate(_ROWS)
        ]
        while len(matches) > 1:
            matches = [low & high for low, high in zip(matches[::2], matches[1::2], strict=True)]
        m.d.comb += [
            self.error_mask.eq(matches[0]),
            self.data.eq(stored_data ^ self.error_mask),
            # One error gives a syndrome of odd weight. Two give an even one that is not zero.
            self.corrected.eq(syndrome.xor()),
            self.uncorrectable.eq(syndrome.any() & ~self.corrected),
        ]
        return m
