"""What the parts of the SIMD unit share: their ports, and words seen as elements of 8 << `size` bits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from ...isa import Simd
from ..ports import VECTOR_FLAGS
from .ports import simd_members

WIDTHS = (8, 16, 32, 64)
"""An element's bits, by `size`."""


class Part(wiring.Component, ABC):
    """Some of the SIMD unit's functions. `valid` comes only with those, and the unit applies the mask.

    `result` and `flags` mean something `LATENCY` cycles later. `flags` leaves out the masked elements.
    """

    FUNCTIONS: ClassVar[tuple[Simd, ...]]
    LATENCY: ClassVar[int]

    valid: Signal
    operation: Any
    a: Signal
    b: Signal
    d: Signal
    result: Signal
    flags: Signal

    def __init__(self) -> None:
        super().__init__({**simd_members(), "flags": Out(VECTOR_FLAGS.size)})

    @abstractmethod
    def elaborate(self, platform: object) -> Module: ...


def among(function: Any, *functions: Simd) -> Value:
    return Value.cast(function).matches(*(each.value for each in functions))


def choose(function: Any, choices: Mapping[tuple[Simd, ...], Any], otherwise: Any) -> Value:
    """The choice whose key holds `function`."""
    for functions, choice in choices.items():
        otherwise = Mux(among(function, *functions), choice, otherwise)
    return otherwise


def pick(index: Value, choices: Sequence[Any]) -> Value:
    """One of four."""
    return Mux(index[1], Mux(index[0], choices[3], choices[2]), Mux(index[0], choices[1], choices[0]))


def by_size(size: Value, build: Callable[[int], Any]) -> Value:
    """What `build` gives for the elements' width."""
    return pick(size, [build(width) for width in WIDTHS])


def elements(value: Value, width: int) -> list[Value]:
    return [value[low : low + width] for low in range(0, len(value), width)]


def repeated(element: int, width: int, bits: int) -> int:
    """A constant of `bits` bits, with `element` in every `width`."""
    return sum(element << low for low in range(0, bits, width))
