"""The matrix engine's commands, sizes and payloads. Declarations only."""

from dataclasses import dataclass

from amaranth.lib import data, enum

from ...config import MatmulConfig
from ..formats import BIAS_BITS, Format
from .dot_lane import BF16, FP32, TERMS

UNIT = 8
"""Rows, and columns, of one unit's accumulator."""

SET_BITS = 3
"""The width of a set's number on the ports, however many sets there are."""

OPERAND_FORMATS = (Format.BFLOAT16, Format.CFLOAT8_143, Format.CFLOAT8_152)
"""The formats that A and B may have."""


class Op(enum.Enum, shape=3):
    """What a command does to its accumulator set, C."""

    MULTIPLY_ADD = 0  # C += A·B
    MULTIPLY = 1  # C = A·B, as if cleared first
    CLEAR = 2  # The chosen rows become +0
    LOAD = 3  # The chosen rows come from `load`, lowest first
    DRAIN = 4  # The chosen rows go to `o`, lowest first, and keep their values
    MULTIPLY_ADD_MASKED = 5  # C += A·B in the chosen rows. Only with `masked_products`


class UnmaskedOp(enum.Enum, shape=3):
    """`Op` on the port of an engine without `masked_products`, whose Verilog lists just the legal codes."""

    MULTIPLY_ADD, MULTIPLY, CLEAR, LOAD, DRAIN = range(5)


@dataclass(frozen=True)
class Geometry:
    """The sizes and payloads that follow from a configuration."""

    config: MatmulConfig

    @property
    def rows(self) -> int:
        """Rows of an accumulator set, and of A."""
        return UNIT * (2 if self.config.units == 4 else 1)

    @property
    def columns(self) -> int:
        """Columns of an accumulator set, and of B."""
        return UNIT * (1 if self.config.units == 1 else 2)

    @property
    def beats(self) -> int:
        """Cycles that one multiplication takes to enter the lanes."""
        return UNIT // self.config.rows_per_cycle

    @property
    def beat(self) -> data.StructLayout:
        """One of those cycles: whether it is `valid`, its `set`, and its first `row` in a unit."""
        return data.StructLayout({"valid": 1, "set": range(self.config.sets), "row": range(UNIT)})

    @property
    def products(self) -> tuple[Op, ...]:
        """The commands that multiply."""
        masked = (Op.MULTIPLY_ADD_MASKED,) if self.config.masked_products else ()
        return (Op.MULTIPLY_ADD, Op.MULTIPLY, *masked)

    @property
    def command(self) -> data.StructLayout:
        """The payload of `i`. `a` and `b` are row-major; CFloat8 codes fill their low halves."""
        return data.StructLayout(
            {
                "op": Op if self.config.masked_products else UnmaskedOp,
                "set": SET_BITS,  # C
                "rows": self.rows,  # A bit for each row that is chosen.
                "a_format": Format,
                "a_bias": BIAS_BITS,  # Only a CFloat8 operand reads its bias.
                "b_format": Format,
                "b_bias": BIAS_BITS,
                "a": self.rows * TERMS * BF16.size,
                "b": TERMS * self.columns * BF16.size,
            }
        )

    @property
    def loaded(self) -> data.StructLayout:
        """The payload of `load`: one row."""
        return data.StructLayout({"data": self.columns * FP32.size})

    @property
    def drained(self) -> data.StructLayout:
        """The payload of `o`: one row, where it was, and whether it ends its command."""
        return data.StructLayout(
            {"set": SET_BITS, "row": range(self.rows), "last": 1, "data": self.columns * FP32.size}
        )
