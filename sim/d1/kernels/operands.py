"""The operands of the matrix units, as the host gives them to a kernel."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.d1.isa import LANES
from ....hw.d1.vector_ports import ENTRY
from ....hw.numeric.dot_lane import TERMS
from ....hw.numeric.formats import BIASES, FORMATS, Format
from ....hw.numeric.matmul_ports import OPERAND_FORMATS
from ...golden import formats
from ..errors import DeviceError

T = TypeVar("T")

_NAMES = {choice.name.lower(): choice for choice in OPERAND_FORMATS}
_SMALL = 0.25
"""Data that all lies below this would waste too much of a CFloat8's usual range."""


def _named(format: str | Format) -> Format:
    name = format.name.lower() if isinstance(format, Format) else format
    if not isinstance(name, str) or name not in _NAMES:
        raise DeviceError(f"format must be one of {', '.join(_NAMES)}, not {name!r}")
    return _NAMES[name]


def element_bytes(format: str | Format) -> int:
    return FORMATS[_named(format)].bits // 8


def default_bias(x: ArrayLike, format: str | Format) -> int:
    """The format's usual bias, or the greatest that holds `x` if `x` is too large or small for that."""
    format = _named(format)
    spec = FORMATS[format]
    if not spec.configurable:
        return spec.bias
    magnitudes = np.abs(np.asarray(x, np.float64))
    largest = magnitudes.max(initial=0, where=np.isfinite(magnitudes))
    holding = [bias for bias in BIASES if largest <= formats.decode(spec.greatest_code, format, bias)]
    usual = largest == 0 or (largest >= _SMALL and spec.bias in holding)
    return spec.bias if usual else max(holding, default=BIASES[0])


def pair(name: str, value: T | tuple[T, T]) -> tuple[T, T]:
    """One value for both operands, or one for each."""
    if isinstance(value, tuple) and len(value) != 2:
        raise DeviceError(f"{name} must be one value or a pair, not {value}")
    return value if isinstance(value, tuple) else (value, value)


@dataclass(frozen=True)
class Encoding:
    format: Format
    bias: int

    @classmethod
    def choose(cls, x: ArrayLike, format: str | Format, bias: int | None) -> "Encoding":
        if isinstance(bias, list | np.ndarray):
            raise DeviceError(
                "bias is a CFloat8's exponent bias, an integer or a tuple of two: it is not added"
            )
        return cls(_named(format), default_bias(x, format) if bias is None else bias)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"uint{FORMATS[self.format].bits}")

    @property
    def entry(self) -> int:
        """As `vformat` takes it."""
        bias = int(self.bias) if FORMATS[self.format].configurable else 0
        return ENTRY.const({"type": self.format, "bias": bias}).as_bits()

    def encode(self, x: ArrayLike) -> formats.Codes:
        try:
            return formats.encode(x, self.format, self.bias)
        except ValueError as error:
            raise DeviceError(str(error)) from None


def padded(codes: NDArray[Any], rows: int, columns: int) -> NDArray[Any]:
    """`codes` in the top left corner of zeros."""
    return np.pad(codes, ((0, rows - codes.shape[0]), (0, columns - codes.shape[1])))


def _fragments(codes: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    down, across = -(-codes.shape[0] // height), -(-codes.shape[1] // width)
    return padded(codes, down * height, across * width).reshape(down, height, across, width)


def tile_a(codes: NDArray[Any]) -> NDArray[Any]:
    """An M×K matrix in strips, by [strip, step, row, k]."""
    return np.ascontiguousarray(_fragments(codes, LANES, TERMS).transpose(0, 2, 1, 3))


def tile_b(codes: NDArray[Any]) -> NDArray[Any]:
    """A K×N matrix in strips, by [strip, step, k, column]."""
    return np.ascontiguousarray(_fragments(codes, TERMS, LANES).transpose(2, 0, 1, 3))
