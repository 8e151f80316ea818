"""Multiplexers and encoders, for one-hot and thermometer codes."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import combinations
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.utils import ceil_log2, exact_log2


def one_hot_select(selects: Iterable[ValueLike], values: Iterable[ValueLike]) -> Value:
    """An AND-OR multiplexer: the value whose select is high, or zero if none is. At most one may be."""
    return reduce(or_, (Mux(select, value, 0) for select, value in zip(selects, values, strict=True)))


def thermometer_to_one_hot(code: Value) -> Value:
    """Bit n is set if the thermometer code has n bits set. It has one bit more than the code."""
    return Cat(1, code) & ~Cat(code, 0)


def thermometer_select(code: Value, values: Sequence[Value]) -> Value:
    """Value n if the thermometer code has n bits set, or the last if it has more. A multiplexer tree."""
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    return Mux(
        code[half - 1],
        thermometer_select(code[half:], values[half:]),
        thermometer_select(code, values[:half]),
    )


def rotate(m: Module, values: Sequence[Value], amount: Value, *, name: str) -> list[Value]:
    """A barrel rotator: result n is value n + `amount`, modulo their count, which is a power of two."""
    rotated = list(values)
    for bit in range(exact_log2(len(values))):
        stage = [Signal(len(value), name=f"{name}_by_{1 << bit}_{n}") for n, value in enumerate(rotated)]
        for n, signal in enumerate(stage):
            m.d.comb += signal.eq(Mux(amount[bit], rotated[(n + (1 << bit)) % len(values)], rotated[n]))
        rotated = list[Value](stage)
    return rotated


def encode_one_hot(m: Module, one_hot: Value, *, index: Value) -> None:
    """Drives `index` with the position of the bit that is set, or zero if none is. At most one may be."""
    for bit in range(ceil_log2(len(one_hot))):
        positions_with_bit = sum(1 << position for position in range(len(one_hot)) if position >> bit & 1)
        m.d.comb += index[bit].eq((one_hot & positions_with_bit).any())


def greatest(m: Module, values: Sequence[Value], *, name: str) -> Signal:
    """The maximum of unsigned values. It compares every pair at once, so it is one comparator deep."""
    at_least = {(a, b): values[a] >= values[b] for a, b in combinations(range(len(values)), 2)}
    wins = Signal(len(values), name=f"{name}_wins")
    most = Signal(max(map(len, values)), name=f"{name}_max")
    for place, won in enumerate(wins):
        outcomes = [
            result if a == place else ~result for (a, b), result in at_least.items() if place in (a, b)
        ]
        m.d.comb += won.eq(Cat(outcomes).all())
    m.d.comb += most.eq(one_hot_select(wins, values))
    return most
