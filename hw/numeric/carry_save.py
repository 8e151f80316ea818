"""Carry-save addition, which sums many numbers with no carry chain."""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth import Value

from ..common.stage import Stage


class CarrySave(NamedTuple):
    """A number that is the sum of two words."""

    sum: Value
    carry: Value


def compress(
    stage: Stage, addends: Sequence[Value], *, width: int, carries: Value | None = None
) -> CarrySave:
    """A Wallace tree: each row of full adders turns three addends into two, until only two are left.

    Their total is kept modulo 2^`width`. Addends that arrive late should come last. With `carries`, a carry
    enters only the bits that are set there, which splits the word into independent elements.
    """
    for row in range(len(addends) - 2):
        x, y, z, *rest = addends
        half_sum = stage.wire(f"half_sum{row}", (x ^ y)[:width])
        full_sum = stage.wire(f"sum{row}", (half_sum ^ z)[:width])
        carry = ((x & y) | (half_sum & z))[: width - 1].shift_left(1)
        addends = [*rest, full_sum, stage.wire(f"carry{row}", carry if carries is None else carry & carries)]
    return CarrySave(*addends)
