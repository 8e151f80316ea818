"""The D1's 64-byte SIMD unit."""

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import data, wiring

from ....common.select import one_hot_select
from ....common.stage import Stage
from ...isa import LANES
from ..elements import byte_mask
from ..ports import VECTOR_BITS, VECTOR_FLAGS
from .convert import FloatToIntUnit, IntToFloatUnit
from .elements import FunctionalUnit, elements, is_one_of
from .floating import CompareUnit, FmaUnit
from .integer import IntegerUnit
from .multiply import MultiplyUnit
from .permute import PermuteUnit
from .ports import LATENCY, SimdPorts, simd_members


def _merge(mask: Value, new: Value, old: Value) -> Value:
    """Takes `new` where `mask` is set, and `old` elsewhere. Each bit chooses for an equal share."""
    width = VECTOR_BITS // len(mask)
    return Cat(map(Mux, mask, elements(new, width), elements(old, width)))


class SimdUnit(SimdPorts, wiring.Component):
    """Runs one SIMD operation a cycle, and never stalls.

    `d` goes down a result pipeline beside the functional units. When a unit finishes, its result replaces the
    elements that the mask names. So every function takes `LATENCY` cycles, and results never compete for the
    write port.
    """

    flags: data.View
    """The `VECTOR_FLAGS` that come with `result`, and otherwise 0."""

    def __init__(self) -> None:
        super().__init__(simd_members())

    def elaborate(self, platform: object) -> Module:
        m = Module()
        units: dict[str, FunctionalUnit] = {
            "integer": IntegerUnit(),
            "multiply": MultiplyUnit(),
            "permute": PermuteUnit(),
            "compare": CompareUnit(),
            "float_to_int": FloatToIntUnit(),
            "int_to_float": IntToFloatUnit(),
            "fma": FmaUnit(),
        }
        for name, unit in units.items():
            m.submodules[name] = unit
            m.d.comb += [
                # A unit's registers load only for its own functions.
                unit.valid.eq(self.valid & is_one_of(self.operation.function, *unit.FUNCTIONS)),
                unit.operation.eq(self.operation),
                unit.a.eq(self.a),
                unit.b.eq(self.b),
                unit.d.eq(self.d),
            ]
        self._result_pipeline(m, units)
        return m

    def _result_pipeline(self, m: Module, units: dict[str, FunctionalUnit]) -> None:
        decode = Stage(m, self.valid, number=0)
        # For each unit that has yet to finish, whether this stage's operation is its own.
        uses = {name: decode.register(f"uses_{name}", unit.valid) for name, unit in units.items()}
        mask: Value = decode.register("mask", byte_mask(m, self.operation.mask, self.operation.size))
        stage = decode.next()
        value: Value = self.d
        flags = Value.cast(0)
        for cycles in range(1, LATENCY):
            uses = {name: stage.register(f"uses_{name}", used) for name, used in uses.items()}
            value = stage.register("value", value)
            mask = stage.register("mask", mask)
            flags = stage.register("flags", flags, VECTOR_FLAGS.size)
            stage = stage.next()

            finishing = {name: unit for name, unit in units.items() if cycles == unit.LATENCY}
            used = Cat(uses.pop(name) for name in finishing)
            results = [unit.result for unit in finishing.values()]
            result = stage.wire("result", one_hot_select(used, results) if len(used) > 1 else results[0])
            value = _merge(stage.wire("replaced", Mux(used.any(), mask, 0)), result, value)
            flags |= one_hot_select(used, (unit.flags for unit in finishing.values()))
            if cycles == MultiplyUnit.LATENCY:
                # The later units that take a mask have 32-bit elements, so one bit a lane is enough.
                mask = mask[:: len(mask) // LANES]
        m.d.comb += [self.result.eq(value), self.flags.eq(Mux(stage.valid, flags, 0))]
