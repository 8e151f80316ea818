"""The D1's 64-byte SIMD unit."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring

from ....common.stage import Stage
from ...isa import LANES
from ..elements import byte_mask
from ..ports import VECTOR_BITS, VECTOR_FLAGS
from .convert import ToFloats, ToIntegers
from .elements import Part, among, elements
from .floating import Arithmetic, Comparisons
from .integer import Integers
from .permute import Permutes
from .ports import LATENCY, simd_members


def _merged(mask: Value, new: Value, old: Value) -> Value:
    """Each bit of `mask` chooses for an equal share of a vector."""
    width = VECTOR_BITS // len(mask)
    return Cat(map(Mux, mask, elements(new, width), elements(old, width)))


class SimdUnit(wiring.Component):
    """Runs one SIMD operation a cycle, and never stalls. `result` and `flags` are registers.

    `d` goes down a pipeline beside the parts. When a part finishes, its result replaces the elements that
    the mask names, so every function takes the same time. Conversions are never masked.
    """

    valid: Signal
    operation: Any
    a: Signal
    b: Signal
    d: Signal
    result: Signal
    flags: Any

    def __init__(self) -> None:
        super().__init__(simd_members())

    def elaborate(self, platform: object) -> Module:
        m = Module()
        parts: dict[str, Part] = {
            "integers": Integers(),
            "permutes": Permutes(),
            "comparisons": Comparisons(),
            "to_integers": ToIntegers(),
            "to_floats": ToFloats(),
            "arithmetic": Arithmetic(),
        }
        for name, part in parts.items():
            m.submodules[name] = part
            m.d.comb += part.valid.eq(self.valid & among(self.operation.function, *part.FUNCTIONS))
            m.d.comb += [getattr(part, port).eq(getattr(self, port)) for port in ("operation", "a", "b", "d")]

        stage = Stage(m, self.valid)
        running = {name: part.valid for name, part in parts.items()}
        value, mask, flags = self.d, byte_mask(m, self.operation.mask, self.operation.size), Value.cast(0)
        for cycles in range(1, LATENCY):
            running = {name: stage.keep(name, runs) for name, runs in running.items()}
            value, mask = stage.keep("value", value), stage.keep("mask", mask)
            flags = stage.keep("flags", flags, VECTOR_FLAGS.size)
            stage = stage.next()
            result = value
            for name in [name for name, part in parts.items() if cycles == part.LATENCY]:
                result = Mux(running[name], parts[name].result, result)
                flags = Mux(running.pop(name), parts[name].flags, flags)
            result = stage.wire("result", result)
            value = _merged(mask, result, value) if cycles in (1, Arithmetic.LATENCY) else result
            mask = mask[:: len(mask) // LANES]  # The parts that are still running have 32-bit elements.
        stage.load(self.result, value)
        stage.load(Value.cast(self.flags), flags)
        return m
