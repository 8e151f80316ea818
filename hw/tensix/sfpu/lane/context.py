"""What a lane gives each of its sub-units."""

from typing import NamedTuple

from amaranth import Module, Value
from amaranth.lib import data
from amaranth.utils import exact_log2

from ..hold import hold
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
        return hold(self.m, name, control, control.valid)
