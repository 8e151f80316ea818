"""What a lane gives each of its sub-units."""

from typing import NamedTuple

from amaranth import Module, Signal, Value
from amaranth.lib import data
from amaranth.utils import exact_log2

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
        held = Signal(control.shape(), name=name, reset_less=True)
        valid = Signal(name=f"{name}_valid")
        executing = Signal(control.shape(), name=f"{name}_executing")
        with self.m.If(control.valid):
            self.m.d.sync += held.eq(control)
        self.m.d.sync += valid.eq(control.valid)
        self.m.d.comb += [executing.eq(held), executing.valid.eq(valid)]
        return executing
