"""A Hsiao (72, 64) code, which corrects one flipped bit and detects two.

A codeword is the data with its check bits above. Zero is a codeword.
"""

from itertools import combinations

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

DATA_BITS = 64
CHECK_BITS = 8
CODE_BITS = DATA_BITS + CHECK_BITS

COLUMNS = (
    *(sum(1 << check for check in checks) for checks in combinations(range(CHECK_BITS), 3)),
    *(sum(1 << (first + step) % CHECK_BITS for step in range(5)) for first in range(CHECK_BITS)),
)
"""The check bits that each data bit feeds. Their odd weights tell one error from two by parity."""

_ROWS = tuple(
    sum(1 << bit for bit, column in enumerate(COLUMNS) if column >> check & 1) for check in range(CHECK_BITS)
)


def _check_bits(data: Value) -> Value:
    return Cat((data & row).xor() for row in _ROWS)


class EccEncoder(wiring.Component):
    """Gives the `check` bits of `data`. Combinational."""

    data: Signal
    check: Signal

    def __init__(self) -> None:
        super().__init__({"data": In(DATA_BITS), "check": Out(CHECK_BITS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.check.eq(_check_bits(self.data))
        return m


class EccDecoder(wiring.Component):
    """Recovers `data` from `code`. Combinational.

    `flips` marks the data bit that was put right, if any, and `syndrome` is then that bit's column.
    If `uncorrectable`, `data` is as it was stored.
    """

    code: Signal
    data: Signal
    flips: Signal
    syndrome: Signal
    corrected: Signal
    uncorrectable: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "code": In(CODE_BITS),
                "data": Out(DATA_BITS),
                "flips": Out(DATA_BITS),
                "syndrome": Out(CHECK_BITS),
                "corrected": Out(1),
                "uncorrectable": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stored, syndrome = self.code[:DATA_BITS], self.syndrome
        m.d.comb += syndrome.eq(_check_bits(stored) ^ self.code[DATA_BITS:])
        # All 64 columns are compared with the syndrome at once, a row at a time, which simulates quickly.
        agree = [
            Mux(syndrome[check], Const(row, DATA_BITS), Const(~row % 2**DATA_BITS, DATA_BITS))
            for check, row in enumerate(_ROWS)
        ]
        while len(agree) > 1:
            agree = [low & high for low, high in zip(agree[::2], agree[1::2], strict=True)]
        m.d.comb += [
            self.flips.eq(agree[0]),
            self.data.eq(stored ^ self.flips),
            self.corrected.eq(syndrome.xor()),
            self.uncorrectable.eq(syndrome.any() & ~self.corrected),
        ]
        return m
