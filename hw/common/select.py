"""Logic on one-hot codes: a multiplexer and an encoder."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from amaranth import Module, Mux, Value
from amaranth.hdl import ValueLike
from amaranth.utils import ceil_log2


def one_hot_select(selects: Iterable[ValueLike], values: Iterable[ValueLike]) -> Value:
    """An AND-OR multiplexer: the value whose select is high, or zero if none is. At most one may be."""
    return reduce(or_, (Mux(select, value, 0) for select, value in zip(selects, values, strict=True)))


def encode_one_hot(m: Module, one_hot: Value, *, index: Value) -> None:
    """Drives `index` with the position of the bit that is set, or zero if none is. At most one may be."""
    for bit in range(ceil_log2(len(one_hot))):
        positions_with_bit = sum(1 << position for position in range(len(one_hot)) if position >> bit & 1)
        m.d.comb += index[bit].eq((one_hot & positions_with_bit).any())
