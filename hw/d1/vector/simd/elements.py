"""What the SIMD unit's functional units share: their base, and multiplexers by function and element size."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from ...isa import Simd
from ..ports import VECTOR_FLAGS
from .ports import SimdPorts, simd_members

WIDTHS = (8, 16, 32, 64)
"""An element's bits, by `size`."""
WORD = WIDTHS[-1]
"""The bits of an integer lane."""


class FunctionalUnit(SimdPorts, wiring.Component, ABC):
    """Runs some of the SIMD unit's functions, one a cycle, and never stalls.

    `valid` comes only with those functions. Stage 0 decodes the operation, and stage 1 has the operands.
    The SIMD unit applies the mask to `result`.
    """

    FUNCTIONS: ClassVar[tuple[Simd, ...]]
    LATENCY: ClassVar[int]
    """Cycles from the operands to `result` and `flags`."""

    flags: Signal
    """The bits of `VECTOR_FLAGS`, which leave out the masked elements."""

    def __init__(self) -> None:
        super().__init__({**simd_members(), "flags": Out(VECTOR_FLAGS.size)})

    @abstractmethod
    def elaborate(self, platform: object) -> Module: ...


def is_one_of(function: ValueLike, *functions: Simd) -> Value:
    return Value.cast(function).matches(*(each.value for each in functions))


def mux_by_function(
    function: ValueLike, choices: Mapping[tuple[Simd, ...], ValueLike], default: ValueLike
) -> Value:
    """The choice whose key holds `function`, or else `default`."""
    chosen = Value.cast(default)
    for functions, choice in choices.items():
        chosen = Mux(is_one_of(function, *functions), choice, chosen)
    return chosen


def mux4(index: Value, choices: Sequence[ValueLike]) -> Value:
    """One of four choices."""
    return Mux(index[1], Mux(index[0], choices[3], choices[2]), Mux(index[0], choices[1], choices[0]))


def mux_by_size(size: Value, build: Callable[[int], ValueLike]) -> Value:
    """Calls `build` for each of the `WIDTHS`, and chooses among the results by `size`."""
    return mux4(size, [build(width) for width in WIDTHS])


def elements(value: Value, width: int) -> list[Value]:
    """Splits `value` into elements of `width` bits, lowest first."""
    return [value[low : low + width] for low in range(0, len(value), width)]


def repeated(element: int, width: int, bits: int) -> int:
    """A constant of `bits` bits, with `element` in every `width`."""
    return sum(element << low for low in range(0, bits, width))


def in_each_element(size: Value, pattern: Callable[[int], int]) -> Value:
    """A `WORD` whose elements each hold a constant, which `pattern` gives for their width."""
    return mux_by_size(size, lambda width: Const(repeated(pattern(width), width, WORD), WORD))


def for_each_byte(size: Value, value: Value, pick: Callable[[Value], Value]) -> Value:
    """For each byte of `value` in turn, what `pick` makes of the element that the byte is in."""
    return mux_by_size(
        size, lambda width: Cat(pick(each).replicate(width // 8) for each in elements(value, width))
    )


def bits_of_bytes(mask: Value) -> Value:
    """Widens a mask with a bit for each byte into one with a bit for each bit."""
    return Cat(bit.replicate(8) for bit in mask)
