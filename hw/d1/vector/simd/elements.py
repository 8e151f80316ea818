"""What the SIMD unit's functional units share: their base, and multiplexers by function and element size."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from amaranth import Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from ...isa import Simd
from ..ports import VECTOR_FLAGS
from .ports import SimdPorts, simd_members

WIDTHS = (8, 16, 32, 64)
"""An element's bits, by `size`."""


class FunctionalUnit(SimdPorts, wiring.Component, ABC):
    """Runs some of the SIMD unit's functions, one a cycle, and never stalls.

    `valid` comes only with those functions. The SIMD unit applies the mask to `result`.
    """

    FUNCTIONS: ClassVar[tuple[Simd, ...]]
    LATENCY: ClassVar[int]
    """Cycles from `valid` to `result` and `flags`."""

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
