"""The pipeline register of a control whose first field is `valid`."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data

from ...common.stage import delayed


def hold(m: Module, name: str, control: data.View, valid: Value) -> data.View:
    """`control` a cycle later, with `valid` for its own. The rest loads only then, and has no reset."""
    held = delayed(m, control.as_value()[1:], 1, name=name, enable=valid)
    was_valid = Signal(name=f"{name}_valid")
    m.d.sync += was_valid.eq(valid)
    return data.View(control.shape(), Cat(was_valid, held))
