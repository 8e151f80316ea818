"""Multiplexers."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from amaranth import Mux, Value
from amaranth.hdl import ValueLike


def one_hot_select(selects: Iterable[ValueLike], values: Iterable[ValueLike]) -> Value:
    """The value whose select is high, or zero if none is. At most one may be."""
    return reduce(or_, (Mux(select, value, 0) for select, value in zip(selects, values, strict=True)))
