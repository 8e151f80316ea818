"""The D1's 64-byte SIMD unit."""

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import data, wiring

from ....common.stage import Stage
from ...isa import LANES
from ..elements import byte_mask
from ..ports import VECTOR_BITS, VECTOR_FLAGS
from .convert import FloatToIntUnit, IntToFloatUnit
from .elements import FunctionalUnit, elements, is_one_of
from .floating import CompareUnit, FmaUnit
from .integer import IntegerUnit
from .permute import PermuteUnit
from .ports import LATENCY, SimdPorts, simd_members


def _merge(mask: Value, new: Value, old: Value) -> Value:
    """Takes `new` where `mask` is set, and `old` elsewhere. Each bit chooses for an equal share."""
    width = VECTOR_BITS // len(mask)
    return Cat(map(Mux, mask, elements(new, width), elements(old, width)))


class SimdUnit(SimdPorts, wiring.Component):
    """Runs one SIMD operation a cycle, and never stalls. `result` and `flags` are registers.

    `d` goes down a result pipeline beside the functional units. When a unit finishes, its result replaces the
    elements that the mask names. So every function takes `LATENCY` cycles, and results never compete for the
    write port.
    """

    flags: data.View
    """The `VECTOR_FLAGS` that come with `result`."""

    def __init__(self) -> None:
        super().__init__(simd_members())

    def elaborate(self, platform: object) -> Module:
        m = Module()
        units: dict[str, FunctionalUnit] = {
            "integer": IntegerUnit(),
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
        stage = Stage(m, self.valid)
        # For each unit that has yet to finish, whether this stage's operation is its own.
        uses = {name: unit.valid for name, unit in units.items()}
        value = self.d
        mask = byte_mask(m, self.operation.mask, self.operation.size)
        flags = Value.cast(0)
        for cycles in range(1, LATENCY):
            uses = {name: stage.register(f"uses_{name}", used) for name, used in uses.items()}
            value = stage.register("value", value)
            mask = stage.register("mask", mask)
            flags = stage.register("flags", flags, VECTOR_FLAGS.size)
            stage = stage.next()

            result = value
            for name, unit in units.items():
                if cycles == unit.LATENCY:
                    used = uses.pop(name)
                    result = Mux(used, unit.result, result)
                    flags = Mux(used, unit.flags, flags)
            result = stage.wire("result", result)

            # Only conversions finish in the other stages, and they are never masked.
            can_be_masked = cycles in (IntegerUnit.LATENCY, FmaUnit.LATENCY)
            value = _merge(mask, result, value) if can_be_masked else result
            # The units that still need the mask have 32-bit elements, so one bit a lane is enough.
            mask = mask[:: len(mask) // LANES]
        stage.load(self.result, value)
        stage.load(Value.cast(self.flags), flags)
