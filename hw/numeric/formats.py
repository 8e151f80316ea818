"""The number formats, declared once for the RTL and for the golden model."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from amaranth.lib import data, enum

BIAS_BITS = 6
BIASES = range(1 << BIAS_BITS)
"""The exponent biases that a configurable format takes."""

DRAW_BITS = 16
"""The width of a draw: the uniformly random number that decides one stochastic rounding."""

SEED_BITS = 32


class Format(enum.Enum, shape=4):
    """A format's code on a port. The other codes are reserved."""

    FLOAT32 = 0
    BFLOAT16 = 1
    FLOAT16 = 2
    CFLOAT8_143 = 3  # The digits are the bits of sign, exponent and fraction.
    CFLOAT8_152 = 4
    SHP = 5  # Signed half precision, with a configurable bias.
    UHP = 6  # Unsigned half precision.


class Rounding(enum.Enum, shape=2):
    """A rounding mode's code on a port. The other codes are reserved."""

    NEAREST = 0  # With ties to even.
    STOCHASTIC = 1  # Up or down at random, so that the expected result is the exact value.


FLAGS = data.StructLayout({"invalid": 1, "denormal": 1, "overflow": 1, "underflow": 1})
"""The exceptions that one conversion can raise."""


class Denormals(Enum):
    """What a code with a zero exponent field and a fraction M stands for."""

    GRADUAL = auto()
    """0.M × 2^(1 − bias), as in IEEE 754."""
    HOLE = auto()
    """0.M × 2^(−bias), which leaves a hole below the least normal."""
    FLUSHED = auto()
    """Zero."""


@dataclass(frozen=True, kw_only=True)
class FormatSpec:
    """A sign bit if `signed`, then an exponent E, then a fraction M. A normal is 1.M × 2^(E − bias)."""

    exponent_bits: int
    fraction_bits: int
    bias: int
    """The fixed bias, or the default one if `configurable`."""
    configurable: bool = False
    signed: bool = True
    denormals: Denormals = Denormals.GRADUAL
    saturates: bool = False
    """There is no Inf or NaN: the top exponent is an ordinary one, and overflow clamps."""

    @property
    def magnitude_bits(self) -> int:
        """A code's bits without the sign."""
        return self.exponent_bits + self.fraction_bits

    @property
    def bits(self) -> int:
        return self.signed + self.magnitude_bits

    @property
    def denormal_exponent(self) -> int:
        """A denormal is 0.M × 2^(denormal_exponent − bias)."""
        return 1 if self.denormals is Denormals.GRADUAL else 0

    @property
    def least_normal_code(self) -> int:
        """The code of the least positive normal number."""
        return 1 << self.fraction_bits

    @property
    def greatest_code(self) -> int:
        """The code of the greatest finite number."""
        all_ones = (1 << self.magnitude_bits) - 1
        return all_ones if self.saturates else all_ones - self.least_normal_code

    @property
    def infinity_code(self) -> int:
        """What +Inf and positive overflow become."""
        return self.greatest_code if self.saturates else self.greatest_code + 1

    @property
    def nan_code(self) -> int:
        """What a NaN becomes, sign apart: the quiet NaN, if the format has NaNs."""
        return self.greatest_code if self.saturates else self.infinity_code + self.least_normal_code // 2


def _configurable(*, exponent_bits: int, fraction_bits: int, bias: int) -> FormatSpec:
    """A format whose bias is chosen at run time. These all saturate, and have a hole below the normals."""
    return FormatSpec(
        exponent_bits=exponent_bits,
        fraction_bits=fraction_bits,
        bias=bias,
        configurable=True,
        denormals=Denormals.HOLE,
        saturates=True,
    )


FP32 = FormatSpec(exponent_bits=8, fraction_bits=23, bias=127)

NARROW_FORMATS: Mapping[Format, FormatSpec] = {
    Format.BFLOAT16: FormatSpec(exponent_bits=8, fraction_bits=7, bias=127),
    Format.FLOAT16: FormatSpec(exponent_bits=5, fraction_bits=10, bias=15),
    Format.CFLOAT8_143: _configurable(exponent_bits=4, fraction_bits=3, bias=7),
    Format.CFLOAT8_152: _configurable(exponent_bits=5, fraction_bits=2, bias=15),
    Format.SHP: _configurable(exponent_bits=5, fraction_bits=10, bias=15),
    Format.UHP: FormatSpec(
        exponent_bits=6, fraction_bits=10, bias=31, signed=False, denormals=Denormals.FLUSHED
    ),
}
"""The formats of 8 and 16 bits. Each one widens to FP32 exactly."""

FORMATS: Mapping[Format, FormatSpec] = {Format.FLOAT32: FP32, **NARROW_FORMATS}


def fields(spec: FormatSpec) -> data.StructLayout:
    """The layout of one code. An unsigned format's `sign` has no bits."""
    return data.StructLayout(
        {"fraction": spec.fraction_bits, "exponent": spec.exponent_bits, "sign": int(spec.signed)}
    )
