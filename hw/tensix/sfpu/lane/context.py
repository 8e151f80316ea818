"""What a lane gives each of its sub-units."""

from typing import NamedTuple

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data
from amaranth.utils import exact_log2

from ....common.stage import delayed
from ..isa import ROW_LANES
from .registers import RegisterFile


class Context(NamedTuple):
    m: Module
    file: RegisterFile
    number: Value
    config: data.View
    """Its column's `LANE_CONFIG`."""
    enabled: Value
    random: Value
    """The bits that an instruction draws in this cycle."""

    @property
    def row(self) -> Value:
        return self.number[exact_log2(ROW_LANES) :]

    @property
    def column(self) -> Value:
        return self.number[: exact_log2(ROW_LANES)]

    def hold(self, name: str, control: data.View) -> data.View:
        """The lane's own copy of a control, for the cycle in which it executes."""
        m = self.m
        held = delayed(m, control.as_value()[1:], 1, name=name, enable=control.valid)
        valid = Signal(name=f"{name}_valid")
        m.d.sync += valid.eq(control.valid)
        return data.View(
            control.shape(), Cat(valid, held)
        )  # Only `valid`, which is the first field, is reset.
